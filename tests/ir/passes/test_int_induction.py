import pytest

from tests.support.ir_text import assert_unchanged, census, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.int_induction import int_induction

to_ints = on_body(int_induction)


def counting(start, step):
    return f"""function f xlimit
                 x xsum = loop {start} 0.0
                   xsize = abs x
                   igo = < xsize xlimit
                   while igo
                   xnext = {step}
                   xmore = + xsum x
                   next xnext xmore
                 return x xsum"""


def test_a_real_that_steps_by_a_whole_constant_is_carried_as_an_int():
    after = transformed(to_ints, counting("0.0", "+ x 2.0"), (7.0,), (0.0,))
    assert ir.types_of(loops(after)[0].outs) == (ir.INT, ir.REAL)
    assert census(after)["to_real"] == 1


@pytest.mark.parametrize(("start", "step"), [("1.0", "- x 2.0"), ("-3.0", "+ x 1.0")])
def test_a_counter_that_may_be_negative_keeps_its_sign(start, step):
    after = transformed(to_ints, counting(start, step), (7.0,))
    assert (census(after)["signed_to_real"], census(after)["to_real"]) == (1, 0)


@pytest.mark.parametrize(
    ("start", "step"),
    [("0.0", "+ x 0.5"), ("0.5", "+ x 1.0"), ("-0.0", "+ x 1.0"), ("1.0", "* x 2.0"), ("0.0", "+ x xlimit")],
)
def test_a_real_that_no_int_could_follow_stays_a_real(start, step):
    assert_unchanged(to_ints, counting(start, step), (2.5,))


def test_a_count_down_from_one_less_than_a_length_is_carried_as_an_int():
    text = counting("xtop", "- x 1.0").replace("xlimit\n", "xlimit in\n xn = to_real in\n xtop = - xn 1.0\n", 1)
    after = transformed(to_ints, text, (7.0, 5), (7.0, 0))
    assert ir.types_of(loops(after)[0].outs) == (ir.INT, ir.REAL)
