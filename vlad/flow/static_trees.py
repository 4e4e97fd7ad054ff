"""Maps and folds over a fixed structure of reals, in one step of analysis.

The prelude can write these as recursions, and must for arrays and boxed values. But a solver maps over its state
hundreds of times, and the specialiser would have to unfold a call for each pair in it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.flow.kinds import REAL_KIND, Family
from vlad.flow.values import Leaf, Node, Value

Visit: TypeAlias = Callable[[Sequence[Value]], Value]


def only_reals(value: Value) -> bool:
    """Whether its whole structure is known, and holds only pairs, records, reals and discrete values."""
    if isinstance(value, Node):
        return all(map(only_reals, value.parts)) if value.kind.is_structure else value.kind.family is Family.DISCRETE
    return isinstance(value, Leaf) and value.kind is REAL_KIND


def zip_reals(f: Visit, values: Sequence[Value]) -> Value:
    """The first value gives the shape. Any other has that shape, or is one real that goes with each."""
    first = values[0]
    if isinstance(first, Leaf):
        return f(values)
    if not (isinstance(first, Node) and first.parts):
        return first
    parts = [value.parts if isinstance(value, Node) else (value,) * len(first.parts) for value in values]
    return Node(first.kind, tuple([zip_reals(f, alike) for alike in zip(*parts, strict=True)]))


def fold_reals(f: Visit, total: Value, value: Value) -> Value:
    if isinstance(value, Node):
        for part in value.parts:
            total = fold_reals(f, total, part)
        return total
    return f((total, value))
