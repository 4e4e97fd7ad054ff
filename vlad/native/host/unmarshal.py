"""How the host reads a value out of compiled code's leaves and heap. Layouts and tags are plain data, for the cache."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple, assert_never

from vlad.flow.kinds import PAIR_KIND, REAL_KIND, Family
from vlad.ir.heap_layout import ARRAY, FIRST_LENGTH_TAG, PAIR, TAPE_TAG, WORD, DetachedBox, counts
from vlad.syntax.data import NIL, packed
from vlad.values import reflect
from vlad.values.records import Record

REAL_TAG: int = REAL_KIND.tag.value
PAIR_TAG: int = PAIR_KIND.tag.value


class Form(Enum):
    REAL = auto()
    LENGTH = auto()
    TAPE = auto()
    CONSTANT = auto()  # content: the real or the length
    NODE = auto()  # content: its tag. Parts: its parts
    UNION = auto()  # content: the alternatives' tags. Parts: the alternatives
    BOXED = auto()


class Layout(NamedTuple):
    """How a value lies in `width` leaves."""

    form: Form
    width: int
    content: Any = None
    parts: tuple[Layout, ...] = ()


class Tag(NamedTuple):
    """What the host must know of the kind that a tag stands for."""

    family: Family
    payload: Any


class Reader:
    def __init__(self, tags: dict[int, Tag], heap: Any, borrowed: dict[int, Any] | None = None) -> None:
        self.tags = tags
        self.heap = heap
        self.borrowed = borrowed or {}
        self._constants: dict[int, Any] = {}
        self._boxed: dict[tuple[int, int], Any] = {}
        self._boxes: dict[int, DetachedBox | None] = {0: None}

    def value(self, layout: Layout, words: Iterator[int]) -> Any:
        match layout.form:
            case Form.REAL:
                return _real(next(words))
            case Form.NODE:
                if layout.width == 0 and id(layout) in self._constants:
                    return self._constants[id(layout)]
                parts = [self.value(part, words) for part in layout.parts]
                value = self._constants[id(layout)] = self.node(layout.content, parts)
                return value
            case Form.CONSTANT:
                return layout.content
            case Form.LENGTH:
                return next(words)
            case Form.TAPE:
                return self.box(next(words))
            case Form.BOXED:
                return self.boxed(next(words), _real(next(words)), next(words))
            case Form.UNION:
                index = layout.content.index(next(words))
                groups = [[next(words) for _ in range(part.width)] for part in layout.parts]
                return self.value(layout.parts[index], iter(groups[index]))
        assert_never(layout.form)

    def node(self, tag: int, parts: list[Any]) -> Any:
        family, payload = self.tags[tag]
        match family:
            case Family.PAIR:
                return parts[0], parts[1]
            case Family.RECORD:
                return Record(payload, packed([*parts, NIL]))
            case Family.DISCRETE | Family.WITHHELD | Family.REAL | Family.LENGTH | Family.TAPE:
                return payload
            case Family.ARRAY:
                import numpy

                return numpy.frombuffer(parts[0] or b"").reshape(parts[1:])
            case Family.CLOSURE:
                return reflect.build(reflect.Plain(payload, tuple(parts)))
            case Family.PRIMITIVE:
                return reflect.build(reflect.Builtin(payload))
            case Family.BUNDLE:
                return reflect.build(reflect.Forward(parts[0], parts[1]))
            case Family.REVERSED:
                return reflect.build(reflect.Reverse(parts[0]))
            case Family.BACKPROPAGATOR:
                return reflect.build(reflect.Foreign(payload._replace(residuals=tuple(parts))))
        assert_never(family)

    def fields(self, ref: int) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
        reals, refs, ints = counts(struct.unpack_from("=q", self.heap, ref)[0])
        fields = struct.unpack_from(f"={reals}d{refs + ints}q", self.heap, ref + WORD)
        return fields[:reals], fields[reals : reals + refs], fields[reals + refs :]

    def boxed(self, tag: int, real: float, ref: int) -> Any:
        if tag == REAL_TAG:
            return real
        if tag == TAPE_TAG:
            return self.box(ref)
        if tag == PAIR_TAG:
            return self._list(ref)
        value = self._boxed.get((tag, ref))
        if value is None:
            reals, refs, tags = self.fields(ref)
            parts = [
                tag - FIRST_LENGTH_TAG if tag >= FIRST_LENGTH_TAG else self.boxed(tag, real, ref)
                for real, ref, tag in zip(reals, refs, tags, strict=True)
            ]
            value = self._boxed[tag, ref] = self.node(tag, parts)
        return value

    def _list(self, ref: int) -> Any:
        """Loops down the cdrs, since a Python frame for each pair would cost far more than reading it."""
        tag, real, cars = PAIR_TAG, 0.0, []
        while tag == PAIR_TAG and (tag, ref) not in self._boxed:
            place = ref
            _, car_real, real, car_ref, ref, car_tag, tag = PAIR.unpack_from(self.heap, place)
            cars.append((place, self.boxed(car_tag, car_real, car_ref)))
        value = self._boxed[tag, ref] if tag == PAIR_TAG else self.boxed(tag, real, ref)
        for place, car in reversed(cars):
            value = self._boxed[PAIR_TAG, place] = car, value
        return value

    def box(self, ref: int) -> DetachedBox | bytes | None:
        if ref in self.borrowed:
            return bytes(self.borrowed[ref])
        (header,) = struct.unpack_from("=q", self.heap, ref)
        if header & ARRAY:
            return bytes(self.heap[ref + WORD : ref + WORD * (header - ARRAY + 1)])
        if ref not in self._boxes:
            reals, refs, ints = self.fields(ref)
            self._boxes[ref] = DetachedBox(reals, tuple([self.box(inner) for inner in refs]), ints)
        return self._boxes[ref]


def _real(word: int) -> float:
    real: float = struct.unpack("=d", struct.pack("=q", word))[0]
    return real
