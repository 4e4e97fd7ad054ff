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
    ("expt", mpmath.power, POSITIVE, ANY),
    ("log1p", mpmath.log1p, (-0.9, 3)),
    ("expm1", mpmath.expm1, ANY),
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
