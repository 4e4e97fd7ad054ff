"""The bets on which array code is compiled, and the guards that test them.

There are two kinds of bet: that nothing in a parallel loop fails, and that no length turns out to
be a special one. Checks may then be moved, merged and done in lanes. Where a bet is lost the code
*retreats*: the engine compiles the expression without that bet, and runs it again.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.traversal import blocks_of

if TYPE_CHECKING:
    from vlad.ir.builder import Builder

# The bet that every other depends on. Without it, whatever may fail runs in the order written.
NOTHING_FAILS = "nothing fails"


class Deoptimise(NamedTuple):
    """The site of an effect that gives up the run."""

    assumption: Hashable = NOTHING_FAILS
    action: Action = Action.DEOPTIMISE
    fatal: bool = True

    @property
    def arguments(self) -> tuple[Hashable]:
        return (self.assumption,)

    def __str__(self) -> str:
        return self.action.value


def deoptimise(assumption: Hashable = NOTHING_FAILS) -> ir.Block:
    return ir.Block([ir.Host((), (), Deoptimise(assumption), ())], None)


def guard(code: Builder, holds: ir.Operand, assumption: Hashable = NOTHING_FAILS) -> None:
    """Go on only if `holds` is true, and otherwise retreat."""
    if not code.truth(holds):
        code.branch(holds, ir.Block([], ()), deoptimise(assumption))


def is_check(statement: ir.Statement) -> bool:
    """Whether it is a test with nothing to do but fail."""
    if type(statement) is not ir.If or statement.outs:
        return False
    yes, no = statement.yes, statement.no
    return any(a.results is None and b.results is not None and not b.statements for a, b in ((yes, no), (no, yes)))


def is_guard(statement: ir.Statement) -> bool:
    return is_check(statement) and any(map(_only_deoptimises, blocks_of(statement)))


def _only_deoptimises(block: ir.Block) -> bool:
    return [type(s) is ir.Host and type(s.site) is Deoptimise for s in block.statements] == [True]


def unchecked(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """For code that has run once already, and passed."""

    def block(old: ir.Block) -> ir.Block:
        return old if old.results is None else ir.Block(unchecked(old.statements), old.results)

    kept: list[ir.Statement] = []
    for s in statements:
        if type(s) is ir.Loop:
            kept.append(ir.Loop(s.outs, s.args, block(s.header), block(s.body), s.parallel))
        elif not is_check(s):
            kept.append(ir.If(s.outs, s.args, block(s.yes), block(s.no)) if type(s) is ir.If else s)
    return kept


def deoptimising(block: ir.Block) -> ir.Block:
    """For code that cannot tell which turn would have failed first."""
    if block.results is None:
        return block if _only_deoptimises(block) else deoptimise()
    statements = [
        replace(s, yes=deoptimising(s.yes), no=deoptimising(s.no))
        if type(s) is ir.If
        else replace(s, header=deoptimising(s.header), body=deoptimising(s.body))
        if type(s) is ir.Loop
        else s
        for s in block.statements
    ]
    return ir.Block(statements, block.results)
