import math

import pytest

from tests.support.ir_text import assert_ir, assert_unchanged, transformed
from vlad.ir.passes.skip_zero_loops import skip_zero_loops

INPUTS = [([1.0, math.inf], distance, 1.0) for distance in (1.0, 2.0)]


def adding(term="%scale xtie xa", write="store_add", before="", after=""):
    return f"""function f ra xdistance xbest
                 rsum = clone ra
                 xtie = %tie xdistance xbest
                 {before}
                 i = parallel 0 below 2
                   xa = load ra i 2
                   xterm = {term}
                   iadded = {write} rsum i 2 xterm
                   inext = iadd i 1
                   next inext
                 {after}
                 return rsum"""


def test_a_loop_that_adds_multiples_of_a_tie_runs_only_if_there_is_one():
    expected = adding(before="izero = = xtie 0.0\n if izero\n yield\n else", after="yield")
    assert_ir(transformed(skip_zero_loops, adding(), *INPUTS), expected)


@pytest.mark.parametrize("term", ["d+ xtie xa", "* xtie xa", "%ratio xa xtie"])
def test_a_loop_whose_terms_need_not_be_zero_runs_since_zero_times_infinity_is_not(term):
    assert_unchanged(skip_zero_loops, adding(term), *INPUTS)


def test_a_loop_that_overwrites_with_zeros_runs():
    assert_unchanged(skip_zero_loops, adding(write="store"), *INPUTS)
