"""Reads a result out of a kept workspace. What `layouts.Reader` decides at each read is decided here once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy

from vlad.ir.heap_layout import WORD
from vlad.native.host.trampoline import KeptWorkspace
from vlad.native.host.unmarshal import Layout, Reader, Tag
from vlad.recursion import deeply

Read: TypeAlias = Callable[[KeptWorkspace], Any]

# A layout may share its parts, and so be a vast tree.
_DEEPEST = 10


def reader_of(layout: Layout, tags: dict[int, Tag], first: int = 0, depth: int = 0) -> Read:
    """For the value whose leaves start at the exchange word `first`. Its arrays are copies."""
    family = _family(layout, tags)
    if family == "real":
        return lambda space: space.reals[first]
    if family == "length":
        return lambda space: space.words[first]
    if family in ("constant", "discrete"):
        value = layout.content if family == "constant" else tags[layout.content].payload
        return lambda space: value
    if family == "pair" and depth < _DEEPEST:
        car = reader_of(layout.parts[0], tags, first, depth + 1)
        cdr = reader_of(layout.parts[1], tags, first + layout.parts[0].width, depth + 1)
        return lambda space: (car(space), cdr(space))
    if family == "array":
        return _array_reader(layout, tags, first)

    def read(space: KeptWorkspace) -> Any:
        words = space.words[first : first + layout.width]
        return deeply(lambda: Reader(tags, space.heap, space.borrowed()).value(layout, iter(words)))

    return read


def is_numbers(layout: Layout, tags: dict[int, Tag]) -> bool:
    """Whether the value is a real, an array or a pair of those, at every run."""
    parts = layout.parts if _family(layout, tags) == "pair" else (layout,)
    return all(_family(part, tags) in ("real", "constant", "array") for part in parts)


def _family(layout: Layout, tags: dict[int, Tag]) -> str:
    return tags[layout.content].family if layout.form == "node" else layout.form


def _array_reader(layout: Layout, tags: dict[int, Tag], first: int) -> Read:
    lengths, word = [], first + 1
    for part in layout.parts[1:]:
        lengths.append(reader_of(part, tags, word))
        word += part.width

    def cells(space: KeptWorkspace, size: int) -> Any:
        ref = space.words[first]
        if 0 <= ref < len(space.heap) - WORD:
            start = ref // WORD + 1
            return space.cells[start : start + size]
        return numpy.frombuffer(space.borrowed()[ref])

    def read(space: KeptWorkspace) -> Any:
        shape = [length(space) for length in lengths]
        return cells(space, math.prod(shape)).reshape(shape).copy()

    (rows, *others) = lengths
    return read if others else lambda space: cells(space, rows(space)).copy()
