from tests.support.ir_text import assert_unchanged, census, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.unroll import unroll

run = on_body(lambda body: unroll(body)[0])
A = [0.5 * k for k in range(12)]


def row_sums(rows, columns):
    return f"""function f ra in
                 rout = alloc {rows}
                 i rsums = parallel 0 rout below {rows}
                   k xsum = parallel 0 0.0 below {columns}
                     iplace = index i {columns} k
                     x = load ra iplace 12
                     xmore = reduce_add xsum x
                     inext = iadd k 1
                     next inext xmore
                   rmore = init rsums i {rows} xsum
                   ilater = iadd i 1
                   next ilater rmore
                 return rsums""".replace(" k", " ik")


def test_a_short_loop_inside_a_long_one_is_unrolled_and_its_sum_is_a_plain_one():
    found = census(transformed(run, row_sums("in", 3), (A, 4), (A, 0)))
    assert (found[ir.Parallel], found["load"], found["reduce_add"]) == (1, 3, 0)


def test_a_nest_of_short_loops_goes_whole():
    assert census(transformed(run, row_sums(4, 3), (A, 0)))[ir.Parallel] == 0


def test_a_short_loop_around_a_long_one_stays():
    assert_unchanged(run, row_sums(3, "in"), (A, 4))


def test_a_short_loop_around_a_whole_product_runs_in_order():
    text = "xs = to_real ij"
    for index, count in ("ik", "in"), ("ij", "in"), ("ii", "in"), ("ihead", "2"):
        text = f"{index} = parallel 0 below {count}\n {text}\n {index}next = iadd {index} 1\n next {index}next"
    found = census(transformed(run, f"function f in\n {text}\n return", (2,)))
    assert (found[ir.While], found[ir.Parallel]) == (1, 3)
