import numpy as np
import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import census, parse
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Mode, reverse

A = [0.5, -1.0, 2.0, 0.25, 3.0]


def reversed_loop(step):
    """Over the elements 1 and 3. It gives whether there is a tape, and the gradient."""
    text = f"""function f ra in
                 i xsum = loop 1 1.0
                   igo = slt i in
                   while igo
                   xa = load ra i in
                   xterm = sin xa
                   {step}
                   inext = iadd i 2
                   next inext xmore
                 return xsum"""
    adjoint, args = reverse(parse(text), 0b1, 0b1, Mode(SIMPLIFIER.simplify)), (A, 5)
    known = (*args, *results(adjoint.save, *args))
    (found,) = results(adjoint.back, *[known[place] for place in adjoint.inputs], 1.0, [0.0] * 5)
    assert found[::2] == [0.0] * 3
    return census(adjoint.save)[ir.Box] > 0, pytest.approx(found[1::2])


COS, SIN = np.cos(A[1::2]), np.sin(A[1::2])


def test_a_sum_needs_no_tape():
    assert reversed_loop("xmore = - xsum xterm") == (False, -COS)


def test_nor_does_one_that_skips_some_terms():
    step = "ilow = < xa 0.0\n xmore = if ilow\n yield xsum\n else\n xadded = + xterm xsum\n yield xadded"
    assert reversed_loop(step) == (False, COS * [0, 1])


@pytest.mark.parametrize(
    ("step", "slopes"),
    [
        ("xmore = * xsum xterm", COS * SIN[::-1]),
        ("xmore = - xterm xsum", COS * [-1, 1]),
        ("xtwice = + xsum xsum\n xmore = + xtwice xterm", COS * [2, 1]),
        ("ilow = < xa 0.0\n xadded = + xsum xterm\n xmore = select ilow xadded xterm", COS * [0, 1]),
    ],
)
def test_a_loop_that_does_more_with_its_total_is_reversed_in_order(step, slopes):
    assert reversed_loop(step) == (True, slopes)
