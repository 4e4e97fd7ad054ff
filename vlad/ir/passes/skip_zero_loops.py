"""Skips the loops that would only add zeros, where a maximum has left most sensitivities at zero.

    t = %wins d best;  parallel j: store_add g j (t * x[j])      becomes      if t is not 0: parallel j: ...

A zero has derivatives of its own, so this waits until none will be taken.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.parallel import uses_arrays
from vlad.ir.traversal import reachable, walk

_ZERO_IF_FIRST, _ZERO_IF_LAST = ops.having(ops.Trait.ZERO_IF_FIRST), ops.having(ops.Trait.ZERO_IF_LAST)


def skip_zero_loops(root: ir.Function) -> ir.Function:
    for function in reachable(root) if uses_arrays(root) else ():
        _skip_within(function.body)
    return root


def _skip_within(block: ir.Block) -> None:
    zeros: dict[ir.Operand, set[ir.Operand]] = {}  # for each tie, all that is zero if it is
    statements: list[ir.Statement] = []
    for s in block.statements:
        for inner in s.blocks:
            _skip_within(inner)
        if type(s) is ir.Op:
            for known in zeros.values():
                _propagate([s], known)
            zeros |= {s.outs[0]: set(s.outs)} if s.name in ("%tie", "%wins") else {}
        elif type(s) is ir.Parallel and (tie := next((t for t in zeros if _adds_only_zeros(s, set(zeros[t]))), None)):
            test = ir.Var(ir.INT)
            statements += ir.Op((test,), (tie, ir.ZERO), "="), ir.If((), (test,), ir.Block([], ()), ir.Block([s], ()))
            continue
        statements.append(s)
    block.statements = statements


def _propagate(statements: Sequence[ir.Statement], zeros: set[ir.Operand]) -> None:
    for s in statements:
        for inner in s.blocks:
            _propagate(inner.statements, zeros)
        if type(s) is ir.Op and (
            (s.name in _ZERO_IF_FIRST and s.args[0] in zeros)
            or (s.name in _ZERO_IF_LAST and s.args[-1] in zeros)
            or (s.name in ("d+", "d-") and zeros.issuperset(s.args))
        ):
            zeros.add(s.outs[0])


def _adds_only_zeros(loop: ir.Parallel, zeros: set[ir.Operand]) -> bool:
    statements = walk([loop])
    if len(loop.outs) > 1 or any(isinstance(s, ir.Host | ir.Call) for s in statements):
        return False
    _propagate([loop], zeros)
    operations = [op for op in statements if type(op) is ir.Op]
    own = {op.outs[0] for op in operations if op.name in ("alloc", "zeros")}
    writes = [op for op in operations if op.name in (*ops.STORES, "deep_add_in_place") and op.args[0] not in own]
    return bool(writes) and all(op.name == "store_add" and op.args[3] in zeros for op in writes)
