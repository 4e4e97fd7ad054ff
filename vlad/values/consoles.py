"""Where a program's effects go: to the process's own streams, or to memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Protocol, TextIO


class Console(Protocol):
    def write_line(self, line: str) -> None: ...

    def read_token(self) -> str | None:
        """The next whitespace-separated word of input, or None at its end."""


class LineConsole(ABC):
    """Reads a line at a time, so that a program can answer its input as it comes."""

    def __init__(self) -> None:
        self._tokens: list[str] = []  # the rest of the line, last first

    @abstractmethod
    def _next_line(self) -> str:
        """It is empty at the end of input. Whoever writes the input may be waiting for the output, so flush that."""

    def read_token(self) -> str | None:
        while not self._tokens:
            if not (line := self._next_line()):
                return None
            self._tokens = line.split()[::-1]
        return self._tokens.pop()


class StreamConsole(LineConsole):
    def __init__(self, output: TextIO, input: TextIO | None) -> None:
        super().__init__()
        self._output, self._input = output, input

    def write_line(self, line: str) -> None:
        self._output.write(line + "\n")

    def _next_line(self) -> str:
        self._output.flush()
        return self._input.readline() if self._input else ""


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
