"""Divided differences, against mpmath at enough digits that the plain quotient is exact."""

import math

import mpmath
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mpmath import mp

import vlad
from tests.support.profiles import examples, only_long

INCLUDE = '(include "linear-map")'


def named(name, low, high):
    return name, getattr(mpmath, name), low, high


def matrix(x):
    return mpmath.matrix([[x + 3, 1], [1, x * x + 2]])


MATRIX = "(array (array (+ x 3) 1) (array 1 (+ (* x x) 2)))"

# The text of a function, mpmath's, and an interval on which no step of its derivative cancels.
FUNCTIONS = [
    *[named(name, -30, 30) for name in ("exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan")],
    *[named(name, 1e-9, 1e9) for name in ("log", "log1p", "sqrt")],
    *[named(name, -0.999, 0.999) for name in ("asin", "acos")],
    named("asinh", -1e9, 1e9),
    named("acosh", 1 + 1e-9, 1 + 1e-8),
    named("atanh", 1 - 1e-8, 1 - 1e-9),
    named("cbrt", 1e-9, 1e9),
    *[named(name, -4, 4) for name in ("erf", "erfc")],
    ("lgamma", mpmath.loggamma, 2, 100),
    ("abs", abs, -5, 5),
    ("(lambda (x) (expt x 2.5))", lambda x: x**2.5, 1e-9, 1e9),
    ("(lambda (x) (expt x 4))", lambda x: x**4, -5, 5),
    ("(lambda (x) (expt x x))", lambda x: x**x, 1, 9),
    ("(lambda (x) (+ 1e20 (/ 2 x (* x x 3)) (/ x)))", lambda x: 2 / (3 * x**3) + 1 / x, 0.1, 50),
    ("(lambda (x) (hypot x 2))", lambda x: mpmath.hypot(x, 2), -9, 9),
    ("(lambda (x) (atan (* x x) (- 1 x)))", lambda x: mpmath.atan2(x * x, 1 - x), 0.1, 1.5),
    ("(lambda (x) (max x 1 (* x x)))", lambda x: max(x, 1, x * x), 0, 3),
    ("(lambda (x) (+ (modulo x 2) (* 3 (floor x))))", lambda x: x % 2 + 3 * mpmath.floor(x), 0, 5),
    ("sigmoid", mpmath.sigmoid, 0, 30),
    ("(lambda (x) (logsumexp (* x #(1 2 3))))", lambda x: mpmath.log(sum(mpmath.exp(k * x) for k in (1, 2, 3))), 0, 9),
    (f"(lambda (x) (array-ref (solve {MATRIX} #(1 0)) 0))", lambda x: (matrix(x) ** -1)[0, 0], 0, 4),
    (f"(lambda (x) (array-sum (array-max-along 0 (matmul {MATRIX} {MATRIX}))))",
     lambda x: sum(max((matrix(x) ** 2).column(j)) for j in (0, 1)), 0.1, 4),
    (f"(lambda (x) (log-det {MATRIX}))", lambda x: mpmath.log(mpmath.det(matrix(x))), 0, 4),
    ("(derivative (lambda (u) (exp (* u u))))", lambda x: 2 * x * mpmath.exp(x * x), 0, 2),
    ("(gradient (lambda (u) (* u u u)))", lambda x: 3 * x * x, 0.1, 9),
]  # fmt: skip


@pytest.fixture(scope="module")
def slopes():
    texts = " ".join(text for text, *_ in FUNCTIONS)
    return vlad.evaluate(f"{INCLUDE} (map divided-difference (list {texts}))", engine="eval")


def exact(f, x, y):
    with mp.workdps(80):
        return float((f(mpmath.mpf(x)) - f(mpmath.mpf(y))) / (mpmath.mpf(x) - y))


def within(index, fraction):
    *_, low, high = FUNCTIONS[index]
    x = low + (high - low) * fraction
    # Next to 0 a gap would underflow.
    return x if abs(x) > 1e-30 else 1e-30


@pytest.mark.parametrize("index", range(len(FUNCTIONS)), ids=[text[:40] for text, *_ in FUNCTIONS])
@examples(2)
@example(0.37, 0.81, 0)
@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 40))
def test_points_one_ulp_apart_are_right_to_1e_14_and_any_others_nearly_so(slopes, index, here, there, halvings):
    f, x = FUNCTIONS[index][1], within(index, here)
    neighbour = math.nextafter(x, math.inf)
    assert slopes[index](x, neighbour) == pytest.approx(exact(f, x, neighbour), rel=1e-14, abs=0)
    y = x + (within(index, there) - x) / 2**halvings
    if y != x:
        assert slopes[index](y, x) == pytest.approx(exact(f, y, x), rel=1e-12, abs=0)


@pytest.mark.parametrize("index", range(len(FUNCTIONS)), ids=[text[:40] for text, *_ in FUNCTIONS])
def test_where_the_points_meet_it_is_the_derivative_and_each_gets_half_the_next(slopes, index):
    f, x = FUNCTIONS[index][1], within(index, 0.57)
    with mp.workdps(80):
        _, first, second = map(float, mpmath.diffs(f, x, 2))
    value, halves = vlad.value_and_grad(slopes[index], argnums=(0, 1))(x, x)
    assert (value, *halves) == pytest.approx((first, second / 2, second / 2), rel=1e-11, abs=1e-40)


@pytest.mark.parametrize("x", [1e-200, 1e-20, -1e-9])
def test_a_power_has_its_derivatives_where_one_point_is_far_smaller(x):
    slope = vlad.evaluate(f"{INCLUDE} (divided-difference (lambda (u) (expt u 4)))", engine="eval")
    # The difference is x³ + x²y + xy² + y³.
    assert vlad.grad(slope, argnums=(0, 1))(x, 1.0) == pytest.approx((1 + 2 * x, 3 + 2 * x), rel=1e-14)


def test_a_structure_an_index_and_a_second_difference(run):
    text = f"""{INCLUDE}
        (list ((divided-difference (lambda (x) (list 'a (* x x) (* x #(1 2))))) 1 3)
              ((divided-difference (lambda (x) (* x (array-ref #(1 5) (floor x))))) 0.5 1.5)
              ((divided-difference (lambda (u) ((divided-difference (lambda (x) (* x x x))) u 1))) 2 4)
              (map (lambda (y) ((divided-difference (lambda (x) (* x (stop-gradient x)))) 2 y)) '(2 3))
              ((divided-difference sqrt) 0 0))"""
    assert run.shown(text) == "((a 4 #(1 2)) 7 7 (2 5) +inf.0)"


def test_a_stopped_value_has_the_derivative_of_the_plain_quotient(run):
    """With c and d held at 2 and 3, (xc - yd)/(x - y) has the gradient (y(d - c), x(c - d))/(x - y)²."""
    text = f"{INCLUDE} (map (gradient (divided-difference (lambda (x) (* x (stop-gradient x))))) '((2 . 3) (2 . 2)))"
    assert run(text) == [pytest.approx((3, -2)), (0, 0)]


def test_a_kink_inside_an_inner_derivative_is_seen_however_near_it_is_to_one_point():
    slope = vlad.evaluate(
        f"{INCLUDE} (divided-difference (derivative (lambda (u) (* u (+ 1 (abs u))))))", engine="eval"
    )
    assert slope(-1e-12, 1e-10) == pytest.approx(2 * 0.99 / 1.01, rel=1e-5)


@pytest.mark.parametrize("engine", ["eval", only_long("native")])
def test_an_inner_derivative_may_take_a_run_time_list_and_call_an_earlier_pullback(run):
    text = f"""{INCLUDE}
        (let* ((twelve-times (cdr ((vjp (lambda (u) (* u u u))) (real 2))))
               (f (lambda (x) (let ((xs (map-n (lambda (i) x) (real 3))))
                                (cdr ((jvp (lambda (l) (twelve-times (* x (dot l l))))) xs xs))))))
          ((divided-difference f) 1 (+ 1 (expt 2 -52))))"""
    assert run(text) == pytest.approx(216, rel=1e-14)


def test_the_procedure_runs_once_unless_the_points_part(run):
    text = f"{INCLUDE} (define (f x) (if (< (write-real x) 1) x 0)) (define slope (divided-difference f))"
    assert run.printed(f"{text} (begin (slope 2 3) (slope 0.5 4))") == ["2", "0.5", "4"]
