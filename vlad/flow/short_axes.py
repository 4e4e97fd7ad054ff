"""Which lengths of a call's arrays are compiled in as constants.

A row of 3 or a 4 × 4 matrix costs what scalars cost only if the compiler knows that length. A long axis gains little,
and is the one that changes with the data. So code is specialised to *short* lengths, but only a few times over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar

from vlad.syntax.data import is_array

LONGEST_SHORT = 16
_MOST_EXACT = 2

# For each axis of each array in turn, its length, or None if only run time knows that.
Lengths: TypeAlias = tuple[int | None, ...]
Code = TypeVar("Code")


def short_lengths(leaves: Iterable[Any]) -> Lengths:
    return tuple([n if 0 < n <= LONGEST_SHORT else None for leaf in leaves if is_array(leaf) for n in leaf.shape])


class Variants(Generic[Code]):
    """What one structure of call has been compiled to. Any one call always gets the same variant, and so the same bits.

    The first few are exact. The next keeps just the lengths that have never changed, and the last keeps none.
    """

    def __init__(self) -> None:
        self._made: dict[Lengths, Code] = {}

    def exact(self, lengths: Lengths) -> Code | None:
        return self._made.get(lengths)

    def made_for(self, lengths: Lengths, make: Callable[[Lengths], Code]) -> Code:
        made = self._made
        if lengths not in made and len(made) >= _MOST_EXACT:
            wider = _common(lengths, *made) if len(made) == _MOST_EXACT else (None,) * len(lengths)
            lengths = next((known for known in made if _common(known, lengths) == known), wider)
        if lengths not in made:
            made[lengths] = make(lengths)
        return made[lengths]


def _common(*each: Lengths) -> Lengths:
    return tuple([axis[0] if len(set(axis)) == 1 else None for axis in zip(*each, strict=True)])
