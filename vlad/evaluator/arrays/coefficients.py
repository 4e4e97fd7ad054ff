"""Moves the coefficients of every series in a shadow, as differentiating or integrating along the curve does.

A series is a tuple, as the shadow of a pair is, so each walk follows the value to know where the series are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vlad.evaluator.run import Run
from vlad.primitives.ieee import ABSENT
from vlad.recursion import walk_deeply
from vlad.syntax.data import is_array
from vlad.values.records import Record
from vlad.values.representation import FILLED, FORWARD, REVERSE, Bundle, Shadow, Value
from vlad.values.sparse_tangents import dense
from vlad.values.tangents import Memo


class Picks(NamedTuple):
    """A linear map from a series of order `given` to one of order `wanted`. None means one bare coefficient.

    A move (i, j, c) says that coefficient j of the result is c times coefficient i of the argument.
    """

    given: int | None
    wanted: int | None
    moves: tuple[tuple[int, int, float], ...]

    def transposed(self) -> Picks:
        return Picks(self.wanted, self.given, tuple([(to, source, factor) for source, to, factor in self.moves]))


def _parts(value: Value) -> Sequence[Value] | None:
    """The values whose shadows make up this one's shadow, or None for a real or an array."""
    while type(value) is list and value[0] in (FILLED, REVERSE):
        value = value[1]
    if type(value) is Record:
        value = value.values
    if type(value) is Bundle:
        return value.primal, value.primal
    if type(value) is list:
        return (value[1], value[1]) if value[0] is FORWARD else value[1:]
    return value if type(value) is tuple else None if type(value) is float or is_array(value) else ()


def order_of(value: Value, shadow: Shadow) -> int:
    """The order of the series in a shadow, or 0 if they are all zero."""
    pending, seen = [(value, shadow)], set()
    while pending:
        value, shadow = pending.pop()
        if type(shadow) is tuple and id(shadow) not in seen:
            seen.add(id(shadow))
            if (parts := _parts(value)) is None:
                return len(shadow)
            pending += zip(parts, shadow, strict=False)
    return 0


def picked(run: Run, shadow: Shadow, like: Value, picks: Picks) -> Shadow:
    return walk_deeply(_picked, shadow, like, picks) if picks.moves else ABSENT


def _picked(shadow: Shadow, like: Value, picks: Picks, memo: Memo) -> Shadow:
    parts = _parts(like)
    # A bare 0.0 may be a coefficient that has derivatives, so it becomes a series all the same.
    if (parts is not None and not parts) or (picks.given is not None and type(shadow) is not tuple):
        return ABSENT
    if parts is None:
        found: list[Shadow] = [ABSENT] * (picks.wanted or 1)
        for source, to, factor in picks.moves:
            found[to] = _scaled(shadow if picks.given is None else shadow[source], factor)
        return found[0] if picks.wanted is None else tuple(found)
    key = id(like), id(shadow) if type(shadow) is tuple else None
    if key not in memo:
        shadows = shadow if type(shadow) is tuple else [ABSENT] * len(parts)
        memo[key] = tuple([_picked(shadows[place], part, picks, memo) for place, part in enumerate(parts)])
    return memo[key]


def _scaled(coefficient: Shadow, factor: float) -> Shadow:
    """Under a second Taylor transform, a coefficient has a series in its place."""
    if factor == 1.0:
        return coefficient
    if type(coefficient) is tuple:
        return tuple([_scaled(part, factor) for part in coefficient])
    return factor * (coefficient if type(coefficient) is float else dense(coefficient))
