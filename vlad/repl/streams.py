"""Standard input and output, which the REPL shares with the program that it runs."""

from __future__ import annotations

import os
import select
import sys

from vlad.values.consoles import LineConsole

_SECONDS_BETWEEN_LOOKS = 0.1
_CHUNK_BYTES = 1 << 16


class Streams(LineConsole):
    """A `Console` that still works after an end of input, and after Ctrl-C in the middle of a read."""

    def __init__(self) -> None:
        super().__init__()
        self.lines_read = 0
        self._unread = bytearray()
        self._abandonments = 0

    def write_line(self, line: str) -> None:
        sys.stdout.write(line + "\n")

    def _next_line(self) -> str:
        return self.read_line().decode("utf-8-sig", "backslashreplace")

    def read_line(self) -> bytes:
        """With its line end. It is empty at the end of input."""
        while not (end := self._unread.find(b"\n") + 1):
            if not (chunk := self._wait_for_chunk()):
                end = len(self._unread)
                break
            self._unread += chunk
        line = bytes(self._unread[:end])
        del self._unread[:end]
        self.lines_read += bool(line)
        return line

    def abandon_reading(self) -> None:
        """Compiled code reads on a thread that Ctrl-C does not reach. Left waiting, it would take the next entry."""
        self._abandonments += 1
        self._tokens = []

    def _wait_for_chunk(self) -> bytes:
        if sys.stdin is None:
            return b""
        # Whoever writes the input may be waiting to see the output.
        sys.stdout.flush()
        abandonments = self._abandonments
        while True:
            ready, _, _ = select.select([sys.stdin], [], [], _SECONDS_BETWEEN_LOOKS)
            if abandonments != self._abandonments:
                raise KeyboardInterrupt
            if ready:
                return os.read(sys.stdin.fileno(), _CHUNK_BYTES)
