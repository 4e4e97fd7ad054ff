import math
from functools import partial

import pytest

from tests.support.ir_interpreter import outcome
from tests.support.ir_text import TARGET, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.checker import Property
from vlad.ir.passes.guard_finite import guard_finite


def guarded(text, *inputs):
    return transformed(partial(guard_finite, target=TARGET), text, *inputs, gives=Property.GUARDED)


@pytest.mark.parametrize("second", ["d* xp xq", "%tie xp xq", "/ 1.0 xp"])
def test_one_guard_serves_the_marks_of_a_straight_run(second):
    text = f"""function f xp xq
                 xa = assume_finite xp
                 xr = {second}
                 xb = assume_finite xr
                 return xa xb"""
    after = guarded(text, (1.0, 2.0))
    assert census(after)[ir.If] == 1
    assert [outcome(after, p, 2.0).stopped_by for p in (math.inf, math.nan)] == ["deoptimise"] * 2


def test_the_guard_comes_before_an_effect():
    text = """function f xp
                xa = assume_finite xp
                host write xa
                return"""
    assert [type(s) for s in guarded(text, (1.0,)).body.statements[-2:]] == [ir.If, ir.Host]


def test_an_array_inside_a_parallel_loop_is_added_up_by_a_loop_which_can_take_lanes():
    text = """function f ra
                i xtotal = parallel 0 0.0 below 2
                  rb = assume_all_finite ra 2
                  x = load rb i 2
                  xmore = reduce_add xtotal x
                  inext = iadd i 1
                  next inext xmore
                return xtotal"""
    after = guarded(text, ([1.0, 2.0],))
    assert census(after)["all_finite"] == 0 and outcome(after, [1.0, math.nan]).stopped_by == "deoptimise"


@pytest.mark.parametrize("mark", ["assume_all_finite ra 3", "assume_finite ra"])
def test_every_element_of_an_array_is_tested(mark):
    after = guarded(f"function f ra\n rb = {mark}\n return rb", ([1.0, 2.0, 3.0],))
    assert outcome(after, [1.0, 2.0, -math.inf]).stopped_by == "deoptimise"


def test_an_elementwise_result_is_added_up_as_it_is_made():
    text = """function f ra
                rempty = alloc 3
                i rb = parallel 0 rempty below 3
                  x = load ra i 3
                  xinverse = / 1.0 x
                  rmore = init rb i 3 xinverse
                  inext = iadd i 1
                  next inext rmore
                rc = assume_all_finite rb 3
                return rc"""
    after = guarded(text, ([1.0, 2.0, 4.0],))
    assert (census(after)["all_finite"], census(after)[ir.Parallel]) == (0, 1)
    assert outcome(after, [1.0, 0.0, 4.0]).stopped_by == "deoptimise"
