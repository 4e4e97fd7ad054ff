"""Reads the result of a fast call. What `unmarshal.Reader` decides at each read is decided here once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy

from vlad.flow.kinds import Family
from vlad.ir.heap_layout import WORD
from vlad.native.host.trampoline import ReusableWorkspace
from vlad.native.host.unmarshal import Form, Layout, Reader, Tag
from vlad.recursion import deeply
from vlad.syntax.data import NIL
from vlad.values.records import Record

Read: TypeAlias = Callable[[ReusableWorkspace], Any]

# A layout may share its parts, and so be vast as a tree. Structures deeper than this are left to `Reader`.
_DEEPEST = 10


def reader_of(layout: Layout, tags: dict[int, Tag], first: int = 0, depth: int = 0) -> Read:
    """For the value whose leaves start at the exchange word `first`. Its arrays are copies.

    The forms that results are commonly made of have short cuts, and `Reader` reads any form.
    """
    family = _family(layout, tags)
    if layout.form is Form.REAL:
        return lambda space: space.reals[first]
    if layout.form is Form.LENGTH:
        return lambda space: space.words[first]
    if layout.form is Form.CONSTANT or family is Family.DISCRETE:
        constant = Reader(tags, b"").value(layout, iter(()))
        return lambda space: constant
    if family is Family.PAIR and depth < _DEEPEST:
        car = reader_of(layout.parts[0], tags, first, depth + 1)
        cdr = reader_of(layout.parts[1], tags, first + layout.parts[0].width, depth + 1)
        return lambda space: (car(space), cdr(space))
    if family is Family.RECORD and depth < _DEEPEST:
        return _record_reader(layout, tags, first, depth)
    if family is Family.ARRAY:
        return _array_reader(layout, tags, first)

    def read(space: ReusableWorkspace) -> Any:
        words = space.words[first : first + layout.width]
        return deeply(lambda: Reader(tags, space.heap, space.borrowed()).value(layout, iter(words)))

    return read


def is_numbers(layout: Layout, tags: dict[int, Tag]) -> bool:
    """Whether the value is a real, an array or a pair of those, at every run."""
    parts = layout.parts if _family(layout, tags) is Family.PAIR else (layout,)
    return all(part.form in (Form.REAL, Form.CONSTANT) or _family(part, tags) is Family.ARRAY for part in parts)


def _family(layout: Layout, tags: dict[int, Tag]) -> Family | None:
    return tags[layout.content].family if layout.form is Form.NODE else None


def _record_reader(layout: Layout, tags: dict[int, Tag], first: int, depth: int) -> Read:
    names, fields = tags[layout.content].payload, []
    for part in layout.parts:
        fields.append(reader_of(part, tags, first, depth + 1))
        first += part.width
    fields.reverse()

    def read(space: ReusableWorkspace) -> Record:
        values: Any = NIL
        for field in fields:
            values = field(space), values
        return Record(names, values)

    return read


def _array_reader(layout: Layout, tags: dict[int, Tag], first: int) -> Read:
    lengths, word = [], first + 1
    for part in layout.parts[1:]:
        lengths.append(reader_of(part, tags, word))
        word += part.width

    def elements(space: ReusableWorkspace, size: int) -> Any:
        ref = space.words[first]
        if 0 <= ref < len(space.heap) - WORD:
            start = ref // WORD + 1
            return space.elements[start : start + size]
        return numpy.frombuffer(space.borrowed()[ref])

    def read(space: ReusableWorkspace) -> Any:
        shape = [length(space) for length in lengths]
        return elements(space, math.prod(shape)).reshape(shape).copy()

    (rows, *others) = lengths
    return read if others else lambda space: elements(space, rows(space)).copy()
