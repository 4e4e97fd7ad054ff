import math

import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import census, parse
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Mode, reverse

A = [0.5, -1.0, 2.0]


def summing(term, last="xout = log xsum"):
    return f"""function f ra xscale in
                 i xsum = parallel 0 0.0 below in
                   xa = load ra i in
                   xi = to_real i
                   xproduct = * xscale xa
                   xterm = {term}
                   xmore = reduce_add xsum xterm
                   inext = iadd i 1
                   next inext xmore
                 {last}
                 return xout"""


def halves(text, varied):
    """The census of each half, and the sensitivity of the one varied parameter."""
    adjoint, args = reverse(parse(text), varied, 0b1, Mode(SIMPLIFIER.simplify)), (A, 1.5, 3)
    known = (*args, *results(adjoint.save, *args))
    so_far = [[0.0] * 3] * adjoint.threaded.bit_count()
    (found,) = results(adjoint.back, *[known[place] for place in adjoint.inputs], 1.0, *so_far)
    return census(adjoint.save), census(SIMPLIFIER.simplify(adjoint.back)), found


def test_what_is_costly_is_saved_if_the_primal_must_run():
    save, back, found = halves(summing("exp xproduct"), 0b01)
    assert (save["exp"], save["alloc"], back["exp"]) == (1, 1, 0)
    assert found == pytest.approx([1.5 * math.exp(1.5 * a) / sum(math.exp(1.5 * b) for b in A) for a in A])


def test_what_is_cheap_is_computed_again():
    assert halves(summing("* xproduct xproduct"), 0b01)[0]["alloc"] == 0


def test_nothing_is_saved_if_only_the_adjoint_need_run():
    save, back, _ = halves(summing("exp xproduct", last="xout = + xsum 1.0"), 0b01)
    assert (save["alloc"], back["exp"]) == (0, 1)


def test_a_costly_sum_over_reals_finds_its_gradient_as_it_runs():
    save, back, found = halves(summing("exp xproduct"), 0b10)
    assert (save["exp"], save["alloc"], back[ir.Parallel]) == (1, 0, 0)
    assert found == pytest.approx(sum(a * math.exp(1.5 * a) for a in A) / sum(math.exp(1.5 * a) for a in A))


def test_nothing_is_saved_for_more_iterations_than_there_is_data():
    text = summing("exp xproduct").replace("load ra i in", "load ra 0 in").replace("xscale xa", "xi xa")
    assert halves(text, 0b01)[0]["alloc"] == 0
