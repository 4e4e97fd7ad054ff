"""One row for each operation on reals: its evaluation, its partial derivatives, its lowering.

A partial derivative is a term over other rows, the arguments `x` and `y`, and the result `r`, so it
can be differentiated again. "0" means that nothing flows. Both engines multiply a tangent or a
sensitivity by it with `%scale`, in which zero times anything is zero; only a row that is not `guarded`
may use plain `*`. Names that start with `%` are internal: each exists because a rule written without
it would overflow, cancel or lose a kink.

A lowering says which LLVM instructions compute the row, as `primitives.lowering` explains. For a function of
the C library it is `libm("cosh")`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

from vlad.primitives import ieee
from vlad.primitives.lowering import Builder, Lowering, Register, arithmetic, intrinsic, libm, runtime

Term: TypeAlias = "float | str | tuple[Term, ...]"
T = TypeVar("T")


class Scalar(NamedTuple):
    name: str
    evaluate: Callable[..., float]
    partials: tuple[str, ...]
    lowering: Lowering
    guarded: bool = True

    @property
    def arity(self) -> int:
        return len(self.partials)


class Test(NamedTuple):
    """A comparison of two reals, and the predicate of LLVM's `fcmp` for it."""

    name: str
    evaluate: Callable[[float, float], bool]
    predicate: str


def _extreme(predicate: str) -> Lowering:
    """x if it wins or is NaN, and otherwise y."""
    return lambda b, x, y: b.select(b.op("or", b.compare(predicate, x, y), b.compare("uno", x, 0.0)), x, y)


def _scale(b: Builder, x: Register, y: Register) -> Register:
    has_zero = b.op("or", b.compare("oeq", x, 0.0), b.compare("oeq", y, 0.0))
    return b.select(has_zero, 0.0, b.op("fmul", x, y))


def _ratio(b: Builder, x: Register, y: Register) -> Register:
    return b.select(b.compare("oeq", y, 0.0), 0.0, b.op("fdiv", x, y))


def _sign(b: Builder, x: Register) -> Register:
    return b.select(b.compare("one", x, 0.0), b.intrinsic("copysign", 1.0, x), 0.0)


def _modulo(b: Builder, x: Register, y: Register) -> Register:
    return b.op("fsub", x, b.op("fmul", y, b.intrinsic("floor", b.op("fdiv", x, y))))


def _one_minus_square(b: Builder, x: Register) -> Register:
    return b.op("fmul", b.op("fsub", 1.0, x), b.op("fadd", 1.0, x))


def _atan_slope(b: Builder, x: Register) -> Register:
    """1 / (1 + x²), or (1 / x)² where x² is near overflow."""
    square = b.op("fmul", x, x)
    is_vast = b.compare("ogt", square, 1e300)
    inverse = b.op("fdiv", 1.0, b.select(is_vast, x, b.op("fadd", square, 1.0)))
    return b.select(is_vast, b.op("fmul", inverse, inverse), inverse)


def _tanh_slope(b: Builder, x: Register) -> Register:
    """4e / (1 + e)², where e = exp(-2|x|)."""
    e = libm("exp", as_intrinsic=True)(b, b.op("fmul", b.intrinsic("fabs", x), -2.0))
    total = b.op("fadd", e, 1.0)
    square = b.op("fmul", total, total)
    return b.op("fdiv", b.op("fmul", e, 4.0), square)


# The winner takes all, and a tie is shared.
_SHARES = ("(- (%tie x r) (* 0.5 (%tie x y)))", "(- (%tie y r) (* 0.5 (%tie x y)))")
# y / (x² + y²) and -x / (x² + y²), in a form that does not overflow.
_ANGLE_SLOPES = ("(/ (/ y (hypot x y)) (hypot x y))", "(%negate (/ (/ x (hypot x y)) (hypot x y)))")

_ROWS = (
    Scalar("+", operator.add, ("1", "1"), arithmetic("fadd"), guarded=False),
    Scalar("-", operator.sub, ("1", "-1"), arithmetic("fsub"), guarded=False),
    Scalar("*", operator.mul, ("y", "x"), arithmetic("fmul"), guarded=False),
    Scalar("/", ieee.divide, ("(%reciprocal y)", "(%negate (/ r y))"), arithmetic("fdiv")),
    Scalar("%negate", operator.neg, ("-1",), arithmetic("fneg"), guarded=False),
    Scalar("%reciprocal", ieee.reciprocal, ("(%negate (* r r))",), lambda b, x: b.op("fdiv", 1.0, x)),
    Scalar("%square", lambda x: x * x, ("(* 2 x)",), lambda b, x: b.op("fmul", x, x)),
    Scalar("abs", math.fabs, ("(%sign x)",), intrinsic("fabs")),
    Scalar("sqrt", ieee.sqrt, ("(* 0.5 (%reciprocal r))",), intrinsic("sqrt")),
    Scalar("exp", ieee.exp, ("r",), libm("exp", as_intrinsic=True)),
    Scalar("log", ieee.log, ("(%reciprocal x)",), libm("log", as_intrinsic=True)),
    Scalar("sin", ieee.sin, ("(cos x)",), libm("sin", as_intrinsic=True)),
    Scalar("cos", ieee.cos, ("(%negate (sin x))",), libm("cos", as_intrinsic=True)),
    Scalar("tan", ieee.tan, ("(+ 1 (* r r))",), libm("tan")),
    Scalar("asin", ieee.asin, ("(%reciprocal (sqrt (%one-minus-square x)))",), libm("asin")),
    Scalar("acos", ieee.acos, ("(%negate (%reciprocal (sqrt (%one-minus-square x))))",), libm("acos")),
    Scalar("atan", math.atan, ("(%atan-slope x)",), libm("atan")),
    Scalar("%atan2", math.atan2, _ANGLE_SLOPES, libm("atan2")),
    Scalar("sinh", ieee.sinh, ("(cosh x)",), libm("sinh")),
    Scalar("cosh", ieee.cosh, ("(sinh x)",), libm("cosh")),
    Scalar("tanh", math.tanh, ("(%tanh-slope x)",), libm("tanh")),
    Scalar("asinh", math.asinh, ("(%reciprocal (hypot 1 x))",), libm("asinh")),
    Scalar("acosh", ieee.acosh, ("(/ (%reciprocal (sqrt (- x 1))) (sqrt (+ x 1)))",), libm("acosh")),
    Scalar("atanh", ieee.atanh, ("(%reciprocal (%one-minus-square x))",), libm("atanh")),
    Scalar("cbrt", math.cbrt, ("(%reciprocal (* 3 (* r r)))",), libm("cbrt")),
    Scalar("expt", ieee.power, ("(%scale y (expt x (- y 1)))", "(%scale r (log x))"), libm("pow", as_intrinsic=True)),
    Scalar("log1p", ieee.log1p, ("(%reciprocal (+ 1 x))",), libm("log1p")),
    Scalar("expm1", ieee.expm1, ("(exp x)",), libm("expm1")),
    Scalar("hypot", ieee.hypot, ("(%ratio x r)", "(%ratio y r)"), libm("hypot")),
    Scalar("erf", math.erf, ("(* 1.1283791670955126 (exp (%negate (* x x))))",), libm("erf")),
    Scalar("erfc", math.erfc, ("(* -1.1283791670955126 (exp (%negate (* x x))))",), libm("erfc")),
    Scalar("lgamma", ieee.lgamma, ("(%polygamma 0 x)",), libm("lgamma")),
    Scalar("%polygamma", ieee.polygamma, ("0", "(%polygamma (+ x 1) y)"), runtime("polygamma")),
    Scalar("floor", ieee.floor, ("0",), intrinsic("floor")),
    Scalar("ceiling", ieee.ceiling, ("0",), intrinsic("ceil")),
    Scalar("round", ieee.round_to_even, ("0",), intrinsic("rint")),
    Scalar("modulo", ieee.modulo, ("1", "(%negate (floor (/ x y)))"), _modulo),
    Scalar("quotient", ieee.quotient, ("0", "0"), lambda b, x, y: b.intrinsic("trunc", b.op("fdiv", x, y))),
    Scalar("min", ieee.minimum, _SHARES, _extreme("ole")),
    Scalar("max", ieee.maximum, _SHARES, _extreme("oge")),
    # The product in which zero times anything, infinity and NaN included, is zero.
    Scalar("%scale", ieee.scale, ("y", "x"), _scale),
    # The quotient in which anything over zero is zero: the slope of a length at the origin.
    Scalar("%ratio", ieee.ratio, ("(%ratio 1 y)", "(%negate (%ratio r y))"), _ratio),
    # The square root of a sum of squares, with slope 0 at 0.
    Scalar("%length", ieee.sqrt, ("(%ratio 0.5 r)",), intrinsic("sqrt")),
    Scalar("%sign", ieee.sign, ("0",), _sign),
    # 1 where the arguments are equal, and otherwise 0.
    Scalar("%tie", ieee.tie, ("0", "0"), lambda b, x, y: b.select(b.compare("oeq", x, y), 1.0, 0.0)),
    # The value of x with the derivatives of y.
    Scalar("%stand-in", ieee.first, ("0", "1"), lambda b, x, _: b.convert("bitcast", x, "double")),
    # The product (1 − x)(1 + x) does not cancel near 1, and this slope does not near 0.
    Scalar("%one-minus-square", lambda x: (1.0 - x) * (1.0 + x), ("(* -2 x)",), _one_minus_square),
    Scalar("%atan-slope", ieee.atan_slope, ("(* -2 (* (%scale x r) r))",), _atan_slope),
    Scalar("%tanh-slope", ieee.tanh_slope, ("(* -2 (* (tanh x) r))",), _tanh_slope),
)

SCALARS: dict[str, Scalar] = {row.name: row for row in _ROWS}

_TEST_ROWS = (
    Test("=", operator.eq, "oeq"),
    Test("<", operator.lt, "olt"),
    Test(">", operator.gt, "ogt"),
    Test("<=", operator.le, "ole"),
    Test(">=", operator.ge, "oge"),
    Test("%unordered", ieee.unordered, "uno"),
)

TESTS: dict[str, Test] = {row.name: row for row in _TEST_ROWS}


@cache
def partial_terms(name: str) -> tuple[Term, ...]:
    """The row's partials as trees: a float, "x", "y" or "r", or a tuple of a row's name and its arguments."""
    return tuple(_parse(text) for text in SCALARS[name].partials)


def term_value(term: Term, known: Mapping[Term, T], apply: Callable[..., T]) -> T | float:
    """`known` has "x", "y" and "r". `apply(row, *operands)` is an engine's way to apply a row, and takes floats too."""
    if term in known:
        return known[term]
    if not isinstance(term, tuple):
        return float(term)
    return apply(term[0], *[term_value(part, known, apply) for part in term[1:]])


def _parse(text: str) -> Term:
    open_terms: list[list[Term]] = [[]]
    for token in text.replace("(", "( ").replace(")", " )").split():
        if token == "(":
            open_terms.append([])
        elif token == ")":
            finished = tuple(open_terms.pop())
            open_terms[-1].append(finished)
        else:
            open_terms[-1].append(float(token) if token.lstrip("-")[:1].isdigit() else token)
    return open_terms[0][0]
