"""A program as it travels to another process, whose CPU may differ: as source, to be compiled there.

It needs none of its files there. The package holds the text of each definition, includes and all, and the
value of each that took work, such as reading a CSV file. So nothing runs again, and no effect is repeated.

A package names vlad's internal classes, which another version may not have. So it is opaque bytes to the pickle
that holds it, and its header is checked before it is opened. Until then a pickle names only `module._unpickled`,
`procedure._named_in`, `procedure._thawed_in` and `operators._applied`, and one from 0.1.0 also the class of an
operator. Those names must never change or move, or the check would not be reached.
"""

from __future__ import annotations

import pickle
from functools import lru_cache
from typing import Any, TypeAlias

from vlad import __version__
from vlad.api import locking
from vlad.api.session import Session, Step
from vlad.driver.tiering import needs_no_work
from vlad.syntax.reader import read
from vlad.syntax.source import VladError
from vlad.syntax.toplevel import Define, Include, claimed_keywords, expand
from vlad.values import reflect
from vlad.values.environment import Definition
from vlad.values.records import Record
from vlad.values.representation import Bundle, Value

# Pickle recurses on nesting, so a value is flattened into entries. Each is a maker, a label, and the places of
# the earlier entries that are its parts: (1 . 2) is [(None, 2.0, ()), (None, 1.0, ()), (tuple, None, (1, 0))].
Flattened: TypeAlias = list[tuple[Any, Any, tuple[int, ...]]]

_MOST_CACHED = 32
# The format tells apart packages that differ under one version of vlad.
_HEADER = f"vlad {__version__} format 2\n".encode()


class _Unpicklable(Exception):
    pass


def dump_session(session: Session) -> bytes:
    with locking.lock:
        if "package" not in session.memo:
            try:
                steps = [(step.form.span, _flattened_if_computed(step, session)) for step in session.steps]
                content = pickle.dumps((session.settings, steps))
            except RecursionError:
                content = pickle.dumps((session.settings, [(step.form.span, None) for step in session.steps]))
            session.memo["package"] = _HEADER + content
        package: bytes = session.memo["package"]
        return package


@lru_cache(_MOST_CACHED)
def load_session(package: bytes) -> Session:
    """A worker gets the same package with each task, and must compile only once."""
    if not package.startswith(_HEADER):
        remedy = "load the program from its source with this version, and pickle it again"
        raise VladError(f"cannot unpickle this: it was pickled by another version of vlad; {remedy}")
    settings, steps = pickle.loads(package[len(_HEADER) :])
    with locking.lock:
        session = Session(settings)
        written = [read(*span)[0] for span, _ in steps]
        session.program.loader.defined |= claimed_keywords(written)
        for syntax, (_, entries) in zip(written, steps, strict=True):
            (form,) = expand(syntax, session.program.loader.defined)
            assert not isinstance(form, Include)
            if isinstance(form, Define) and entries:
                session.define(form, _value(entries))
            else:
                session.perform([form])
        session.memo["package"] = package
    return session


def dump_definition(definition: Definition, session: Session) -> bytes:
    """For a procedure that has no name to be found by."""
    try:
        listed = definition.listed and _flattened(definition.listed, session)
        return pickle.dumps((_flattened(definition.value, session), definition.counts, listed))
    except _Unpicklable as reason:
        raise VladError(f"cannot pickle this procedure: it holds {reason}") from None
    except RecursionError:
        raise VladError("cannot pickle this procedure: its code nests too deeply; give it a top-level name") from None


@lru_cache(_MOST_CACHED)
def load_definition(content: bytes, session: Session) -> Definition:
    """Each session has its own, since a closure's code is tied to the first that runs it."""
    entries, counts, listed = pickle.loads(content)
    return Definition(_value(entries), counts, listed and _value(listed))


def _flattened_if_computed(step: Step, session: Session) -> Flattened | None:
    if not isinstance(step.form, Define) or needs_no_work(step.form.value):
        return None
    try:
        return _flattened(step.value, session)
    except _Unpicklable:
        return None


def _flattened(whole: Value, session: Session) -> Flattened:
    entries: Flattened = []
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
            placed[id(value)] = len(entries), value
            entries.append((maker, label, tuple([placed[id(part)][0] for part in parts])))
    return entries


def _opened(value: Value, session: Session) -> tuple[Any, Any, tuple[Value, ...]]:
    if type(value) is tuple:
        return tuple, None, value
    if type(value) is Record:
        return Record, value.names, (value.values,)
    if type(value) not in (list, Bundle):
        return None, value, ()
    match described := reflect.describe(value):
        case reflect.Plain(code, captured):
            if code.span.source in session.environment.guests:
                raise _Unpicklable("a procedure of another program")
            return reflect.Plain, code, captured
        case reflect.Builtin(name):
            return reflect.Builtin, name, ()
        case reflect.Forward() | reflect.Reverse():
            return type(described), None, tuple(described)
    raise _Unpicklable("a backpropagator")


def _value(entries: Flattened) -> Value:
    values: list[Value] = []
    for maker, label, places in entries:
        parts = tuple([values[place] for place in places])
        if maker is None or maker is tuple:
            values.append(parts if maker else label)
        elif maker is Record:
            values.append(Record(label, *parts))
        elif maker is reflect.Plain:
            values.append(reflect.build(maker(label, parts)))
        else:
            values.append(reflect.build(maker(*parts) if parts else maker(label)))
    return values[-1]
