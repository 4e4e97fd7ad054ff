"""Between values and their shadows (see `representation`).

    strip   (1 a . 2)              =>  (1.0, (-0.0, 2.0))
    fill    (1 a . 2), (5.0, -0.0) =>  (5 a . 0)

With `add`, these give `zero` and `plus`. Each walk keeps a memo by identity, so it visits a shared part
once and keeps it shared: a tree of 2^100 leaves in 100 pairs costs 100 steps.
"""

from __future__ import annotations

import math
from typing import Any, Final, TypeAlias

from vlad.lazy import LazyModule
from vlad.primitives.ieee import ABSENT
from vlad.recursion import walk_deeply
from vlad.syntax.data import NIL, is_array
from vlad.values.records import Record
from vlad.values.representation import (
    FILLED,
    FORWARD,
    PULLBACK,
    REVERSE,
    Bundle,
    Payload,
    Procedure,
    Shadow,
    SourceCode,
    Value,
)

Memo: TypeAlias = dict[Any, Any]

_sparse: Final = LazyModule("vlad.values.sparse_tangents")


def add(a: Shadow, b: Shadow) -> Shadow:
    """A symbolic zero on either side costs nothing."""
    if type(a) is float:
        return a + b if type(b) is float else b
    return a if type(b) is float else walk_deeply(_add, a, b)


def _add(a: Shadow, b: Shadow, memo: Memo) -> Shadow:
    if type(a) is float:
        return a + b if type(b) is float else b
    if type(b) is float:
        return a
    key = id(a), id(b)
    if key not in memo:
        if type(a) is not tuple:
            memo[key] = _sparse.add(a, b)
        elif len(a) == 2:
            memo[key] = _add(a[0], b[0], memo), _add(a[1], b[1], memo)
        else:
            memo[key] = tuple([_add(part, b[index], memo) for index, part in enumerate(a)])
    return memo[key]


def strip(value: Value) -> Shadow:
    return value if type(value) is float else walk_deeply(_strip, value)


def _strip(value: Value, memo: Memo) -> Shadow:
    kind = type(value)
    if kind is float:
        return value
    if kind is Bundle:
        return _strip(value.primal, memo), value.tangent
    if kind is not tuple and kind is not list:
        return _strip(value.values, memo) if kind is Record else value if is_array(value) else ABSENT
    key = id(value)
    if key not in memo:
        if kind is tuple and len(value) == 2:
            memo[key] = _strip(value[0], memo), _strip(value[1], memo)
        elif kind is list and value[0] is FILLED:
            return value[2]
        elif kind is list and value[0] is REVERSE:
            return _strip(value[1], memo)
        else:
            memo[key] = tuple([_strip(part, memo) for part in (value if kind is tuple else value[1:])]) or ABSENT
    return memo[key]


def marked(value: Value, zero: float) -> Shadow:
    """`strip`, with each zero marked as absent or as computed (see `chain_rule`). A procedure keeps its own marks."""
    return (value or zero) if type(value) is float else walk_deeply(_marked, value, zero)


def _marked(value: Value, zero: float, memo: Memo) -> Shadow:
    if type(value) is not tuple:
        return (value or zero) if type(value) is float else _with_zeros(value, zero, memo)
    key = zero, id(value)
    if key not in memo:
        memo[key] = _marked(value[0], zero, memo), _marked(value[1], zero, memo)
    return memo[key]


def _with_zeros(value: Value, zero: float, memo: Memo) -> Shadow:
    if type(value) is Record:
        return _marked(value.values, zero, memo)
    return _sparse.with_zeros(value, zero) if is_array(value) else _strip(value, memo)


def zero_like(shadow: Shadow) -> float:
    """The mark for the zeros that a rule makes of this sensitivity: they are absent only if all of it is."""
    pending, seen = [shadow], set()
    while pending:
        if type(shadow := pending.pop()) is tuple:
            pending += () if id(shadow) in seen else shadow
            seen.add(id(shadow))
        elif not (_is_absent(shadow) if type(shadow) is float else _sparse.is_absent(shadow)):
            return 0.0
    return ABSENT


def _is_absent(real: float) -> bool:
    return not real and math.copysign(1.0, real) < 0.0


def fill(template: Value, shadow: Shadow, zero: float = 0.0) -> Value:
    """The value shaped like `template` that has the reals of `shadow`. An absent `zero` lets zeros keep their marks."""
    return shadow + zero if type(template) is float else walk_deeply(_fill, template, shadow, zero)


def _fill(template: Value, shadow: Shadow, zero: float, memo: Memo) -> Value:
    kind = type(template)
    if kind is float:
        return shadow + zero
    if kind is Bundle:
        primal, tangent = shadow or (ABSENT, ABSENT)
        return Bundle(_fill(template.primal, primal, zero, memo), tangent)
    if kind is not tuple and kind is not list:
        if is_array(template):
            return _fill_array(template, shadow, zero, memo)
        if kind is Record:
            return Record(template.names, _fill(template.values, shadow, zero, memo))
        return Payload(None) if kind is Payload else template
    key = (id(template), id(shadow)) if shadow else id(template)
    if key not in memo:
        if kind is list:
            memo[key] = _fill_procedure(template, shadow, zero, memo)
        elif len(template) == 2:
            car, cdr = shadow or (ABSENT, ABSENT)
            memo[key] = _fill(template[0], car, zero, memo), _fill(template[1], cdr, zero, memo)
        else:
            memo[key] = tuple(_fill_each(template, shadow, zero, memo))
    return memo[key]


def _fill_array(template: Value, shadow: Shadow, zero: float, memo: Memo) -> Value:
    key = id(template) if type(shadow) is float else (id(template), id(shadow))
    if key not in memo:
        memo[key] = _sparse.as_value(shadow, template.shape, zero)
    return memo[key]


def _fill_each(templates: Any, shadow: Shadow, zero: float, memo: Memo) -> list[Value]:
    return [_fill(part, shadow[index] if shadow else ABSENT, zero, memo) for index, part in enumerate(templates)]


def _fill_procedure(template: Procedure, shadow: Shadow, zero: float, memo: Memo) -> Procedure:
    code = template[0]
    if code is REVERSE:
        return [REVERSE, _fill(template[1], shadow, zero, memo)]
    if code is FORWARD:
        primal, tangent = shadow or (ABSENT, ABSENT)
        return [FORWARD, _fill(template[1], primal, zero, memo), tangent]
    # Most gradients throw df away, so they should not pay for all the data that f captures.
    return [FILLED, _template(template), shadow] if len(template) > 1 else template


def _template(procedure: Procedure) -> Procedure:
    template: Procedure = procedure[1] if procedure[0] is FILLED else procedure
    return template


def write_out(procedure: Procedure) -> Procedure:
    """Turn a FILLED procedure into an ordinary one, in place."""
    seen = procedure[:]
    if seen[0] is FILLED:
        _, template, shadow = seen
        procedure[:] = template[0], *walk_deeply(_fill_each, template[1:], shadow, 0.0)
    return procedure


def alike(x: Value, y: Value) -> bool:
    """Whether two values have one shape."""
    return (type(x) is float and type(y) is float) or walk_deeply(_alike, x, y, False)


def _alike(x: Value, y: Value, hidden: bool, memo: Memo) -> bool:
    """`hidden` is true inside what a backpropagator has saved, where a part may be a shadow and not a value."""
    kind = type(x)
    if is_array(x) or is_array(y):
        return x.shape == y.shape if is_array(x) and is_array(y) else hidden and float in (kind, type(y))
    if kind is not type(y):
        if hidden and {kind, type(y)} == {float, tuple}:
            return not (x and y)
        return y is NIL and kind not in (float, tuple, list, Bundle, Record)
    if x is y or kind is float or kind is Payload:
        return True
    if kind is Bundle:
        return _alike(x.primal, y.primal, hidden, memo)
    if kind is Record:
        return x.names == y.names and _alike(x.values, y.values, hidden, memo)
    if kind is not tuple and kind is not list:
        return bool(x == y) or y is NIL
    key = id(x), id(y)
    if key in memo:
        return True
    memo[key] = True
    if kind is list:
        x, y = _template(x), _template(y)
        if x is y:
            return True
        if not _same_code(x[0], y[0]):
            return False
        hidden = hidden or x[0] is PULLBACK
        x, y = (x[1:2], y[1:2]) if x[0] is FORWARD else (x[1:], y[1:])
    if len(x) != len(y):
        return False
    for index, part in enumerate(x):  # noqa: SIM110 (`all` would recurse through C)
        if not _alike(part, y[index], hidden, memo):
            return False
    return True


def _same_code(a: Any, b: Any) -> bool:
    return a is b or (type(a) is SourceCode and type(b) is SourceCode and a.source is b.source)
