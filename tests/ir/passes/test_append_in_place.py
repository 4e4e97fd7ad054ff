from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.append_in_place import append_in_place


def appending(place="ij", returned="rb"):
    """a = (0 1 ... m − 1), and then b is a copy of a with one more element."""
    return f"""function f im
                 ra = alloc im
                 i = parallel 0 below im
                   x = to_real i
                   ifilled = store ra i im x
                   inext = iadd i 1
                   next inext
                 in = iadd im 1
                 rb = alloc in
                 ij = parallel 0 below im
                   xj = load ra ij im
                   ijnext = iadd ij 1
                   icopied = store rb {place} in xj
                   next ijnext
                 iappended = store rb im in 9.0
                 return {returned}"""


def test_the_first_array_is_made_with_room_and_the_copy_goes():
    after = census(transformed(append_in_place, appending(), (3,), (0,)))
    assert (after["alloc"], after[ir.Parallel], after["load"]) == (1, 1, 0)


def test_an_array_that_is_still_wanted_is_copied():
    assert_unchanged(append_in_place, appending(returned="ra rb"), (3,))


def test_a_copy_that_shifts_the_elements_stays():
    assert_unchanged(append_in_place, appending(place="ijnext"), (3,))
