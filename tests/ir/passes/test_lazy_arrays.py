from functools import partial

import pytest

from tests.support.ir_text import TARGET, census, transformed
from vlad.ir.checker import Property
from vlad.ir.passes.in_place import in_place

ARGUMENTS = [1.0, 2.0, 3.0], 3, 2


def operations(text):
    return census(transformed(partial(in_place, target=TARGET), text, ARGUMENTS, gives=Property.ARRAYS_IN_PLACE))


def trials(use):
    """Each iteration updates the same array, and gets `xterm` from the result `rb`."""
    return f"""function f ra in ik
                 i xtotal = parallel 0 0.0 below in
                   rb = update ra i in 5.0
                   {use}
                   xmore = reduce_add xtotal xterm
                   inext = iadd i 1
                   next inext xmore
                 return xtotal"""


def summing(count):
    return f"""ij xterm = parallel 0 0.0 below {count}
                 x = load rb ij in
                 xsum = reduce_add xterm x
                 ijnext = iadd ij 1
                 next ijnext xsum"""


def test_a_copy_that_a_loop_makes_for_one_element_is_lazy():
    found = operations(trials("xterm = load rb 0 in"))
    assert (found["clone"], found["lazy_clone"], found["lazy_store"], found["lazy_load"]) == (0, 1, 1, 1)


def test_a_copy_is_written_out_if_the_iteration_reads_all_of_it_anyway():
    found = operations(trials(summing("in")))
    assert (found["clone"], found["lazy_clone"], found["lazy_load"]) == (1, 0, 0)


@pytest.mark.parametrize(("count", "quick_loads"), [("ik", 1), ("2", 0)])
def test_a_loop_over_part_of_a_lazy_array_has_a_quick_form_too_unless_it_is_short(count, quick_loads):
    found = operations(trials(summing(count)))
    assert (found["lazy_load"], found["is_lazy"], found["load"]) == (1, quick_loads, quick_loads)


def test_the_original_of_a_lazy_copy_is_not_updated_in_place():
    found = operations(
        """function f ra in ik
             i r xtotal = loop 0 ra 0.0
               itest = ult i in
               while itest
               rb = update r 0 in 5.0
               rc = update r 1 in xtotal
               x = load rb 1 in
               xmore = + xtotal x
               inext = iadd i 1
               next inext rc xmore
             return r xtotal"""
    )
    assert (found["lazy_clone"], found["store"], found["densify"]) == (2, 0, 1)


def test_a_box_still_holds_its_lazy_array_where_its_variable_may_also_be_an_array():
    found = operations(
        """function f ra in ik
             i rkept = loop 0 @0
               itest = ult i in
               while itest
               rb = update ra i in 5.0
               rbox = box rb
               inext = iadd i 1
               next inext rbox
             reither = select ik rkept ra
             x = call read reither ik in
             return x
           function read r ik in
             x = if ik
               rinner = unbox r
               xinner = load rinner 2 in
               yield xinner
             else
               xown = load r 2 in
               yield xown
             return x"""
    )
    assert found["lazy_clone"] == 1
