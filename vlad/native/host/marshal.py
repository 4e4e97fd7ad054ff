"""Writes the list that an `UnknownList` stands for into a workspace, as `ir.heap_layout` lays out a boxed value."""

from __future__ import annotations

from typing import Any

from vlad.flow.kinds import Family
from vlad.ir.heap_layout import CACHE_LINE, FIRST_LENGTH_TAG, TAPE_TAG, ZERO_BYTES, Pool
from vlad.native.abi import Word
from vlad.native.host.kept_list import Image, KeptList
from vlad.native.host.unmarshal import PAIR_TAG, REAL_TAG, Tag
from vlad.native.host.workspace import Workspace
from vlad.syntax.data import is_array, items_of, spread
from vlad.values.records import Record


class Marshaller:
    def __init__(self, tags: dict[int, Tag]) -> None:
        self._discrete = {payload: tag for tag, (family, payload) in tags.items() if family is Family.DISCRETE}
        self._arrays = {rank: tag for tag, (family, rank) in tags.items() if family is Family.ARRAY}
        self._records = {names: tag for tag, (family, names) in tags.items() if family is Family.RECORD}

    def write(self, items: Any, space: Workspace) -> int:
        """The ref of the first pair."""
        start = -(-space.context[Word.TOP] // CACHE_LINE) * CACHE_LINE
        if type(items) is not KeptList:
            image = self._image(items, start)
        elif (kept := items.images.get(self)) and kept.start == start:
            image = kept
        else:
            image = items.images[self] = self._image(items.items, start)
        space.raise_top(end := start + len(image.data))
        space.heap[start:end] = image.data
        return image.ref

    def _image(self, items: Any, start: int) -> Image:
        _, _, ref = self._boxed(items, pool := Pool(), start - ZERO_BYTES)
        return Image(start, pool.data, ref)

    def _boxed(self, value: Any, pool: Pool, shift: int) -> tuple[int, float, int]:
        """A tag, a real and a ref. Adding `shift` to a ref into the pool gives the ref into the heap."""
        if type(value) is float:
            return REAL_TAG, value, 0
        if is_array(value):
            zeros, tags = [0] * value.ndim, [FIRST_LENGTH_TAG + length for length in value.shape]
            box = pool.add([0, *zeros], [shift + pool.add_array(value.tobytes()), *zeros], [TAPE_TAG, *tags])
            return self._arrays[value.ndim], 0.0, shift + box
        if type(value) is Record:
            ref = pool.add_parts([self._boxed(field, pool, shift) for field in items_of(value.values)])
            return self._records[value.names], 0.0, ref and shift + ref
        if type(value) is not tuple:
            return self._discrete[value], 0.0, 0
        *items, end = spread(value)
        rest = self._boxed(end, pool, shift)
        for item in reversed(items):
            rest = PAIR_TAG, 0.0, shift + pool.add_pair(self._boxed(item, pool, shift), rest)
        return rest
