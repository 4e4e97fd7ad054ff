import math

import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import census, loops, parse, statements
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Mode, reverse


def adjoint_of(text, careful=False):
    """By the first parameter, of the first result."""
    return reverse(parse(text), 0b1, 0b1, Mode(SIMPLIFIER.simplify, careful))


def pulled_back(adjoint, args, *sensitivities):
    known = (*args, *results(adjoint.save, *args))
    return results(adjoint.back, *[known[place] for place in adjoint.inputs], *sensitivities)


def iterating(step, attributes=""):
    return f"""function f xstart {attributes}
                 i x = loop 0 xstart
                   igo = slt i 2
                   while igo
                   xnext = {step}
                   inext = iadd i 1
                   next inext xnext
                 return x"""


def test_a_loop_keeps_a_tape_only_if_its_partial_derivatives_need_one():
    linear, curved = [adjoint_of(iterating(step), careful=True) for step in ("+ x x", "sin x")]
    assert (census(linear.save)[ir.Box], census(curved.save)[ir.Box]) == (0, 1)
    assert pulled_back(linear, [1.0], 1.0) == (4.0,)


def test_a_checkpoint_saves_nothing_and_runs_again():
    adjoint = adjoint_of(iterating("sin x", "[checkpointed]"))
    assert adjoint.save.result_types == (ir.REAL,)
    assert pulled_back(adjoint, [1.0], 1.0) == pytest.approx([math.cos(math.sin(1)) * math.cos(1)])


def test_the_adjoint_of_a_parallel_loop_is_parallel_saves_nothing_and_adds_to_the_sensitivity_so_far():
    adjoint = adjoint_of("""function f ra
                              i xsum = parallel 0 0.0 below 10
                                xa = load ra i 10
                                xsquare = * xa xa
                                xmore = reduce_add xsum xsquare
                                inext = iadd i 1
                                next inext xmore
                              return xsum""")
    assert adjoint.save.result_types == (ir.REAL,)
    assert (census(adjoint.back)[ir.Parallel], census(adjoint.back)[ir.While]) == (1, 0)
    assert pulled_back(adjoint, [[3.0, 4.0] * 5], 1.0, [100.0, 200.0] * 5) == ([106.0, 208.0] * 5,)


def test_a_counter_is_counted_back_down_and_not_saved():
    adjoint = adjoint_of("""function f ra in
                              i x = loop 1 0.0
                                igo = slt i in
                                while igo
                                xa = load ra i in
                                xmore = + x xa
                                inext = iadd i 2
                                next inext xmore
                              return x""")
    assert census(adjoint.save)[ir.Box] == 0
    assert pulled_back(adjoint, [[1.0] * 5, 5], 3.0, [0.0] * 5) == ([0.0, 3.0, 0.0, 3.0, 0.0],)


def test_a_loop_undoes_its_updates_and_keeps_no_old_array():
    """Each element becomes the sum of the squares of all those up to it."""
    adjoint = adjoint_of("""function f ra in
                              i rstate = loop 0 ra
                                igo = slt i in
                                while igo
                                inext = iadd i 1
                                ik xsum = parallel 0 0.0 below inext
                                  x = load rstate ik in
                                  xsquare = * x x
                                  xmore = reduce_add xsum xsquare
                                  iknext = iadd ik 1
                                  next iknext xmore
                                rnew = update rstate i in xsum
                                next inext rnew
                              xlast = load rstate 1 in
                              return xlast""")
    (box,) = [s for s in statements(adjoint.save) if type(s) is ir.Box]
    assert ir.types_of(box.args) == (ir.REAL, ir.REF)
    assert pulled_back(adjoint, [[2.0, 3.0], 2], 1.0, [0.0, 0.0]) == ([4 * 2.0**3, 2 * 3.0],)


@pytest.mark.parametrize(("source", "keeps_arrays"), [("rinner", False), ("router", True)])
def test_a_nest_undoes_its_updates_unless_the_inner_loop_reads_an_older_array(source, keeps_arrays):
    """Twice, each element is replaced by the sum of squares of all those from it on."""
    adjoint = adjoint_of(f"""function f ra in
                               ipass router = loop 0 ra
                                 iagain = slt ipass 2
                                 while iagain
                                 i rinner = loop 0 router
                                   igo = slt i in
                                   while igo
                                   ileft = isub in i
                                   ik xsum = parallel 0 0.0 below ileft
                                     iat = iadd ik i
                                     x = load {source} iat in
                                     xsquare = * x x
                                     xmore = reduce_add xsum xsquare
                                     iknext = iadd ik 1
                                     next iknext xmore
                                   rnew = update rinner i in xsum
                                   inext = iadd i 1
                                   next inext rnew
                                 ilater = iadd ipass 1
                                 next ilater rinner
                               xfirst = load router 0 in
                               return xfirst""")
    (outer,) = loops(adjoint.save)
    assert (outer.outs[1] in outer.body.statements[-1].args) == keeps_arrays
    a, b = 2.0, 3.0
    slopes = [4 * a * (a * a + b * b), 4 * b * (a * a + b * b) + 4 * b**3]
    assert pulled_back(adjoint, [[a, b], 2], 1.0, [0.0, 0.0]) == (slopes,)
