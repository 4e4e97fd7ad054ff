"""What a hot loop's head computes, and its test does not need, is done at the start of the step and after the loop.

That leaves one straight run a turn, which `speculate` checks once.
"""

from __future__ import annotations

from vlad.ir.builder import Builder
from vlad.ir.nodes import (
    Block,
    Function,
    Loop,
    Op,
    Statement,
    blocks_of,
    free_variables,
    reachable,
)
from vlad.ir.rewriter import Rewriter


def lighten_heads(root: Function) -> Function:
    """Changes, in place, the functions that `effort` chose."""
    for function in reachable(root):
        if function.tuned:
            _lighten_within(function.body)
    return root


def _lighten_within(block: Block) -> None:
    statements: list[Statement] = []
    for statement in block.statements:
        for inner in blocks_of(statement):
            _lighten_within(inner)
        statements.append(statement)
        if type(statement) is Loop:
            statements += _lighten(statement)
    block.statements = statements


def _lighten(loop: Loop) -> list[Statement]:
    """Move operations from the head to the step, and give them, to be done after the loop."""
    needed = free_variables([], loop.head.results)
    kept: list[Statement] = []
    moved: list[Statement] = []
    for statement in reversed(loop.head.statements):
        if type(statement) is Op and statement.outs[0] not in needed:
            moved.append(statement)
        else:
            kept.append(statement)
            needed |= free_variables([statement])
    if moved:
        loop.head.statements = kept[::-1]
        copy = Rewriter(Builder())
        copy.code.open()
        loop.step = copy.finish(Block([*moved[::-1], *loop.step.statements], loop.step.results), loop.outs)
    return moved[::-1]
