"""One row for each operation on reals: its evaluation, its partial derivatives, its lowering.

A partial derivative is a term over other rows, the arguments `x` and `y`, and the result `r`, so it
can be differentiated again. "0" means that nothing flows. Both engines multiply a tangent or a
sensitivity by it with `%scale`, in which zero times anything is zero; only a row that is not `guarded`
may use plain `*`. Names that start with `%` are internal: each exists because a rule written without
it would overflow, cancel or lose a kink.

A lowering is LLVM text. `{x}` and `{y}` are the arguments, `{r}` is the result, `{r}.a` and so on are
scratch, and a bare name such as `@sin` is a call of that function on the arguments.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

from vlad.primitives import ieee

Term: TypeAlias = "float | str | tuple[Term, ...]"
T = TypeVar("T")


class Scalar(NamedTuple):
    name: str
    evaluate: Callable[..., float]
    partials: tuple[str, ...]
    lowering: str
    guarded: bool = True

    @property
    def arity(self) -> int:
        return len(self.partials)


class Test(NamedTuple):
    """A comparison of two reals, and the predicate of LLVM's `fcmp` for it."""

    name: str
    evaluate: Callable[[float, float], bool]
    predicate: str


def _lines(*lines: str) -> str:
    return "\n".join(lines)


def _extreme(predicate: str) -> str:
    return _lines(
        f"{{r}}.a = fcmp {predicate} double {{x}}, {{y}}",
        "{r}.b = fcmp uno double {x}, 0.0",
        "{r}.c = or i1 {r}.a, {r}.b",
        "{r} = select i1 {r}.c, double {x}, double {y}",
    )


# The winner takes all, and a tie is shared.
_SHARES = ("(- (%tie x r) (* 0.5 (%tie x y)))", "(- (%tie y r) (* 0.5 (%tie x y)))")

_ROWS = (
    Scalar("+", operator.add, ("1", "1"), "{r} = fadd double {x}, {y}", guarded=False),
    Scalar("-", operator.sub, ("1", "-1"), "{r} = fsub double {x}, {y}", guarded=False),
    Scalar("*", operator.mul, ("y", "x"), "{r} = fmul double {x}, {y}", guarded=False),
    Scalar("/", ieee.divide, ("(%reciprocal y)", "(%negate (/ r y))"), "{r} = fdiv double {x}, {y}"),
    Scalar("%negate", operator.neg, ("-1",), "{r} = fneg double {x}", guarded=False),
    Scalar("%reciprocal", ieee.reciprocal, ("(%negate (* r r))",), "{r} = fdiv double 1.0, {x}"),
    Scalar("%square", lambda x: x * x, ("(* 2 x)",), "{r} = fmul double {x}, {x}"),
    Scalar("abs", math.fabs, ("(%sign x)",), "@llvm.fabs.f64"),
    Scalar("sqrt", ieee.sqrt, ("(* 0.5 (%reciprocal r))",), "@llvm.sqrt.f64"),
    Scalar("exp", ieee.exp, ("r",), "@llvm.exp.f64"),
    Scalar("log", ieee.log, ("(%reciprocal x)",), "@llvm.log.f64"),
    Scalar("sin", ieee.sin, ("(cos x)",), "@llvm.sin.f64"),
    Scalar("cos", ieee.cos, ("(%negate (sin x))",), "@llvm.cos.f64"),
    Scalar("tan", ieee.tan, ("(+ 1 (* r r))",), "@tan"),
    Scalar("asin", ieee.asin, ("(%reciprocal (sqrt (* (- 1 x) (+ 1 x))))",), "@asin"),
    Scalar("acos", ieee.acos, ("(%negate (%reciprocal (sqrt (* (- 1 x) (+ 1 x)))))",), "@acos"),
    Scalar("atan", math.atan, ("(%atan-slope x)",), "@atan"),
    Scalar(
        "%atan2",
        math.atan2,
        ("(/ (/ y (hypot x y)) (hypot x y))", "(%negate (/ (/ x (hypot x y)) (hypot x y)))"),
        "@atan2",
    ),
    Scalar("sinh", ieee.sinh, ("(cosh x)",), "@sinh"),
    Scalar("cosh", ieee.cosh, ("(sinh x)",), "@cosh"),
    Scalar("tanh", math.tanh, ("(%tanh-slope x)",), "@tanh"),
    Scalar("expt", ieee.power, ("(%scale y (expt x (- y 1)))", "(%scale r (log x))"), "@llvm.pow.f64"),
    Scalar("log1p", ieee.log1p, ("(%reciprocal (+ 1 x))",), "@log1p"),
    Scalar("expm1", ieee.expm1, ("(exp x)",), "@expm1"),
    Scalar("hypot", ieee.hypot, ("(%ratio x r)", "(%ratio y r)"), "@hypot"),
    Scalar("erf", math.erf, ("(* 1.1283791670955126 (exp (%negate (* x x))))",), "@erf"),
    Scalar("erfc", math.erfc, ("(* -1.1283791670955126 (exp (%negate (* x x))))",), "@erfc"),
    Scalar("lgamma", ieee.lgamma, ("(%polygamma 0 x)",), "@lgamma"),
    Scalar("%polygamma", ieee.polygamma, ("0", "(%polygamma (+ x 1) y)"), "@vlad.polygamma"),
    Scalar("floor", ieee.floor, ("0",), "@llvm.floor.f64"),
    Scalar("ceiling", ieee.ceiling, ("0",), "@llvm.ceil.f64"),
    Scalar("round", ieee.round_to_even, ("0",), "@llvm.rint.f64"),
    Scalar(
        "modulo",
        ieee.modulo,
        ("1", "(%negate (floor (/ x y)))"),
        _lines(
            "{r}.a = fdiv double {x}, {y}",
            "{r}.b = call double @llvm.floor.f64(double {r}.a)",
            "{r}.c = fmul double {y}, {r}.b",
            "{r} = fsub double {x}, {r}.c",
        ),
    ),
    Scalar(
        "quotient",
        ieee.quotient,
        ("0", "0"),
        _lines("{r}.a = fdiv double {x}, {y}", "{r} = call double @llvm.trunc.f64(double {r}.a)"),
    ),
    Scalar("min", ieee.minimum, _SHARES, _extreme("ole")),
    Scalar("max", ieee.maximum, _SHARES, _extreme("oge")),
    # The product in which zero times anything, infinity and NaN included, is zero.
    Scalar(
        "%scale",
        ieee.scale,
        ("y", "x"),
        _lines(
            "{r}.a = fcmp oeq double {x}, 0.0",
            "{r}.b = fcmp oeq double {y}, 0.0",
            "{r}.c = or i1 {r}.a, {r}.b",
            "{r}.d = fmul double {x}, {y}",
            "{r} = select i1 {r}.c, double 0.0, double {r}.d",
        ),
    ),
    # The quotient in which anything over zero is zero: the slope of a length at the origin.
    Scalar(
        "%ratio",
        ieee.ratio,
        ("(%ratio 1 y)", "(%negate (%ratio r y))"),
        _lines(
            "{r}.a = fcmp oeq double {y}, 0.0",
            "{r}.b = fdiv double {x}, {y}",
            "{r} = select i1 {r}.a, double 0.0, double {r}.b",
        ),
    ),
    # The square root of a sum of squares, with slope 0 at 0.
    Scalar("%length", ieee.sqrt, ("(%ratio 0.5 r)",), "@llvm.sqrt.f64"),
    Scalar(
        "%sign",
        ieee.sign,
        ("0",),
        _lines(
            "{r}.a = fcmp one double {x}, 0.0",
            "{r}.b = call double @llvm.copysign.f64(double 1.0, double {x})",
            "{r} = select i1 {r}.a, double {r}.b, double 0.0",
        ),
    ),
    # 1 where the arguments are equal, and otherwise 0.
    Scalar(
        "%tie",
        ieee.tie,
        ("0", "0"),
        _lines("{r}.a = fcmp oeq double {x}, {y}", "{r} = select i1 {r}.a, double 1.0, double 0.0"),
    ),
    # The value of x with the derivatives of y.
    Scalar("%stand-in", ieee.first, ("0", "1"), "{r} = bitcast double {x} to double"),
    Scalar(
        "%atan-slope",
        ieee.atan_slope,
        ("(* -2 (* (%scale x r) r))",),
        _lines(
            "{r}.a = fmul double {x}, {x}",
            "{r}.b = fcmp ogt double {r}.a, 1.0e+300",
            "{r}.c = fadd double {r}.a, 1.0",
            "{r}.d = select i1 {r}.b, double {x}, double {r}.c",
            "{r}.e = fdiv double 1.0, {r}.d",
            "{r}.f = fmul double {r}.e, {r}.e",
            "{r} = select i1 {r}.b, double {r}.f, double {r}.e",
        ),
    ),
    Scalar(
        "%tanh-slope",
        ieee.tanh_slope,
        ("(* -2 (* (tanh x) r))",),
        _lines(
            "{r}.a = call double @llvm.fabs.f64(double {x})",
            "{r}.b = fmul double {r}.a, -2.0",
            "{r}.c = call double @llvm.exp.f64(double {r}.b)",
            "{r}.d = fadd double {r}.c, 1.0",
            "{r}.e = fmul double {r}.d, {r}.d",
            "{r}.f = fmul double {r}.c, 4.0",
            "{r} = fdiv double {r}.f, {r}.e",
        ),
    ),
)

SCALARS: dict[str, Scalar] = {row.name: row for row in _ROWS}

TESTS: dict[str, Test] = {
    row.name: row
    for row in (
        Test("=", operator.eq, "oeq"),
        Test("<", operator.lt, "olt"),
        Test(">", operator.gt, "ogt"),
        Test("<=", operator.le, "ole"),
        Test(">=", operator.ge, "oge"),
        Test("%unordered", ieee.unordered, "uno"),
    )
}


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
