"""How the host reads a value out of compiled code's leaves and heap. All of it is plain data, fit for the cache.

form        content                     parts
real, tape, length, boxed
constant    the real or the length
node        its tag                     its parts
union       the alternatives' tags      the alternatives
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from vlad.ir.heap_layout import ARRAY, FIRST_LENGTH_TAG, PAIR, WORD, Record, counts
from vlad.values import reflect


class Layout(NamedTuple):
    form: str
    width: int
    content: Any = None
    parts: tuple[Layout, ...] = ()


class Tag(NamedTuple):
    """`family` is the name of one of the analysis's families of kinds."""

    family: str
    payload: Any


class Reader:
    def __init__(self, tags: dict[int, Tag], heap: Any, borrowed: dict[int, Any] | None = None) -> None:
        self.tags = tags
        self.heap = heap
        self.borrowed = borrowed or {}
        self._constants: dict[int, Any] = {}
        self._boxed: dict[tuple[int, int], Any] = {}
        self._records: dict[int, Record | None] = {0: None}

    def value(self, layout: Layout, words: Iterator[int]) -> Any:
        if layout.form == "real":
            return _real(next(words))
        if layout.form == "constant":
            return layout.content
        if layout.form == "length":
            return next(words)
        if layout.form == "tape":
            return self.record(next(words))
        if layout.form == "boxed":
            tag, real, ref = next(words), next(words), next(words)
            return self.boxed(tag, _real(real), ref)
        if layout.form == "union":
            tag = next(words)
            groups = [[next(words) for _ in range(part.width)] for part in layout.parts]
            index = layout.content.index(tag)
            return self.value(layout.parts[index], iter(groups[index]))
        if layout.width == 0 and id(layout) in self._constants:
            return self._constants[id(layout)]
        value = self._constants[id(layout)] = self.node(
            layout.content, [self.value(part, words) for part in layout.parts]
        )
        return value

    def node(self, tag: int, parts: list[Any]) -> Any:
        family, payload = self.tags[tag]
        match family:
            case "pair":
                return parts[0], parts[1]
            case "array":
                import numpy

                return numpy.frombuffer(parts[0] or b"").reshape(parts[1:])
            case "closure":
                return reflect.build(reflect.Plain(payload, tuple(parts)))
            case "primitive":
                return reflect.build(reflect.Builtin(payload))
            case "bundle":
                return reflect.build(reflect.Forward(parts[0], parts[1]))
            case "reversed":
                return reflect.build(reflect.Reverse(parts[0]))
            case "backpropagator":
                return reflect.build(reflect.Foreign(payload._replace(residuals=tuple(parts))))
        return payload

    def fields(self, ref: int) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
        reals, refs, ints = counts(struct.unpack_from("=q", self.heap, ref)[0])
        fields = struct.unpack_from(f"={reals}d{refs + ints}q", self.heap, ref + WORD)
        return fields[:reals], fields[reals : reals + refs], fields[reals + refs :]

    def boxed(self, tag: int, real: float, ref: int) -> Any:
        family = self.tags[tag].family
        if family == "real":
            return real
        if family == "tape":
            return self.record(ref)
        if family == "pair":
            return self._list(tag, ref)
        value = self._boxed.get((tag, ref))
        if value is None:
            reals, refs, tags = self.fields(ref)
            parts = [
                tag - FIRST_LENGTH_TAG if tag >= FIRST_LENGTH_TAG else self.boxed(tag, real, ref)
                for real, ref, tag in zip(reals, refs, tags, strict=True)
            ]
            value = self._boxed[tag, ref] = self.node(tag, parts)
        return value

    def _list(self, pair_tag: int, ref: int) -> Any:
        """Loops down the cdrs, since a Python frame for each pair would cost far more than reading it."""
        tag, real, cars = pair_tag, 0.0, []
        while tag == pair_tag and (tag, ref) not in self._boxed:
            place = ref
            _, car_real, real, car_ref, ref, car_tag, tag = PAIR.unpack_from(self.heap, place)
            cars.append((place, self.boxed(car_tag, car_real, car_ref)))
        value = self._boxed[tag, ref] if tag == pair_tag else self.boxed(tag, real, ref)
        for place, car in reversed(cars):
            value = self._boxed[pair_tag, place] = car, value
        return value

    def record(self, ref: int) -> Record | bytes | None:
        if ref in self.borrowed:
            return bytes(self.borrowed[ref])
        (header,) = struct.unpack_from("=q", self.heap, ref)
        if header & ARRAY:
            return bytes(self.heap[ref + WORD : ref + WORD * (header - ARRAY + 1)])
        if ref not in self._records:
            reals, refs, ints = self.fields(ref)
            self._records[ref] = Record(reals, tuple([self.record(inner) for inner in refs]), ints)
        return self._records[ref]


def _real(word: int) -> float:
    real: float = struct.unpack("=d", struct.pack("=q", word))[0]
    return real
