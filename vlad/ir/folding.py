"""Algebra on one operation at a time, as the builder emits it.

Rules for `+ - * /` keep every bit of the result, for infinities and -0.0 too. Rules for the arithmetic
of derivatives (`d+`, `d-`, `d*`, `%scale`) may also drop a zero. Signs move outward through products,
where they meet and cancel, and where common subexpressions no longer differ by them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol, TypeAlias

from vlad.ir.nodes import FALSE, INT, NULL, ONE, REAL, TRUE, UNUSED, ZERO, Const, Op, Operand, constant
from vlad.primitives.scalar import SCALARS, TESTS

MINUS_ONE = constant(REAL, -1.0)
MINUS_ZERO = constant(REAL, -0.0)
TWO = constant(REAL, 2.0)

COMMUTATIVE = frozenset({"+", "*", "d+", "d*", "%scale", "=", "same", "differ", "either", "hypot", "%tie"})


class Emitter(Protocol):
    def op(self, name: str, *args: Operand) -> Operand: ...
    def made_by(self, operand: Operand, name: str) -> Op | None: ...
    def truth(self, test: Operand) -> bool | None: ...
    def may_equal(self, subject: Operand, value: Const) -> bool: ...


Rule: TypeAlias = Callable[..., Operand | None]

_ON_CONSTANTS: dict[str, Callable[..., float]] = {
    **{name: row.evaluate for name, row in SCALARS.items()},
    **{name: row.evaluate for name, row in TESTS.items()},
    "d+": SCALARS["+"].evaluate,
    "d-": SCALARS["-"].evaluate,
    "d*": SCALARS["%scale"].evaluate,
    "d/": SCALARS["/"].evaluate,
    "same": lambda a, b: a == b,
    "differ": lambda a, b: a != b,
    "either": lambda a, b: bool(a or b),
    "count": lambda a, b: a + b,
    "to-real": float,
}


def fold(code: Emitter, name: str, args: tuple[Operand, ...], result_type: str) -> Operand | None:
    """A simpler operand with the same value, if there is one."""
    if type(args[0]) is Const and type(args[-1]) is Const and name in _ON_CONSTANTS:
        value = _ON_CONSTANTS[name](*[arg.value for arg in args if type(arg) is Const])
        return constant(REAL, value) if result_type == REAL else constant(INT, int(value))
    rule = _RULES.get(name)
    return rule(code, name, *args) if rule else None


def _negated(code: Emitter, x: Operand) -> Operand | None:
    op = code.made_by(x, "%negate")
    return op.args[0] if op else None


def is_zero(x: Operand) -> bool:
    return x is ZERO or x is MINUS_ZERO


def _sum(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    difference = name.replace("+", "-")
    for a, b in (x, y), (y, x):
        if b is MINUS_ZERO or (b is ZERO and name == "d+"):
            return a
        if positive := _negated(code, b):
            return code.op(difference, a, positive)
    return None


def _difference(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    if y is ZERO:
        return x
    if positive := _negated(code, y):
        return code.op(name.replace("-", "+"), x, positive)
    if name == "d-":
        if is_zero(x):
            return code.op("%negate", y)
        if positive := _negated(code, x):
            return code.op("%negate", code.op("d+", positive, y))
    return None


def _product(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    for a, b in (x, y), (y, x):
        if b is ONE:
            return a
        if b is MINUS_ONE:
            return code.op("%negate", a)
        if name != "*" and is_zero(b):
            return ZERO
        if name == "%scale" and type(b) is Const and math.isfinite(b.value):
            return code.op("d*", a, b)
        if positive := _negated(code, b):
            return code.op("%negate", code.op(name, a, positive))
    if name == "%scale" and x is y:
        return code.op("*", x, x)
    return None


def _quotient(code: Emitter, name: str, x: Operand, y: Operand) -> Operand | None:
    if y is ONE:
        return x
    if x is ONE:
        return code.op("%reciprocal", y)
    if positive := _negated(code, x):
        return code.op("%negate", code.op(name, positive, y))
    return None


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
    return any(code.made_by(x, name) for name in (*TESTS, "same", "differ", "either", "conforms"))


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


def _to_int(code: Emitter, name: str, x: Operand) -> Operand | None:
    op = code.made_by(x, "to-real")
    return op.args[0] if op else None


_RULES: dict[str, Rule] = {
    "+": _sum,
    "d+": _sum,
    "-": _difference,
    "d-": _difference,
    "*": _product,
    "d*": _product,
    "%scale": _product,
    "/": _quotient,
    "d/": _quotient,
    "expt": _power,
    "%negate": lambda code, name, x: _negated(code, x),
    "select": _select,
    "same": _compare_ints,
    "differ": _compare_ints,
    "either": _either,
    "to-int": _to_int,
    "copy": lambda code, name, x: x,
    "stop": lambda code, name, x: x if type(x) is Const else None,
    "merge": lambda code, name, x, y: y if x is NULL else x if y is NULL else None,
    "fill": lambda code, name, x, y: NULL if x is NULL else None,
}
