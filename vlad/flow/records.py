"""The primitives on records, on abstract values.

The names of a record are its kind, and each field is one of its parts. So a field is found here, and leaves no code
behind, unless run time chooses among names or among kinds of record.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import PAIR_KIND, Family, Kind
from vlad.flow.places import Place
from vlad.flow.values import FALSE, NIL, Known, Node, Value, boolean, packed
from vlad.syntax.data import Symbol
from vlad.values import messages


def is_record(kind: Kind) -> bool:
    return kind.family is Family.RECORD


def _is_name(kind: Kind) -> bool:
    return kind.family is Family.DISCRETE and isinstance(kind.payload, Symbol | str)


def _name_of(kind: Kind) -> str:
    name: str = kind.payload.name if isinstance(kind.payload, Symbol) else kind.payload
    return name


def _each(emitter: Emitter, value: Value, wanted: Callable[[Kind], bool], then: Callable[[Known], Value]) -> Value:
    """`dispatch`, on a value whose kind is known to be wanted."""
    return emitter.dispatch(value, then, [kind for kind in emitter.possible(value) if wanted(kind)] or unreachable())


def made(emitter: Emitter, kind: Kind, values: Value) -> Node:
    """`values` is a list with an item for each name."""
    parts = []
    for _ in range(kind.arity):
        part, values = emitter.expect(values, PAIR_KIND, unreachable).parts
        parts.append(part)
    return Node(kind, tuple(parts))


def matched(emitter: Emitter, record: Value, names: Sequence[str], fail: Callable[[], NoReturn]) -> list[Value]:
    """The fields of these names, after a check that it has them all."""

    def fits(kind: Kind) -> bool:
        return is_record(kind) and all(name in kind.payload for name in names)

    def named(name: str) -> Value:
        return _each(emitter, record, fits, lambda known: known.parts[known.kind.payload.index(name)])

    emitter.require(emitter.test(record, fits), fail)
    return [named(name) for name in names]


def _require(emitter: Emitter, who: str, wanted: str, holds: Callable[[Kind], bool], value: Value, at: Place) -> None:
    test = emitter.test(value, holds)
    emitter.require(test, lambda: emitter.fail(at, messages.wrong_type, who, wanted, value, at.owner))


def _at_field(
    emitter: Emitter, who: str, record: Value, name: Value, at: Place, then: Callable[[Known, int], Value]
) -> Value:
    def found(known: Known, text: str) -> Value:
        if text not in known.kind.payload:
            emitter.fail(at, messages.no_field, who, text, known.kind.payload)
        return then(known, known.kind.payload.index(text))

    def in_record(known: Known) -> Value:
        return _each(emitter, name, _is_name, lambda chosen: found(known, _name_of(chosen.kind)))

    _require(emitter, who, "record", is_record, record, at)
    _require(emitter, who, messages.FIELD_NAME, _is_name, name, at)
    return _each(emitter, record, is_record, in_record)


def field(emitter: Emitter, at: Place, record: Value, name: Value) -> Value:
    return _at_field(emitter, "field", record, name, at, lambda known, place: known.parts[place])


def with_field(emitter: Emitter, at: Place, record: Value, name: Value, value: Value) -> Value:
    def replaced(known: Known, place: int) -> Value:
        return Node(known.kind, (*known.parts[:place], value, *known.parts[place + 1 :]))

    return _at_field(emitter, "record-with", record, name, at, replaced)


def names(emitter: Emitter, at: Place, record: Value) -> Value:
    def symbols(known: Known) -> Value:
        return packed([*[Node(emitter.kinds.get(Family.DISCRETE, Symbol(name))) for name in known.kind.payload], NIL])

    _require(emitter, "record-names", "record", is_record, record, at)
    return _each(emitter, record, is_record, symbols)


def fields(emitter: Emitter, record: Value) -> Value:
    return _each(emitter, record, is_record, lambda known: packed([*known.parts, NIL]))


def with_fields(emitter: Emitter, record: Value, values: Value) -> Value:
    return _each(emitter, record, is_record, lambda known: made(emitter, known.kind, values))


def has_field(emitter: Emitter, record: Value, name: Value) -> Value:
    def in_record(known: Known) -> Value:
        if not is_record(known.kind):
            return FALSE
        return boolean(emitter.test(name, lambda kind: _is_name(kind) and _name_of(kind) in known.kind.payload))

    return emitter.dispatch(record, in_record)


def same_names(emitter: Emitter, record: Value, other: Value) -> Value:
    return _each(emitter, record, is_record, lambda known: boolean(emitter.test(other, lambda k: k is known.kind)))
