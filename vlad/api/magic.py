"""The `%%vlad` cell magic. The cells of one notebook are one program."""

from __future__ import annotations

from typing import Any

from vlad.api import locking
from vlad.api.module import Module, text_source
from vlad.api.session import CONSOLE, Session
from vlad.driver.report import render
from vlad.driver.tiering import Settings
from vlad.syntax.data import VOID
from vlad.syntax.source import VladError
from vlad.values.printer import show
from vlad.values.representation import Value


class _CellError(VladError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in the place of a Python traceback."""
        return render(self).splitlines()


def register(shell: Any) -> None:
    session = Session(Settings())

    def vlad(line: str, cell: str) -> None:
        """Run the cell as VLAD. `%%vlad NAME` also binds the Python variable NAME to the notebook's definitions."""
        try:
            if name := line.strip():
                if not name.isidentifier():
                    raise VladError(f"%%vlad takes the name of one Python variable, but got {name}")
                shell.user_ns[name] = Module(session)
            with locking.lock:
                source = text_source(cell, f"<cell {len(session.sources) + 1}>")
                session.sources.add(source)
                session.perform(session.program.loader.load(source), _show)
        except VladError as error:
            raise _CellError(error.message, error.span, error.calls) from None

    shell.register_magic_function(vlad, "cell")


def _show(value: Value) -> None:
    if value is not VOID:
        CONSOLE.write_line(show(value))
