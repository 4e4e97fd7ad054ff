"""Each row of the scalar table: its value against its own lowering, and its partials against mpmath."""

import ctypes
import itertools
import math
from types import SimpleNamespace

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.evaluator.arrays import elementwise
from vlad.evaluator.machine import Machine
from vlad.native.codegen.link_runtime import Linker
from vlad.native.llvm import host_target
from vlad.primitives import ieee
from vlad.primitives.chain_rule import pull_term
from vlad.primitives.draws import STREAMS
from vlad.primitives.lowering import Builder, Register
from vlad.primitives.scalar import SCALARS, partial_terms, term_value
from vlad.syntax.toplevel import expression
from vlad.values.consoles import MemoryConsole

SIZES = [0.0, 5e-324, 1e-200, 0.3, 0.5, 1.0, 1.0000001, 1.5, 1.9999, 2.0, 2.5, 3.0, 800.0, 2e154, 1.7e308, math.inf]
EDGES = [math.nan, *SIZES, *(-size for size in SIZES)]


def lowered_text():
    """A function for each row, made of its lowering."""
    linker, functions = Linker(host_target()), []
    for index, row in enumerate(SCALARS.values()):
        b, parameters = Builder("%r"), [Register("double", name) for name in ["%x", "%y", "%z"][: row.arity]]
        result = row.lowering(b, *parameters)
        linker.called += b.callees
        body = "\n".join([*b.lines, f"ret {b.typed(result)}"])
        functions.append(f"define double @row{index}({b.typed(*parameters)}) {{\n{body}\n}}")
    return linker.link(functions)


@pytest.fixture(scope="module")
def lowered():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    jit = llvm.create_lljit_compiler()
    library = llvm.JITLibraryBuilder().add_ir(lowered_text()).add_current_process()
    for index in range(len(SCALARS)):
        library.export_symbol(f"row{index}")
    tracker = library.link(jit, "rows")
    yield {
        row.name: ctypes.CFUNCTYPE(*[ctypes.c_double] * (row.arity + 1))(tracker[f"row{index}"])
        for index, row in enumerate(SCALARS.values())
    }


@pytest.mark.parametrize("row", SCALARS.values(), ids=SCALARS)
def test_a_row_gives_what_its_lowering_gives_at_every_edge(row, lowered):
    domains = [[0.0, 1.0, 2.0, 5.0], EDGES] if row.name == "%polygamma" else [EDGES] * row.arity
    domains = [[0.0, -1.0, 3e9, -2e15]] * 2 if row.name in STREAMS else domains
    for operands in itertools.product(*domains):
        value, expected = row.evaluate(*operands), lowered[row.name](*operands)
        assert type(value) is float, operands
        if math.isfinite(expected) and expected != 0:
            assert value == pytest.approx(expected, rel=1e-13, abs=0), operands
        else:
            assert repr(value) == repr(expected), operands


@pytest.mark.parametrize("row", [row for row in SCALARS.values() if row.arity < 3], ids=lambda row: row.name)
def test_a_row_declares_each_point_at_which_a_partial_is_infinite(row):
    """There a sensitivity that was computed as 0 must not give a slope of 0."""

    def value(term, known):
        return term_value(term, known, lambda name, *operands: SCALARS[name].evaluate(*operands))

    for args in itertools.product([-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0], repeat=row.arity):
        if row.name == "%polygamma" and args[0] not in (0, 1, 2):
            continue
        known = {"x": args[0], "y": args[-1], "r": row.evaluate(*args), "t": 0.0}
        if not math.isnan(known["r"]) and any(math.isinf(value(term, known)) for term in partial_terms(row.name)):
            assert any(math.isnan(value(pull_term(row.name, place), known)) for place in range(row.arity)), args


@pytest.mark.parametrize("name", ["%push", "%pull", "%share", "%with-zero", "%unless-wiped"])
def test_a_step_of_the_chain_rule_is_the_same_on_arrays(name):
    row, run = SCALARS[name], SimpleNamespace(allot=lambda size: None)
    cases = list(itertools.product([ieee.POLE, math.nan, 0.0, -0.0, 1e-200, -3.0, 1e200, math.inf], repeat=row.arity))
    found = elementwise.apply(run, name, *np.array(cases).T)
    expected = np.array([row.evaluate(*case) for case in cases])
    np.testing.assert_array_equal(found, expected)
    assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def test_the_cube_root_of_a_cube_is_exact_in_both_engines(lowered):
    roots = [float(n) for n in range(-3000, 3001)] + [0.5, 1.25, 1e5]
    for cbrt in SCALARS["cbrt"].evaluate, lowered["cbrt"]:
        assert [cbrt(root**3) for root in roots] == roots


def exact_polygamma(n, x):
    with mpmath.workdps(60):
        return float(mpmath.polygamma(n, mpmath.mpf(x)))


@given(st.integers(0, 12), st.floats(1e-12, 1e12) | st.floats(1e-3, 40) | st.floats(-40, -1e-6))
def test_polygamma_is_accurate_in_both_engines(lowered, n, x):
    assume(x > 0 or x % 1)
    expected = exact_polygamma(n, x)
    # Beside a root, no method in doubles can do better than the effect of rounding x.
    conditioning = 1e-15 * abs(x * exact_polygamma(n + 1, x)) if n % 2 == 0 and abs(x - round(x)) > 0.2 else 0
    for polygamma in (ieee.polygamma, lowered["%polygamma"]):
        assert abs(polygamma(float(n), x) - expected) <= 1e-13 * abs(expected) + conditioning


@pytest.mark.parametrize(("n", "x"), [(1, 1e200), (0, 1e300), (40, 0.5), (200, 300.0), (3, -1000.25), (0, -1e-300)])
def test_polygamma_neither_overflows_nor_underflows_on_the_way(lowered, n, x):
    for polygamma in (ieee.polygamma, lowered["%polygamma"]):
        assert polygamma(float(n), x) == pytest.approx(exact_polygamma(n, x), rel=1e-13, abs=0)


# What each row means, and points where it is smooth.
UNARY, POSITIVE, BINARY = [(-1.3,), (0.4,)], [(0.4,), (2.7,)], [(1.7, 0.6), (-0.8, 2.3), (0.7, -1.9)]
MEANINGS = {
    "+": (lambda x, y: x + y, BINARY),
    "-": (lambda x, y: x - y, BINARY),
    "*": (lambda x, y: x * y, BINARY),
    "/": (lambda x, y: x / y, BINARY),
    "%negate": (lambda x: -x, UNARY),
    "%reciprocal": (lambda x: 1 / x, UNARY),
    "%square": (lambda x: x * x, UNARY),
    "abs": (abs, UNARY),
    **{name: (getattr(mpmath, name), POSITIVE) for name in ("sqrt", "log", "log1p")},
    **{name: (getattr(mpmath, name), [(-0.7,), (0.2,)]) for name in ("asin", "acos", "asinh", "atanh")},
    "acosh": (mpmath.acosh, [(1.3,), (2.7,)]),
    "cbrt": (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), UNARY),
    **{
        name: (getattr(mpmath, name), UNARY)
        for name in ("exp", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "expm1", "erf", "erfc", "floor")
    },
    "%atan2": (mpmath.atan2, BINARY),
    "expt": (mpmath.power, [(1.7, 0.6), (0.7, -1.9)]),
    "hypot": (mpmath.hypot, BINARY),
    "lgamma": (lambda x: mpmath.log(abs(mpmath.gamma(x))), UNARY),
    "%polygamma": (lambda n, x: mpmath.polygamma(int(mpmath.nint(n)), x), [(0.0, 0.7), (3.0, -1.3)]),
    "ceiling": (mpmath.ceil, UNARY),
    "round": (mpmath.nint, UNARY),
    "modulo": (lambda x, y: x - y * mpmath.floor(x / y), BINARY),
    "quotient": (lambda x, y: mpmath.mpf(int(x / y)), BINARY),
    "min": (min, BINARY),
    "max": (max, BINARY),
    "%scale": (lambda x, y: x * y, [*BINARY, (0.0, 2.0), (0.0, 0.0)]),
    "%share": (lambda x, y: x * y, BINARY),
    "%unless-wiped": (lambda x, y: x, BINARY),
    "%with-zero": (lambda x, y: x, BINARY),
    **{name: (lambda x, y, z: x * z, [(1.7, 1.0, 0.6), (0.0, 1.0, 0.0)]) for name in ("%push", "%pull")},
    "%ratio": (lambda x, y: x / y, BINARY),
    "%length": (mpmath.sqrt, POSITIVE),
    "%sign": (mpmath.sign, UNARY),
    "%tie": (lambda x, y: mpmath.mpf(0), BINARY),
    "%wins": (lambda x, y: mpmath.mpf(0), BINARY),
    "%gap": (lambda x, y: x - y, [*BINARY, (1.5, 1.5)]),
    "%lesser-exp": (lambda x, y: mpmath.exp(x - y), BINARY),
    "sigmoid": (mpmath.sigmoid, UNARY),
    "%sigmoid-slope": (lambda x: mpmath.sigmoid(x) * mpmath.sigmoid(-x), UNARY),
    "logaddexp": (lambda x, y: mpmath.log(mpmath.exp(x) + mpmath.exp(y)), [*BINARY, (1.5, 1.5)]),
    "%stand-in": (lambda x, y: y, [(1.5, 1.5)]),
    "%one-minus-square": (lambda x: 1 - x * x, UNARY),
    "%atan-slope": (lambda x: 1 / (1 + x * x), UNARY),
    "%tanh-slope": (lambda x: mpmath.sech(x) ** 2, UNARY),
}


@pytest.fixture(scope="module")
def as_library():
    """Evaluates text that may name the internal rows."""
    console = MemoryConsole()
    machine = Machine(Program(console, Settings(engine="eval")).environment, console, 1000)
    return lambda text: machine.evaluate(expression(text, library=True))


def test_a_given_slope_is_differentiated_at_higher_orders(as_library):
    """The partials of this row are those of no function of two reals."""
    f = "(lambda (x) (%with-slope x (* x x x)))"
    assert as_library(f"(equal? (list ((gradient (derivative {f})) 2) ((taylor {f} 4) 2)) '(12 (2 8 6 2 0.25)))")


@pytest.mark.parametrize("name", [name for name in SCALARS if name not in ("%with-slope", *STREAMS)])
def test_a_row_has_the_partials_of_its_meaning_to_second_order(name, as_library):
    meaning, points = MEANINGS[name]
    names = "xyz"[: SCALARS[name].arity]
    for point, order in itertools.product(points, (0, 1, 2)):
        for by in itertools.product(names, repeat=order):
            with mpmath.workdps(40):
                expected = float(mpmath.diff(meaning, point, [by.count(variable) for variable in names]))
            for modes in itertools.product("FR", repeat=order):
                text = f"({name} {' '.join(names)})"
                for variable, mode in zip(by, modes, strict=True):
                    text = f"((derivative-{mode} (lambda ({variable}) {text})) {variable})"
                text = f"((lambda ({' '.join(names)}) {text}) {' '.join(map(repr, point))})"
                assert as_library(text) == pytest.approx(expected, rel=1e-12, abs=1e-15), text
