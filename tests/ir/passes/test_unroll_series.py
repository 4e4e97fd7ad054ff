import math

import pytest

from tests.support.engines import InProcess
from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.unroll_series import unroll_series


def program(orders, attributes="recurrence hot loop_depth=1"):
    return f"""function f xa in
                 xb = call passing xa {orders[0]}
                 xc = call passing xb {orders[1]}
                 return xc
               function passing xa in
                 xb = call series xa in
                 return xb
               function series xa in [{attributes}]
                 ik xsum = loop 0 0.0
                   igo = slt ik in
                   while igo
                   ij xinner = loop 0 xsum
                     ion = slt ij ik
                     while ion
                     xmore = + xinner xa
                     il = iadd ij 1
                     next il xmore
                   inext = iadd ik 1
                   next inext xinner
                 return xsum"""


def test_a_hot_recurrence_of_a_small_constant_order_has_no_loop_left():
    found = census(transformed(unroll_series, program([4, 4]), (1.5, 0)))
    assert (found[ir.While], found["+"]) == (0, 6)


@pytest.mark.parametrize("orders", [(4, 5), (4, "in"), (30, 30)])
def test_one_whose_order_varies_or_is_high_keeps_its_loops(orders):
    assert_unchanged(unroll_series, program(orders), (1.5, 3))


@pytest.mark.parametrize("attributes", ["hot loop_depth=1", "recurrence hot", "recurrence loop_depth=1"])
def test_so_does_a_function_that_is_no_recurrence_or_runs_seldom(attributes):
    assert_unchanged(unroll_series, program([4, 4], attributes), (1.5, 3))


def test_unrolled_recurrences_give_the_series():
    f = "(lambda (x) (iterate (real 1) (lambda (x) (/ (* (sin x) (exp x)) (- 1 x))) x))"
    product = [((1 + 1j) ** k).imag / math.factorial(k) for k in range(8)]
    expected = [sum(product[: k + 1]) for k in range(8)]
    assert InProcess("native")(f"((taylor {f} 7) (real 0))") == pytest.approx(expected, rel=1e-14)
