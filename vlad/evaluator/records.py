"""The evaluator's steps on records.

A field is read or replaced at the front of the record's list, where it is the car of a pair:

    (field r 'c)   =>   i = place of c in r;  l = the list of r;  m = to_front (l, i);  c, _ = m

`to_front` and `from_front` only rearrange, and treat a shadow as they do a list. So each is its own derivative, and
the transpose of the other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from vlad.evaluator import steps as st
from vlad.evaluator.builder import Builder
from vlad.evaluator.invocation import Handler, Invocation
from vlad.evaluator.steps import Atom, Const, Site, Var
from vlad.primitives.ieee import ABSENT
from vlad.syntax.data import NIL, Symbol, packed
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.records import Record
from vlad.values.representation import Value


def to_front(items: Any, place: int) -> Any:
    *earlier, chosen, rest = _opened(items, place + 1)
    return packed([chosen, *earlier, rest])


def from_front(items: Any, place: int) -> Any:
    chosen, *earlier, rest = _opened(items, place + 1)
    return packed([*earlier, chosen, rest])


def _opened(items: Any, count: int) -> list[Any]:
    """So many items of a list or its shadow, and then the rest."""
    run = []
    for _ in range(count):
        item, items = items if type(items) is tuple else (ABSENT, ABSENT)
        run.append(item)
    run.append(items)
    return run


def _name_of(name: Value) -> Value:
    return name.name if type(name) is Symbol else name


def _place(who: str, owner: str, record: Value, given: Value) -> int:
    if type(record) is not Record:
        raise Fault(messages.wrong_type(who, "record", record, owner))
    if type(name := _name_of(given)) is not str:
        raise Fault(messages.wrong_type(who, messages.FIELD_NAME, given, owner))
    if name not in record.names:
        raise Fault(messages.no_field(who, name, record.names))
    return record.names.index(name)


def has_fields(value: Value, names: Sequence[str]) -> bool:
    return type(value) is Record and all(name in value.names for name in names)


def _has_field(value: Value, name: Value) -> bool:
    return has_fields(value, [_name_of(name)])


def _same_names(record: Record, other: Value) -> bool:
    return type(other) is Record and record.names == other.names


def _symbols(record: Record) -> Value:
    return packed([*map(Symbol, record.names), NIL])


def made(builder: Builder, names: tuple[str, ...], values: Atom) -> Atom:
    if isinstance(values, Const):
        return Const(Record(names, values.value))
    return builder.apply(Record, Const(names), values, carries=1)


def _fields(builder: Builder, record: Atom) -> Atom:
    return builder.apply("{0}.values", record, carries=0)


def _with_fields(builder: Builder, record: Atom, values: Atom) -> Atom:
    return builder.apply("Record({0}.names, {1})", record, values, carries=1)


def _moved(builder: Builder, items: Atom, place: Atom, forth: Any = to_front, back: Any = from_front) -> Atom:
    result = Var()
    builder.steps.append(st.Apply((result,), (items, place), forth, carries=0, transpose=back))
    return result


def field(builder: Builder, record: Atom, name: Atom, site: Site, owner: str = "") -> Atom:
    if isinstance(record, Const) and isinstance(name, Const):
        text = _name_of(name.value)
        if type(text) is str and has_fields(record.value, [text]):
            return Const(record.value.as_dict()[text])
    place = builder.apply(_place, Const("field"), Const(owner), record, name, site=site)
    return builder.halves(_moved(builder, _fields(builder, record), place))[0]


def _with_field(use: Invocation, record: Atom, name: Atom, value: Atom) -> Atom:
    builder = use.builder
    place = builder.apply(_place, Const("record-with"), Const(use.owner), record, name, site=use.site)
    _, others = builder.halves(_moved(builder, _fields(builder, record), place))
    return _with_fields(builder, record, _moved(builder, builder.cons(value, others), place, from_front, to_front))


def _record_names(use: Invocation, record: Atom) -> Atom:
    def complain(value: Value) -> Any:
        return messages.wrong_type(use.name, "record", value, use.owner)

    use.builder.require(st.IS_RECORD, record, complain, [record], use.site)
    return use.builder.apply(_symbols, record)


RECORD_HANDLERS: Final[dict[str, Handler]] = {
    "record?": lambda use, x: use.builder.test(st.IS_RECORD, x),
    "field": lambda use, record, name: field(use.builder, record, name, use.site, use.owner),
    "record-names": _record_names,
    "%with-field": _with_field,
    "%fields": lambda use, record: _fields(use.builder, record),
    "%with-fields": lambda use, record, values: _with_fields(use.builder, record, values),
    "%has-field?": lambda use, record, name: use.builder.apply(_has_field, record, name),
    "%same-names?": lambda use, record, other: use.builder.apply(_same_names, record, other),
}
