"""Algebra on indices and the elements of arrays, as the builder emits them.

A program's indices are reals. Those made of counters, lengths and small constants are worked out as ints,
so that they need no test of being whole, and later passes can see how they step.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir

if TYPE_CHECKING:
    from vlad.ir.folding import Emitter

LONGEST = 1 << 60

_ON_INTS = {"+": "iadd", "-": "isub", "*": "imul"}
_LARGEST_CONSTANT = 1 << 31
_DEEPEST = 4
_DIGITS_OF_AN_INDEX = 28
_DIGITS_OF_AN_INT = 60
LARGEST_OFFSET = ir.constant(ir.REAL, 2.0**_DIGITS_OF_AN_INDEX)


def plain_int(code: Emitter, x: ir.Operand) -> ir.Operand | None:
    if type(x) is ir.Const:
        return ir.constant(ir.INT, int(x.value)) if abs(x.value) < _LARGEST_CONSTANT and x.value.is_integer() else None
    converted = code.made_by(x, "to_real") or code.made_by(x, "signed_to_real")
    return converted.args[0] if converted else None


def is_natural(code: Emitter, x: ir.Operand) -> bool:
    """Whether a real is known to be a whole number from 0 up: a counter or a length, or one plus such a constant."""
    if type(x) is ir.Const:
        return x.value >= 0 and plain_int(code, x) is not None
    total = code.made_by(x, "+")
    first, second = total.args if total else (x, ir.ZERO)
    return type(second) is ir.Const and is_natural(code, second) and code.made_by(first, "to_real") is not None


def same_int(code: Emitter, a: ir.Operand, b: ir.Operand) -> ir.Operand:
    """A constant goes second, which is how a branch on this learns the other's value."""
    a, b = code.canonical(a), code.canonical(b)
    return code.op("ieq", *((b, a) if type(a) is ir.Const else (a, b)))


def _was_checked(code: Emitter, x: ir.Operand) -> bool:
    test = code.recall(("is_whole", x))
    return bool(test and code.truth(test))


def is_whole(code: Emitter, x: ir.Operand) -> bool:
    """Whether a real is known to be whole, and small enough to be worked out in ints."""
    return _digits(code, x, _DEEPEST) < _DIGITS_OF_AN_INT


def unknown_terms(code: Emitter, x: ir.Operand) -> list[ir.Operand]:
    """The reals that would have to be whole for a sum of them and of counters to be. Empty for any other."""

    def leaves(x: ir.Operand, depth: int) -> list[ir.Operand]:
        op = code.maker(x)
        is_arithmetic = depth and op and op.name in _ON_INTS and not _was_checked(code, x)
        return [leaf for arg in op.args for leaf in leaves(arg, depth - 1)] if op and is_arithmetic else [x]

    every = leaves(x, _DEEPEST)
    unknown = [leaf for leaf in every if not is_whole(code, leaf)]
    has_counter = any(type(leaf) is ir.Var and plain_int(code, leaf) for leaf in every)
    return unknown if has_counter and all(type(leaf) is ir.Var for leaf in unknown) else []


def _digits(code: Emitter, x: ir.Operand, depth: int) -> float:
    """About how many binary digits a whole real has. Infinite for any other."""
    if type(x) is ir.Const:
        return int(x.value).bit_length() if x.type == ir.REAL and plain_int(code, x) else math.inf
    if plain_int(code, x) or _was_checked(code, x):
        return _DIGITS_OF_AN_INDEX
    op = (
        next(filter(None, [code.made_by(x, name) for name in ("select", "min", "max", *_ON_INTS)]), None)
        if depth
        else None
    )
    if op is None:
        return math.inf
    parts = [_digits(code, arg, depth - 1) for arg in op.args[-2:]]
    return sum(parts) if op.name == "*" else max(parts)


def _to_int(code: Emitter, x: ir.Operand) -> ir.Operand | None:
    if not is_whole(code, x) or _was_checked(code, x):
        return None
    if choice := code.made_by(x, "select"):
        return code.op("select", choice.args[0], *[code.op("to_int", arm) for arm in choice.args[1:]])
    for name, on_ints in _ON_INTS.items():
        if op := code.made_by(x, name):
            return code.op(on_ints, *[code.op("to_int", arg) for arg in op.args])
    return plain_int(code, x)


def _to_length(code: Emitter, x: ir.Operand) -> ir.Operand | None:
    if type(x) is ir.Const:
        return ir.constant(ir.INT, int(min(x.value, LONGEST)) if x.value > 0 else 0)
    return _to_int(code, x) if is_natural(code, x) else None


def _less(code: Emitter, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    a, b = plain_int(code, x), plain_int(code, y)
    if a is None or b is None:
        return None
    return code.op("ult" if is_natural(code, x) and is_natural(code, y) else "slt", a, b)


def _offset(code: Emitter, x: ir.Operand, by: int) -> ir.Operand | None:
    """x + by, if that is at hand: x itself, or what x was before it had the opposite added."""
    for name, sign in ("iadd", 1), ("isub", -1):
        if (op := code.made_by(x, name)) and type(op.args[1]) is ir.Const and sign * op.args[1].value == -by:
            return op.args[0]
    return x if by == 0 else None


def _iadd(code: Emitter, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    return _offset(code, x, y.value) if type(y) is ir.Const else y if x is ir.FALSE else None


def _ieq(code: Emitter, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    more = code.made_by(x, "iadd") if y is ir.FALSE else None
    return ir.FALSE if more and more.args[1] is ir.TRUE and code.recall(("natural", more.args[0])) else None


def _scatter_add(
    code: Emitter, array: ir.Operand, index: ir.Operand, size: ir.Operand, x: ir.Operand
) -> ir.Operand | None:
    last = code.made_by(array, "init")
    if last and last.args[1] is index and x is not ir.ZERO:
        return code.op("init", last.args[0], index, size, code.op("+", last.args[3], x))
    return array if x is ir.ZERO else None


def _equal(code: Emitter, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    a, b = plain_int(code, x), plain_int(code, y)
    return None if a is None or b is None else same_int(code, a, b)


def _size_mul(code: Emitter, x: ir.Operand, y: ir.Operand) -> ir.Operand | None:
    if type(x) is ir.Const and type(y) is ir.Const:
        return ir.constant(ir.INT, min(x.value * y.value, LONGEST))
    return y if x is ir.TRUE else x if y is ir.TRUE else None


def _index(code: Emitter, row: ir.Operand, length: ir.Operand, item: ir.Operand) -> ir.Operand | None:
    if type(row) is ir.Const and type(length) is ir.Const and type(item) is ir.Const:
        return ir.constant(ir.INT, min(row.value * length.value + item.value, LONGEST))
    return row if length is ir.TRUE and item is ir.FALSE else None


def _instantiate(code: Emitter, array: ir.Operand, size: ir.Operand) -> ir.Operand | None:
    if array is ir.NULL:
        return code.op("zeros", size)
    return array if code.never_null(array) else None


def _differ(code: Emitter, x: ir.Operand, y: ir.Operand) -> bool:
    """Whether two positions that are not the same operand are sure to be different."""
    a, b = code.made_by(x, "index"), code.made_by(y, "index")
    if a and b and a.args[1] is b.args[1]:
        rows, items = [(a.args[place], b.args[place]) for place in (0, 2)]
        return any(p is not q and _differ(code, p, q) for p, q in (rows, items))
    return type(x) is ir.Const and type(y) is ir.Const


def _load(code: Emitter, array: ir.Operand, index: ir.Operand, size: ir.Operand) -> ir.Operand | None:
    if array is ir.NULL or code.made_by(array, "zeros"):
        return ir.ZERO
    while update := code.made_by(array, "init") or code.made_by(array, "update"):
        if update.args[1] is index:
            return update.args[3]
        if not _differ(code, index, update.args[1]):
            break
        array = update.args[0]
    return None


RULES: dict[str, Callable[..., ir.Operand | None]] = {
    "to_int": _to_int,
    "is_whole": lambda code, x: ir.TRUE if is_whole(code, x) else None,
    "floor": lambda code, x: x if is_whole(code, x) else None,
    "-": lambda code, x, y: ir.ZERO if x is y and is_whole(code, x) else None,
    "=": _equal,
    ">=": lambda code, x, y: ir.TRUE if y is ir.ZERO and is_natural(code, x) else None,
    "<": _less,
    ">": lambda code, x, y: _less(code, y, x),
    "ieq": _ieq,
    "to_length": _to_length,
    "iadd": _iadd,
    "isub": lambda code, x, y: _offset(code, x, -y.value) if type(y) is ir.Const else None,
    "imul": lambda code, x, y: x if y is ir.TRUE else y if x is ir.TRUE else None,
    "size_mul": _size_mul,
    "index": _index,
    "instantiate": _instantiate,
    "mark_sparse": lambda code, array: ir.NULL if array is ir.NULL or code.made_by(array, "zeros") else None,
    "load": _load,
    "scatter_add": _scatter_add,
    "reduce_add": lambda code, total, x: total if x is ir.ZERO else None,
}
