from functools import partial

from tests.support.ir_text import TARGET, census, loops, statements, transformed
from vlad.ir import nodes as ir
from vlad.ir.attributes import Lanes
from vlad.ir.passes.schedule import schedule
from vlad.ir.traversal import reachable, walk

run = partial(schedule, target=TARGET._replace(threads=False))


def weighing(also=""):
    """Each row of an image adds to the weights of a window, one after another."""
    return f"""function f ra in [hot]
                 rweights = zeros 3
                 irow = parallel 0 below in
                   iwide = ult irow 99
                   rimage = select iwide ra @0
                   {also}
                   icolumn = parallel 0 below in
                     ik = parallel 0 below 2
                       iat = iadd icolumn ik
                       x = load rimage iat 12
                       xe = exp x
                       iadded = store_add rweights ik 3 xe
                       iknext = iadd ik 1
                       next iknext
                     inext = iadd icolumn 1
                     next inext
                   ilater = iadd irow 1
                   next ilater
                 return rweights"""


def scheduled(text):
    after = transformed(run, text, ([0.1 * k for k in range(12)], 9), ([0.5] * 12, 0))
    assert any(isinstance(how := f.attributes.schedule, Lanes) and how.copies for f in reachable(after))
    return after


def makes_arrays(loop):
    return any(type(s) is ir.Op and s.name == "zeros" for s in walk([loop]))


def test_one_copy_serves_every_call_of_a_kernel_in_a_nest():
    after = scheduled(weighing())
    assert census(after)["zeros"] == 2
    assert not any(map(makes_arrays, loops(after)))


def test_each_call_has_its_own_if_the_nest_looks_at_the_array_between_them():
    after = scheduled(weighing(also="isize = size rweights"))
    assert any(makes_arrays(s) for s in statements(after) if type(s) is ir.Parallel)
