"""Where a program's effects go: to the process's own streams, or to memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol, TextIO


class Console(Protocol):
    def write_line(self, line: str) -> None: ...

    def read_token(self) -> str | None:
        """The next whitespace-separated word of input, or None at its end."""


class StreamConsole:
    """Reads a line at a time, so that a program can answer its input as it comes."""

    def __init__(self, output: TextIO, input: TextIO | None) -> None:
        self._output = output
        self._tokens = iter(()) if input is None else self._read_tokens(input)

    def write_line(self, line: str) -> None:
        self._output.write(line + "\n")

    def read_token(self) -> str | None:
        return next(self._tokens, None)

    def _read_tokens(self, input: TextIO) -> Iterator[str]:
        while True:
            # Whoever writes the input may be waiting to see the output.
            self._output.flush()
            line = input.readline()
            if not line:
                return
            yield from line.split()


class MemoryConsole:
    def __init__(self, tokens: Iterable[str] = ()) -> None:
        self.reset(tokens)

    def reset(self, tokens: Iterable[str] = ()) -> None:
        self.lines: list[str] = []
        self._tokens = iter(tokens)

    def write_line(self, line: str) -> None:
        self.lines.append(line)

    def read_token(self) -> str | None:
        return next(self._tokens, None)
