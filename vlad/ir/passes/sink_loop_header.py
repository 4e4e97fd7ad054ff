"""Moves what a hot loop's header computes, and its test does not need, to the start of the body and to after the loop.

    loop: y = f x; while x < n: next g y      becomes      loop: while x < n: y = f x; next g y;  then y = f x

That leaves one straight run in each iteration, which LLVM can schedule as a whole.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import free_variables, reachable, replace_loops


def sink_loop_header(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        if function.attributes.hot:
            replace_loops(function.body, lambda loop: [loop, *(_sink(loop) if type(loop) is ir.While else ())])
    return root


def _sink(loop: ir.While) -> list[ir.Statement]:
    """Move operations from the header to the body, and give them, to be done after the loop."""
    needed = free_variables([], loop.header.results)
    staying: list[ir.Statement] = []
    moved: list[ir.Statement] = []
    for statement in reversed(loop.header.statements):
        if type(statement) is ir.Op and statement.outs[0] not in needed:
            moved.append(statement)
        else:
            staying.append(statement)
            needed |= free_variables([statement])
    if moved:
        loop.header.statements = staying[::-1]
        body = ir.Block([*moved[::-1], *loop.body.statements], loop.body.results)
        loop.body = Rewriter(Builder()).copy(body, loop.outs)
    return moved[::-1]
