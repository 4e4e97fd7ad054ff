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

from vlad.ir import indices
from vlad.ir.nodes import FALSE, INT, NULL, ONE, REAL, TRUE, UNUSED, ZERO, Const, Op, Operand, constant
from vlad.primitives.scalar import SCALARS, TESTS

MINUS_ONE = constant(REAL, -1.0)
MINUS_ZERO = constant(REAL, -0.0)
TWO = constant(REAL, 2.0)

COMMUTATIVE = frozenset({"+", "*", "d+", "d*", "%scale", "=", "same", "differ", "either", "hypot", "%tie"})


class Emitter(Protocol):
    def op(self, name: str, *args: Operand) -> Operand: ...
    def made_by(self, operand: Operand, name: str) -> Op | None: ...
    def never_null(self, array: Operand) -> bool: ...
    def recall(self, key: Hashable) -> Any: ...
    def canonical(self, operand: Operand) -> Operand: ...
    def truth(self, test: Operand) -> bool | None: ...
    def may_equal(self, subject: Operand, value: Const) -> bool: ...


Rule: TypeAlias = Callable[..., Operand | None]

_ON_CONSTANTS: dict[str, Callable[..., float]] = {
    **{name: row.evaluate for name, row in SCALARS.items()},
    **{name: row.evaluate for name, row in TESTS.items()},
    "d+": SCALARS["+"].evaluate,
    "d-": SCALARS["-"].evaluate,
    "d*": SCALARS["%scale"].evaluate,
    "gated": SCALARS["%scale"].evaluate,
    "d/": SCALARS["/"].evaluate,
    "same": lambda a, b: a == b,
    "differ": lambda a, b: a != b,
    "either": lambda a, b: bool(a or b),
    "count": lambda a, b: a + b,
    "minus": lambda a, b: a - b,
    "below": lambda a, b: 0 <= a < b,
    "less": lambda a, b: a < b,
    "to-real": float,
    "signed": float,
}


def fold(code: Emitter, name: str, args: tuple[Operand, ...], result_type: str) -> Operand | None:
    """A simpler operand with the same value, if there is one."""
    if type(args[0]) is Const and type(args[-1]) is Const and name in _ON_CONSTANTS:
        value = _ON_CONSTANTS[name](*[arg.value for arg in args if type(arg) is Const])
        return constant(REAL, value) if result_type == REAL else constant(INT, int(value))
    if name in indices.RULES and (simpler := indices.RULES[name](code, *args)):
        return simpler
    rule = _RULES.get(name)
    return rule(code, name, *args) if rule else None


def _negated(code: Emitter, x: Operand) -> Operand | None:
    op = code.made_by(x, "%negate")
    return op.args[0] if op else None


def is_zero(x: Operand) -> bool:
    return x is ZERO or x is MINUS_ZERO


def is_power_of_two(x: Operand) -> bool:
    return type(x) is Const and x.type == REAL and abs(math.frexp(x.value)[0]) == 0.5 and 1e-9 < abs(x.value) < 1e9


def factored(code: Emitter, x: Operand) -> tuple[float, Operand]:
    """`x` as a power of two, which multiplies exactly, times the rest."""
    if type(x) is Const:
        return (x.value, ONE) if is_power_of_two(x) else (1.0, x)
    if positive := _negated(code, x):
        factor, rest = factored(code, positive)
        return -factor, rest
    product = code.made_by(x, "d*")
    if product and type(factor_ := product.args[1]) is Const and is_power_of_two(factor_):
        return factor_.value, product.args[0]
    return 1.0, x


def times(code: Emitter, factor: float, x: Operand) -> Operand:
    if factor < 0:
        return code.op("%negate", times(code, -factor, x))
    return x if factor == 1 else code.op("d*", x, constant(REAL, factor))


def _sum(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    for a, b in (x, y), (y, x):
        if b is MINUS_ZERO:
            return a
        if positive := _negated(code, b):
            return code.op("-", a, positive)
    return None


def _difference(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    positive = _negated(code, y)
    return x if y is ZERO else code.op("+", x, positive) if positive else None


def _product(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    for a, b in (x, y), (y, x):
        if b is ONE:
            return a
        if b is MINUS_ONE:
            return code.op("%negate", a)
        if positive := _negated(code, b):
            return code.op("%negate", code.op(name, a, positive))
    return None


def _quotient(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    if y is ONE:
        return x
    if x is ONE:
        return code.op("%reciprocal", y)
    if positive := _negated(code, x):
        return code.op("%negate", code.op(name, positive, y))
    return None


def _loose_sum(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    sign = 1.0 if name == "d+" else -1.0
    if is_zero(x) or is_zero(y):
        return times(code, sign, y) if is_zero(x) else x
    (j, a), (k, b) = factored(code, x), factored(code, y)
    if type(x) is Const or type(y) is Const:
        return None
    if a is b and j == sign * k:
        return times(code, 2 * j, a)
    if abs(j) == abs(k) != 1 or (j < 0 and sign * k < 0):
        common = math.copysign(abs(j) if abs(j) == abs(k) else 1.0, j)
        return times(code, common, code.op("d+", times(code, j / common, a), times(code, sign * k / common, b)))
    if j < 0:
        return code.op("d-", times(code, sign * k, b), times(code, -j, a))
    return code.op("d-" if name == "d+" else "d+", x, times(code, -k, b)) if k < 0 else None


def _loose_product(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    if is_zero(x) or is_zero(y):
        return ZERO
    if type(x) is Const or (name != "d*" and type(y) is Const):
        variable, known = (y, x) if type(x) is Const else (x, y)
        if name == "d*" or (type(known) is Const and math.isfinite(known.value)):
            return code.op("d*", variable, known)
    (j, a), (k, b) = factored(code, x), factored(code, y)
    if b is ONE:
        return None if j == 1 and k > 0 and k != 1 else times(code, j * k, a)
    if j != 1 or k != 1:
        return times(code, j * k, code.op(name, a, b))
    if x is y and (inverse := code.made_by(x, "%reciprocal")) and (square := radicand(code, inverse.args[0])):
        # The slope of 1/sqrt(s) need not wait for the root.
        return code.op("%reciprocal", square)
    return code.op("d*", x, x) if name != "d*" and x is y else None


def _loose_quotient(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    factor, rest = factored(code, x)
    if factor != 1:
        return times(code, factor, code.op(name, rest, y))
    return _quotient(code, name, x, y) if name == "d/" else None


def radicand(code: Emitter, x: Operand) -> Operand | None:
    root = code.made_by(x, "sqrt") or code.made_by(x, "%length")
    return root.args[0] if root else None


def _power(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    if y is TWO:
        # Not `*`: the rule of a power keeps zero times infinity at zero.
        return code.op("%square", x)
    return x if y is ONE else ONE if is_zero(y) else None


def _select(code: Emitter, name: str, test: Operand, yes: Operand, no: Operand) -> Operand | None:
    known = code.truth(test)
    if known is not None:
        return yes if known else no
    if yes is no or no is UNUSED:
        return yes
    if yes is UNUSED:
        return no
    if yes is TRUE and no is FALSE:
        return code.op("differ", test, FALSE)
    if yes is FALSE and no is TRUE:
        return code.op("same", test, FALSE)
    return None


def is_truth_value(code: Emitter, x: Operand) -> bool:
    return any(
        code.made_by(x, name) for name in (*TESTS, "same", "differ", "either", "conforms", "less", "below", "whole")
    )


def _compare_ints(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    wanted = name == "same"
    if x is y:
        return TRUE if wanted else FALSE
    if type(y) is Const and not code.may_equal(x, y):
        return FALSE if wanted else TRUE
    if y is (TRUE if wanted else FALSE) and is_truth_value(code, x):
        return x
    choice = code.made_by(x, "select")
    if choice and type(y) is Const and type(choice.args[1]) is Const and type(choice.args[2]) is Const:
        test, yes, no = choice.args
        return code.op("select", test, code.op(name, yes, y), code.op(name, no, y))
    return None


def _either(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    return y if x is FALSE else x if y is FALSE else TRUE if x is TRUE or y is TRUE else None


_RULES: dict[str, Rule] = {
    "+": _sum,
    "d+": _loose_sum,
    "-": _difference,
    "d-": _loose_sum,
    "*": _product,
    "d*": _loose_product,
    "%scale": _loose_product,
    "gated": _loose_product,
    "/": _quotient,
    "d/": _loose_quotient,
    "%ratio": _loose_quotient,
    "expt": _power,
    "%negate": lambda code, name, x: _negated(code, x),
    "select": _select,
    "same": _compare_ints,
    "differ": _compare_ints,
    "either": _either,
    "copy": lambda code, name, x: x,
    "stop": lambda code, name, x: x if type(x) is Const else None,
    "merge": lambda code, name, x, y: y if x is NULL else x if y is NULL else None,
    "fill": lambda code, name, x, y: NULL if x is NULL else None,
}
