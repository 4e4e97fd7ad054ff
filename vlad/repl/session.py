"""A program that grows an entry at a time, and outlives its errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from vlad.driver.library import public_names
from vlad.driver.loader import Form, Loader
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.data import VOID
from vlad.syntax.expander import KEYWORDS
from vlad.syntax.reader import Syntax
from vlad.syntax.source import Source, Span
from vlad.syntax.toplevel import ARROW, Define, with_expectations
from vlad.values.consoles import Console
from vlad.values.printer import show


class Session:
    def __init__(self, console: Console, settings: Settings, include_folders: Sequence[str] = ()) -> None:
        self.console = console
        self.program = Program(console, settings, include_folders)
        # The latest define of each of the user's names.
        self.defines: dict[str, Span] = {}

    def names(self) -> list[str]:
        """All that are in scope, the user's first."""
        return list(dict.fromkeys([*self.defines, *public_names(), *KEYWORDS]))

    def run(self, written: list[Syntax], source: Source) -> None:
        """Run the forms, and print their values."""
        # An expectation on a line of its own belongs to the entry before.
        if len(written) > 1 and written[0].name == ARROW:
            written = written[2:]
        with self._forgetting_failure():
            self._perform(self.program.loader.expand([form for form, _ in with_expectations(written)], source))

    def load(self, path: str) -> None:
        """Run a file, and what it includes, even if they have run before: any of them may have been edited."""
        with self._forgetting_failure():
            loader = self.program.loader = Loader(self.program.loader.include_folders)
            loader.defined.update(self.defines)
            self._perform(loader.load(loader.open(path)))

    def _perform(self, forms: list[Form]) -> None:
        for form in forms:
            value = self.program.perform(form)
            if isinstance(form, Define):
                self.defines[form.name] = form.span
            if value is not VOID:
                self.console.write_line(show(value))

    @contextmanager
    def _forgetting_failure(self) -> Iterator[None]:
        """An include that failed may be tried again, and a define that never ran hides no keyword."""
        before = self.program.loader.copy()
        try:
            yield
        except BaseException:
            before.defined.update(self.defines)
            self.program.loader = before
            raise
