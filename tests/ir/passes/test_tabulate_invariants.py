from tests.support.ir_text import assert_unchanged, census, guarded, loops, on_body, transformed
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir.passes.tabulate_invariants import tabulate_invariants

run = on_body(lambda body: tabulate_invariants(body, ad_done=True))
A = [0.25, 0.5, 1.0, 2.0]
INPUTS = (A, 4, 3, 4), (A, 0, 9, 4), (A, 2, 0, 4), (A, 2, 5, 4)


def nest(scale):
    return f"""function f ra in im isize
                 i xsum = parallel 0 0.0 below in
                   xi = to_real i
                   ik xpart = parallel 0 0.0 below im
                     iwithin = ult ik isize
                     {guarded("iwithin")}
                     xs = load ra ik isize
                     xscale = {scale}
                     xterm = * xi xscale
                     xmore = reduce_add xpart xterm
                     iknext = iadd ik 1
                     next iknext xmore
                   xwhole = reduce_add xsum xpart
                   inext = iadd i 1
                   next inext xwhole
                 return xsum"""


def test_what_is_costly_and_the_same_for_each_outer_iteration_leaves_the_nest():
    after = transformed(lambda function: SIMPLIFIER.pruned(run(function), 0b1, 0b1111), nest("exp xs"), *INPUTS)
    assert (census(after)["exp"], census(loops(after)[-1].body)["exp"]) == (1, 0)


def test_what_is_cheap_stays():
    assert_unchanged(run, nest("* xs xs"), *INPUTS)


def test_what_depends_on_the_outer_index_stays():
    assert_unchanged(run, nest("expt xs xi"), *INPUTS)
