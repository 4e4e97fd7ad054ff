"""Takes a call with dicts, dataclasses, tuples or short lists to the fast path, which wants only the leaves.

    f({"w": w, "b": b}, "train", x)   is entered as   (b, w, x)

The arguments of the last call give a list of steps. Each checks that one container or constant is as it was, and
adds its parts to those found so far. The fast path itself checks the leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy

from vlad.api.fields import fields_of
from vlad.syntax.data import Symbol

FastPath: TypeAlias = Callable[[tuple[Any, ...]], Any]

_CONSTANTS = (str, bool, numpy.bool_, type(None), Symbol)


class _Step(NamedTuple):
    place: int
    kind: type
    key_of: Callable[[Any], Any]
    key: Any
    parts_of: Callable[[Any], Iterable[Any]]


def for_arguments_like(arguments: tuple[Any, ...], leaf_count: int, fast_path: FastPath) -> FastPath | None:
    """They may hold no procedure and no boxed list. None if they do not show just so many leaves."""
    steps, places = _plan(arguments)
    if len(places) != leaf_count:
        return None
    if not steps:
        return fast_path
    count = len(arguments)

    def opening(given: tuple[Any, ...]) -> Any:
        if len(given) != count:
            return None
        parts = list(given)
        for place, kind, key_of, key, parts_of in steps:
            if type(part := parts[place]) is not kind or key_of(part) != key:
                return None
            parts += parts_of(part)
        return fast_path(tuple([parts[place] for place in places]))

    return opening


def _plan(arguments: tuple[Any, ...]) -> tuple[list[_Step], list[int]]:
    """The steps, and the places of the leaves among the parts, in the order that `Signature` has them."""
    steps: list[_Step] = []
    places, parts, pending = [], list(arguments), list(range(len(arguments)))[::-1]
    while pending:
        part = parts[place := pending.pop()]
        if (opened := _opened(part)) is None:
            places.append(place)
            continue
        key_of, parts_of, order = opened
        steps.append(_Step(place, type(part), key_of, key_of(part), parts_of))
        pending += [len(parts) + index for index in reversed(order)]
        parts += parts_of(part)
    return steps, places


def _opened(part: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Iterable[Any]], list[int]] | None:
    """How to get its key and its parts, and their order. None for a leaf."""
    if isinstance(part, list | tuple):
        return len, iter, list(range(len(part)))
    if isinstance(part, _CONSTANTS):
        return lambda constant: constant, lambda constant: (), []
    if (fields := fields_of(part)) is None:
        return None
    names = list(fields)
    order = sorted(range(len(names)), key=names.__getitem__)
    if isinstance(part, dict):
        return tuple, type(part).values, order
    # An ellipsis fits nowhere, so a field that has no value is left to the slow path.
    return type, lambda instance: [getattr(instance, name, ...) for name in names], order
