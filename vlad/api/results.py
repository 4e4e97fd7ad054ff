"""VLAD values as Python objects.

`(1 2 3)` is a list, and it is also the tuple `(1, [2, 3])`. A derivative must look like its argument, so it is
converted with a *sample*: nested lists, tuples and `_Named`, with `NUMERIC` for each real or array and None for the
rest. Whatever part of the value has the structure of the sample takes its form.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Final, TypeAlias

import numpy

from vlad.api.fields import Fields, fields_of, maker_of, sequence_like
from vlad.api.reals import is_array_like
from vlad.recursion import deeply
from vlad.syntax.data import NIL, VOID
from vlad.syntax.source import VladError
from vlad.values.printer import show_briefly
from vlad.values.records import Record
from vlad.values.representation import Bundle, Value

Sample: TypeAlias = Any

NUMERIC: Final = 0.0
_MISFIT: Final = object()


class _Named:
    """A sample of a record. Its `parts` are in the order that the argument had."""

    def __init__(self, parts: Fields, make: Callable[[Fields], Any]) -> None:
        self.parts = parts
        self.make = make
        self.names = tuple(sorted(parts))


@dataclass(frozen=True, slots=True)
class Anywhere:
    """A sample that any value fits. Whatever part of the value has the structure of `sample` takes its form."""

    sample: Sample = NUMERIC


_STRUCTURES: Final = (list, tuple, _Named, Anywhere)


def sample_of(argument: Any) -> Sample:
    if isinstance(argument, list | tuple):
        return sequence_like(argument, [sample_of(part) for part in argument])
    if (fields := fields_of(argument)) is not None:
        return _Named({name: sample_of(part) for name, part in fields.items()}, maker_of(argument))
    if isinstance(argument, bool | numpy.bool_ | str):
        return None
    return NUMERIC if isinstance(argument, Real) or is_array_like(argument) else None


def nested(outer: Sample, inner: Sample) -> Sample:
    """`outer`, with `inner` in the place of each real or array."""
    if isinstance(outer, list | tuple):
        return sequence_like(outer, [nested(part, inner) for part in outer])
    if isinstance(outer, _Named):
        return _Named({name: nested(part, inner) for name, part in outer.parts.items()}, outer.make)
    if isinstance(outer, Anywhere):
        return Anywhere(nested(outer.sample, inner))
    return None if outer is None else inner


class Converter:
    """`wrap` makes a callable of a procedure. Unless arrays are `fresh`, a program may still hold them."""

    def __init__(self, wrap: Callable[[Value], Any], sample: Sample = NUMERIC, fresh: bool = False) -> None:
        self._wrap = wrap
        self._sample = sample
        self._fresh = fresh

    def convert(self, value: Value) -> Any:
        return deeply(lambda: self._tree(value, self._sample))

    def _tree(self, value: Value, sample: Sample) -> Any:
        items: list[Any] = []
        seeks = isinstance(sample, _STRUCTURES) and bool(sample)
        while (end := self._like(value, sample) if seeks else _MISFIT) is _MISFIT:
            if value is NIL:
                return items
            if type(value) is Record:
                end = {name: self._tree(part, sample) for name, part in value.as_dict().items()}
                break
            if type(value) is not tuple:
                end = self._atom(value)
                break
            item, value = value
            items.append(item if type(item) is float and not seeks else self._tree(item, sample))
        return (*items, end) if items else end

    def _like(self, value: Value, sample: Sample) -> Any:
        if sample is NUMERIC or sample is None:
            if type(value) is float:
                return value
            return _MISFIT if type(value) in (tuple, Record) or value is NIL else self._atom(value)
        if type(sample) is _Named:
            return self._record_like(value, sample)
        if type(sample) is Anywhere:
            return self._tree(value, sample.sample)
        has_tail = type(sample) is not list and bool(sample)
        items = []
        for part in sample[:-1] if has_tail else sample:
            if type(value) is not tuple or (item := self._like(value[0], part)) is _MISFIT:
                return _MISFIT
            items.append(item)
            value = value[1]
        if not has_tail:
            return sequence_like(sample, items) if value is NIL else _MISFIT
        last = self._like(value, sample[-1])
        return _MISFIT if last is _MISFIT else sequence_like(sample, [*items, last])

    def _record_like(self, value: Value, sample: _Named) -> Any:
        if type(value) is not Record or value.names != sample.names:
            return _MISFIT
        fields, rest = sample.parts.copy(), value.values
        for name in sample.names:
            part, rest = rest
            if (field := self._like(part, fields[name])) is _MISFIT:
                return _MISFIT
            fields[name] = field
        return sample.make(fields)

    def _atom(self, value: Value) -> Any:
        if isinstance(value, numpy.ndarray):
            return value if self._fresh and value.flags.owndata else value.copy()
        if type(value) is list:
            return self._wrap(value)
        if type(value) is Bundle:
            raise VladError(f"Python has no form for {show_briefly(value)}; give it the primal or the tangent")
        return None if value is VOID else value
