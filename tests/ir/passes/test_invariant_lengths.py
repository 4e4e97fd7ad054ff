from tests.support.ir_interpreter import outcome
from tests.support.ir_text import assert_unchanged, census, checked, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.invariant_lengths import invariant_lengths

run = on_body(invariant_lengths)


def stepping(following):
    return f"""function f ra in im
                 i rstate ilength = loop 0 ra in
                   igo = slt i 3
                   while igo
                   isame = ieq ilength im
                   {checked("isame")}
                   rnew = zeros im
                   ilonger = iadd ilength 1
                   inext = iadd i 1
                   next inext rnew {following}
                 return rstate ilength"""


def test_a_length_is_compared_once_and_then_never_changes():
    after = transformed(run, stepping("im"), ([1.0, 2.0], 2, 2), ([1.0], 1, 2))
    (loop,) = loops(after)
    assert (census(loop.body)[ir.If], loop.body.results[2]) == (0, loop.outs[2])
    assert outcome(after, [1.0], 1, 2).stopped_by == "deoptimise"


def test_a_length_that_the_loop_works_out_is_left_alone():
    assert_unchanged(run, stepping("ilonger"), ([1.0, 2.0], 2, 2))
