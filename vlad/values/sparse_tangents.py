"""The shadow of an array that was read a piece at a time.

The sensitivity from reading one element is zero everywhere else, and writing that out would cost the whole
array for each read. So the shadow of an array is an ndarray, the symbolic zero, or a `Scattered`: a sum of
pieces, in a tree that two shadows join in constant time. It is written out when something needs its elements,
or once the pieces outweigh the array, which bounds both its memory and the cost of pieces that are shared.

Any float in the place of an array's shadow is taken for zero. Other floats do arrive there, as the sensitivity
of a symbolic zero, but such a sensitivity only ever flows back to a constant.
"""

from __future__ import annotations

import math
from typing import Any, Final, TypeAlias

import numpy as np

from vlad.primitives.ieee import ABSENT
from vlad.syntax.data import Array
from vlad.values.representation import Shadow

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = int | slice | tuple[int, ...] | np.ndarray[Any, np.dtype[np.intp]]

# In elements: what it costs to keep one piece, and to write out an array however small.
_PIECE_WEIGHT: Final = 16
_LEAST_WEIGHT: Final = 1024

quietly: Final = np.errstate(all="ignore")


class Scattered:
    """`base`, if any, plus `pieces`: None, a tuple of an index and a shadow, or a list of two such trees."""

    __slots__ = ("base", "pieces", "shape", "weight")

    def __init__(self, shape: Shape, base: Array | None, pieces: Any, weight: int) -> None:
        self.shape = shape
        self.base = base
        self.pieces = pieces
        self.weight = weight


def piece(shadow: Shadow, index: Index, shape: Shape) -> Scattered:
    """The shadow that is zero except at `index`."""
    weight = _PIECE_WEIGHT
    if type(index) is np.ndarray and type(shadow) is Scattered:
        # An array of indices gives no view for the inner pieces to be added to.
        shadow = dense(shadow)
    if type(shadow) is Scattered:
        weight += shadow.weight + (0 if shadow.base is None else shadow.base.size)
    elif type(shadow) is not float:
        weight += shadow.size
    return Scattered(shape, None, (index, shadow), weight)


def add(a: Array | Scattered, b: Array | Scattered) -> Array | Scattered:
    if not isinstance(a, Scattered):
        return add(b, a) if isinstance(b, Scattered) else _sum(a, b)
    if not isinstance(b, Scattered):
        b = Scattered(a.shape, b, None, 0)
    base = b.base if a.base is None else a.base if b.base is None else _sum(a.base, b.base)
    total = Scattered(a.shape, base, [a.pieces, b.pieces], a.weight + b.weight)
    return dense(total) if total.weight > _LEAST_WEIGHT + math.prod(a.shape) else total


@quietly
def _sum(a: Array, b: Array) -> Array:
    return a + b


def dense(shadow: Array | Scattered) -> Array:
    if not isinstance(shadow, Scattered):
        return shadow
    if shadow.base is None or shadow.weight:
        # The sum replaces the pieces, since a second derivative reads it once for each piece.
        shadow.base, shadow.pieces, shadow.weight = _written_out(shadow), None, 0
    return shadow.base


@quietly
def _written_out(shadow: Scattered) -> Array:
    whole = np.full(shadow.shape, ABSENT) if shadow.base is None else shadow.base.copy()
    pending = [(whole, shadow.pieces)]
    while pending:
        target, tree = pending.pop()
        if type(tree) is list:
            pending += ((target, tree[1]), (target, tree[0]))
        elif tree is not None:
            index, part = tree
            if type(part) is Scattered:
                pending.append((target[index], part.pieces))
                part = part.base
            if type(index) is np.ndarray:
                np.add.at(target, index, part)
            elif part is not None:
                target[index] += part
    return whole


def as_value(shadow: Shadow, shape: Shape, zero: float) -> Array:
    """The array that a program gets for a shadow."""
    return np.full(shape, zero) if type(shadow) is float else np.add(dense(shadow), zero, order="C")


def with_zeros(array: Array, zero: float) -> Array:
    return array if array.all() else np.where(array == 0.0, zero, array)


def is_absent(shadow: Array | Scattered) -> bool:
    return not (array := dense(shadow)).any() and bool(np.signbit(array).all())
