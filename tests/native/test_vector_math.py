"""The vector routines against mpmath, with multiply-adds fused (where the processor can) and unfused."""

import ctypes
import math
import re
import sys
from functools import cache
from itertools import product

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.profiles import examples, only_long_if
from vlad.native import llvm
from vlad.native.abi import OptLevel
from vlad.native.codegen.link_runtime import Linker
from vlad.native.codegen.vector_math import ROUTINES
from vlad.primitives.lowering import Builder, Callee, Origin, Register, libm
from vlad.primitives.scalar import SCALARS

ULPS = {"exp": 1.2, "log": 1.1, "log1p": 2, "tanh": 3, "sin": 2, "cos": 2}
ULPS |= {"expm1": 3, "sinh": 2, "cosh": 2, "tan": 4, "asin": 3, "acos": 3, "atan": 2, "erf": 2, "erfc": 5}
BINARY = {"atan2": 3, "hypot": 1.5}
INF, NAN, LEAST, GREATEST = math.inf, math.nan, math.ulp(0.0), sys.float_info.max
COMMONEST = "exp", "log", "log1p", "tanh", "sin", "cos"
SATURATING = "exp", "expm1", "sinh", "cosh", "tanh", "erf", "erfc"
SPECIAL = [0.0, -0.0, INF, -INF, NAN]

every_routine = pytest.mark.parametrize("name", ULPS)
fused_or_not = pytest.mark.parametrize("fused", [True, False], ids=["fused", "unfused"])


def arity(name):
    return 1 + (name not in ULPS)


def unfused(text):
    """`text` with each multiply-add rounded twice."""
    return re.sub(
        r"(%[\w.]+) = call (<.*?>) @llvm\.fmuladd\.\w+\(\2 (.*), \2 (.*), \2 (.*)\)",
        r"\1.product = fmul \2 \3, \4\n  \1 = fadd \2 \1.product, \5",
        text,
    )


def module_with(*callees, functions=()):
    linker = Linker(llvm.host_target())
    linker.called += callees
    return linker.link(functions)


@cache
def compiled(name, lanes=4, fused=True, level=OptLevel.FULL):
    """The routine as a function from any number of doubles to an array of its answers."""
    b = Builder("%y", lanes)
    y = libm(name)(b, *[Register("double", x) for x in ["%x", "%x2"][: arity(name)]])
    function = f"""define void @apply(ptr %place, ptr %second) {{
          %x2 = load {b.wide("double")}, ptr %second, align 8
          %x = load {b.wide("double")}, ptr %place, align 8
          {b.lines[0]}
          store {b.typed(y)}, ptr %place, align 8
          ret void
        }}"""
    text = module_with(*b.callees, functions=[function])
    library = llvm.Library([llvm.object_code(text if fused else unfused(text), level)], "apply")

    def routine(xs, seconds=()):
        apply = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(library.address)
        rows, others = [np.resize(np.array(each, float), (math.ceil(len(xs) / lanes), lanes)) for each in (xs, seconds)]
        for row, other in zip(rows, others, strict=True):
            apply(row.ctypes.data, other.ctypes.data)
        return rows.ravel()[: len(xs)]

    return routine


@cache
def truth(name, x):
    with mpmath.workprec(90):
        # Beyond ±800 no double can tell the difference, and mpmath would labour over the exponent.
        return getattr(mpmath, name)(min(max(x, -800), 800) if name in SATURATING else x)


def assert_accurate(name, xs, fused):
    xs = [float(x) for x in xs if math.isfinite(x) and x > {"log": 0, "log1p": -1}.get(name, -INF)]
    xs = [x for x in xs if abs(x) <= 1 or name not in ("asin", "acos")]
    for x, y in zip(xs, compiled(name, fused=fused)(xs).tolist(), strict=True):
        exact = truth(name, x)
        nearest = float(exact)
        assert y == nearest or abs(exact - y) / math.ulp(nearest) <= ULPS[name], f"{name}({x!r}) gave {y!r}"


def spelled(xs):
    """Tells the zeros apart, and makes all NaNs alike."""
    return [repr(float(x)) for x in xs]


def with_neighbours(xs):
    return [y for x in xs for y in (math.nextafter(x, -INF), x, math.nextafter(x, INF))]


def edges(name):
    """The ends of the doubles, and the places where the reduction changes its mind or cancels most."""
    angles = [k * math.pi / 4 for k in (*range(1, 60), 2 * 204551, 2 * 1081409, 2 * 5340353)] + [2.0**23, 1e22]
    own = {
        "exp": [math.log(GREATEST), 708.3964185322641, 745.1332191019411, 710, 746]
        + [k * math.log(2) / 2 for k in range(1, 2150, 42)],
        "log": [math.sqrt(2) * 2.0**k for k in (-1070, -1023, -2, -1, 0, 1, 1023)],
        "log1p": [2.0**-54, 2.0**-53, 3 * 2.0**-53, 1 - math.sqrt(0.5), math.sqrt(2) - 1, 2.0**53],
        "tanh": [k * math.log(2) / 4 for k in range(1, 120, 2)] + [0.75, 20],
        "sin": angles,
        "cos": angles,
        "tan": angles,
        "expm1": [2.0**-54, math.log(2) / 2, 37, 40, math.log(GREATEST), 710],
        **{name: [math.log(GREATEST), 710.4758600739439, 711] for name in ("sinh", "cosh")},
        **{name: [math.sin(math.pi / 8), math.cos(math.pi / 8)] for name in ("asin", "acos")},
        "atan": [math.sqrt(2) - 1, math.sqrt(2) + 1],
        **{name: [4, 6, 26.55, 27.2, 28] for name in ("erf", "erfc")},
    }
    xs = with_neighbours([LEAST, sys.float_info.min, 1e-160, 1e-8, 0.5, 1, 2, GREATEST, *own[name]])
    return xs + [-x for x in xs]


def samples(name, count=500):
    random = np.random.default_rng(1)
    reach = {"exp": 750, "log": 100, "log1p": 100, "sin": 1e7, "cos": 1e7, "tan": 1e7}.get(name, 20)
    any_magnitude = 2 ** random.uniform(-1074, 1023, count // 5)
    return np.concatenate([any_magnitude, *(random.uniform(-end, end, count) for end in (0.6, 3, reach))])


@every_routine
@fused_or_not
def test_edge_values_are_accurate(name, fused):
    assert_accurate(name, edges(name), fused)


@every_routine
@fused_or_not
def test_random_values_are_accurate(name, fused):
    assert_accurate(name, samples(name, 500 if name in COMMONEST else 150), fused)


@every_routine
@examples(30)
@given(xs=st.lists(st.floats(), min_size=4, max_size=4), fused=st.booleans())
def test_any_double_is_accurate(name, xs, fused):
    assert_accurate(name, xs, fused)


@fused_or_not
@pytest.mark.parametrize(
    ("name", "xs", "expected"),
    [
        ("exp", [*SPECIAL, 709.79, GREATEST, -745.13, -745.14, -GREATEST], [1, 1, INF, 0, NAN, INF, INF, LEAST, 0, 0]),
        ("log", [*SPECIAL, 1, -1, -LEAST, -GREATEST], [-INF, -INF, INF, NAN, NAN, 0, NAN, NAN, NAN]),
        ("log1p", [*SPECIAL, -1, -2, -LEAST, 1e-20], [0, -0.0, INF, NAN, NAN, -INF, NAN, -LEAST, 1e-20]),
        ("tanh", [*SPECIAL, 19.07, -25, GREATEST, -LEAST, 1e-10], [0, -0.0, 1, -1, NAN, 1, -1, 1, -LEAST, 1e-10]),
        ("sin", [*SPECIAL, math.pi / 2, -LEAST, 1e-10], [0, -0.0, NAN, NAN, NAN, 1, -LEAST, 1e-10]),
        ("cos", [*SPECIAL, math.pi, 1e-10], [1, 1, NAN, NAN, NAN, -1, 1]),
    ],
    ids=COMMONEST,
)
def test_special_values_are_exact(name, xs, expected, fused):
    assert spelled(compiled(name, fused=fused)(xs)) == spelled(expected)


def test_each_routine_is_tested():
    assert ROUTINES.keys() == {*ULPS, *BINARY, "power"}


@every_routine
def test_zeros_infinities_and_nan_give_what_the_c_library_does(name):
    xs = SPECIAL + ([1, -1, 1.5, -2] if name in ("asin", "acos") else [])
    expected = spelled(map(SCALARS[name].evaluate, map(float, xs)))
    assert spelled(compiled(name)(xs)) == expected


@fused_or_not
@pytest.mark.parametrize("name", BINARY)
def test_a_function_of_two_reals_is_accurate_and_has_the_edges_of_the_c_librarys(name, fused):
    sizes = [LEAST, 1e-310, 1e-160, 1e-120, 1, 3, 4, 1e121, 1e160, 1e308]
    pairs = [*product([*SPECIAL, *sizes, *[-size for size in sizes]], repeat=2)]
    pairs += np.random.default_rng(1).uniform(-3, 3, (300, 2)).tolist()
    for (x, y), found in zip(pairs, compiled(name, fused=fused)(*zip(*pairs, strict=True)).tolist(), strict=True):
        if x and y and math.isfinite(x) and math.isfinite(y):
            with mpmath.workprec(90):
                exact = getattr(mpmath, name)(x, y)
            assert abs(exact - found) / math.ulp(float(exact)) <= BINARY[name], (x, y)
        else:
            assert repr(found) == repr(getattr(math, name)(x, y)), (x, y)


@fused_or_not
def test_a_power_is_accurate_however_large_its_logarithm(fused):
    random = np.random.default_rng(1)
    near_one = 1 + random.normal(size=500) * 10 ** random.uniform(-15, -1, 500)
    xs = np.concatenate([random.uniform(0.5, 3, 1000), 2 ** random.uniform(-1074, 1023, 500), near_one])
    xs = xs[xs != 1]
    ys = random.uniform(-1, 1, len(xs)) * 10 ** random.uniform(-1, 2.85, len(xs)) / np.log(xs)
    for x, y, found in zip(xs.tolist(), ys.tolist(), compiled("power", fused=fused)(xs, ys).tolist(), strict=True):
        with mpmath.workprec(120):
            exact = mpmath.power(x, y)
            assert abs(exact - found) / math.ulp(float(exact)) <= 2, (x, y)


def test_a_power_has_the_edges_of_the_c_librarys_and_is_exact_for_a_whole_exponent():
    pairs = [*product([*SPECIAL, 1, -1, -2, LEAST], [*SPECIAL, 0.3, -0.3, 1, -21, 1e300])]
    pairs += [*product([2, 0.5, 1e300], [*SPECIAL, 2000.1, -2000.1, 1e300]), (2, 1000), (10, 22), (3, 30), (4, 20.5)]
    xs, ys = np.array(pairs).T
    with np.errstate(all="ignore"):
        assert spelled(compiled("power")(xs, ys)) == spelled(np.float_power(xs, ys))


@fused_or_not
@pytest.mark.parametrize(("name", "peak"), [("tanh", 18.5), ("sin", math.pi / 2), ("cos", math.pi)])
def test_bounded_functions_never_pass_one(name, peak, fused):
    steps = np.geomspace(1e-12, 2, 500)
    assert np.abs(compiled(name, fused=fused)([*(peak - steps), *(peak + steps)])).max() == 1


@every_routine
@pytest.mark.parametrize("lanes", [1, 2, 8, 16, 32])
def test_an_answer_depends_on_neither_the_width_nor_the_other_lanes(name, lanes):
    only_long_if(name not in COMMONEST and lanes != 8)
    xs = np.random.default_rng(2).permutation([*SPECIAL, *edges(name), *samples(name, 100)])
    assert spelled(compiled(name, lanes)(xs)) == spelled(compiled(name)(xs))


@every_routine
def test_unoptimised_code_gives_the_same_answers(name):
    xs = [*SPECIAL, *edges(name)]
    assert spelled(compiled(name, level=OptLevel.NONE)(xs)) == spelled(compiled(name)(xs))


@every_routine
def test_the_unfused_routines_tested_here_really_are(name):
    assert not re.search("call .*fmuladd", unfused(module_with(Callee(name, Origin.LIBM, 1, 4))))


def test_routines_that_declare_the_same_intrinsics_share_a_module():
    callees = [Callee(name, Origin.LIBM, arity(name), lanes) for name in ROUTINES for lanes in (1, 8)]
    assert llvm.object_code(module_with(*callees), OptLevel.FULL)
