from functools import partial

import pytest

from tests.support.ir_text import TARGET, assert_unchanged, census, transformed
from vlad.ir.passes.gather_updates import gather_updates

run = partial(gather_updates, target=TARGET._replace(rows_in_block=3))
A = [1.5 + k % 7 for k in range(25)]
INPUTS = [(A, steps, m, n) for steps in (0, 1, 3, 7) for m, n in ((4, 5), (2, 3), (0, 3), (3, 0))]


def updating(amount="d* xg xh", after="", count="in"):
    return f"""function f ra isteps im in [hot]
                 rw = zeros 25
                 it xlast = loop 0 1.0
                   imore = ult it isteps
                   while imore
                   ij = parallel 0 below im
                     itj = iadd it ij
                     xa = load ra itj 25
                     xg = * xa xlast
                     ik = parallel 0 below {count}
                       itk = index it 2 ik
                       xh = load ra itk 25
                       ijk = index ij in ik
                       xjk = load ra ijk 25
                       xd = {amount}
                       i1 = store_add rw ijk 25 xd
                       iknext = iadd ik 1
                       next iknext
                     ijnext = iadd ij 1
                     next ijnext
                   {after or "xnext = sin xlast"}
                   itnext = iadd it 1
                   next itnext xnext
                 return rw xlast"""


def test_outer_products_are_added_once_for_each_block_and_once_for_the_rest():
    found = census(transformed(run, updating(), *INPUTS))
    assert (found["store_add"], found["product_add"]) == (0, 2)


@pytest.mark.parametrize(
    "parts",
    [{"after": "xnext = load rw 0 25"}, {"amount": "d* xg xjk"}, {"count": "ij"}],
    ids=["a matrix that the loop reads", "no outer product", "a triangle"],
)
def test_other_updates_stay_in_the_loop(parts):
    assert_unchanged(run, updating(**parts), (A, 4, 3, 3))
