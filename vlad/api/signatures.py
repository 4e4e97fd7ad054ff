"""Splits a call into its structure, which is compiled once, and its leaves, which are given at each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from vlad.api.arguments import datum, to_value
from vlad.flow.call_pattern import Application, Given, Unknown, UnknownClosure, UnknownList
from vlad.flow.places import Refusal
from vlad.syntax.data import NIL, is_array, items_of, packed, spread
from vlad.values import reflect
from vlad.values.representation import Bundle, Value

# A list up to this long may be unrolled, so that no pair of it is left at run time.
LONGEST_UNROLLED = 16
_LONGEST_TUPLE = 100
_MOST_CAPTURED = 200

_unknown = cache(Unknown)


class Callee(NamedTuple):
    """A procedure of the evaluator's. It `varies` if a call made it, so that others may differ only in their reals."""

    value: Value
    varies: bool


class Signature:
    """`unwrap` gives the `Callee` of a procedure among the arguments. A boxed list is a leaf, as a VLAD value."""

    def __init__(
        self, callee: Callee, arguments: Sequence[Any], unwrap: Callable[[Any], Callee | None], unrolling: bool
    ) -> None:
        self._unwrap = unwrap
        self._unrolling = unrolling
        self.leaves: list[Any] = []
        self.unrolls = False
        argument = self._tuple(arguments)
        self.argument_leaves = len(self.leaves)
        self.application = Application(self._procedure(callee), argument)
        # Whether each argument is one leaf, so that the next call's arguments may be tried as they are.
        self.flat = self.argument_leaves == len(arguments) and all(
            not isinstance(given, list | tuple) and not unwrap(given) for given in arguments
        )

    def _argument(self, given: Any) -> Any:
        if isinstance(given, tuple):
            return self._tuple(given)
        if not isinstance(given, list):
            callee = self._unwrap(given)
            return self._procedure(callee) if callee else self._datum(datum(given))
        if not given:
            return NIL
        if self._unrolling and len(given) <= LONGEST_UNROLLED:
            self.unrolls = True
            return packed([*[self._argument(item) for item in given], NIL])
        self.leaves.append(value := to_value(given, lambda item: (callee := self._unwrap(item)) and callee.value))
        return _list_pattern(items_of(value), may_be_uniform=True)

    def _tuple(self, items: Sequence[Any]) -> Any:
        return packed([self._argument(item) for item in _short(items)])

    def _datum(self, value: Value) -> Any:
        pattern = _atom_pattern(value)
        if type(pattern) is Unknown:
            self.leaves.append(value)
        return pattern

    def _procedure(self, callee: Callee) -> Any:
        return self._captured(callee.value) if callee.varies and _is_small(callee.value) else Given(callee.value)

    def _captured(self, value: Value) -> Any:
        if type(value) is tuple:
            return self._captured(value[0]), self._captured(value[1])
        if type(value) not in (list, Bundle):
            return self._datum(datum(value) if is_array(value) else value)
        if isinstance(closure := reflect.describe(value), reflect.Plain):
            return UnknownClosure(closure.code, tuple([self._captured(part) for part in closure.captured]))
        return Given(value)


def _short(items: Sequence[Any]) -> Sequence[Any]:
    if len(items) > _LONGEST_TUPLE:
        raise Refusal(f"cannot compile this: a tuple has more than {_LONGEST_TUPLE} items; use a list or an array")
    return items


def _atom_pattern(value: Value) -> Any:
    return _unknown(0) if type(value) is float else _unknown(value.ndim) if is_array(value) else value


def _list_pattern(items: list[Value], may_be_uniform: bool) -> UnknownList:
    """A short list inside is unrolled only if the outer list is uniform: all its items have one shape."""
    if set(map(type, items)) == {float}:
        return UnknownList((_unknown(0),))
    patterns = {_item_pattern(item, may_be_uniform) for item in items}
    if may_be_uniform and len(patterns) > 1:
        return _list_pattern(items, may_be_uniform=False)
    return UnknownList(tuple(sorted(patterns, key=repr)))


def _item_pattern(value: Value, unrolling: bool) -> Any:
    if type(value) is list:
        raise Refusal(f"cannot compile this: a list of more than {LONGEST_UNROLLED} items holds a procedure")
    if type(value) is not tuple:
        return _atom_pattern(value)
    *items, end = parts = spread(value)
    if end is NIL and not (unrolling and len(items) <= LONGEST_UNROLLED):
        return _list_pattern(items, may_be_uniform=False)
    return packed([_item_pattern(part, unrolling) for part in _short(parts)])


def _is_small(procedure: Value) -> bool:
    pending, parts = [procedure], 0
    while pending and parts <= _MOST_CAPTURED:
        value, parts = pending.pop(), parts + 1
        if type(value) is tuple:
            pending += value
        elif type(value) is list and isinstance(closure := reflect.describe(value), reflect.Plain):
            pending += closure.captured
    return parts <= _MOST_CAPTURED
