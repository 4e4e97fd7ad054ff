"""Makes a nest of a loop that does the work of two, as one named `let` over the rows and columns of a table does.

    loop i, j: while i < n:                      loop i, j: while i < n:
      if j < m: next i, j + 1        becomes       loop j: while j < m: next j + 1
      else:     next i + 1, 0                      next i + 1, 0

Each loop then has a counter of its own, and its updates are in no branch, so the adjoint can undo them.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import free_variables, needed_for, walk

# Those before the branch are done in both loops.
_MOST_REPEATED = 12


def separate_loops(body: ir.Block) -> ir.Block:
    for loop in walk(body.statements):
        if type(loop) is ir.While and (nested := _nested_body(loop)):
            loop.body = Rewriter(Builder()).copy(nested)
    return body


def _nested_body(loop: ir.While) -> ir.Block | None:
    if not loop.body.statements or type(branch := loop.body.statements[-1]) is not ir.If:
        return None
    before = loop.iteration[:-1]
    if len(before) > _MOST_REPEATED or any(type(s) is not ir.Op for s in before):
        return None
    if loop.body.results is None or branch.yes.results is None or branch.no.results is None:
        return None
    tested = free_variables(needed_for(before, loop.header.results or ()), loop.header.results)
    for inner, outer in branch.blocks, branch.blocks[::-1]:
        following = dict(zip(loop.outs, _following(loop, branch, inner), strict=True))
        changed = tuple([old for old, new in following.items() if new is not old])
        has_array = any(type(s) is ir.Op and s.name in ("load", "update") for s in walk(inner.statements))
        if has_array and changed and tested.keys().isdisjoint(changed):
            goes_on = ir.Op((ir.Var(ir.INT),), (*branch.args, ir.FALSE), "ine" if inner is branch.yes else "ieq")
            header = ir.Block([*before, goes_on], goes_on.outs)
            steps = ir.Block(inner.statements, tuple([following[old] for old in changed]))
            nested = ir.While(changed, changed, header, steps)
            return ir.Block([nested, *outer.statements], _following(loop, branch, outer))
    return None


def _following(loop: ir.While, branch: ir.If, arm: ir.Block) -> tuple[ir.Operand, ...]:
    """What the loop carries next, if this arm is taken."""
    given = dict[ir.Operand, ir.Operand](zip(branch.outs, arm.results or (), strict=True))
    return tuple([given.get(result, result) for result in loop.body.results or ()])
