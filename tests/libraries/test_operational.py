"""The laws of the operational calculus, and the library's examples."""

import itertools
import math
import re

import mpmath as mp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.support.engines import to_python
from tests.support.paths import ROOT
from tests.support.profiles import examples
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole

DEFINITIONS = """
(include "operational")
(define ((layer w) v) (let ((u (matmul w v))) (+ (sin u) (* u (exp (* 0.5 (array-ref v 0)))))))
(define ((on-plane f) p) (array (f (array-ref p 0) (array-ref p 1))))
"""


@pytest.fixture(scope="module")
def evaluate():
    """One program for all the tests, so that the library is translated once."""
    program = Program(MemoryConsole(), Settings(engine="eval"))

    def last_value(text):
        return to_python([program.perform(form) for form in program.loader.load(Source("<text>", text))][-1])

    last_value(DEFINITIONS)
    return last_value


def written(array):
    return repr(float(array)) if np.ndim(array) == 0 else f"#({' '.join(map(written, array))})"


def drawn(data, *shape):
    size = math.prod(shape)
    return np.reshape(data.draw(st.lists(st.integers(-16, 16), min_size=size, max_size=size)), shape) / 16


def assert_same_towers(found, expected):
    for item, wanted in zip(found, expected, strict=True):
        assert_allclose(item, wanted, rtol=1e-9, atol=1e-10, strict=True)


LENGTHS = st.integers(1, 3)


@examples(6)
@given(LENGTHS, LENGTHS, LENGTHS, st.integers(0, 3), st.data())
def test_composing_towers_gives_the_tower_of_the_composition(evaluate, d, p, m, n, data):
    f, g, x = f"(layer {written(drawn(data, p, d))})", f"(layer {written(drawn(data, m, p))})", written(drawn(data, d))
    composed = evaluate(f"(tower-compose ((tower {g} {n}) ({f} {x})) ((tower {f} {n}) {x}))")
    assert_same_towers(composed, evaluate(f"((tower (compose {g} {f}) {n}) {x})"))


@examples(3)
@given(LENGTHS, LENGTHS, st.integers(0, 3), st.data())
def test_multiplying_towers_gives_the_tower_of_the_product(evaluate, d, m, n, data):
    f, g, x = f"(layer {written(drawn(data, m, d))})", f"(layer {written(drawn(data, m, d))})", written(drawn(data, d))
    product = evaluate(f"(tower-product ((tower {f} {n}) {x}) ((tower {g} {n}) {x}))")
    assert_same_towers(product, evaluate(f"((tower (lambda (v) (* ({f} v) ({g} v))) {n}) {x})"))


@examples(8)
@given(LENGTHS, st.integers(0, 3), st.data())
def test_the_error_of_a_series_falls_at_one_order_above_its_own(evaluate, d, n, data):
    w, x, v = drawn(data, 1, d), drawn(data, d), drawn(data, d)

    def f(h):
        u = mp.mpf((w @ x)[0]) + h * (w @ v)[0]
        return mp.sin(u) + u * mp.exp((x[0] + h * v[0]) / 2)

    leading = float(mp.taylor(f, 0, n + 1)[-1])
    assume(abs(leading) > 0.01)
    steps = 2.0**-7, 2.0**-8
    sums = " ".join(f"(tensor-series t {written(h * v)})" for h in steps)
    found = evaluate(f"(let ((t ((tower (layer {written(w)}) {n}) {written(x)}))) (list {sums}))")
    coarse, fine = [float(f(h) - y[0]) for h, y in zip(steps, found, strict=True)]
    assert math.log2(coarse / fine) == pytest.approx(n + 1, abs=0.5)


def test_towers_of_unlike_orders_give_the_lower(evaluate):
    a, b = "'(#(1) #(#(2)) #(#(#(4))))", "'(#(3) #(#(5)))"
    assert_same_towers(evaluate(f"(tower-product {a} {b})"), [np.array([3.0]), np.array([[11.0]])])
    assert_same_towers(evaluate(f"(tower-compose {a} {b})"), [np.array([1.0]), np.array([[10.0]])])


def test_reducing_a_tower_gives_that_of_the_jacobian(evaluate):
    f = "(layer #(#(1 2) #(0.5 -1) #(0 3)))"
    reduced = evaluate(f"(tower-reduce ((tower {f} 3) #(0.3 0.4)))")
    assert_same_towers(reduced, evaluate(f"((tower (lambda (v) (flatten ((jacobian {f}) v))) 2) #(0.3 0.4))"))


@pytest.mark.parametrize(("rate", "n"), [(1e-7, 4), (1e7, 4), (3, 10)])
def test_a_mixed_derivative_keeps_its_digits_whatever_the_units(evaluate, rate, n):
    top = evaluate(f"(last ((tower (on-plane (lambda (x y) (exp (+ x (* {rate} y))))) {n}) #(0 0)))")[0]
    expected = [float(rate) ** sum(index) for index in itertools.product((0, 1), repeat=n)]
    assert_allclose(top.ravel(), expected, rtol=1e-14)


@pytest.mark.parametrize(("engine", "d", "n"), [("eval", 2, 6), ("eval", 3, 3), ("native", 4, 4)])
def test_each_entry_is_right_to_rounding_whatever_the_sizes_of_the_others(run, d, n):
    """At 0, a derivative of a polynomial is one of its coefficients, times the factorials of the exponents."""
    exponents = [each for each in itertools.product(range(n + 1), repeat=d) if sum(each) <= n]
    sizes = 10.0 ** np.random.default_rng(0).uniform(-100, 100, len(exponents))
    factors = [f"(expt (array-ref p {i}) {written(column)})" for i, column in enumerate(zip(*exponents, strict=True))]
    f = f"(lambda (p) (array (dot {written(sizes)} (* {' '.join(factors)}))))"
    found = run(f'(include "operational") ((tower {f} {n}) {written([0] * d)})')
    for size, powers in zip(sizes, exponents, strict=True):
        entry = found[sum(powers)][(0, *np.repeat(range(d), powers))]
        assert entry == pytest.approx(size * math.prod(map(math.factorial, powers)), rel=1e-14, abs=0)


def test_a_tower_of_order_40_in_one_variable(evaluate):
    assert evaluate("(last ((tower (lambda (v) (/ (- 1 v))) 40) #(0)))").item() == pytest.approx(math.factorial(40))


def test_an_activity_is_the_squashed_square_of_the_jacobian_so_far(evaluate):
    profile = evaluate("(activity-profile (list (lambda (v) (* v v)) (on-plane *)) #(1 2))")
    assert_allclose(profile, [20 / 21, 80 / 81])


def test_a_measure_is_a_half_midway_between_the_mean_activities(evaluate):
    """The activities of these samples are 0 and 4/5, and that of the point is 2/5."""
    measure = "(property-measure (list sqr) '(#(0) #(1)) (lambda (v) (positive? (array-ref v 0))))"
    found = evaluate(f"(map {measure} (list (array (sqrt 1/6)) #(1)))")
    assert_allclose(found, [0.5, 1 / (1 + math.exp(-2))])


def test_appointing_a_property_climbs_the_gradient(evaluate):
    assert_allclose(evaluate("(appoint-property magnitude-squared #(1 2) 2 0.5)"), [[1, 2], [2, 4], [4, 8]])


def test_training_takes_the_network_beyond_the_program_that_it_came_from(here):
    lines = here("run", "--engine", "eval", ROOT / "examples" / "tensor-network.vlad").stdout.splitlines()
    program, series, trained = [float(line.split()[-1]) for line in lines]
    assert series == pytest.approx(program, rel=0.01) and trained < program / 100


def test_the_example_gives_a_point_the_property(here):
    lines = here("run", ROOT / "examples" / "appoint-property.vlad").stdout.splitlines()
    points = [complex(*map(float, re.search(r"#\((.*?)\)", line)[1].split())) for line in lines]
    assert [abs((c * c + c) ** 2 + c) > 2 for c in points] == [False, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("((tower sin 2) 1)", "tower needs an argument that is an array of one axis"),
        ("((tower array-sum 2) #(1))", "tower needs a result that is an array"),
        ("((tower sin -1) #(1))", "tower needs a whole real"),
        ("(tensor-series '() #(1))", "tensor-series needs a list of arrays"),
        ("(tensor-series '(#(1) #(1)) #(1))", "needs an item of the shape (1 1)"),
        ("(tensor-series '(#(1) #(#(1 2))) #(1))", "needs a point of the shape (2)"),
        ("(tower-product '(#(1)) '(#(1 2)))", "towers of one shape"),
        ("(tower-compose '(#(1) #(#(1 2))) '(#(1) #(#(1))))", "has 2 inputs and the inner one has 1 outputs"),
        ("(tower-reduce '(#(1)))", "order 1 or more"),
        ("(change-basis exp (list sin sin) 1)", "change-basis needs a basis whose series are independent"),
        ("(change-basis exp (list sin cos (lambda (x) (sin (+ x 1)))) 0.7)", "series are independent"),
        ("(neural-tensor-series (list sin) -1 #(1))", "neural-tensor-series needs a whole real"),
        ("(neural-tensor-series (list array-sum) 1 #(1))", "neural-tensor-series needs a result that is an array"),
        ("(property-measure (list 3) '(#(0) #(1)) array?)", "property-measure needs a procedure"),
        ("(appoint-property sin #(1 2) 2 0.1)", "appoint-property needs a procedure whose result is a real"),
        ("(change-basis exp '() 1)", "one or more procedures"),
        ("(tensor-network '((#(1))) '())", "as many activations"),
        ("(neural-tensor-series (list 1) 2 #(1))", "needs a procedure as its argument stages"),
        ("(property-measure (list sqr) '(#(0) #(1)) array?)", "some that do not"),
        ("(property-measure (list sqr) '(#(1) #(-1)) (lambda (v) (< (array-sum v) 0)))", "cannot tell"),
        ("(appoint-property array-sum #(1) 2 'fast)", "needs a real as its rate"),
    ],
)
def test_a_wrong_argument_is_an_error_with_its_place(evaluate, text, words):
    with pytest.raises(VladError, match=re.escape(words)) as caught:
        evaluate(text)
    assert caught.value.span is not None
