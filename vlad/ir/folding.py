"""Algebra on one operation at a time, as the builder emits it.

Rules for `+ - * /` keep every bit of the result, for infinities and -0.0 too. Rules for the arithmetic
of derivatives (`d+`, `d*`, `%scale` and so on) need only be right to rounding. Signs, and in derivatives
powers of two, move outward. There they meet and cancel, as the 2 of a square does with the 1/2 of a root,
and common subexpressions no longer differ by them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeAlias

from vlad.ir import indices, ops
from vlad.ir import nodes as ir
from vlad.primitives import draws, powers

MINUS_ONE = ir.constant(ir.REAL, -1.0)
MINUS_ZERO = ir.constant(ir.REAL, -0.0)
TWO = ir.constant(ir.REAL, 2.0)
_NAN = ir.constant(ir.REAL, math.nan)

_BOOLEAN = ops.having(ops.Trait.BOOLEAN)


class Emitter(Protocol):
    """What a rule may ask of the builder."""

    def op(self, name: str, *args: ir.Operand) -> ir.Operand: ...
    def maker(self, operand: ir.Operand) -> ir.Op | None: ...
    def made_by(self, operand: ir.Operand, name: str) -> ir.Op | None: ...
    def never_null(self, array: ir.Operand) -> bool: ...
    def recall(self, key: Hashable) -> Any: ...
    def canonical(self, operand: ir.Operand) -> ir.Operand: ...
    def truth(self, test: ir.Operand) -> bool | None: ...
    def may_equal(self, subject: ir.Operand, value: ir.Const) -> bool: ...


Rule: TypeAlias = Callable[..., ir.Operand | None]


def fold(code: Emitter, name: str, args: tuple[ir.Operand, ...], result_type: str) -> ir.Operand | None:
    """A simpler operand with the same value, if there is one."""
    if type(args[0]) is ir.Const and all(type(x) is ir.Const for x in args) and (evaluate := ops.OPS[name].evaluate):
        value = evaluate(*[arg.value for arg in args if type(arg) is ir.Const])
        return ir.constant(ir.REAL, value) if result_type == ir.REAL else ir.constant(ir.INT, int(value))
    if name in indices.RULES and (simpler := indices.RULES[name](code, *args)):
        return simpler
    rule = _RULES.get(name)
    return rule(code, name, *args) if rule else None


def _negated(code: Emitter, x: ir.Operand) -> ir.Operand | None:
    op = code.made_by(x, "%negate")
    return op.args[0] if op else None


def is_zero(x: ir.Operand) -> bool:
    return x is ir.ZERO or x is MINUS_ZERO


def _is_not_finite(x: ir.Operand) -> bool:
    """Such a constant spoils a plain derivative at once, before a constant 0 can fold it away."""
    return type(x) is ir.Const and not math.isfinite(x.value)


def is_power_of_two(x: ir.Operand) -> bool:
    return (
        type(x) is ir.Const and x.type == ir.REAL and abs(math.frexp(x.value)[0]) == 0.5 and 1e-9 < abs(x.value) < 1e9
    )


def factored(code: Emitter, x: ir.Operand) -> tuple[float, ir.Operand]:
    """`x` as a power of two, which multiplies exactly, times the rest."""
    if type(x) is ir.Const:
        return (x.value, ir.ONE) if is_power_of_two(x) else (1.0, x)
    if positive := _negated(code, x):
        factor, rest = factored(code, positive)
        return -factor, rest
    product = code.made_by(x, "d*")
    if product and type(factor_ := product.args[1]) is ir.Const and is_power_of_two(factor_):
        return factor_.value, product.args[0]
    return 1.0, x


def times(code: Emitter, factor: float, x: ir.Operand) -> ir.Operand:
    if factor < 0:
        return code.op("%negate", times(code, -factor, x))
    return x if factor == 1 else code.op("d*", x, ir.constant(ir.REAL, factor))


def _sum(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    for a, b in (x, y), (y, x):
        if b is MINUS_ZERO:
            return a
        if positive := _negated(code, b):
            return code.op("-", a, positive)
    return None


def _difference(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    positive = _negated(code, y)
    return x if y is ir.ZERO else code.op("+", x, positive) if positive else None


def _product(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    for a, b in (x, y), (y, x):
        if b is ir.ONE:
            return a
        if b is MINUS_ONE:
            return code.op("%negate", a)
        if positive := _negated(code, b):
            return code.op("%negate", code.op(name, a, positive))
    return None


def _quotient(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    if y is ir.ONE:
        return x
    if x is ir.ONE:
        return code.op("%reciprocal", y)
    if positive := _negated(code, x):
        return code.op("%negate", code.op(name, positive, y))
    return None


def _derivative_sum(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    sign = 1.0 if name == "d+" else -1.0
    if _is_not_finite(x) or _is_not_finite(y):
        return _NAN
    if is_zero(x) or is_zero(y):
        return times(code, sign, y) if is_zero(x) else x
    (j, a), (k, b) = factored(code, x), factored(code, y)
    if type(x) is ir.Const or type(y) is ir.Const:
        return None
    if a is b and j == sign * k:
        return times(code, 2 * j, a)
    if abs(j) == abs(k) != 1 or (j < 0 and sign * k < 0):
        common = math.copysign(abs(j) if abs(j) == abs(k) else 1.0, j)
        return times(code, common, code.op("d+", times(code, j / common, a), times(code, sign * k / common, b)))
    if j < 0:
        return code.op("d-", times(code, sign * k, b), times(code, -j, a))
    return code.op("d-" if name == "d+" else "d+", x, times(code, -k, b)) if k < 0 else None


def _derivative_product(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    if name == "d*" and (_is_not_finite(x) or _is_not_finite(y)):
        return _NAN
    if is_zero(x) or is_zero(y):
        return ir.ZERO
    if type(x) is ir.Const or (name != "d*" and type(y) is ir.Const):
        variable, known = (y, x) if type(x) is ir.Const else (x, y)
        if name == "d*" or (type(known) is ir.Const and math.isfinite(known.value)):
            return code.op("d*", variable, known)
    (j, a), (k, b) = factored(code, x), factored(code, y)
    if b is ir.ONE:
        return None if j == 1 and k > 0 and k != 1 else times(code, j * k, a)
    if j != 1 or k != 1:
        return times(code, j * k, code.op(name, a, b))
    if x is y and (inverse := code.made_by(x, "%reciprocal")) and (square := radicand(code, inverse.args[0])):
        # The slope of 1/sqrt(s) need not wait for the root.
        return code.op("%reciprocal", square)
    return code.op("d*", x, x) if name != "d*" and x is y else None


def _derivative_quotient(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    factor, rest = factored(code, x)
    if factor != 1:
        return times(code, factor, code.op(name, rest, y))
    return _quotient(code, name, x, y) if name == "d/" else None


def _assume_finite(code: Emitter, name: str, x: ir.Operand) -> ir.Operand | None:
    if (type(x) is ir.Const and not _is_not_finite(x)) or code.made_by(x, name):
        return x
    factor, rest = factored(code, x) if x.type == ir.REAL else (1.0, x)
    return None if factor == 1 else times(code, factor, code.op(name, rest))


def _assume_ordinary(code: Emitter, name: str, x: ir.Operand, exempt: ir.Operand) -> ir.Operand | None:
    return x if code.truth(exempt) or (type(x) is ir.Const and code.op("is_extreme", x) is ir.FALSE) else None


def radicand(code: Emitter, x: ir.Operand) -> ir.Operand | None:
    root = code.made_by(x, "sqrt") or code.made_by(x, "%length")
    return root.args[0] if root else None


def _power(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    if y is TWO:
        # Not `*`: the rule of a power keeps zero times infinity at zero.
        return code.op("%square", x)
    if type(y) is ir.Const and y.value in powers.SMALL:
        return x if y is ir.ONE else code.op("small_power", x, y)
    return ir.ONE if is_zero(y) else None


def _draw(code: Emitter, name: str, seed: ir.Operand, counter: ir.Operand) -> ir.Operand:
    def step(name: str, *operands: ir.Operand | int) -> ir.Operand:
        return code.op(name, *[ir.constant(ir.INT, x) if isinstance(x, int) else x for x in operands])

    return draws.in_steps(step, draws.STREAMS[name], seed, counter)


def _select(code: Emitter, name: str, test: ir.Operand, yes: ir.Operand, no: ir.Operand) -> ir.Operand | None:
    known = code.truth(test)
    if known is not None:
        return yes if known else no
    if yes is no or no is ir.UNUSED:
        return yes
    if yes is ir.UNUSED:
        return no
    if yes is ir.TRUE and no is ir.FALSE:
        return code.op("ine", test, ir.FALSE)
    if yes is ir.FALSE and no is ir.TRUE:
        return code.op("ieq", test, ir.FALSE)
    return None


def _compare_ints(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    wanted = name == "ieq"
    if x is y:
        return ir.TRUE if wanted else ir.FALSE
    if type(y) is ir.Const and not code.may_equal(x, y):
        return ir.FALSE if wanted else ir.TRUE
    if y is (ir.TRUE if wanted else ir.FALSE) and (maker := code.maker(x)) and maker.name in _BOOLEAN:
        return x
    choice = code.made_by(x, "select")
    if choice and type(y) is ir.Const and type(choice.args[1]) is ir.Const and type(choice.args[2]) is ir.Const:
        test, yes, no = choice.args
        return code.op("select", test, code.op(name, yes, y), code.op(name, no, y))
    return None


def _or(code: Emitter, name: str, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    return y if x is ir.FALSE else x if y is ir.FALSE else ir.TRUE if x is ir.TRUE or y is ir.TRUE else None


_RULES: dict[str, Rule] = {
    "+": _sum,
    "d+": _derivative_sum,
    "-": _difference,
    "d-": _derivative_sum,
    "*": _product,
    "d*": _derivative_product,
    "%scale": _derivative_product,
    "/": _quotient,
    "d/": _derivative_quotient,
    "%ratio": _derivative_quotient,
    "expt": _power,
    **dict.fromkeys(draws.STREAMS, _draw),
    "%negate": lambda code, name, x: _negated(code, x),
    "select": _select,
    "ieq": _compare_ints,
    "ine": _compare_ints,
    "or": _or,
    "assume_ordinary": _assume_ordinary,
    "assume_finite": _assume_finite,
    "assume_all_finite": lambda code, name, x, size: x if code.made_by(x, "zeros") or code.made_by(x, name) else None,
    "%pull": lambda code, name, partial, gauge, t: t if t is MINUS_ZERO else None,
    "%push": lambda code, name, partial, gauge, t: t if t is MINUS_ZERO else None,
    "copy": lambda code, name, x: x,
    "stop_gradient": lambda code, name, x: x if type(x) is ir.Const else None,
    "deep_add": lambda code, name, x, y: y if x is ir.NULL else x if y is ir.NULL else None,
    "densify": lambda code, name, x, y: ir.NULL if x is ir.NULL else None,
    "densify_marked": lambda code, name, x, y, zero: ir.NULL if x is ir.NULL else None,
}
