"""What the user is told when the compiler does not take some work, and the evaluator does it instead."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from vlad.driver.report import complain
from vlad.flow.places import Refusal
from vlad.syntax.source import Obstacle, Span

Warn: TypeAlias = Callable[[str, Span | None], None]


def warn_on_standard_error(message: str, span: Span | None) -> None:
    complain(f"{span}: warning: {message}" if span else f"warning: {message}")


@contextmanager
def compiler_faults() -> Iterator[None]:
    """Whatever stops the compiler comes out as an `Obstacle` that says whose fault it is."""
    try:
        yield
    except Obstacle:
        raise
    except MemoryError as error:
        raise Obstacle("this machine has too little memory for the compiler") from error
    except (ImportError, OSError) as error:
        raise Obstacle(f"the compiler cannot work on this machine: {_described(error)}") from error
    except Exception as error:
        from vlad.ir.nodes import CompilerBug

        raise CompilerBug(_described(error)) from error


def _described(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def place_of(obstacle: Obstacle, work: Span | None) -> Span | None:
    """The obstacle's place in the user's text, or else that of the work which met it."""
    return next((span for span in (obstacle.span, work) if span and not span.source.library), None)


class Warnings:
    """Gives each warning of one program once."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._given: set[Hashable] = set()

    def give(self, message: str, span: Span | None = None, about_span: bool = True) -> None:
        key = message, span if about_span else None
        if key not in self._given:
            self._given.add(key)
            self._warn(message, span)

    def left_to_evaluator(self, obstacle: Obstacle, work: Span | None) -> None:
        # A fault of the compiler's or of the machine's would be the same at every place.
        message = f"this work is left to the evaluator, which is far slower: {obstacle.message}"
        self.give(message, place_of(obstacle, work), about_span=isinstance(obstacle, Refusal))
