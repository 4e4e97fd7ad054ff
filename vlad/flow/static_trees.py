"""Maps and folds over a fixed structure of reals, in one step of analysis.

The library can say these as recursions, and must for arrays and boxed values. But a solver does them hundreds of
times on its state, and each pair that a recursion passes is a call to unfold.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.flow.kinds import PAIR_KIND, REAL_KIND, Family
from vlad.flow.values import Leaf, Node, Value, pair

Visit: TypeAlias = Callable[[Sequence[Value]], Value]


def only_reals(value: Value) -> bool:
    """Whether it is known to be made of pairs, reals and discrete values, and just how."""
    if isinstance(value, Node):
        return all(map(only_reals, value.parts)) if value.kind is PAIR_KIND else value.kind.family is Family.DISCRETE
    return isinstance(value, Leaf) and value.kind is REAL_KIND


def zip_reals(f: Visit, values: Sequence[Value]) -> Value:
    """The first value gives the shape. Any other has that shape, or is one real that goes with each."""
    first = values[0]
    if isinstance(first, Leaf):
        return f(values)
    if not (isinstance(first, Node) and first.parts):
        return first
    halves = [value.parts if isinstance(value, Node) else (value, value) for value in values]
    return pair(*[zip_reals(f, half) for half in zip(*halves, strict=True)])


def fold_reals(f: Visit, total: Value, value: Value) -> Value:
    if isinstance(value, Node):
        for part in value.parts:
            total = fold_reals(f, total, part)
        return total
    return f((total, value))
