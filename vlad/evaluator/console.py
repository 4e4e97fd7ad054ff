"""Where a program's effects go."""

from __future__ import annotations

from typing import Protocol


class Console(Protocol):
    def write_line(self, line: str) -> None: ...

    def read_token(self) -> str | None:
        """The next whitespace-separated word of input, or None at its end."""
