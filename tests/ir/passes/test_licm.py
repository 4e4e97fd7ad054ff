from tests.support.ir_text import assert_ir, assert_unchanged, census, checked, guarded, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.licm import licm

hoist = on_body(lambda body: licm(body, sizes_hold=True))
A = [1.0, 2.0, 4.0, 8.0]


def summing(element, before=""):
    """Σ x over i < n, where `element` defines x. The array has m elements."""
    return f"""function f ra im in ik
                 {before}
                 i xsum = parallel 0 0.0 below in
                   {element}
                   xmore = reduce_add xsum x
                   inext = iadd i 1
                   next inext xmore
                 return xsum"""


def read(index):
    return f"""iok = ult {index} im
               {checked("iok")}
               x = load ra {index} im"""


def test_an_invariant_read_leaves_a_parallel_loop_and_its_check_becomes_a_guard():
    before = f"""iok = ult ik im
                 {guarded("iok")}
                 x = load ra ik im"""
    assert_ir(transformed(hoist, summing(read("ik")), (A, 4, 3, 2), (A, 4, 3, 4)), summing("", before))


def test_the_range_check_of_an_affine_index_is_made_at_its_two_ends():
    inputs = [(A, 4, n, k) for n in range(5) for k in (-1, 0, 1, 3)]
    after = transformed(hoist, summing(f"iat = iadd i ik\n{read('iat')}"), *inputs)
    assert (census(loops(after)[0].body)[ir.If], census(after)[ir.If]) == (0, 2)


def test_an_index_that_is_not_affine_is_checked_on_every_iteration():
    """i (k − i) is 0 at both ends, and 4 between them."""
    assert_unchanged(hoist, summing(f"ileft = isub ik i\niat = imul i ileft\n{read('iat')}"), (A, 4, 5, 4))


def test_a_read_stays_in_the_arm_that_keeps_it_in_range():
    element = """iok = ult i ik
                 x = if iok
                   xfound = load ra im im
                   yield xfound
                 else
                   yield 0.0"""
    assert_unchanged(hoist, summing(element), (A, 4, 3, 0))


def test_each_iteration_keeps_a_new_array_of_its_own():
    element = """rown = zeros im
                 rset = update rown i im 1.0
                 x = load rset 0 im"""
    assert_unchanged(hoist, summing(element), (A, 4, 3, 0))


def test_a_sequential_loop_loses_index_arithmetic_but_no_read_since_it_may_never_run():
    def text(before, inside):
        return f"""function f ra im ik
                     {before}
                     x = loop 0.0
                       igo = < x -1.0
                       while igo
                       {inside}
                       xfound = load ra iat im
                       next xfound
                     return x"""

    assert_ir(transformed(hoist, text("", "iat = iadd ik 1"), (A, 4, 9)), text("iat = iadd ik 1", ""))


def test_an_accumulator_that_may_be_null_is_written_out_once():
    text = """function f rstart in
                i rsum = parallel 0 rstart below in
                  rfull = instantiate rsum in
                  rmore = scatter_add rfull i in 1.0
                  inext = iadd i 1
                  next inext rmore
                return rsum"""
    after = transformed(hoist, text, (None, 4), (A, 4))
    assert (census(loops(after)[0].body)["instantiate"], census(after)["instantiate"]) == (0, 1)


def test_a_header_loses_its_fixed_reads_with_their_checks():
    text = f"""function f ra in ik
                 x = loop 0.0
                   iwithin = ult ik in
                   {checked("iwithin")}
                   xend = load ra ik in
                   igo = < x xend
                   while igo
                   xnext = + x 1.0
                   next xnext
                 return x"""
    (loop,) = loops(transformed(hoist, text, ([2.0, 5.0], 2, 1), ([2.0, 5.0], 2, 2)))
    assert census(loop.header) == {"<": 1}
