"""VLAD values as Python objects.

`(1 2 3)` is a list, and it is also the tuple `(1, [2, 3])`. A derivative must look like its argument, so it is
converted with a *sample*: nested lists and tuples, with `NUMERIC` for each real or array and None for the rest.
Whatever part of the value has the structure of the sample takes its form.
"""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any, Final, TypeAlias

import numpy

from vlad.recursion import deeply
from vlad.syntax.data import NIL, VOID, is_array
from vlad.syntax.source import VladError
from vlad.values.printer import show_briefly
from vlad.values.representation import Bundle, Value

Sample: TypeAlias = Any

NUMERIC: Final = 0.0
_MISFIT: Final = object()


def sample_of(argument: Any) -> Sample:
    if isinstance(argument, list | tuple):
        parts = [sample_of(part) for part in argument]
        return parts if isinstance(argument, list) else tuple(parts)
    if isinstance(argument, bool):
        return None
    return NUMERIC if is_array(argument) or isinstance(argument, Real) else None


def nested(outer: Sample, inner: Sample) -> Sample:
    """`outer`, with `inner` in the place of each real or array."""
    if isinstance(outer, list | tuple):
        return type(outer)([nested(part, inner) for part in outer])
    return None if outer is None else inner


class Converter:
    """`wrap` makes a callable of a procedure. Unless arrays are `fresh`, a program may still hold them."""

    def __init__(self, wrap: Callable[[Value], Any], sample: Sample = NUMERIC, fresh: bool = False) -> None:
        self._wrap = wrap
        self._sample = sample if isinstance(sample, list | tuple) else None
        self._fresh = fresh

    def convert(self, value: Value) -> Any:
        return deeply(lambda: self._tree(value))

    def _tree(self, value: Value) -> Any:
        items: list[Any] = []
        while (end := self._like(value, self._sample) if self._sample else _MISFIT) is _MISFIT:
            if value is NIL:
                return items
            if type(value) is not tuple:
                end = self._atom(value)
                break
            item, value = value
            items.append(item if type(item) is float and not self._sample else self._tree(item))
        return (*items, end) if items else end

    def _like(self, value: Value, sample: Sample) -> Any:
        if type(sample) not in (list, tuple):
            return _MISFIT if type(value) is tuple or value is NIL else self._atom(value)
        has_tail = type(sample) is tuple and bool(sample)
        items = []
        for part in sample[:-1] if has_tail else sample:
            if type(value) is not tuple or (item := self._like(value[0], part)) is _MISFIT:
                return _MISFIT
            items.append(item)
            value = value[1]
        if not has_tail:
            return type(sample)(items) if value is NIL else _MISFIT
        last = self._like(value, sample[-1])
        return _MISFIT if last is _MISFIT else (*items, last)

    def _atom(self, value: Value) -> Any:
        if isinstance(value, numpy.ndarray):
            return value if self._fresh and value.flags.owndata else value.copy()
        if type(value) is list:
            return self._wrap(value)
        if type(value) is Bundle:
            raise VladError(f"Python has no form for {show_briefly(value)}; give it the primal or the tangent")
        return None if value is VOID else value
