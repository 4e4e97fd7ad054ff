"""Earlier entries, kept in a file between sessions."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit.history import FileHistory


class LenientHistory(FileHistory):
    """Where the file cannot be read or written, the history lasts for this session alone."""

    def __init__(self) -> None:
        self._path = Path(os.environ.get("VLAD_HISTORY") or platformdirs.user_state_path("vlad") / "history")
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            super().store_string(string)
