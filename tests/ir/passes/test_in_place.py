from functools import partial

import pytest

from tests.support.ir_text import TARGET, assert_ir, census, loops, transformed
from vlad.ir.checker import Property
from vlad.ir.passes.in_place import in_place


def with_stores(text, *inputs):
    return transformed(partial(in_place, target=TARGET), text, *inputs, gives=Property.ARRAYS_IN_PLACE)


def test_the_last_use_of_an_array_changes_it():
    text = """function f x
                ra = zeros 2
                rb = update ra 0 2 x
                rc = scatter_add rb 1 2 x
                return rc"""
    assert_ir(
        with_stores(text, (5.0,)),
        """function f x
             ra = zeros 2
             ifirst = store ra 0 2 x
             isecond = store_add ra 1 2 x
             return ra""",
    )


def test_an_array_that_is_read_later_is_copied_first():
    text = """function f x
                ra = zeros 2
                rb = update ra 0 2 x
                xold = load ra 0 2
                return rb xold"""
    assert_ir(
        with_stores(text, (5.0,)),
        """function f x
             ra = zeros 2
             rb = clone ra
             istored = store rb 0 2 x
             xold = load ra 0 2
             return rb xold""",
    )


@pytest.mark.parametrize("keeping", ["box ra", "select i ra @0", "call identity ra"])
def test_an_array_that_something_else_refers_to_is_copied_first(keeping):
    text = f"""function f i x
                 ra = zeros 2
                 rkept = {keeping}
                 rb = update ra 0 2 x
                 return rb rkept
               function identity r
                 return r"""
    assert census(with_stores(text, (1, 5.0)))["clone"] == 1


def test_an_argument_of_the_program_is_copied_once_however_often_a_loop_updates_it():
    text = """function f ra in
                i r = parallel 0 ra below in
                  rmore = update r i in 0.0
                  inext = iadd i 1
                  next inext rmore
                return r"""
    after = with_stores(text, ([1.0, 2.0], 2))
    assert (census(after)["clone"], census(loops(after)[0].body)["clone"]) == (1, 0)


def test_an_array_from_outside_a_loop_is_copied_for_each_iteration_that_updates_it():
    text = """function f in
                ra = zeros in
                i xsum = parallel 0 0.0 below in
                  rset = update ra i in 1.0
                  xfirst = load rset 0 in
                  xmore = reduce_add xsum xfirst
                  inext = iadd i 1
                  next inext xmore
                return xsum"""
    assert census(loops(with_stores(text, (3,)))[0].body)["lazy_clone"] == 1


@pytest.mark.parametrize(("other", "clones"), [("rother", 0), ("ra", 1)])
def test_a_callee_takes_over_an_array_unless_it_is_also_given_it_to_read(other, clones):
    text = f"""function f x
                 ra = zeros 1
                 rother = zeros 1
                 rb xold = call set ra {other} x
                 return rb xold
               function set rchanged rread x
                 rb = update rchanged 0 1 x
                 xold = load rread 0 1
                 return rb xold"""
    assert census(with_stores(text, (5.0,)))["clone"] == clones
