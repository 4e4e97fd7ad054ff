import pytest

from tests.support.ir_text import TARGET, census, loops, transformed
from vlad.ir.analysis.uniformity import lanes_for
from vlad.ir.passes.unroll_and_jam import unroll_and_jam

A = [1.5 + k * k % 11 for k in range(30)]
INPUTS = [(A, n, 3) for n in (0, 1, 3, 4, 5, 8, 10)] + [(A, 5, 0)]


def run(function):
    (loop,) = loops(function)
    function.body.statements[-1] = unroll_and_jam(loop, lanes_for(loop, 8), TARGET)[0]
    return function


def distances(term="* xd xd", after="i1 = store_add rc ij 10 xs", count="ip", read="ra", first="0"):
    return f"""function f ra in ip [hot]
                 rc = zeros 10
                 ii xtotal = parallel 0 0.0 below 3
                   rown = clone ra
                   ij xleast = parallel {first} -inf below in
                     irow = imul ij ip
                     ik xs = parallel 0 0.5 below {count}
                       iik = index ii ip ik
                       ijk = iadd irow ik
                       xa = load {read} iik 30
                       xb = load ra ijk 30
                       xd = - xa xb
                       xt = {term}
                       xsum = reduce_add xs xt
                       iknext = iadd ik 1
                       next iknext xsum
                     {after}
                     xbest = reduce_max xleast xs
                     ijnext = iadd ij 1
                     next ijnext xbest
                   xmore = reduce_add xtotal xleast
                   iinext = iadd ii 1
                   next iinext xmore
                 return rc xtotal"""


@pytest.mark.parametrize("first", ["0", "2"])
def test_four_sums_are_taken_at_once_and_share_what_they_both_load(first):
    found = census(transformed(run, distances(first=first), *INPUTS))
    assert (found["-"], found["load"]) == (4, 1 + 4 + 1)


@pytest.mark.parametrize(
    "parts",
    [
        {"term": "exp xd"},
        {"after": "xe = exp xs"},
        {"count": "ij"},
        {"read": "rown", "after": "i1 = store rown 29 30 xs"},
    ],
    ids=["a slow term", "a slow use", "a triangle", "an array that changes"],
)
def test_other_sums_are_taken_one_at_a_time(parts):
    assert census(transformed(run, distances(**parts), (A, 5, 3)))["-"] == 1
