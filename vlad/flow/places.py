"""Where in the user's program the specialiser is, for errors and for `vlad explain`.

The rule is the evaluator's. A call is pending unless it is a tail call; but a tail call from the user's
text into the library stays pending while library code runs, so that an error there has a position.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from vlad.syntax.source import Obstacle, Span

Chain: TypeAlias = "tuple[Span, Chain] | None"


class Context(NamedTuple):
    """The calls that led to a body, from the start of the IR function that it is unfolded in."""

    pending: Chain = None  # innermost first
    entry: Span | None = None  # the tail call by which the user's text entered the library, while the library runs
    tail: bool = True  # whether the body's result is that of the IR function

    def chain(self) -> Chain:
        return (self.entry, self.pending) if self.entry else self.pending

    def trace(self) -> tuple[Span, ...]:
        spans, chain = [], self.chain()
        while chain:
            span, chain = chain
            spans.append(span)
        return tuple(spans)


class Place(NamedTuple):
    """A call or other form in a body. Its `span` is None in library text."""

    span: Span | None
    context: Context
    tail: bool = False
    owner: str = ""

    def within(self) -> Context:
        """The context of what runs while this is pending."""
        chain = self.context.chain()
        return Context((self.span, chain) if self.span else chain, None, False)

    def callee(self, library: bool) -> Context:
        """The context of the body that this call enters. `library` says whether that body is in library text."""
        if not self.tail:
            return self.within()
        context = self.context
        return Context(context.pending, (self.span or context.entry) if library else None, context.tail)

    def trace(self) -> tuple[Span, ...]:
        return self.within().trace()


class Refusal(Obstacle):
    """The program may be right, but this expression cannot be compiled."""


class EndlessNesting(Refusal):
    """Derivatives nest without bound, as far as the shapes can tell."""


class OutOfSteps(Refusal):
    """The analysis took more steps than it was allowed. It might succeed with more."""
