"""Splits a call into its structure, which is compiled once, and its leaves, which are given at each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from vlad.api.arguments import datum, to_value
from vlad.api.fields import converted, fields_of
from vlad.flow.call_pattern import Application, Given, Unknown, UnknownClosure, UnknownList
from vlad.flow.places import Refusal
from vlad.flow.shapes import MOST_PAIRS_IN_AN_ITEM
from vlad.native.host.kept_list import KeptList
from vlad.syntax.data import NIL, is_array, items_of, packed, spread
from vlad.values import reflect
from vlad.values.records import Record
from vlad.values.representation import Bundle, Value

# A list up to this long may be unrolled, so that no pair of it is left at run time.
LONGEST_UNROLLED = 16
_LONGEST_TUPLE = 100
_MOST_FIELDS = 500
_MOST_CAPTURED = 200
# A list is written out as a tree, so one that shares its parts may have this many pairs more than it really has.
_MOST_REPEATED_PAIRS = 1_000_000

_unknown = cache(Unknown)


class Lists(Enum):
    """Which lists are boxed, and so are leaves. A long list among the arguments is, unless it is levels."""

    SHORT_UNROLLED = auto()  # of those that a closure captures, no more are boxed than it takes to make that small
    BOXED = auto()
    CAPTURED_CONSTANT = auto()  # a closure that is not small is a constant


class _Captured(NamedTuple):
    """What a procedure adds to a signature."""

    pattern: Any
    leaves: Sequence[Any] = ()
    unrolls: bool = False


# A procedure's lists never change, so it is split once. The key has its id, and each entry keeps it alive.
CapturedLists: TypeAlias = dict[tuple[int, Lists], tuple[Value, _Captured]]


class Callee(NamedTuple):
    """A procedure of the evaluator's. It `varies` if a call made it, so that others may differ only in their reals."""

    value: Value
    varies: bool
    memo: CapturedLists


class Signature:
    """`unwrap` gives the `Callee` of a procedure among the arguments. A boxed list is a leaf, as a VLAD value."""

    def __init__(
        self, callee: Callee, arguments: Sequence[Any], unwrap: Callable[[Any], Callee | None], lists: Lists
    ) -> None:
        self._unwrap = unwrap
        self._lists = lists
        self._unrolling = lists is not Lists.BOXED
        self.leaves: list[Any] = []
        self.unrolls = self.boxes_captured = False
        # Whether the arguments hold no procedure and no boxed list, so that a next call's may be opened as they are.
        self.is_plain = True
        argument = self._tuple(arguments)
        self.argument_leaves = len(self.leaves)
        self.application = Application(self._procedure(callee), argument)

    def _argument(self, given: Any) -> Any:
        if isinstance(given, tuple):
            return self._tuple(given)
        if not isinstance(given, list):
            if (fields := fields_of(given)) is not None:
                return Record.of(converted({name: fields[name] for name in _few(sorted(fields))}, self._argument))
            callee = self._unwrap(given)
            self.is_plain &= not callee
            return self._procedure(callee) if callee else _leaf_pattern(datum(given), self.leaves)
        if not given:
            return NIL
        if self._unrolling and len(given) <= LONGEST_UNROLLED:
            self.unrolls = True
            return packed([*[self._argument(item) for item in given], NIL])
        if len(given) > LONGEST_UNROLLED and _are_levels(given):
            return _constant_list(tuple(given))
        self.is_plain = False
        self.leaves.append(value := to_value(given, lambda item: (callee := self._unwrap(item)) and callee.value))
        pattern = _list_pattern(items_of(value), self._unrolling)
        self.unrolls |= _unrolls(pattern)
        return pattern

    def _tuple(self, items: Sequence[Any]) -> Any:
        return packed([self._argument(item) for item in _short(items)])

    def _procedure(self, callee: Callee) -> Any:
        if not callee.varies:
            return Given(callee.value)
        if (key := (id(callee.value), self._lists)) not in callee.memo:
            callee.memo[key] = callee.value, _split_closure(callee.value, self._lists)
        pattern, leaves, unrolls = callee.memo[key][1]
        self.leaves += leaves
        self.unrolls |= unrolls
        self.boxes_captured |= KeptList in map(type, leaves)
        return pattern


class _TooLarge(Exception):
    pass


def _split_closure(procedure: Value, lists: Lists) -> _Captured:
    tries = {
        Lists.SHORT_UNROLLED: (_MOST_CAPTURED, LONGEST_UNROLLED, 0),
        Lists.BOXED: (0,),
        Lists.CAPTURED_CONSTANT: (_MOST_CAPTURED,),
    }
    for longest_unrolled in tries[lists]:
        splitter = _ClosureSplitter(longest_unrolled)
        with suppress(_TooLarge):
            return _Captured(splitter.pattern(procedure), splitter.leaves, splitter.unrolls)
    return _Captured(Given(procedure))


class _ClosureSplitter:
    def __init__(self, longest_unrolled: int) -> None:
        self._longest_unrolled = longest_unrolled
        self._parts = 0
        self.leaves: list[Any] = []
        self.unrolls = False

    def pattern(self, value: Value) -> Any:
        self._count(1)
        if type(value) is tuple:
            return self._pairs(value)
        if type(value) is Record:
            return Record.of({name: self.pattern(part) for name, part in value.as_dict().items()})
        if type(value) not in (list, Bundle):
            return _leaf_pattern(datum(value) if is_array(value) else value, self.leaves)
        if isinstance(closure := reflect.describe(value), reflect.Plain):
            return UnknownClosure(closure.code, tuple([self.pattern(part) for part in closure.captured]))
        return Given(value)

    def _count(self, parts: int) -> None:
        self._parts += parts
        if self._parts > _MOST_CAPTURED:
            raise _TooLarge

    def _pairs(self, value: Value) -> Any:
        *items, end = parts = spread(value)
        if end is NIL and self._longest_unrolled < min(len(items), _MOST_CAPTURED) and _is_plain_data(value):
            with suppress(Refusal, RecursionError):
                pattern = _list_pattern(items, unrolling=self._longest_unrolled > 0)
                self.leaves.append(KeptList(value))
                self.unrolls |= _unrolls(pattern)
                return pattern
        self._count(len(items) - 1)
        self.unrolls |= end is NIL
        return packed([self.pattern(part) for part in parts])


def _is_plain_data(tree: Value) -> bool:
    """Whether it can be marshalled."""
    pending, seen, repeated = [tree], set(), 0
    while pending and repeated <= _MOST_REPEATED_PAIRS:
        if type(part := pending.pop()) is tuple:
            repeated += id(part) in seen
            seen.add(id(part))
            pending += part
        elif type(part) is Record:
            pending.append(part.values)
        elif type(part) in (list, Bundle):
            return False
    return not pending


def _leaf_pattern(value: Value, leaves: list[Any]) -> Any:
    pattern = _atom_pattern(value)
    if type(pattern) is Unknown:
        leaves.append(value)
    return pattern


def _short(items: Sequence[Any]) -> Sequence[Any]:
    if len(items) > _LONGEST_TUPLE:
        raise Refusal(f"cannot compile this: a tuple has more than {_LONGEST_TUPLE} items; use a list or an array")
    return items


def _are_levels(items: list[Any]) -> bool:
    """Each string is compiled in, even of a boxed list. These fix their own order too, so boxing would only cost."""
    return all(type(item) is str for item in items) and all(a < b for a, b in pairwise(items))


@lru_cache(maxsize=256)
def _constant_list(levels: tuple[str, ...]) -> Given:
    return Given(packed([*levels, NIL]))


def _few(names: Sequence[str]) -> Sequence[str]:
    if len(names) > _MOST_FIELDS:
        raise Refusal(f"cannot compile this: a record has more than {_MOST_FIELDS} fields; use a list or an array")
    return names


def _atom_pattern(value: Value) -> Any:
    return _unknown(0) if type(value) is float else _unknown(value.ndim) if is_array(value) else value


def _list_pattern(items: list[Value], unrolling: bool) -> UnknownList:
    """A short list inside is unrolled only if the outer list is then uniform: all its items have one small shape."""
    if set(map(type, items)) == {float}:
        return UnknownList((_unknown(0),))
    patterns = {_item_pattern(item, unrolling) for item in items}
    if unrolling and (len(patterns) > 1 or any(map(_is_better_boxed, patterns))):
        return _list_pattern(items, unrolling=False)
    return UnknownList(tuple(sorted(patterns, key=repr)))


def _item_pattern(value: Value, unrolling: bool) -> Any:
    if type(value) is list:
        raise Refusal(f"cannot compile this: a list of more than {LONGEST_UNROLLED} items holds a procedure")
    if type(value) is Record:
        fields = value.as_dict()
        return Record.of({name: _item_pattern(fields[name], unrolling) for name in _few(value.names)})
    if type(value) is not tuple:
        return _atom_pattern(value)
    *items, end = parts = spread(value)
    if end is NIL and not (unrolling and len(items) <= LONGEST_UNROLLED):
        return _list_pattern(items, unrolling=False)
    return packed([_item_pattern(part, unrolling) for part in _short(parts)])


def _parts_of(pattern: Any) -> list[Any]:
    if type(pattern) is Record:
        return [part for field in items_of(pattern.values) for part in _parts_of(field)]
    return [*_parts_of(pattern[0]), *_parts_of(pattern[1])] if type(pattern) is tuple else [pattern]


def _unrolls(pattern: UnknownList) -> bool:
    """Whether the length of a list inside is part of it."""
    return any(type(item) in (tuple, Record) and NIL in _parts_of(item) for item in pattern.items)


def _is_better_boxed(item: Any) -> bool:
    """Unrolled lists that are large, or hold boxed ones, are no item shape. The compiler would lose their depth."""
    parts = _parts_of(item)
    return NIL in parts and (len(parts) > MOST_PAIRS_IN_AN_ITEM + 1 or UnknownList in map(type, parts))
