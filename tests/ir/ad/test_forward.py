import math

import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import census, parse
from vlad.ir.ad.forward import forward

TEXT = """function f x xk
            xs = sin x
            xy = * xs xk
            xe = exp xk
            return xy xe"""


def test_only_what_a_varied_parameter_reaches_gets_a_tangent():
    found = results(forward(parse(TEXT), 0b01), 1.0, 2.0, 3.0)
    assert found == pytest.approx((2 * math.sin(1), math.exp(2), 6 * math.cos(1)))


def test_a_constant_adds_no_zero_times_infinity():
    assert results(forward(parse("function f x xk\n xy = * x xk\n return xy"), 0b01), math.inf, 2.0, 1.0)[1] == 2


def test_directions_share_the_primal_and_its_partial_derivatives():
    both = forward(parse(TEXT), 0b01, 0b01)
    assert (census(both)["sin"], census(both)["cos"]) == (1, 1)
    assert results(both, 1.0, 2.0, 3.0, 5.0)[2:] == pytest.approx((6 * math.cos(1), 10 * math.cos(1)))
