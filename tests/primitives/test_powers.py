"""Small whole and half powers, against mpmath and the C library's edges."""

import math
import random

import mpmath
import numpy as np
import pytest

from tests.support.engines import InProcess
from vlad.primitives import ieee
from vlad.primitives.powers import SMALL

EXPONENTS = sorted(SMALL)


@pytest.mark.parametrize("y", EXPONENTS)
def test_a_small_power_is_right_to_a_few_ulps_up_to_the_ends_of_the_range(y):
    draw = random.Random(1).uniform
    reach = [draw(*ends) / y for ends in [(-20, 20), (1015, 1023.9), (-1074, -1015)] for _ in range(20)]
    for x in [2.0**k for k in reach if -1074 < k < 1023.9]:
        with mpmath.workprec(100):
            exact = mpmath.mpf(x) ** y
            assert abs(ieee.power(x, y) - exact) <= (1 + abs(y) / 2) * math.ulp(float(exact)), x


def spelled(xs):
    return [repr(float(x)) for x in xs]


def test_every_form_gives_the_same_bits_and_the_edges_of_pow(run):
    edges = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, -4.0, 0.25]
    xs = [*edges, 1.1, -0.7, 3e-20, 5e25, 1e-300, 1e300, 5e-324]
    names = {"inf": "+inf.0", "-inf": "-inf.0", "nan": "+nan.0"}
    ys = [-16, -12, -7.5, -3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 3, 7, 15, 16]
    constant, given = run(f"""
        (define xs #({" ".join(names.get(x, x) for x in spelled(xs))}))
        (list (list {" ".join(f"(array->list (expt xs {y}))" for y in ys)})
              (map (lambda (y) (array->list (expt xs (+ y (zero xs))))) (array->list #({" ".join(map(str, ys))}))))""")
    for y, first, second in zip(ys, constant, given, strict=True):
        assert spelled(first) == spelled(second) == spelled([ieee.power(x, float(y)) for x in xs])
        with np.errstate(all="ignore"):
            assert spelled(first[: len(edges)]) == spelled(np.float_power(edges, np.full(len(edges), y)))


def test_the_derivatives_of_a_small_power_are_small_powers():
    f = "(lambda (x) (+ (expt x -12) (expt x 2.5)))"
    found = InProcess("native")(f"((derivative (gradient {f})) (real 4))")
    assert found == pytest.approx(156 * 4.0**-14 + 3.75 * 2, rel=1e-15)
