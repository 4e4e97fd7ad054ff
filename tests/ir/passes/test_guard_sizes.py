import pytest

from tests.support.ir_interpreter import outcome
from tests.support.ir_text import assert_unchanged, checked, on_body, transformed
from vlad.ir.passes.guard_sizes import guard_sizes

run = on_body(lambda body: guard_sizes(body, ad_done=False))
THREE, FOUR = [1.0, 2.0, 4.0], [1.0, 2.0, 4.0, 8.0]
CHECKING = f"ithree = ieq in 3\n {checked('ithree')}\n x = load ra 0 3"


def branching(test, size):
    return f"itest = {test}\n x = if itest\n xfirst = load ra 0 {size}\n yield xfirst\n else\n yield 0.0"


def repeating(steps):
    return f"""function f ra in itimes
                 i xsum = loop 0 0.0
                   igo = slt i itimes
                   while igo
                   {steps}
                   xmore = + xsum x
                   inext = iadd i 1
                   next inext xmore
                 return xsum"""


@pytest.mark.parametrize("steps", [CHECKING, branching("ieq in 3", 3)])
def test_a_length_is_guarded_though_the_loop_never_goes_round(steps):
    after = transformed(run, repeating(steps), (THREE, 3, 2), (THREE, 3, 0))
    assert outcome(after, FOUR, 4, 0).stopped_by == "deoptimise"


@pytest.mark.parametrize("steps", [branching("ieq i 3", 3), branching("ieq itimes 3", "in"), branching("ine in 3", 4)])
def test_a_test_that_gives_no_array_its_size_is_left_alone(steps):
    assert_unchanged(run, repeating(steps), (FOUR, 4, 2))


def test_after_the_last_derivative_only_an_accumulator_needs_it():
    assert_unchanged(on_body(lambda body: guard_sizes(body, ad_done=True)), repeating(CHECKING), (FOUR, 4, 0))
