"""The two transforms, on code and on values of every kind."""

import itertools

import mpmath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engines import InProcess
from tests.support.profiles import examples
from vlad.primitives.procedures import names_of_kind

run = InProcess("eval")


def derivatives(f, x, order):
    """The derivative of that order, in every mixture of modes."""
    calls = []
    for modes in itertools.product("FR", repeat=order):
        calls.append("(" + "".join(f"(derivative-{mode} " for mode in modes) + "f" + ")" * order + f" {x})")
    return run(f"(let ((f {f})) (list {' '.join(calls)}))")


# A term is VLAD text in x and y, beside its meaning as a Python function of them.
LEAVES = st.sampled_from([("x", lambda x, y: x), ("y", lambda x, y: y), ("0.5", lambda x, y: mpmath.mpf(0.5))])
# The tests compare with 0.123, which no term is likely to come near.
FORMS = [
    ("(+ {0} {1})", lambda a, b, c: lambda x, y: a(x, y) + b(x, y)),
    ("(* {0} {1} {2})", lambda a, b, c: lambda x, y: a(x, y) * b(x, y) * c(x, y)),
    ("(sin {0})", lambda a, b, c: lambda x, y: mpmath.sin(a(x, y))),
    ("(fold - {0} (list {1} {2}))", lambda a, b, c: lambda x, y: a(x, y) - b(x, y) - c(x, y)),
    ("(if (< {0} 0.123) {1} {2})", lambda a, b, c: lambda x, y: b(x, y) if a(x, y) < 0.123 else c(x, y)),
    ("(let ((y {0})) {1})", lambda a, b, c: lambda x, y: b(x, a(x, y))),
    ("(iterate 2 (lambda (y) (cos {1})) {0})", lambda a, b, c: lambda x, y: twice(b, x, a(x, y))),
    (
        "(let ((v (if (< {0} 0.123) (cons x {1}) (lambda () {2})))) (if (pair? v) (* (car v) (cdr v)) (v)))",
        lambda a, b, c: lambda x, y: x * b(x, y) if a(x, y) < 0.123 else c(x, y),
    ),
    (
        "(let ((g (lambda (y) {0})) (h (lambda (k) (lambda (x) (* k x))))) (+ (g {1}) ((plus (h x) (h y)) (g x))))",
        lambda a, b, c: lambda x, y: a(x, b(x, y)) + (x + y) * a(x, x),
    ),
    (
        "(let ((b (bundle (list {0} #t) (list {1} '())))) (* (car (primal b)) (car (tangent (plus b b)))))",
        lambda a, b, c: lambda x, y: a(x, y) * 2 * b(x, y),
    ),
]


def twice(term, x, y):
    return mpmath.cos(term(x, mpmath.cos(term(x, y))))


def combined(form, *terms):
    return form[0].format(*(text for text, _ in terms)), form[1](*(meaning for _, meaning in terms))


TERMS = st.recursive(LEAVES, lambda term: st.builds(combined, st.sampled_from(FORMS), term, term, term), max_leaves=12)


@examples(60)
@given(TERMS, st.sampled_from([-0.7, 0.4]))
def test_every_mixture_of_modes_agrees_with_mpmath(term, x):
    text, meaning = term
    for order in (1, 2):
        with mpmath.workdps(40):
            expected = float(mpmath.diff(lambda x: meaning(x, x * x), x, order))
        slopes = derivatives(f"(lambda (x) (let ((y (* x x))) {text}))", x, order)
        assert slopes == pytest.approx([expected] * 2**order, rel=1e-10, abs=1e-12)


def test_a_long_stretch_before_a_branch_is_reversed_once_for_every_arm():
    stretch = "(y (+ y x)) " * 40
    f = f"(lambda (x) (let* ((y x) {stretch}) (cond ((< x 0) (* y y y)) ((< x 1) (* x y)) (else x))))"
    assert [derivatives(f, x, 2) for x in (-1, 0.5, 2)] == [[-6 * 41**3] * 4, [82] * 4, [0] * 4]


def test_an_arm_of_another_shape_does_no_harm_when_it_is_not_taken():
    f = "(lambda (x) (let ((a (* x x)) (b (* 2 x))) (sqr (car (if (> x 0) (cons a b) (lambda () (+ a b x)))))))"
    assert derivatives(f, 2, 3) == [48] * 8
    assert "pair" in run.error(f"((gradient {f}) -2)").message


def test_the_procedures_of_a_letrec_share_one_sensitivity():
    text = """
        (define (make a) (letrec ((f (lambda (x) (if (eq? x 'a) a (* a (g x))))) (g (lambda (x) (* a x)))) f))
        ((car ((cdr ((*j (make 3)) 5)) 1)) 'a)"""
    assert run(text) == 30


def test_a_derivative_by_what_a_closure_captures_nests():
    # df holds the sensitivity of a: the derivative of a³·2 by a.
    f = """(lambda (a) ((car ((cdr ((*j (lambda (x) (if (null? x) a (* a a a x)))) 2)) 1))))"""
    assert derivatives(f, 2, 1) == [24] * 2
    assert derivatives(f, 2, 2) == [12] * 4


def test_stop_gradient_reaches_captured_values_at_every_level():
    f = "(lambda (x) ((stop-gradient (lambda (y) (* x y y))) x))"
    assert (derivatives(f, 3, 1), derivatives(f, 3, 2)) == ([18] * 2, [6] * 4)


def test_a_zero_derivative_has_no_sign():
    assert run.shown("((gradient-F (lambda (x y) (* -2 (- x)))) 1 2)") == "(2 . 0)"


USES = {
    "zero": ("(+ (op x) (* x x))", 6),
    "plus": ("(sqr (op x x))", 24),
    "bundle": ("(tangent ((j* sqr) (op x x)))", 12),
    "primal": ("(op (bundle (* x x) x))", 6),
    "tangent": ("(op (bundle x (* x x)))", 6),
    "forward?": ("(if (op x) 0 (* x x))", 6),
    "j*": ("(tangent ((op (lambda (y) (* x x y))) (bundle 1 1)))", 6),
    "*j": ("(cdr ((cdr ((op (lambda (y) (* x x y))) 1)) 1))", 6),
    "*j-inverse": ("((op (*j (lambda (y) (* x y)))) x)", 6),
    "stop-gradient": ("(* x (op x))", 3),
}


@pytest.mark.parametrize("name", [name for name in names_of_kind("basis") if not name.startswith("%")])
def test_each_operator_is_differentiable_as_a_value(name):
    body, slope = USES[name]
    assert derivatives(f"(let ((op (stop-gradient {name}))) (lambda (x) {body}))", 3, 1) == [slope] * 2


def test_a_backpropagator_is_a_closure_like_any_other():
    text = """
        (let* ((back (cdr ((*j (lambda (x) (if (> x 0) (* x x) x))) 3))) (both (bundle back (zero back))))
          (list (cdr ((primal both) 1)) (cdr ((zero back) 1)) (cdr ((plus back back) 1))
                (tangent (cdr (both (bundle 1 10))))))"""
    assert run(text) == [6, 0, 12, 60]


def test_backpropagators_that_took_other_branches_have_other_shapes():
    text = "(define (at x) (cdr ((*j (lambda (x) (if (> x 0) (* x x) x))) x))) (plus (at 1) (at -1))"
    assert "shape" in run.error(text).message


TOWER = """(define (tower x) (iterate 200 (lambda (t) (cons t t)) x))
           (define (leaf t) (if (pair? t) (leaf (cdr t)) t))"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(leaf (plus (tower 1) (zero (tower 2))))", 1),
        ("(leaf (tangent (bundle (tower 1) (tower 2))))", 2),
        ("((leaf (*j-inverse (*j (tower sqr)))) 3)", 9),
        ("(leaf ((gradient (compose sqr leaf)) (tower 3)))", 6),
        ("((cdr ((vjp tower) 1)) (tower 1))", 2.0**200),
        ("((gradient (lambda (x) (leaf (tangent (bundle (tower 1) (tower (* x x))))))) 3)", 6),
        ("((derivative (lambda (x) (leaf (tangent (bundle (tower 1) (tower (* x x))))))) 3)", 6),
    ],
)
def test_every_operator_keeps_sharing(text, expected):
    assert run(f"{TOWER} {text}") == expected


def test_a_gradient_does_not_pay_for_captured_data_that_it_does_not_read():
    text = """(let ((data (iota 100000)))
                (iterate 20000 (lambda (total) (+ total ((gradient (lambda (x) (* x (second data)))) 1))) 0))"""
    assert run(text) == 20000
