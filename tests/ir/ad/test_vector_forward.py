import pytest

from tests.support.ir_interpreter import outcome
from tests.support.ir_text import census, checked, parse
from vlad.ir import nodes as ir
from vlad.ir.ad.vector_forward import Directions
from vlad.ir.builder import Builder
from vlad.ir.checker import check


def power(also=""):
    """a k³."""
    return parse(f"""function f xa xk
                       i x = loop 0 xa
                         igo = slt i 3
                         while igo
                         {also}
                         xnext = * x xk
                         inext = iadd i 1
                         next inext xnext
                       return x""")


def in_four_directions(function, may_fail=False):
    """At a = 5 and k = 2, where the slopes are 8 by a and 60 by k."""
    code, args = Builder(), [ir.constant(ir.REAL, x) for x in (5.0, 2.0, 1.0, 1.0, 1.0, 1.0, 2.0, -1.0)]
    outs = Directions(may_fail).call(code, function, [0b01, 0b10, 0b11, 0b11], args, ())
    caller = ir.Function("caller", (), ir.types_of(outs)).finish(ir.Block(code.statements, tuple(outs)))
    check(caller, "vector forward mode")
    assert outcome(caller).results == outcome(caller, backwards=True).results == (40, 8, 60, 8 + 60, 2 * 8 - 60)
    return caller


def test_the_directions_are_the_iterations_of_one_parallel_loop():
    assert census(in_four_directions(power()))[ir.Parallel] == 1


def test_a_function_with_output_runs_once_and_not_for_each_direction():
    assert outcome(in_four_directions(power("host write x"))).written == [5, 10, 20]


@pytest.mark.parametrize("may_fail", [False, True])
def test_a_function_with_a_check_takes_lanes_only_while_a_parallel_loop_may_fail(may_fail):
    function = power(f"iok = > x 0.0\n{checked('iok')}")
    assert census(in_four_directions(function, may_fail))[ir.Parallel] == may_fail
