"""One use of a primitive, as the code that writes its steps sees it, and the unpacking of its argument."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import IS_NULL, IS_PAIR, Atom, Site
from vlad.syntax.data import packed
from vlad.syntax.failures import Failure
from vlad.values import messages
from vlad.values.representation import LinkedCode, Value


class Invocation(NamedTuple):
    """One use of a primitive. `call` writes a tail call from it.

    `speculative` is the code that is being translated, if it may speculate that a last operand is one operand and not
    a run. Until its linker allows arrays, it also speculates that every operand is a real.
    """

    builder: Builder
    name: str
    arguments: Sequence[Atom]
    site: Site
    call: Callable[[Atom, Sequence[Atom]], Atom]
    owner: str = ""
    speculative: LinkedCode | None = None

    def argument(self) -> Atom:
        return self.builder.pack(self.arguments)

    def exactly(self, count: int) -> list[Atom]:
        """The argument as so many operands, of which the last takes the rest."""
        rest = self.argument()
        complain, evidence = packing(
            partial(messages.wrong_arguments, self.name, count, count, owner=self.owner), self.arguments, rest
        )
        if count == 0:
            self.builder.require(IS_NULL, rest, complain, evidence, self.site)
            return []
        return unpacked(self.builder, [rest], count, complain, evidence, self.site)


# It writes the steps of a primitive, and is passed an `Invocation` and as many operands as the row says.
Handler: TypeAlias = Callable[..., Atom]


def packing(
    complain: Callable[[Value], Failure], arguments: Sequence[Atom], argument: Atom
) -> tuple[Callable[..., Failure], Sequence[Atom]]:
    """A complaint about a packed argument, and its evidence, such that a short one is packed only on failure."""
    if not 1 < len(arguments) <= 8:
        return complain, [argument]
    return lambda *run: complain(packed(run)), arguments


def unpacked(
    builder: Builder,
    run: list[Atom],
    count: int,
    complain: Callable[..., Failure],
    evidence: Sequence[Atom],
    site: Site,
) -> list[Atom]:
    while len(run) < count:
        builder.require(IS_PAIR, run[-1], complain, evidence, site)
        run[-1:] = builder.halves(run[-1])
    return run
