from tests.support.ir_text import assert_unchanged, census, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.scalar_replacement import scalar_replacement

run = on_body(lambda body: scalar_replacement(body)[0])


def rotating(start="instantiate ra 2", place="1"):
    return f"""function f ra in
                 rstart = {start}
                 i rstate = loop 0 rstart
                   imore = ult i in
                   while imore
                   x = load rstate 0 2
                   xother = load rstate {place} 2
                   xsum = + x xother
                   rnew = alloc 2
                   rhalf = init rnew 0 2 xother
                   rwhole = init rhalf 1 2 xsum
                   inext = iadd i 1
                   next inext rwhole
                 return rstate"""


def test_a_loop_carries_the_elements_of_a_small_array():
    (loop,) = loops(transformed(run, rotating(), ([1.0, 2.0], 0), ([1.0, 2.0], 5)))
    assert ir.types_of(loop.outs) == (ir.INT, ir.REAL, ir.REAL)
    assert census(loop.body)["load"] == 0


def test_an_array_stays_if_it_may_start_with_another_size():
    assert_unchanged(run, rotating(start="opaque ra"), ([1.0, 2.0, 3.0], 0))


def test_an_array_stays_if_run_time_chooses_an_index():
    assert_unchanged(run, rotating(place="i"), ([1.0, 2.0], 2))


def test_a_read_gets_the_sum_of_what_was_added_there():
    text = """function f x xother
                rzeros = zeros 3
                rfirst = scatter_add rzeros 1 3 x
                rsecond = scatter_add rfirst 0 3 x
                rthird = scatter_add rsecond 1 3 xother
                xsum = load rthird 1 3
                xnone = load rthird 2 3
                return xsum xnone"""
    assert census(transformed(run, text, (2.0, 5.0)))["load"] == 0
