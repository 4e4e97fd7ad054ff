"""One row for each operation on reals: its evaluation, its partial derivatives, its lowering.

A partial derivative is a term over other rows, the first and last arguments `x` and `y`, and the result `r`, so it can
be differentiated again. "0" means that nothing flows. `chain_rule` says how it meets a tangent or a sensitivity. Names
that start with `%` are internal: each exists because a rule written without it would overflow, cancel or lose a kink.

A lowering says which LLVM instructions compute the row, as `primitives.lowering` explains. For a function of
the C library it is `libm("cosh")`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple, TypeAlias, TypeVar

from vlad.primitives import draws, ieee
from vlad.primitives.lowering import Builder, Lowering, Register, arithmetic, bits_of, intrinsic, libm, runtime

Term: TypeAlias = "float | str | tuple[Term, ...]"
T = TypeVar("T")


class Edges(NamedTuple):
    """Where a row's partials are 0 or infinite, for `chain_rule`. A test finds a singular point that is left out."""

    poles: tuple[str, ...] = ()  # for each argument, a term that is 0 where its partial has a pole
    branch: str = ""  # a term that is 0 where the value is finite and a partial is not
    saturates: bool = False  # the value has a limit as an argument overflows. A term in `poles` must overflow with it
    decays: bool = False  # it saturates, and its partial is 0 only by underflow
    unbounded: bool = False  # the partial falls to 0 as the value overflows
    selects: tuple[int, ...] = ()  # the arguments that are not used where their partial is 0
    factors: tuple[str, ...] = ()  # of the last partial, to apply one at a time, since their product may underflow


class Scalar(NamedTuple):
    name: str
    evaluate: Callable[..., float]
    partials: tuple[str, ...]
    lowering: Lowering
    edges: Edges = Edges()

    @property
    def arity(self) -> int:
        return len(self.partials)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the arguments in terms. Only a row of the chain rule has a third, which has no derivative."""
        return {1: ("x",), 2: ("x", "y"), 3: ("x", "z", "y")}[self.arity]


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


def _is_singular(b: Builder, partial: Register, gauge: Register) -> Register:
    return b.op("and", b.compare("oeq", gauge, 0.0), _is_not_finite(b, partial))


def _product(b: Builder, x: Register, y: Register) -> Register:
    product, least = b.op("fmul", x, y), b.intrinsic("minnum", b.intrinsic("fabs", x), b.intrinsic("fabs", y))
    is_infinite = b.compare("oeq", b.intrinsic("fabs", product), math.inf)
    is_unknown = b.op("and", is_infinite, b.compare("olt", least, 1 / ieee.VAST))
    return b.select(is_unknown, math.nan, b.op("fadd", product, 0.0))


def _is_marked(b: Builder, t: Register) -> Register:
    return b.compare("eq", b.convert("bitcast", b.intrinsic("fabs", t), "i64"), bits_of(ieee.POLE))


def _has_underflowed(b: Builder, partial: Register, gauge: Register) -> Register:
    return b.op("and", b.compare("oeq", partial, 0.0), b.compare("ugt", b.intrinsic("fabs", gauge), ieee.VAST))


def _is_not_finite(b: Builder, x: Register) -> Register:
    return b.compare("ueq", b.intrinsic("fabs", x), math.inf)


def _unless_zero(b: Builder, t: Register, is_singular: Register, unknown: float, otherwise: Register) -> Register:
    is_unknown = b.op("and", b.compare("eq", b.convert("bitcast", t, "i64"), 0), is_singular)
    return b.select(b.compare("oeq", t, 0.0), b.select(is_unknown, unknown, t), otherwise)


def _push(b: Builder, partial: Register, gauge: Register, t: Register) -> Register:
    product, is_pole = _product(b, partial, t), _is_singular(b, partial, gauge)
    is_exact = b.op("and", b.compare("oeq", partial, 0.0), b.compare("oeq", product, 0.0))
    leaves_pole = b.op("and", is_pole, b.compare("ord", t, 0.0))
    usual = b.select(leaves_pole, ieee.POLE, b.select(is_exact, ieee.ABSENT, product))
    wiped = b.select(_is_marked(b, t), t, 0.0)
    return _unless_zero(b, t, is_pole, math.nan, b.select(_has_underflowed(b, partial, gauge), wiped, usual))


def _pull(b: Builder, partial: Register, gauge: Register, t: Register) -> Register:
    is_lost = b.op("and", _has_underflowed(b, partial, gauge), _is_not_finite(b, t))
    wiped = b.select(is_lost, b.select(_is_marked(b, t), 0.0, math.nan), 0.0)
    usual = b.select(b.compare("oeq", partial, 0.0), wiped, _product(b, partial, t))
    return _unless_zero(b, t, _is_singular(b, partial, gauge), ieee.POLE, usual)


def _unless_wiped(b: Builder, partial: Register, t: Register) -> Register:
    is_computed = b.compare("eq", b.convert("bitcast", t, "i64"), 0)
    return b.select(b.op("and", is_computed, _is_not_finite(b, partial)), 0.0, partial)


def _share(b: Builder, partial: Register, t: Register) -> Register:
    product = b.select(b.compare("oeq", t, 0.0), t, _product(b, partial, t))
    return b.select(b.compare("oeq", partial, 0.0), ieee.ABSENT, product)


def _ratio(b: Builder, x: Register, y: Register) -> Register:
    return b.select(b.compare("oeq", y, 0.0), 0.0, b.op("fdiv", x, y))


def _sign(b: Builder, x: Register) -> Register:
    return b.select(b.compare("one", x, 0.0), b.intrinsic("copysign", 1.0, x), b.intrinsic("fabs", x))


def _first(b: Builder, x: Register, _: Register) -> Register:
    return b.convert("bitcast", x, "double")


def _wins(b: Builder, x: Register, y: Register) -> Register:
    return b.select(b.compare("oeq", x, y), 1.0, b.select(b.compare("uno", y, 0.0), y, 0.0))


def _gap(b: Builder, x: Register, y: Register) -> Register:
    return b.select(b.compare("oeq", x, y), 0.0, b.op("fsub", x, y))


def _lesser_exp(b: Builder, x: Register, y: Register) -> Register:
    return b.select(b.compare("oeq", x, y), 0.0, libm("exp", as_intrinsic=True)(b, b.op("fsub", x, y)))


def _decay(b: Builder, x: Register) -> Register:
    return libm("exp", as_intrinsic=True)(b, b.op("fneg", b.intrinsic("fabs", x)))


def _sigmoid(b: Builder, x: Register) -> Register:
    e = _decay(b, x)
    return b.op("fdiv", b.select(b.compare("olt", x, 0.0), e, 1.0), b.op("fadd", e, 1.0))


def _sigmoid_slope(b: Builder, x: Register) -> Register:
    total = b.op("fadd", e := _decay(b, x), 1.0)
    return b.op("fdiv", e, b.op("fmul", total, total))


def _logaddexp(b: Builder, x: Register, y: Register) -> Register:
    return b.op("fadd", b.select(b.compare("ogt", x, y), x, y), libm("log1p")(b, _decay(b, _gap(b, x, y))))


def _modulo(b: Builder, x: Register, y: Register) -> Register:
    return b.op("fsub", x, b.op("fmul", y, b.intrinsic("floor", b.op("fdiv", x, y))))


def _cbrt(b: Builder, x: Register) -> Register:
    root = libm("cbrt")(b, x)
    step = b.op("fdiv", b.op("fsub", root, b.op("fdiv", x, b.op("fmul", root, root))), 3.0)
    return b.select(b.compare("uno", step, 0.0), root, b.op("fsub", root, step))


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
_SHARES = ("(- (%wins x r) (* 0.5 (%tie x y)))", "(- (%wins y r) (* 0.5 (%tie x y)))")
# y / (x² + y²) and -x / (x² + y²), in a form that does not overflow.
_ANGLE_SLOPES = ("(/ (/ y (hypot x y)) (hypot x y))", "(%negate (/ (/ x (hypot x y)) (hypot x y)))")
_POWER_SLOPES = ("(%scale y (expt x (- y 1)))", "(%scale r (log x))")
_ARCSINE_SLOPE = "(%reciprocal (sqrt (%one-minus-square x)))"

_SATURATES = Edges(saturates=True)
_DECAYS = Edges(decays=True)
_SELECTS = Edges(selects=(0, 1))
_QUOTIENT = Edges(("", "y"), saturates=True, factors=("(%reciprocal y)", "(%negate r)"))
_RECIPROCAL = Edges(("x",), saturates=True, factors=("r", "(%negate r)"))
_ATANH = Edges(("(%one-minus-square x)",))
_ACOSH = Edges(branch="(- x 1)", unbounded=True)
_ROOT = Edges(branch="x", unbounded=True)
_ARCSINE = Edges(branch="(%one-minus-square x)")
# Only a negative power has a pole, and the term is then x.
_POWER = Edges(("(expt x (%tie (%sign y) -1))", ""), branch="x", saturates=True, unbounded=True)
_GAMMA = Edges(("(+ (max y 0) (abs (- y (round y))))",) * 2)
# A change of 0 makes the partial unused, and is itself vast where it has overflowed.
_PUSH = Edges(saturates=True, selects=(0,))
# Its partial of 0 must not hide a pole that the sensitivity meets later, where the step gives NaN.
_PULL = _PUSH._replace(poles=("", "", "(* 1e300 (%tie r r))"))

_ROWS = (
    Scalar("+", operator.add, ("1", "1"), arithmetic("fadd")),
    Scalar("-", operator.sub, ("1", "-1"), arithmetic("fsub")),
    Scalar("*", operator.mul, ("y", "x"), arithmetic("fmul")),
    Scalar("/", ieee.divide, ("(%reciprocal y)", "(%negate (/ r y))"), arithmetic("fdiv"), _QUOTIENT),
    Scalar("%negate", operator.neg, ("-1",), arithmetic("fneg")),
    Scalar("%reciprocal", ieee.reciprocal, ("(%negate (* r r))",), lambda b, x: b.op("fdiv", 1.0, x), _RECIPROCAL),
    Scalar("%square", lambda x: x * x, ("(* 2 x)",), lambda b, x: b.op("fmul", x, x)),
    Scalar("abs", math.fabs, ("(%sign x)",), intrinsic("fabs")),
    Scalar("sqrt", ieee.sqrt, ("(* 0.5 (%reciprocal r))",), intrinsic("sqrt"), _ROOT),
    Scalar("exp", ieee.exp, ("r",), libm("exp", as_intrinsic=True), _DECAYS),
    Scalar("log", ieee.log, ("(%reciprocal x)",), libm("log", as_intrinsic=True), Edges(("x",), unbounded=True)),
    Scalar("sin", ieee.sin, ("(cos x)",), libm("sin", as_intrinsic=True)),
    Scalar("cos", ieee.cos, ("(%negate (sin x))",), libm("cos", as_intrinsic=True)),
    Scalar("tan", ieee.tan, ("(+ 1 (* r r))",), libm("tan")),
    Scalar("asin", ieee.asin, (_ARCSINE_SLOPE,), libm("asin"), _ARCSINE),
    Scalar("acos", ieee.acos, (f"(%negate {_ARCSINE_SLOPE})",), libm("acos"), _ARCSINE),
    Scalar("atan", math.atan, ("(%atan-slope x)",), libm("atan"), _DECAYS),
    Scalar("%atan2", math.atan2, _ANGLE_SLOPES, libm("atan2"), Edges(branch="(hypot x y)", saturates=True)),
    Scalar("sinh", ieee.sinh, ("(cosh x)",), libm("sinh")),
    Scalar("cosh", ieee.cosh, ("(sinh x)",), libm("cosh")),
    Scalar("tanh", math.tanh, ("(%tanh-slope x)",), libm("tanh"), _DECAYS),
    Scalar("asinh", math.asinh, ("(%reciprocal (hypot 1 x))",), libm("asinh"), Edges(unbounded=True)),
    Scalar("acosh", ieee.acosh, ("(/ (%reciprocal (sqrt (- x 1))) (sqrt (+ x 1)))",), libm("acosh"), _ACOSH),
    Scalar("atanh", ieee.atanh, ("(%reciprocal (%one-minus-square x))",), libm("atanh"), _ATANH),
    Scalar("cbrt", ieee.cbrt, ("(/ (%square (%reciprocal r)) 3)",), _cbrt, _ROOT),
    Scalar("expt", ieee.power, _POWER_SLOPES, runtime("power"), _POWER),
    Scalar("log1p", ieee.log1p, ("(%reciprocal (+ 1 x))",), libm("log1p"), Edges(("(+ 1 x)",), unbounded=True)),
    Scalar("expm1", ieee.expm1, ("(exp x)",), libm("expm1"), _DECAYS),
    Scalar("sigmoid", ieee.sigmoid, ("(%sigmoid-slope x)",), _sigmoid, _DECAYS),
    Scalar("logaddexp", ieee.logaddexp, ("(sigmoid (%gap x y))", "(sigmoid (%gap y x))"), _logaddexp, _SATURATES),
    Scalar("hypot", ieee.hypot, ("(%ratio x r)", "(%ratio y r)"), libm("hypot")),
    Scalar("erf", math.erf, ("(* 1.1283791670955126 (exp (%negate (* x x))))",), libm("erf"), _DECAYS),
    Scalar("erfc", math.erfc, ("(* -1.1283791670955126 (exp (%negate (* x x))))",), libm("erfc"), _DECAYS),
    Scalar("lgamma", ieee.lgamma, ("(%polygamma 0 x)",), libm("lgamma"), _GAMMA),
    Scalar("%polygamma", ieee.polygamma, ("0", "(%polygamma (+ x 1) y)"), runtime("polygamma"), _GAMMA),
    Scalar("floor", ieee.floor, ("0",), intrinsic("floor")),
    Scalar("ceiling", ieee.ceiling, ("0",), intrinsic("ceil")),
    Scalar("round", ieee.round_to_even, ("0",), intrinsic("rint")),
    Scalar("modulo", ieee.modulo, ("1", "(%negate (floor (/ x y)))"), _modulo),
    Scalar("quotient", ieee.quotient, ("0", "0"), lambda b, x, y: b.intrinsic("trunc", b.op("fdiv", x, y))),
    Scalar("min", ieee.minimum, _SHARES, _extreme("ole"), _SELECTS),
    Scalar("max", ieee.maximum, _SHARES, _extreme("oge"), _SELECTS),
    *[
        Scalar(name, partial(draws.draw, stream), ("0", "0"), draws.lowering(stream))
        for name, stream in draws.STREAMS.items()
    ],
    # The product in which zero times anything, infinity and NaN included, is zero.
    Scalar("%scale", ieee.scale, ("y", "x"), _scale, _SELECTS),
    # The quotient in which anything over zero is zero: the slope of a length at the origin.
    Scalar("%ratio", ieee.ratio, ("(%ratio 1 y)", "(%negate (%ratio r y))"), _ratio, _SATURATES),
    # The square root of a sum of squares, which cannot be negative.
    Scalar("%length", ieee.sqrt, ("(/ 0.5 r)",), intrinsic("sqrt"), _ROOT),
    Scalar("%sign", ieee.sign, ("0",), _sign),
    # 1 where the arguments are equal, and otherwise 0.
    Scalar("%tie", ieee.tie, ("0", "0"), lambda b, x, y: b.select(b.compare("oeq", x, y), 1.0, 0.0)),
    # Likewise, where y is an extreme that x competes for, but NaN where y is.
    Scalar("%wins", ieee.wins, ("0", "0"), _wins),
    # x - y, but 0 between equal infinities.
    Scalar("%gap", ieee.gap, ("1", "-1"), _gap),
    # exp(x - y), but 0 where they are equal.
    Scalar("%lesser-exp", ieee.lesser_exp, ("r", "(%negate r)"), _lesser_exp, _SATURATES),
    # x, with the slope y, which higher orders differentiate. Its other partial is a 0 that keeps y's Taylor series.
    Scalar("%with-slope", ieee.first, ("y", "(* 0 y)"), _first, Edges(saturates=True, selects=(1,))),
    # The value of x with the derivatives of y.
    Scalar("%stand-in", ieee.first, ("0", "1"), _first),
    # The product (1 − x)(1 + x) does not cancel near 1, and this slope does not near 0.
    Scalar("%one-minus-square", lambda x: (1.0 - x) * (1.0 + x), ("(* -2 x)",), _one_minus_square),
    Scalar("%atan-slope", ieee.atan_slope, ("(* -2 (* (%scale x r) r))",), _atan_slope, _SATURATES),
    Scalar("%tanh-slope", ieee.tanh_slope, ("(* -2 (* (tanh x) r))",), _tanh_slope, _SATURATES),
    # r(1 - r) would cancel in one tail, and 1 - 2r near 0.
    Scalar("%sigmoid-slope", ieee.sigmoid_slope, ("(%negate (* (tanh (* 0.5 x)) r))",), _sigmoid_slope, _SATURATES),
    # The steps of `chain_rule`. Where a factor of 0 has made a NaN, so must its derivative.
    # An overflow that has been wiped out stays so.
    Scalar("%push", ieee.push, ("(%unless-wiped y r)", "0", "(%with-zero x r)"), _push, _PUSH),
    Scalar("%pull", ieee.pull, ("(%with-zero y r)", "0", "(%unless-wiped x r)"), _pull, _PULL),
    Scalar("%unless-wiped", ieee.unless_wiped, ("1", "0"), _unless_wiped),
    Scalar("%share", ieee.share, ("y", "x"), _share, _SELECTS),
    # x, but y in the place of a zero.
    Scalar("%with-zero", ieee.with_zero, ("1", "0"), lambda b, x, y: b.select(b.compare("oeq", x, 0.0), y, x)),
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
    return tuple(parse_term(text) for text in SCALARS[name].partials)


def term_value(term: Term, known: Mapping[Term, T], apply: Callable[..., T]) -> T | float:
    """`known` has "x", "y" and "r". `apply(row, *operands)` is an engine's way to apply a row, and takes floats too."""
    if term in known:
        return known[term]
    if not isinstance(term, tuple):
        return float(term)
    return apply(term[0], *[term_value(part, known, apply) for part in term[1:]])


def parse_term(text: str) -> Term:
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
