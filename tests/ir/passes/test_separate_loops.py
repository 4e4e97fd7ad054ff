import pytest

from tests.support.ir_text import assert_unchanged, census, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.separate_loops import separate_loops

separated = on_body(separate_loops)

ALONG = """x = load ra ij in
           xtwice = + xsum xsum
           xmore = + xtwice x
           ijnext = iadd ij 1
           yield {row} ijnext xmore"""
DOWN = """inext = iadd i 1
          yield inext inext xsum"""


def over_a_triangle(test, yes, no):
    lines = ["function f ra in", " i ij xsum = loop 0 0 0.0", "  igo = slt i in", "  while igo", f"  itest = {test}"]
    yes, no = [["   " + line.strip() for line in arm.splitlines()] for arm in (yes, no)]
    lines += ["  inew ijnew xnew = if itest", *yes, "  else", *no, "  next inew ijnew xnew", " return xsum ij"]
    return "\n".join(lines)


@pytest.mark.parametrize("along_first", [True, False])
def test_a_loop_over_rows_and_columns_becomes_a_nest(along_first):
    along = ALONG.format(row="i")
    text = over_a_triangle("slt ij in", along, DOWN) if along_first else over_a_triangle("ieq ij in", DOWN, along)
    after = transformed(separated, text, ([1.0, 10.0, 100.0], 3), ([], 0))
    (outer,) = loops(after)
    assert len(outer.body.statements[0].outs) == 2
    assert (census(after)[ir.While], census(after)[ir.If]) == (2, 0)


def test_a_loop_whose_test_either_arm_can_change_stays_whole():
    assert_unchanged(separated, over_a_triangle("slt ij in", ALONG.format(row="ij"), DOWN), ([1.0, 10.0, 100.0], 3))
