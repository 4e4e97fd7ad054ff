"""Each kind of statement, in each mode, against finite differences of the function itself."""

import math

import pytest

from tests.support.ir_derivatives import MODES, assert_jacobian, by_differences
from tests.support.ir_text import parse
from vlad.ir.ad.forward import forward

BRANCH = """function f xa xb
              iless = < xa xb
              xy = if iless
                xs = sin xa
                xp = * xs xb
                yield xp
              else
                xq = / xa xb
                yield xq
              return xy"""

# The header's value is used by the body and after the loop, and the factor comes from outside.
LOOP = """function f xstart xk in
            i x = loop 0 xstart
              xs = sin x
              igo = slt i in
              while igo
              xnext = * xs xk
              inext = iadd i 1
              next inext xnext
            return x xs"""

RECURSION = """function power x in
                 idone = ieq in 0
                 xy = if idone
                   yield 1.0
                 else
                   iless = isub in 1
                   xrest = call power x iless
                   xp = * x xrest
                   yield xp
                 return xy"""

BOXES = """function f rpair xk
               xa rinner itag = unbox rpair
               xb = unbox rinner
               xp = * xa xb
               rnew = box xp xk rinner itag
               return rnew"""

PARALLEL = """function f ra xk in
                rnew = alloc in
                i rt xsum = parallel 0 rnew xk below in
                  xa = load ra i in
                  xfirst = load ra 0 in
                  xp = * xa xfirst
                  xq = * xp xk
                  rmore = init rt i in xq
                  xmore = reduce_add xsum xp
                  inext = iadd i 1
                  next inext rmore xmore
                return rt xsum"""

OVERWRITING = """function f ra xk in
                   i r = parallel 0 ra below 2
                     rmore = update r i in xk
                     inext = iadd i 1
                     next inext rmore
                   return r"""

CHECKPOINT = """function f xa
                  xb = call g xa xa
                  xc = call g xb xa
                  return xc
                function g xa xb [checkpointed]
                  xe = exp xa
                  xy = * xe xb
                  return xy"""

A = [0.3, 0.7, 1.9]
CASES = {
    "the first arm": (BRANCH, 0.3, 0.7),
    "the second arm": (BRANCH, 0.7, 0.3),
    "a loop": (LOOP, 0.3, 1.7, 3),
    "a loop that stops at once": (LOOP, 0.3, 1.7, 0),
    "a recursion": (RECURSION, 1.3, 3),
    "boxes": (BOXES, (0.3, (0.7,), 5), 1.9),
    "a parallel loop": (PARALLEL, A, 1.3, 3),
    "a parallel loop that overwrites": (OVERWRITING, A, 1.3, 3),
    "a checkpoint": (CHECKPOINT, 0.3),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", CASES)
def test_a_derivative_passes_through(case, mode):
    text, *args = CASES[case]
    assert_jacobian(MODES[mode](parse(text), *args), by_differences(parse(text), *args))


@pytest.mark.parametrize("mode", MODES)
def test_a_transform_applies_to_what_forward_mode_made(mode):
    """For x³ and its tangent 3 x² dx, at x = 2 and dx = 1."""
    assert_jacobian(MODES[mode](forward(parse(RECURSION), 0b1), 2.0, 3, 1.0), [[12, 12], [0, 12]])


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode.startswith("careful")])
def test_a_value_that_is_not_chosen_adds_nothing_though_its_slope_is_infinite(mode):
    function = parse("""function f x
                          xroot = sqrt x
                          xinverse = / 1.0 xroot
                          xp = * xinverse x
                          xsine = sin x
                          ipositive = > x 0.0
                          xy = select ipositive xp xsine
                          return xy""")
    assert_jacobian(MODES[mode](function, 0.0), [[math.cos(0)]])
