"""Source texts, positions in them, and the error that points at one."""

from __future__ import annotations

from typing import Any, NamedTuple

from vlad.syntax.failures import Failure


class Source:
    """A text under the name that errors give it. Errors never point into a `library` text."""

    __slots__ = ("first_line", "library", "name", "text")

    def __init__(self, name: str, text: str, library: bool = False, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.library = library
        self.first_line = first_line


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + self.source.first_line

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


# A name at this position is the library's, whatever the program has defined.
IN_LIBRARY = Span(Source("<library>", "", library=True), 0, 0)


class VladError(Exception):
    """A fault in a VLAD program. `calls` are the calls that led to it, innermost first."""

    def __init__(self, message: str | Failure, span: Span | None = None, calls: tuple[Span, ...] = ()) -> None:
        self.message = str(message)
        self.span = span
        self.calls = calls
        self._failure = message if isinstance(message, Failure) else None
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        # A failure stays behind, since its fields are values of the program, which may not pickle.
        return type(self), self.args, {name: value for name, value in vars(self).items() if name != "_failure"}

    @property
    def file(self) -> str | None:
        return self.span.source.name if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        return f"{self.span}: error: {self.message}" if self.span else f"error: {self.message}"


class NumericalError(VladError):
    """A numerical failure that no `attempt` caught: a singular or indefinite matrix, or a solver's not converging."""


class Obstacle(VladError):
    """The compiler does not take some work, which the evaluator could still do."""

    def again(self) -> Obstacle:
        """The same, without the traceback that keeps the compiler's frames alive."""
        fresh = type(self).__new__(type(self))
        VladError.__init__(fresh, self.message, self.span)
        return fresh


def failure_of(error: VladError) -> Failure | None:
    """The kind and fields of a run-time error. They are no part of the public API."""
    return error._failure
