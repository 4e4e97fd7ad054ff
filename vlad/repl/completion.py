"""What Tab offers: a name in scope, the name of a field, a command, or a file for `,load`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from vlad.manual.entries import comment_above, entries
from vlad.repl.commands import COMMANDS
from vlad.repl.fields import field_names
from vlad.repl.session import Session
from vlad.syntax.reader import reads_as_name
from vlad.values.printer import show

_NAME = re.compile(r"""[^\s()\[\]";']*""")
_FILE_TO_LOAD = re.compile(r'\s*,load\s+"?(.*)')
_FIELD_TO_READ = re.compile(r"""[(\[]field\s+([^\s()\[\]]+)\s+(?:'([^\s()\[\]]*)|"([^"]*))\Z""")


def _name_before_cursor(document: Document) -> str:
    found = _NAME.match(document.current_line_before_cursor[::-1])
    return found[0][::-1] if found else ""


class ScopeCompleter(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if file := _FILE_TO_LOAD.fullmatch(document.text_before_cursor):
            yield from PathCompleter(expanduser=True).get_completions(Document(file[1]), complete_event)
            return
        if read := _FIELD_TO_READ.search(document.text_before_cursor):
            yield from self._fields_of(*read.groups())
            return
        start = _name_before_cursor(document)
        # The entry's own words stand in for its local names, since it cannot be expanded until it is whole.
        words = [word for word in _NAME.findall(document.text) if word[:1].isalpha() and word != start]
        words += filter(reads_as_name, field_names(self._session))
        for name in sorted(COMMANDS if start.startswith(",") else {*self._session.names(), *words}):
            if name.startswith(start):
                yield Completion(name, -len(start), display_meta=self._summary(name))

    def _fields_of(self, record: str, symbol: str | None, string: str | None) -> Iterator[Completion]:
        """One of `symbol` and `string` is the start of the name."""
        start = symbol or string or ""
        for name in sorted(field_names(self._session, record)):
            if name.startswith(start):
                written = f"'{name}" if symbol is not None and reads_as_name(name) else show(name)
                yield Completion(written, -len(start) - 1, display=name)

    def _summary(self, name: str) -> str:
        if name in COMMANDS:
            return COMMANDS[name].summary
        if name in self._session.defines:
            return comment_above(self._session.defines[name])
        return entries()[name].text.partition(". ")[0] if name in entries() else ""
