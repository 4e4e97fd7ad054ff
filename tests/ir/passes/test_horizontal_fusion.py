import pytest

from tests.support.ir_text import assert_unchanged, census, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.horizontal_fusion import horizontal_fusion

INPUTS = ([1.0, 2.0, 4.0], 3, 2), ([], 0, 0)


@pytest.fixture(params=[False, True], ids=["before AD", "after AD"])
def fuse(request):
    return on_body(lambda body: horizontal_fusion(body, ad_done=request.param))


def two_loops(element, count="in"):
    """The first loop gives t[i] = exp a[i] and s = Σ a[i]. The second sums the x that `element` defines."""
    return f"""function f ra in im
                 rnew = alloc in
                 i rt xs = parallel 0 rnew 0.0 below in
                   xa = load ra i in
                   xe = exp xa
                   rmore = init rt i in xe
                   xsmore = reduce_add xs xa
                   inext = iadd i 1
                   next inext rmore xsmore
                 ij xsum = parallel 0 0.0 below {count}
                   {element}
                   xmore = reduce_add xsum x
                   ijnext = iadd ij 1
                   next ijnext xmore
                 return rt xs xsum"""


@pytest.mark.parametrize("array", ["ra", "rt"])
def test_loops_of_one_count_become_one_that_reads_each_element_once(fuse, array):
    after = census(transformed(fuse, two_loops(f"x = load {array} ij in"), *INPUTS))
    assert (after[ir.Parallel], after["load"]) == (1, 1)


def test_loops_of_different_counts_stay_apart(fuse):
    assert_unchanged(fuse, two_loops("x = load ra ij in", count="im"), *INPUTS)


def test_a_loop_that_reads_what_another_iteration_writes_stays_apart(fuse):
    element = """ilast = isub in 1
                 imirror = isub ilast ij
                 x = load rt imirror in"""
    assert_unchanged(fuse, two_loops(element), *INPUTS)


def test_a_loop_that_needs_a_finished_total_stays_apart(fuse):
    assert_unchanged(fuse, two_loops("xj = load ra ij in\nx = / xj xs"), *INPUTS)
