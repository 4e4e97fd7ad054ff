"""The cells of one column, as reals or as text.

A million cells are too many to visit in Python, or to keep as a string each. So a column is one string, and `float` is
mapped over a piece of it at a time. Only a cell that `float` cannot be trusted with is looked at alone.
"""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from vlad.syntax.data import Array
from vlad.values.csv import cells

EDGE: Final = "\0"
_PIECE_LENGTH: Final = 1 << 16
# In a number such as 1,250 the mark may be a decimal mark, or may set off the thousands.
_SURE_MARK: Final = re.compile(
    r"\0\s*[-+−]?(?![1-9]\d{0,2}[.,]\d{3}\s*\0)(?=[.,]?\d)\d*([.,])\d*(?:[eE][-+]?\d+)?\s*\0"
)
_USUAL_GAPS: Final = ("", "NA")


class Text(NamedTuple):
    """A code counts from 0 among the sorted `levels`, and is NaN for a gap."""

    codes: Array
    levels: tuple[str, ...]


class Column:
    """`joined` has an `EDGE` before and after each cell. The cells may be padded."""

    def __init__(self, joined: str) -> None:
        self.joined = joined

    def cell(self, row: int) -> str:
        return self.joined.split(EDGE, row + 2)[row + 1].strip()

    def last_cell(self) -> str:
        return self.joined[self.joined.rfind(EDGE, 0, -1) + 1 : -1].strip()

    def is_empty(self) -> bool:
        return not any(piece.replace(EDGE, "").strip() for piece in self._pieces())

    @cached_property
    def sure_mark(self) -> str | None:
        """The decimal mark of the first number that leaves no doubt of it."""
        found = _SURE_MARK.search(self.joined) if "." in self.joined or "," in self.joined else None
        return found[1] if found else None

    def reals(self, mark: str) -> Array:
        """With NaN for a gap. They stop before the first cell that has no real, given this decimal mark."""
        reals = array("d")
        for piece in self._pieces():
            if not _add_reals(piece, mark, reals):
                break
        return np.frombuffer(reals)

    def text(self) -> Text | None:
        """None if it has more numbers than words."""
        places: dict[str, int] = {}
        each = array("q")
        for piece in self._pieces():
            written = _split(piece)
            for cell in set(written).difference(places):
                places[cell] = len(places)
            each.extend(map(places.__getitem__, written))
        distinct = [cell.strip() for cell in places]
        votes = [1 if cells.is_words(cell) else 0 if cells.GAP.fullmatch(cell) else -1 for cell in distinct]
        indices = np.frombuffer(each, np.int64)
        if np.array(votes)[indices].sum() < 0:
            return None
        named = [
            cells.unescaped(cell) if vote or cell in cells.WORDS_LIKE_GAPS else None
            for cell, vote in zip(distinct, votes, strict=True)
        ]
        levels = sorted({level for level in named if level is not None})
        codes: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
        return Text(np.array([codes.get(level, math.nan) for level in named], np.float64)[indices], tuple(levels))

    def is_garbled(self) -> bool:
        """Whether its only words are numbers that are badly written."""
        written = (cell.strip() for piece in self._pieces() for cell in _split(piece))
        return all(map(cells.GARBLED_NUMBER.fullmatch, filter(cells.is_words, written)))

    def _pieces(self) -> Iterator[str]:
        start, last = 0, len(self.joined) - 1
        while start < last:
            end = self.joined.index(EDGE, min(start + _PIECE_LENGTH, last))
            yield self.joined[start : end + 1]
            start = end


def real_of(cell: str, mark: str) -> float | None:
    """Of a cell with no padding. It is the rule that `_add_reals` is a short cut for."""
    if cells.is_words(cell) or ("." if mark == "," else ",") in cell:
        return None
    if cells.GAP.fullmatch(cell):
        return math.nan
    real = float(cell.replace(",", ".").replace("−", "-"))
    return None if math.isinf(real) and cells.NUMBER.fullmatch(cell) else real


def _split(piece: str) -> list[str]:
    return piece[1:-1].split(EDGE)


def _add_reals(piece: str, mark: str, reals: array[float]) -> bool:
    """Whether every cell had one."""
    start, plain = len(reals), piece.replace("−", "-")
    # `float` takes 1_0 and the digits of other scripts.
    if plain.isascii() and "_" not in plain and (mark == "." or "." not in plain):
        for gap in _USUAL_GAPS:
            # Two gaps in a row share an edge, so one pass misses the second.
            while (written := EDGE + gap + EDGE) in plain:
                plain = plain.replace(written, f"{EDGE}nan{EDGE}")
        remaining = iter(usual := _split(plain.replace(mark, ".")))
        while len(reals) - start < len(usual):
            try:
                reals.extend(map(float, remaining))
            except ValueError:
                if not cells.GAP.fullmatch(usual[len(reals) - start].strip()):
                    break
                reals.append(math.nan)
        # It also makes an infinity of a number that is too large.
        infinite = np.flatnonzero(np.isinf(reals[start:]))
        if len(reals) - start == len(usual) and all(real_of(usual[i].strip(), ".") for i in infinite):
            return True
        del reals[start:]
    for cell in _split(piece):
        if (real := real_of(cell.strip(), mark)) is None:
            return False
        reals.append(real)
    return True
