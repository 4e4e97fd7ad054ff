"""The names of fields that a session knows, for completion."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Final

from vlad.repl.session import Session
from vlad.syntax.reader import Syntax, read
from vlad.values.records import Record
from vlad.values.representation import Value

# Of each value, since one may be a data set, and a key has been pressed.
_MOST_PARTS: Final = 1000


def field_names(session: Session, record: str = "") -> set[str]:
    """Those of the top-level `record`, if there is one. Otherwise all that the definitions hold or write."""
    values = {name: definition.value for name, definition in session.program.environment.user.items()}
    if type(values.get(record)) is Record:
        return set(values[record].names)
    spans = [span for span in session.defines.values() if not span.source.library]
    forms = [form for span in spans if "record" in span.source.text[span.start : span.end] for form in read(*span)]
    return {*_written(forms), *[name for value in values.values() for name in _held(value)]}


def _held(value: Value) -> Iterator[str]:
    pending = deque([value])
    for _ in range(_MOST_PARTS):
        if not pending:
            return
        if type(part := pending.popleft()) is Record:
            yield from part.names
            pending.append(part.values)
        elif type(part) is tuple:
            pending += part


def _written(forms: Iterable[Syntax]) -> Iterator[str]:
    pending = list(forms)
    while pending:
        form = pending.pop()
        pending += form.items
        if form.head == "record":
            yield from filter(None, [part.name or part.head for part in form.items[1:]])
