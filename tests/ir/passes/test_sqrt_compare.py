import math

import pytest

from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.sqrt_compare import sqrt_compare
from vlad.ir.traversal import walk

# √(1 + 1)² is not 2 in floating point, so squaring the limit would get that case wrong.
INPUTS = [(1.0, y, limit) for y in (1.0, math.nan, math.inf) for limit in (math.sqrt(2), 1.0, 2.0, -2.0, math.nan)]


def comparing(test, square="+ xxx xyy"):
    """Whether the test holds, from a loop that runs once."""
    return f"""function f xx xy xlimit [hot]
                 iruns iholds = loop 0 0
                   igo = slt iruns 1
                   while igo
                   xxx = * xx xx
                   xyy = * xy xy
                   xsquare = {square}
                   xlength = sqrt xsquare
                   itest = {test}
                   next 1 itest
                 return iholds"""


@pytest.mark.parametrize("operands", ["xlength xlimit", "xlimit xlength"])
@pytest.mark.parametrize("name", ["<", "<=", ">", ">="])
def test_a_length_is_compared_by_its_square_with_the_same_answer_at_the_limit_too(name, operands):
    assert census(transformed(sqrt_compare, comparing(f"{name} {operands}"), *INPUTS))["square_bound"] == 1


def test_the_root_of_what_may_be_negative_stays_since_it_may_be_nan():
    assert_unchanged(sqrt_compare, comparing("<= xlength xlimit", square="- xxx xyy"), (1.0, 2.0, 1.0))


def test_a_limit_that_the_loop_computes_would_cost_more_to_bound_than_the_root():
    assert_unchanged(sqrt_compare, comparing("<= xlength xxx"), (1.0, 2.0, 1.0))


def test_the_assumption_that_a_square_is_ordinary_moves_to_the_limit():
    text = comparing("<= xlength xlimit", square="+ xxx xyy\nxassumed = assume_ordinary xsquare 0")
    function = transformed(sqrt_compare, text.replace("sqrt xsquare", "sqrt xassumed"), *INPUTS)
    marks = [s for s in walk(function.body.statements) if type(s) is ir.Op and s.name == "assume_ordinary"]
    assert [mark.args[0] for mark in marks if mark.args[1] is ir.FALSE] == [function.parameters[2]]
