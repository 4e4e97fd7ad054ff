import pytest

from tests.support.ir_text import assert_unchanged, census, loops, on_body, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.peel_edges import peel_edges

run = on_body(lambda body: peel_edges(body, ad_done=True))
INPUTS = [([k * k + 0.5 for k in range(n)], n, offset) for n in (0, 1, 2, 3, 4, 9) for offset in (2.0, 0.5)]


def stencil(steps):
    """`steps` give `xplace`, the element to read, from the index `xi` and the count `xn`."""
    return f"""function f ra in xoffset
                 rout = alloc in
                 xn = to_real in
                 xlast = - xn 1.0
                 i rall xsum = parallel 0 rout 0.0 below in
                   xi = to_real i
                   {steps}
                   iplace = to_int xplace
                   x = load ra iplace in
                   rmore = init rall i in x
                   xmore = reduce_add xsum x
                   inext = iadd i 1
                   next inext rmore xmore
                 return rall xsum"""


@pytest.mark.parametrize(
    ("steps", "edges"),
    [
        ("xahead = + xi 1.0\n xplace = modulo xahead xn", 1),
        ("xback = - xi 2.0\n xplace = modulo xback xn", 2),
        ("xturned = + xi xlast\n xplace = modulo xturned xn", 1),
        ("xback = - xi 1.0\n xplace = max 0.0 xback", 1),
        ("xahead = + xi 3.0\n xplace = min xahead xlast", 3),
        ("ifirst = ieq i 0\n xback = - xi 1.0\n xplace = select ifirst xlast xback", 1),
        ("ilast = >= xi xlast\n xahead = + xi 1.0\n xplace = select ilast 0.0 xahead", 1),
    ],
)
def test_the_interior_has_no_test_and_the_edges_are_known_to_be_few(steps, edges):
    few, interior = loops(transformed(run, stencil(steps), *INPUTS))
    assert few.count is ir.constant(ir.INT, edges)
    assert not {"modulo", "min", "max", "select", "ieq", ">="} & {*census(interior.body)}


def test_a_place_that_may_be_anywhere_is_no_edge():
    assert_unchanged(run, stencil("iearly = < xi xoffset\n xplace = select iearly 0.0 xi"), *INPUTS)


def test_the_interior_leaves_room_for_a_whole_window():
    steps = """ik xwindow = parallel 0 0.0 below 3
                 xk = to_real ik
                 xat = + xi xk
                 xcentred = - xat xoffset
                 iunder = < xcentred 0.0
                 iover = >= xcentred xn
                 xlow = select iunder 1.0 0.0
                 xterm = select iover 10.0 xlow
                 xwider = reduce_add xwindow xterm
                 iknext = iadd ik 1
                 next iknext xwider
               xplace = modulo xwindow xn"""
    _, interior = loops(transformed(run, stencil(steps), *INPUTS))
    assert not {"<", ">="} & {*census(interior.body)}


def test_it_waits_until_derivatives_are_done():
    assert_unchanged(on_body(lambda body: peel_edges(body, False)), stencil("xplace = modulo xi xn"))


@pytest.mark.parametrize("test", ["xsince = - xtime xoffset\n iearly = < xsince 2.0", "iearly = <= xtime xoffset"])
def test_a_real_that_cancels_may_still_round(test):
    """(0.3 + 2) − 0.3 is below 2, and 1e17 + 1 is 1e17."""
    text = stencil(f"xtime = + xoffset xi\n {test}\n xplace = select iearly 0.0 xi")
    transformed(run, text, *[([k + 0.5 for k in range(9)], 9, offset) for offset in (0.3, 1e17, 2.0)])


def test_a_zero_keeps_the_sign_that_modulo_gives_it():
    steps = """xbefore = - 3.0 xi
               xafter = %negate xbefore
               xwrapped = modulo xafter xn
               xinverse = / 1.0 xwrapped
               inegative = < xinverse 0.0
               xplace = select inegative 0.0 xi"""
    transformed(run, stencil(steps), *INPUTS)
