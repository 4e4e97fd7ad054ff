"""How boxes lie in the heap, for the compiler, the run-time support and the host alike.

A ref is a byte offset. The heap starts with zeros, which is how a null ref reads as a box of them,
and the program's constants follow. A box is a header word with three counts, then that many reals,
refs and ints, of 8 bytes each.

An array is a header word with the bit `ARRAY` and its size, then that many reals.

A boxed value is a tag, a real and a ref. The box of one with n parts has n of each.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from vlad.ir import nodes as ir

WORD = 8
COUNT_BITS = 20
ZERO_BYTES = 1 << 20
ARRAY = 1 << 62
CACHE_LINE = 64

# Tags below this belong to discrete values. #f is 0 and #t is 1, so a tag is a truth value as it stands.
FIRST_CONTINUOUS_TAG = 1 << 30
NIL_TAG = 2
TAPE_TAG = FIRST_CONTINUOUS_TAG
# A boxed length of an array is this plus the length, as its tag, so equal tags mean equal shapes.
FIRST_LENGTH_TAG = 1 << 40


def header(types: Sequence[ir.Type]) -> int:
    return types.count(ir.REAL) | types.count(ir.REF) << COUNT_BITS | types.count(ir.INT) << 2 * COUNT_BITS


def counts(header: int) -> tuple[int, int, int]:
    mask = (1 << COUNT_BITS) - 1
    return header & mask, header >> COUNT_BITS & mask, header >> 2 * COUNT_BITS


PAIR = struct.Struct("=q2d4q")
_PAIR_HEADER = header((ir.REAL, ir.REAL, ir.REF, ir.REF, ir.INT, ir.INT))


class DetachedBox(NamedTuple):
    """A box outside any heap. None is a null ref, and bytes are the reals of an array."""

    reals: tuple[float, ...]
    refs: tuple[DetachedBox | bytes | None, ...]
    ints: tuple[int, ...]


class SavedPullback(NamedTuple):
    """A backpropagator between one compiled expression and the next. It keeps alive the `tables` that it names."""

    tables: Any
    kind: Any
    residuals: tuple[float | DetachedBox | bytes | None, ...]


class Pool:
    """Boxes that are known when compiling."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._places: dict[bytes, int] = {}

    def add(self, reals: Sequence[float], refs: Sequence[int], ints: Sequence[int]) -> int:
        head = len(reals) | len(refs) << COUNT_BITS | len(ints) << 2 * COUNT_BITS
        box = struct.pack(f"=q{len(reals)}d{len(refs) + len(ints)}q", head, *reals, *refs, *ints)
        place = self._places.get(box)
        if place is None:
            place = self._places[box] = ZERO_BYTES + len(self.data)
            self.data += box
        return place

    def add_pair(self, car: tuple[int, float, int], cdr: tuple[int, float, int]) -> int:
        """The box of two boxed values, quickly: data sets are made of these."""
        self.data += PAIR.pack(_PAIR_HEADER, car[1], cdr[1], car[2], cdr[2], car[0], cdr[0])
        return ZERO_BYTES + len(self.data) - PAIR.size

    def add_parts(self, parts: Sequence[tuple[int, float, int]]) -> int:
        """The box of any number of boxed values, or null for none."""
        tags, reals, refs = zip(*parts, strict=True) if parts else ((), (), ())
        return self.add(reals, refs, tags) if parts else 0

    def add_array(self, reals: bytes) -> int:
        self.data += bytes(-(len(self.data) + WORD) % CACHE_LINE)
        place = ZERO_BYTES + len(self.data)
        self.data += struct.pack("=q", ARRAY | len(reals) // WORD)
        self.data += reals
        return place

    def add_tree(self, box: DetachedBox | bytes | None, placed: dict[int, int]) -> int:
        if box is None:
            return 0
        if isinstance(box, bytes):
            return self.add_array(box)
        if id(box) not in placed:
            placed[id(box)] = self.add(box.reals, [self.add_tree(ref, placed) for ref in box.refs], box.ints)
        return placed[id(box)]

    def box(self, fields: Sequence[ir.Const]) -> ir.Const:
        reals, refs, ints = (
            [field.value for field in fields if field.type == type] for type in (ir.REAL, ir.REF, ir.INT)
        )
        return ir.constant(ir.REF, self.add(reals, refs, ints))
