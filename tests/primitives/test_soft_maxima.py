"""sigmoid, softplus and their kin keep their relative accuracy in the tails and near 0, at every order."""

import mpmath as mp
import pytest
from numpy.polynomial import Polynomial

from tests.support.profiles import only_long

SIZES = [1e-300, 1e-8, 1.0, 40.0, 700.0, 800.0]
POINTS = [0.0, *SIZES, *[-size for size in SIZES]]


def softplus(x, order):
    """Each derivative is a polynomial in s, the sigmoid, whose own derivative is s(1 - s)."""
    if order == 0:
        return mp.log1p(mp.exp(x))
    polynomial = Polynomial([0, 1])
    for _ in range(order - 1):
        polynomial = polynomial.deriv() * Polynomial([0, 1, -1])
    return sum(c * mp.sigmoid(x) ** power for power, c in enumerate(polynomial.coef.tolist()))


def line(x, order):
    return (x, 1, 0)[min(order, 2)]


# Each with its derivative of order k.
FUNCTIONS = {
    "sigmoid": lambda x, k: softplus(x, k + 1),
    "softplus": softplus,
    "(lambda (x) (logaddexp (* 2 x) x))": lambda x, k: line(x, k) + softplus(x, k),
    "(lambda (x) (array-sum (log-sigmoid (array x x))))": lambda x, k: 2 * (line(x, k) - softplus(x, k)),
}
SUMS = {
    "(lambda (x) (logsumexp (array 0 x)))": softplus,
    "(lambda (x) (logsumexp (array x 0 x x)))": lambda x, k: softplus(x + mp.log(3), k),
}
NESTS = ["FFFF", "RRRR", "RFRF"]


def derivatives(f, x, n):
    with mp.workdps(400):
        return [float(f(mp.mpf(x), k)) for k in range(n + 1)]


def assert_accurate(run, text, f, points):
    nests = [f"(orders derivative-{' derivative-'.join(nest)} x)" for nest in NESTS]
    found = run(f"""
        (define (orders a b c d x)
          (let* ((f {text}) (f1 (a f)) (f2 (b f1)) (f3 (c f2))) (list (f x) (f1 x) (f2 x) (f3 x) ((d f3) x))))
        (define (series x) (* #(1 1 2 6 24 120 720) (list->array ((taylor {text} 6) x))))
        (array-map (lambda (x) (flatten (list {" ".join(nests)} (series x))))
                   (real #({" ".join(map(repr, points))})))""")
    for x, row in zip(points, found, strict=True):
        exact = derivatives(f, x, 6)
        assert list(row) == pytest.approx(exact[:5] * len(NESTS) + exact, rel=1e-12, abs=1e-320), x


@pytest.mark.parametrize("text", FUNCTIONS)
def test_a_function_is_accurate_at_every_order(run, text):
    assert_accurate(run, text, FUNCTIONS[text], POINTS)


@pytest.mark.parametrize("text", SUMS)
def test_logsumexp_keeps_its_small_terms_at_every_order(run, text):
    assert_accurate(run, text, SUMS[text], [-700.0, -40.0, -3.0, 3.0, 40.0, 700.0])


def test_fast_math_keeps_the_small_terms(here):
    text = "(let ((x (read-real))) (print (logsumexp (array x 0)) (array-sum (softplus (make-array 64 x)))))"
    found = here("run", "--engine", "native", "--fast-math", "-e", text, stdin="-40").stdout.split()
    assert [float(word) for word in found] == pytest.approx([float(k * softplus(-40, 0)) for k in (1, 64)], abs=0)


PAIRS = [(x, x + step) for x in (0.0, -1e-9, 1.0, -40.0, 40.0, -700.0, 700.0) for step in (2e-9, -0.5, 30.0)]


@pytest.mark.parametrize("engine", ["eval", only_long("native")])
@pytest.mark.parametrize("text", FUNCTIONS | SUMS)
def test_a_divided_difference_and_a_frechet_derivative_are_as_accurate(run, text):
    f = (FUNCTIONS | SUMS)[text]
    found = run(f"""(include "linear-map")
        (map (lambda (x y) (list ((divided-difference {text}) x y) (linear-apply ((frechet {text}) x) 1)))
             '({" ".join(f"({x!r} . {y!r})" for x, y in PAIRS)}))""")
    for (x, y), both in zip(PAIRS, found, strict=True):
        with mp.workdps(400):
            quotient = float((f(mp.mpf(x), 0) - f(mp.mpf(y), 0)) / (mp.mpf(x) - y))
        assert both == pytest.approx([quotient, derivatives(f, x, 1)[1]], rel=1e-11, abs=0), (x, y)
