"""Tests a derivative now and then, and after its loop, where the loop adds it into a real that it carries.

    loop v: a = assume_finite p; next v + h * a      becomes      loop v: next v + h * p;  assume_finite v

Once such a real is not finite it stays so. Meanwhile the loop does no harm if it only computes. But it might never end,
so the real is also tested every so many iterations.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import reachable

_PERIOD = ir.constant(ir.INT, 4096)
_PROPAGATING = ops.having(ops.Trait.PROPAGATES_NAN) | {"assume_finite"}
_HARMLESS = ops.having(ops.Memory.NONE)


def defer_guards(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        if function.attributes.hot:
            _defer_within(function.body)
    return root


def _defer_within(block: ir.Block) -> None:
    """A parallel loop is left alone, since in lanes one guard serves many iterations."""
    statements: list[ir.Statement] = []
    for statement in block.statements:
        for inner in () if type(statement) is ir.Parallel else statement.blocks:
            _defer_within(inner)
        statements.append(statement)
        if type(statement) is ir.While:
            statements += _defer(statement)
    block.statements = statements


def _defer(loop: ir.While) -> list[ir.Statement]:
    """Change the loop, and give the marks that are to follow it."""
    steps = [s for s in loop.iteration if type(s) is ir.Op and s.name in _HARMLESS]
    if len(steps) < len(loop.iteration) or loop.body.results is None:
        return []
    # The marks of a header stay, since the last one's values reach nothing that is carried.
    marks = [op for op in steps[len(loop.header.statements) :] if op.name == "assume_finite"]
    if not marks:
        return []
    tracked = [*loop.outs, *[mark.outs[0] for mark in marks]]
    masks, pending, witnesses = _spoilt_by(steps, tracked), (1 << len(tracked)) - (1 << len(loop.outs)), []
    for place, following in enumerate(loop.body.results):
        mask = masks.get(following, 0)
        if following.type == ir.REAL and mask >> place & 1 and mask & pending:
            witnesses.append(loop.outs[place])
            pending &= ~mask
    for place, mark in enumerate(marks, len(loop.outs)):
        mark.name = mark.name if pending >> place & 1 else "copy"
    if witnesses:
        _test_now_and_then(loop, witnesses)
    return _marks_of(witnesses)


def _spoilt_by(steps: Sequence[ir.Op], tracked: Sequence[ir.Var]) -> dict[ir.Operand, int]:
    """For each real, a mask of those tracked ones that cannot be infinite or NaN unless it is."""
    masks: dict[ir.Operand, int] = {x: 1 << place for place, x in enumerate(tracked)}
    for op in steps:
        for arg in op.args if op.name in _PROPAGATING else ():
            masks[op.outs[0]] = masks.get(op.outs[0], 0) | masks.get(arg, 0)
    return masks


def _marks_of(reals: Sequence[ir.Var]) -> list[ir.Statement]:
    return [ir.Op((ir.Var(ir.REAL),), (x,), "assume_finite") for x in reals]


def _test_now_and_then(loop: ir.While, witnesses: Sequence[ir.Var]) -> None:
    left, is_due, fewer, following = ir.fresh([ir.INT] * 4)
    loop.outs, loop.args = (*loop.outs, left), (*loop.args, _PERIOD)
    loop.body.statements += [
        ir.Op((fewer,), (left, ir.TRUE), "isub"),
        ir.Op((is_due,), (fewer, ir.FALSE), "ieq"),
        ir.If((following,), (is_due,), ir.Block(_marks_of(witnesses), (_PERIOD,)), ir.Block([], (fewer,))),
    ]
    loop.body.results = (*(loop.body.results or ()), following)
