"""What a hot loop's head computes, and its test does not need, is done at the start of the step and after the loop.

That leaves one straight run a turn, which `speculate` checks once.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import blocks_of, free_variables, reachable


def lighten_heads(root: ir.Function) -> ir.Function:
    """Changes, in place, the functions that `effort` chose."""
    for function in reachable(root):
        if function.tuned:
            _lighten_within(function.body)
    return root


def _lighten_within(block: ir.Block) -> None:
    statements: list[ir.Statement] = []
    for statement in block.statements:
        for inner in blocks_of(statement):
            _lighten_within(inner)
        statements.append(statement)
        if type(statement) is ir.Loop:
            statements += _lighten(statement)
    block.statements = statements


def _lighten(loop: ir.Loop) -> list[ir.Statement]:
    """Move operations from the head to the step, and give them, to be done after the loop."""
    needed = free_variables([], loop.header.results)
    kept: list[ir.Statement] = []
    moved: list[ir.Statement] = []
    for statement in reversed(loop.header.statements):
        if type(statement) is ir.Op and statement.outs[0] not in needed:
            moved.append(statement)
        else:
            kept.append(statement)
            needed |= free_variables([statement])
    if moved:
        loop.header.statements = kept[::-1]
        copy = Rewriter(Builder())
        copy.code.open()
        loop.body = copy.finish(ir.Block([*moved[::-1], *loop.body.statements], loop.body.results), loop.outs)
    return moved[::-1]
