"""`%probe` on values: see `vlad.primitives.probes`."""

from __future__ import annotations

import operator
from typing import Any, Final

from vlad.primitives.probes import FIRST_SEED, next_seed
from vlad.recursion import walk_deeply
from vlad.syntax.data import is_array
from vlad.values.records import Record
from vlad.values.representation import FILLED, Shadow, SourceCode, Value
from vlad.values.tangents import Memo, fill, write_out

_ROWS: Final = {"+": operator.add, "*": operator.mul, "modulo": operator.mod}


def _apply(row: str, *operands: Any) -> Any:
    return _ROWS[row](*operands)


def probe(value: Value) -> Value:
    return fill(value, walk_deeply(_weights, value, FIRST_SEED))


def _weights(value: Value, seed: float, memo: Memo) -> Shadow:
    if type(value) is float:
        return 0.5 + seed
    if type(value) is Record:
        return _weights(value.values, seed, memo)
    if is_array(value):
        import numpy as np

        return 0.5 + next_seed(_apply, seed, np.arange(value.size, dtype=float)).reshape(value.shape)
    if type(value) is list and value[0] is FILLED:
        write_out(value)
    closure = type(value) is list and isinstance(value[0], SourceCode)
    parts = value[1:] if closure else value if type(value) is tuple else ()
    return tuple([_weights(part, next_seed(_apply, seed, place), memo) for place, part in enumerate(parts, 1)]) or 0.0
