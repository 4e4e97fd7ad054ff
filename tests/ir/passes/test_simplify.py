import pytest

from tests.support.ir_text import assert_ir, assert_unchanged, census, checked, loops, transformed
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir

simplify = SIMPLIFIER.simplify


def test_what_no_result_needs_is_dropped_across_a_call_and_the_rest_is_inlined():
    text = """function f xp xq
                xwanted xunwanted = call g xp xq
                return xwanted
              function g xa xb
                xsine = sin xa
                x = loop xb
                  igo = < x 100.0
                  while igo
                  xnext = * x 2.0
                  next xnext
                return xsine x"""
    assert_ir(transformed(simplify, text, (1.0, 3.0)), "function f xp xq\n x = sin xp\n return x")


def test_constants_fold_and_equal_operations_are_shared():
    text = """function f x
                xsix = * 2.0 3.0
                xa = + x xsix
                xb = + 6.0 x
                return xa xb"""
    assert_ir(transformed(simplify, text, (1.0,)), "function f x\n xa = + x 6.0\n return xa xa")


@pytest.mark.parametrize("operation", ["+ x 0.0", "* x 0.0", "- x x", "/ x x"])
def test_an_identity_that_fails_for_minus_zero_or_infinity_is_not_used(operation):
    assert_unchanged(simplify, f"function f x\n xy = {operation}\n return xy", (-0.0,), (float("inf"),))


def test_output_and_checks_stay_though_no_result_needs_them():
    text = f"""function f x
                 host write x
                 iok = < x 1.0
                 {checked("iok")}
                 return 0.0"""
    assert_unchanged(simplify, text, (0.0,), (2.0,))


def test_a_loop_that_never_ends_stays():
    assert_unchanged(simplify, "function f\n loop\n while 1\n next\n unreachable")


@pytest.mark.parametrize("attribute", ["checkpointed", "muted", "noinline"])
def test_a_call_that_means_more_than_its_body_is_not_inlined(attribute):
    text = f"""function f x
                 xy = call g x
                 return xy
               function g x [{attribute}]
                 xy = sin x
                 return xy"""
    assert_unchanged(simplify, text, (1.0,))


def test_a_loop_carries_no_invariant_and_only_one_of_two_equal_variables():
    text = """function f xk
                xa xb xc = loop 1.0 1.0 xk
                  igo = < xa 100.0
                  while igo
                  xanext = * xa xc
                  xbnext = * xb xk
                  next xanext xbnext xc
                return xa xb"""
    assert len(loops(transformed(simplify, text, (3.0,)))[0].outs) == 1


def test_a_map_in_one_function_fuses_with_a_sum_in_another_and_leaves_no_array():
    text = """function f ra in
                rt = call map ra in
                i xsum = parallel 0 0.0 below in
                  xt = load rt i in
                  xmore = reduce_add xsum xt
                  inext = iadd i 1
                  next inext xmore
                return xsum
              function map ra in
                rnew = alloc in
                i rt = parallel 0 rnew below in
                  xa = load ra i in
                  xe = exp xa
                  rmore = init rt i in xe
                  inext = iadd i 1
                  next inext rmore
                return rt"""
    after = census(transformed(simplify, text, ([1.0, 2.0], 2)))
    assert (after[ir.Parallel], after["alloc"], after[ir.Call]) == (1, 0, 0)
