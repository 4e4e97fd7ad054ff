"""Algebra on indices and cells, as the builder emits them.

A program's indices are reals. Those made of counters, lengths and small constants are worked out as ints,
so that they need no test of being whole, and later passes can see how they step.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from vlad.ir.nodes import FALSE, INT, NULL, REAL, TRUE, UPDATES, ZERO, Const, Operand, constant

if TYPE_CHECKING:
    from vlad.ir.folding import Emitter

LONGEST = 1 << 60
ON_LENGTHS = frozenset({"below", "cell", "volume", "blank", "zeros", "dense", "load", "same", *UPDATES})

_ON_INTS = {"+": "count", "-": "minus", "*": "times"}
_LARGEST_CONSTANT = 1 << 31
_DEEPEST = 4
_DIGITS_OF_AN_INDEX = 28
_DIGITS_OF_AN_INT = 60


def plain_int(code: Emitter, x: Operand) -> Operand | None:
    if type(x) is Const:
        return constant(INT, int(x.value)) if abs(x.value) < _LARGEST_CONSTANT and x.value.is_integer() else None
    converted = code.made_by(x, "to-real") or code.made_by(x, "signed")
    return converted.args[0] if converted else None


def is_natural(code: Emitter, x: Operand) -> bool:
    """Whether a real is a counter or a length, a constant more perhaps."""
    if type(x) is Const:
        return x.value >= 0 and plain_int(code, x) is not None
    total = code.made_by(x, "+")
    first, second = total.args if total else (x, ZERO)
    return type(second) is Const and is_natural(code, second) and code.made_by(first, "to-real") is not None


def same_int(code: Emitter, a: Operand, b: Operand) -> Operand:
    """A constant goes second, which is how a branch on this learns the other's value."""
    a, b = code.canonical(a), code.canonical(b)
    return code.op("same", *((b, a) if type(a) is Const else (a, b)))


def _was_checked(code: Emitter, x: Operand) -> bool:
    test = code.recall(("whole", x))
    return bool(test and code.truth(test))


def is_whole(code: Emitter, x: Operand) -> bool:
    """And small enough to be worked out in ints."""
    return _digits(code, x, _DEEPEST) < _DIGITS_OF_AN_INT


def _digits(code: Emitter, x: Operand, depth: int) -> float:
    """About how many binary digits a whole real has. Infinite for any other."""
    if type(x) is Const:
        return int(x.value).bit_length() if x.type == REAL and plain_int(code, x) else math.inf
    if plain_int(code, x) or _was_checked(code, x):
        return _DIGITS_OF_AN_INDEX
    op = next(filter(None, [code.made_by(x, name) for name in ("select", *_ON_INTS)]), None) if depth else None
    if op is None:
        return math.inf
    parts = [_digits(code, arg, depth - 1) for arg in op.args[-2:]]
    return sum(parts) if op.name == "*" else max(parts)


def _to_int(code: Emitter, x: Operand) -> Operand | None:
    if not is_whole(code, x) or _was_checked(code, x):
        return None
    if choice := code.made_by(x, "select"):
        return code.op("select", choice.args[0], *[code.op("to-int", arm) for arm in choice.args[1:]])
    for name, on_ints in _ON_INTS.items():
        if op := code.made_by(x, name):
            return code.op(on_ints, *[code.op("to-int", arg) for arg in op.args])
    return plain_int(code, x)


def _length(code: Emitter, x: Operand) -> Operand | None:
    if type(x) is Const:
        return constant(INT, int(min(x.value, LONGEST)) if x.value > 0 else 0)
    return _to_int(code, x) if is_natural(code, x) else None


def _less(code: Emitter, x: Operand, y: Operand) -> Operand | None:
    a, b = plain_int(code, x), plain_int(code, y)
    if a is None or b is None:
        return None
    return code.op("below" if is_natural(code, x) and is_natural(code, y) else "less", a, b)


def _offset(code: Emitter, x: Operand, by: int) -> Operand | None:
    """For a constant that undoes the one before it."""
    for name, sign in ("count", 1), ("minus", -1):
        if (op := code.made_by(x, name)) and type(op.args[1]) is Const and sign * op.args[1].value == -by:
            return op.args[0]
    return x if by == 0 else None


def _count(code: Emitter, x: Operand, y: Operand) -> Operand | None:
    return _offset(code, x, y.value) if type(y) is Const else y if x is FALSE else None


def _same(code: Emitter, x: Operand, y: Operand) -> Operand | None:
    more = code.made_by(x, "count") if y is FALSE else None
    return FALSE if more and more.args[1] is TRUE and code.recall(("natural", more.args[0])) else None


def _add_at(code: Emitter, array: Operand, index: Operand, size: Operand, x: Operand) -> Operand | None:
    last = code.made_by(array, "place")
    if last and last.args[1] is index and x is not ZERO:
        return code.op("place", last.args[0], index, size, code.op("+", last.args[3], x))
    return array if x is ZERO else None


def _equal(code: Emitter, x: Operand, y: Operand) -> Operand | None:
    a, b = plain_int(code, x), plain_int(code, y)
    return None if a is None or b is None else same_int(code, a, b)


def _volume(code: Emitter, x: Operand, y: Operand) -> Operand | None:
    if type(x) is Const and type(y) is Const:
        return constant(INT, min(x.value * y.value, LONGEST))
    return y if x is TRUE else x if y is TRUE else None


def _cell(code: Emitter, row: Operand, length: Operand, item: Operand) -> Operand | None:
    if type(row) is Const and type(length) is Const and type(item) is Const:
        return constant(INT, min(row.value * length.value + item.value, LONGEST))
    return None


def _dense(code: Emitter, array: Operand, size: Operand) -> Operand | None:
    if array is NULL:
        return code.op("zeros", size)
    return array if code.never_null(array) else None


def _load(code: Emitter, array: Operand, index: Operand, size: Operand) -> Operand | None:
    if array is NULL or code.made_by(array, "zeros"):
        return ZERO
    while update := code.made_by(array, "place") or code.made_by(array, "put"):
        if update.args[1] is index:
            return update.args[3]
        if type(index) is not Const or type(update.args[1]) is not Const:
            break
        array = update.args[0]
    return None


RULES: dict[str, Callable[..., Operand | None]] = {
    "to-int": _to_int,
    "whole": lambda code, x: TRUE if is_whole(code, x) else None,
    "floor": lambda code, x: x if is_whole(code, x) else None,
    "-": lambda code, x, y: ZERO if x is y and is_whole(code, x) else None,
    "=": _equal,
    ">=": lambda code, x, y: TRUE if y is ZERO and is_natural(code, x) else None,
    "<": _less,
    ">": lambda code, x, y: _less(code, y, x),
    "same": _same,
    "length": _length,
    "count": _count,
    "minus": lambda code, x, y: _offset(code, x, -y.value) if type(y) is Const else None,
    "volume": _volume,
    "cell": _cell,
    "dense": _dense,
    "sparse": lambda code, array: NULL if array is NULL or code.made_by(array, "zeros") else None,
    "load": _load,
    "add-at": _add_at,
    "accrue": lambda code, total, x: total if x is ZERO else None,
}
