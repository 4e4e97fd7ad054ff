"""Every primitive's first and second derivatives, in every mode, against mpmath."""

import re
from random import Random

import mpmath
import pytest

from vlad.primitives.procedures import NUMERICS

REAL = re.compile(r"(?<![^\s(])-?\d[^\s)]*")

# Each primitive, its counterpart in mpmath, and a range for each argument.

ANY, POSITIVE, UNIT = (-3, 3), (0.1, 4), (-0.95, 0.95)
PRIMITIVES = [
    ("+", lambda x, y, z: x + y + z, ANY, ANY, ANY),
    ("-", lambda x: -x, ANY),
    ("-", lambda x, y: x - y, ANY, ANY),
    ("*", lambda x, y, z: x * y * z, ANY, ANY, ANY),
    ("/", lambda x: 1 / x, ANY),
    ("/", lambda x, y: x / y, ANY, ANY),
    ("min", min, ANY, ANY),
    ("min", min, ANY, ANY, ANY),
    ("max", max, ANY, ANY),
    ("max", max, ANY, ANY, ANY),
    ("abs", abs, ANY),
    ("sqrt", mpmath.sqrt, POSITIVE),
    ("exp", mpmath.exp, ANY),
    ("log", mpmath.log, POSITIVE),
    ("sin", mpmath.sin, ANY),
    ("cos", mpmath.cos, ANY),
    ("tan", mpmath.tan, ANY),
    ("asin", mpmath.asin, UNIT),
    ("acos", mpmath.acos, UNIT),
    ("atan", mpmath.atan, ANY),
    ("atan", mpmath.atan2, ANY, ANY),
    ("sinh", mpmath.sinh, ANY),
    ("cosh", mpmath.cosh, ANY),
    ("tanh", mpmath.tanh, ANY),
    ("asinh", mpmath.asinh, ANY),
    ("acosh", mpmath.acosh, (1.05, 4)),
    ("atanh", mpmath.atanh, UNIT),
    ("cbrt", lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), ANY),
    ("expt", mpmath.power, POSITIVE, ANY),
    ("log1p", mpmath.log1p, (-0.9, 3)),
    ("expm1", mpmath.expm1, ANY),
    ("sign", mpmath.sign, ANY),
    ("softplus", lambda x: mpmath.log1p(mpmath.exp(x)), ANY),
    ("log-sigmoid", lambda x: mpmath.log(mpmath.sigmoid(x)), ANY),
    ("sigmoid", mpmath.sigmoid, ANY),
    ("logaddexp", lambda x, y: mpmath.log(mpmath.exp(x) + mpmath.exp(y)), ANY, ANY),
    ("hypot", mpmath.hypot, ANY, ANY),
    ("erf", mpmath.erf, ANY),
    ("erfc", mpmath.erfc, ANY),
    ("lgamma", lambda x: mpmath.log(abs(mpmath.gamma(x))), (-4, 12)),
    ("floor", mpmath.floor, ANY),
    ("ceiling", mpmath.ceil, ANY),
    ("round", mpmath.nint, ANY),
    ("modulo", lambda x, y: x - y * mpmath.floor(x / y), ANY, ANY),
    ("quotient", lambda x, y: mpmath.mpf(int(x / y)), ANY, ANY),
]


def test_every_numeric_primitive_has_a_counterpart():
    assert {name for name, *_ in PRIMITIVES} == {name for name in NUMERICS if not name.startswith("%")}


def value_gradient_and_hessian(function, point):
    axes = range(len(point))

    def partial(*by):
        with mpmath.workdps(40):
            return float(mpmath.diff(function, [mpmath.mpf(x) for x in point], [by.count(axis) for axis in axes]))

    return [partial()], [partial(i) for i in axes], [partial(i, j) for i in axes for j in axes]


@pytest.mark.parametrize("row", PRIMITIVES, ids=lambda row: f"{row[0]} of {len(row) - 2}")
def test_a_primitive_has_mpmaths_first_and_second_derivatives_in_every_mode(run, row):
    name, counterpart, *ranges = row
    random = Random(name)
    points = [[random.uniform(*bounds) for bounds in ranges] for _ in range(8)]
    parameters = " ".join("xyz"[: len(ranges)])
    source = f"""
        (define (f (list {parameters})) ({name} {parameters}))
        (let loop ((left (read-real)))
          (when (positive? left)
            (let ((at (list {"(read-real) " * len(ranges)})))
              (write (list (f at) ((gradient-F f) at) ((gradient-R f) at)
                           ((jacobian-F (gradient-F f)) at) ((jacobian-F (gradient-R f)) at)
                           ((jacobian-R (gradient-F f)) at) ((jacobian-R (gradient-R f)) at))))
            (loop (- left 1))))"""
    lines = run.printed(source, " ".join(repr(x) for point in [[len(points)], *points] for x in point))
    for point, line in zip(points, lines, strict=True):
        value, gradient, hessian = value_gradient_and_hessian(counterpart, point)
        reals = [float(word) for word in REAL.findall(line)]
        assert reals == pytest.approx(value + gradient * 2 + hessian * 4, rel=1e-11, abs=1e-14), point


TAILS = {
    "asin": [1e-20, -1e-9, 1 - 1e-12],
    "acos": [1e-20, -1e-9, -1 + 1e-12],
    "asinh": [1e-20, -1e-9, 1e8, -1e60],
    "acosh": [1 + 1e-12, 1e8, 1e60],
    "atanh": [1e-20, -1e-9, 1 - 1e-12, -1 + 1e-12],
    "cbrt": [1e-60, -1e-9, 1e8, -1e60],
}


@pytest.mark.parametrize("name", TAILS)
def test_four_orders_keep_their_relative_accuracy_near_0_and_in_the_tails(run, name):
    counterpart = next(row[1] for row in PRIMITIVES if row[0] == name)
    source = f"""
        (define d1 (derivative-F {name})) (define d2 (derivative-R d1))
        (define d3 (derivative-F d2)) (define d4 (derivative-R d3))
        (let loop ((left {len(TAILS[name])}))
          (when (positive? left)
            (let ((x (read-real))) (write (list (d1 x) (d2 x) (d3 x) (d4 x) (cdr ((taylor {name} 4) x)))))
            (loop (- left 1))))"""
    for x, line in zip(TAILS[name], run.printed(source, " ".join(map(repr, TAILS[name]))), strict=True):
        with mpmath.workdps(500):
            exact = [mpmath.diff(counterpart, mpmath.mpf(x), n, h=mpmath.mpf(10) ** -90) for n in (1, 2, 3, 4)]
            expected = [*map(float, exact), *[float(d / mpmath.factorial(n)) for n, d in enumerate(exact, 1)]]
        assert [float(word) for word in REAL.findall(line)] == pytest.approx(expected, rel=1e-12, abs=0), x
