from tests.support.ir_text import assert_unchanged, census, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.collapse import collapse

run = on_body(lambda body: collapse(body, ad_done=True))
INPUTS = [([0.5 * k - 2 for k in range(12)], n, m) for n, m in ((3, 4), (0, 4), (3, 0))]


def nest(other="xa", start="0.0"):
    return f"""function f ra in im
                 isize = size_mul in im
                 rout = alloc isize
                 i rrows xsum = parallel 0 rout 0.0 below in
                   ij rrow xpart = parallel 0 rrows {start} below im
                     iplace = index i im ij
                     xa = load ra iplace isize
                     xb = {other}
                     rmore = init rrow iplace isize xb
                     xmore = reduce_add xpart xa
                     ijnext = iadd ij 1
                     next ijnext rmore xmore
                   xwhole = reduce_add xsum xpart
                   inext = iadd i 1
                   next inext rrow xwhole
                 return rrows xsum""".replace("= xa\n", "= sin xa\n")


def test_a_nest_over_whole_arrays_becomes_one_loop():
    found = census(transformed(run, nest(), *INPUTS))
    assert (found[ir.Parallel], found["index"]) == (1, 0)


def test_a_nest_stays_if_it_uses_an_index_alone():
    assert_unchanged(run, nest(other="load ra ij isize"), *INPUTS)


def test_a_nest_stays_if_each_row_adds_something_of_its_own():
    assert_unchanged(run, nest(start="1.0"), *INPUTS)
