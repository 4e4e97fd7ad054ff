"""The assumptions on which array code is compiled, and the guards that test them.

There are three kinds: that nothing in a parallel loop fails, that no length turns out to be a special one, and that
each derivative is finite. A *check* is a branch with nothing to do but fail. Under the first assumption checks may be
moved, merged and done in lanes, since it no longer matters which would have failed first. A *guard* is a check that
*deoptimises*: it gives up the run, and the engine compiles the expression again with that assumption disabled. So the
error that the user sees is the evaluator's.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.actions import Action, Site
from vlad.ir.traversal import failing_arm, with_blocks

if TYPE_CHECKING:
    from vlad.ir.builder import Builder

# Every other assumption depends on this one. Without it, whatever may fail runs in the order written.
NOTHING_FAILS = "nothing fails"
# Without this one, derivatives are careful: see `partials`.
FINITE_DERIVATIVES = "derivatives are finite"
# Without this one, nothing that names the size of an array leaves a sequential loop or a branch: see `guard_sizes`.
SIZES_HOLD = "the lengths that a loop finds equal are so before it"


class Schema(NamedTuple):
    """A file's columns: the name of each, and its levels if it is text. As an assumption, that the file has others."""

    path: str
    fields: tuple[tuple[str, tuple[str, ...] | None], ...]


def deoptimise(assumption: Hashable = NOTHING_FAILS) -> ir.Block:
    return ir.Block([ir.Host((), (), Site(Action.DEOPTIMISE, (assumption,)), ())], None)


def guard(code: Builder, holds: ir.Operand, assumption: Hashable = NOTHING_FAILS) -> None:
    """Go on only if `holds` is true, and otherwise deoptimise."""
    if not code.truth(holds):
        code.branch(holds, ir.Block([], ()), deoptimise(assumption))


def is_check(statement: ir.Statement) -> bool:
    failing = None if statement.outs else failing_arm(statement)
    return failing is not None and all(arm is failing or not arm.statements for arm in statement.blocks)


def is_guard(statement: ir.Statement) -> bool:
    return is_check(statement) and any(map(_only_deoptimises, statement.blocks))


def _only_deoptimises(block: ir.Block) -> bool:
    return [type(s) is ir.Host and s.site.action is Action.DEOPTIMISE for s in block.statements] == [True]


def unchecked(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Without the checks, for code that has run once already and passed them."""

    def block(old: ir.Block) -> ir.Block:
        return old if old.results is None else ir.Block(unchecked(old.statements), old.results)

    return [with_blocks(s, block) for s in statements if not is_check(s)]


def deoptimising(block: ir.Block) -> ir.Block:
    """With each failure made a deoptimisation, for code that cannot tell which iteration would have failed first."""
    if block.results is None:
        return block if _only_deoptimises(block) else deoptimise()
    return ir.Block([with_blocks(s, deoptimising) for s in block.statements], block.results)
