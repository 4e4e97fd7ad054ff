import math

import pytest

from tests.support.ir_interpreter import outcome
from tests.support.ir_text import TARGET, assert_unchanged, checked, loops, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.defer_guards import defer_guards
from vlad.ir.passes.guard_finite import guard_finite


def descent(step="xnext = - x xslope", test="slt i 3"):
    return f"""function f xa [hot]
                 i x = loop 0 1.0
                   igo = {test}
                   while igo
                   xplain = d* xa x
                   xslope = assume_finite xplain
                   inext = iadd i 1
                   {step}
                   next inext xnext
                 return x"""


def test_a_derivative_that_is_added_to_a_carried_real_is_tested_after_the_loop():
    function = transformed(defer_guards, descent(), (0.5,))
    assert "assume_finite" not in [s.name for s in loops(function)[0].iteration if type(s) is ir.Op]
    guarded = guard_finite(function, TARGET)
    assert outcome(guarded, 0.5).results == (0.125,)
    assert outcome(guarded, math.inf).stopped_by == "deoptimise"


def test_a_loop_that_a_nan_keeps_going_still_deoptimises():
    function = transformed(defer_guards, descent(test="%unordered xa x"), (0.5,))
    assert outcome(guard_finite(function, TARGET), math.nan).stopped_by == "deoptimise"


@pytest.mark.parametrize(
    "step", ["xnext = min x xslope", "xnext = / x xslope", f"xnext = - x xslope\n {checked('inext')}"]
)
def test_the_guard_stays_if_an_infinity_could_be_lost_or_the_loop_could_fail(step):
    assert_unchanged(defer_guards, descent(step), (0.5,))
