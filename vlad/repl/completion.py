"""What Tab offers: a name in scope, a command, or a file for `,load`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from vlad.manual.entries import comment_above, entries
from vlad.repl.commands import COMMANDS
from vlad.repl.session import Session

_NAME = re.compile(r"""[^\s()\[\]";']*""")
_FILE_TO_LOAD = re.compile(r'\s*,load\s+"?(.*)')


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
        start = _name_before_cursor(document)
        # The entry's own words stand in for its local names, since it cannot be expanded until it is whole.
        words = [word for word in _NAME.findall(document.text) if word[:1].isalpha() and word != start]
        for name in sorted(COMMANDS if start.startswith(",") else {*self._session.names(), *words}):
            if name.startswith(start):
                yield Completion(name, -len(start), display_meta=self._summary(name))

    def _summary(self, name: str) -> str:
        if name in COMMANDS:
            return COMMANDS[name].summary
        if name in self._session.defines:
            return comment_above(self._session.defines[name])
        return entries()[name].text.partition(". ")[0] if name in entries() else ""
