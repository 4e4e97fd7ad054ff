import math

import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import parse
from vlad.ir import nodes as ir
from vlad.ir.ad.preaccumulate import Preaccumulator
from vlad.ir.analysis.activity import varied_variables
from vlad.ir.builder import Builder

TEXT = """function f xs xk
            xu = sqrt xs
            xq = / 1.0 xs
            xp = * xu xq
            xw = * xp xk
            return xw"""


def last_link(function, varied):
    code = Builder()
    preaccumulator = Preaccumulator(code, varied_variables(function, varied))
    return code, [preaccumulator.extend(op, lambda operand: operand) for op in function.body.statements][-1]


def test_a_chain_from_one_varied_real_has_one_slope():
    """The slope of k / √s is −k / (2 s √s)."""
    function = parse(TEXT)
    code, link = last_link(function, 0b01)
    assert link.source is function.parameters[0]
    slope = link.applied(code, ir.ONE)
    function.finish(ir.Block(function.body.statements + code.statements, (slope,)))
    assert results(function, 4.0, 3.0) == pytest.approx([-3 / 16])


def test_a_chain_ends_where_a_second_varied_real_joins_it():
    assert last_link(parse(TEXT), 0b11)[1] is None


@pytest.mark.parametrize("mode", ["derivative-F", "derivative-R"])
def test_the_slope_over_a_vast_exponential_is_not_lost(run, mode):
    found = run(f"(({mode} (lambda (x) (* 1e170 (/ 1 (+ (exp x) 1))))) (real 400))")
    assert found == pytest.approx(-1e170 * math.exp(-400), rel=1e-14)
