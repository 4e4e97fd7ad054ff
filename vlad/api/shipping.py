"""A program as it travels to another process, whose CPU may differ: as source, to be compiled there.

It needs none of its files there. The package holds the text of each definition, includes and all, and the
value of each that took work, such as reading a CSV file. So nothing runs again, and no effect is repeated.
"""

from __future__ import annotations

import pickle
from functools import lru_cache
from typing import Any, TypeAlias

from vlad.api import turn
from vlad.api.session import Session, Step
from vlad.driver.tiering import needs_no_work
from vlad.syntax.reader import read
from vlad.syntax.source import VladError
from vlad.syntax.toplevel import Define, Include, expand
from vlad.values import reflect
from vlad.values.environment import Definition
from vlad.values.representation import Bundle, Value

# A value without nesting, which pickle would recurse on: each row is a maker, its label, and earlier rows.
Rows: TypeAlias = list[tuple[Any, Any, tuple[int, ...]]]

_KEPT = 32


class _Immovable(Exception):
    pass


def packed(session: Session) -> bytes:
    with turn.lock:
        if "package" not in session.memo:
            try:
                steps = [(step.form.span, _rows_if_computed(step, session)) for step in session.steps]
                session.memo["package"] = pickle.dumps((session.settings, steps))
            except RecursionError:
                steps = [(step.form.span, None) for step in session.steps]
                session.memo["package"] = pickle.dumps((session.settings, steps))
        package: bytes = session.memo["package"]
        return package


@lru_cache(_KEPT)
def unpacked(package: bytes) -> Session:
    """A worker gets the same package with each task, and must compile only once."""
    settings, steps = pickle.loads(package)
    with turn.lock:
        session = Session(settings)
        for span, rows in steps:
            (form,) = expand(read(*span)[0], session.program.loader.defined)
            assert not isinstance(form, Include)
            if isinstance(form, Define) and rows:
                session.define(form, _value(rows))
            else:
                session.perform([form])
        session.memo["package"] = package
    return session


def frozen(definition: Definition, session: Session) -> bytes:
    """For a procedure that has no name to be found by."""
    try:
        listed = definition.listed and _rows(definition.listed, session)
        return pickle.dumps((_rows(definition.value, session), definition.counts, listed))
    except _Immovable as reason:
        raise VladError(f"cannot pickle this procedure: it holds {reason}") from None
    except RecursionError:
        raise VladError("cannot pickle this procedure: its code nests too deeply; give it a top-level name") from None


@lru_cache(_KEPT)
def thawed(content: bytes, session: Session) -> Definition:
    """Each session has its own, since a closure's code is tied to the first that runs it."""
    rows, counts, listed = pickle.loads(content)
    return Definition(_value(rows), counts, listed and _value(listed))


def _rows_if_computed(step: Step, session: Session) -> Rows | None:
    if not isinstance(step.form, Define) or needs_no_work(step.form.value):
        return None
    try:
        return _rows(step.value, session)
    except _Immovable:
        return None


def _rows(whole: Value, session: Session) -> Rows:
    rows: Rows = []
    # By id, with each value kept alive so that no id is used twice.
    placed: dict[int, tuple[int, Value]] = {}
    pending = [(whole, *_opened(whole, session))]
    while pending:
        value, maker, label, parts = pending[-1]
        if missing := [part for part in parts if id(part) not in placed]:
            pending += [(part, *_opened(part, session)) for part in missing]
            continue
        pending.pop()
        if id(value) not in placed:
            placed[id(value)] = len(rows), value
            rows.append((maker, label, tuple([placed[id(part)][0] for part in parts])))
    return rows


def _opened(value: Value, session: Session) -> tuple[Any, Any, tuple[Value, ...]]:
    if type(value) is tuple:
        return tuple, None, value
    if type(value) not in (list, Bundle):
        return None, value, ()
    match described := reflect.describe(value):
        case reflect.Plain(code, captured):
            if code.span.source in session.environment.guests:
                raise _Immovable("a procedure of another program")
            return reflect.Plain, code, captured
        case reflect.Builtin(name):
            return reflect.Builtin, name, ()
        case reflect.Forward() | reflect.Reverse():
            return type(described), None, tuple(described)
    raise _Immovable("a backpropagator")


def _value(rows: Rows) -> Value:
    values: list[Value] = []
    for maker, label, places in rows:
        parts = tuple([values[place] for place in places])
        if maker is None or maker is tuple:
            values.append(parts if maker else label)
        elif maker is reflect.Plain:
            values.append(reflect.build(maker(label, parts)))
        else:
            values.append(reflect.build(maker(*parts) if parts else maker(label)))
    return values[-1]
