import math
from itertools import product

import pytest

from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.attributes import Heat
from vlad.ir.passes.elide_zero_guards import elide_zero_guards
from vlad.ir.traversal import callees

INPUTS = list(product([0.0, 3.0, math.inf], repeat=3))


def chain(last, attributes="[hot loop_depth=1]"):
    return f"""function f xp xq xd {attributes}
                 xa = %scale xp xd
                 xb = %scale xq xa
                 xc = {last}
                 return xc"""


def looping(step, test="slt i 2"):
    return f"""function f xp xq xd [hot]
                 i x = loop 0 xd
                   igo = {test}
                   while igo
                   xa = %scale xp x
                   xnext = {step}
                   inext = iadd i 1
                   next inext xnext
                 return x i"""


@pytest.mark.parametrize("last", ["d+ xb 1.0", "%ratio xb xq", "%tie xb 0.0"])
def test_a_run_of_guarded_products_is_done_plainly_and_again_with_care_if_that_is_not_finite(last):
    after = transformed(elide_zero_guards, chain(last), *INPUTS)
    (careful,) = callees(after)
    assert (census(after.body)["%scale"], census(after.body)[ir.If]) == (0, 1)
    assert careful.attributes.heat is Heat.COLD and census(careful)["%scale"] == 2


@pytest.mark.parametrize("step", ["d+ xa xq", "%tie xa 0.0"], ids=["a NaN lasts", "a NaN would be lost"])
def test_a_straight_loop_is_tested_once_after_its_last_iteration(step):
    after = transformed(elide_zero_guards, looping(step), *INPUTS)
    assert census(after.body)["%scale"] == 0
    assert [type(s) for s in after.body.statements if s.blocks] == [ir.While, ir.If]


def test_a_loop_that_a_guarded_value_steers_keeps_its_guard_or_it_might_never_end():
    assert_unchanged(elide_zero_guards, looping("d+ xa xq", test="> x 1.0"), (0.0, 0.0, math.inf))


def test_code_that_runs_once_keeps_its_guards():
    assert_unchanged(elide_zero_guards, chain("d+ xb 1.0", "[hot]"), *INPUTS)
