"""Skips the loops that would only add zeros, where a maximum has left most sensitivities at zero.

    t = %tie d best;  parallel j: increase g j (t * x[j])      becomes      if t is not 0: parallel j: ...

A zero has derivatives of its own, so this waits until none will be taken. It works on updates that are in place.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.parallel import uses_arrays
from vlad.ir.traversal import blocks_of, reachable, walk

# The arguments of each operation that make it zero by being so.
_ANY_OF = {"%scale": (0, 1), "d*": (0, 1), "mul_or_zero": (1,), "%negate": (0,)}


def skip_zeros(root: ir.Function) -> ir.Function:
    """Changes the functions in place."""
    for function in reachable(root) if uses_arrays(root) else ():
        _guard_loops(function.body)
    return root


def _guard_loops(block: ir.Block) -> None:
    zeros: dict[ir.Operand, set[ir.Operand]] = {}  # what is zero where each tie is
    statements: list[ir.Statement] = []
    for s in block.statements:
        for inner in blocks_of(s):
            _guard_loops(inner)
        if type(s) is ir.Op:
            for known in zeros.values():
                _spread([s], known)
            zeros |= {s.outs[0]: set(s.outs)} if s.name == "%tie" else {}
        elif type(s) is ir.Loop and (tie := next((t for t in zeros if _adds_only_zeros(s, set(zeros[t]))), None)):
            test = ir.Var(ir.INT)
            statements += ir.Op((test,), (tie, ir.ZERO), "="), ir.If((), (test,), ir.Block([], ()), ir.Block([s], ()))
            continue
        statements.append(s)
    block.statements = statements


def _spread(statements: Sequence[ir.Statement], zeros: set[ir.Operand]) -> None:
    for s in statements:
        for inner in blocks_of(s):
            _spread(inner.statements, zeros)
        if type(s) is ir.Op and (
            any(s.args[place] in zeros for place in _ANY_OF.get(s.name, ()))
            or (s.name in ("d+", "d-") and zeros.issuperset(s.args))
        ):
            zeros.add(s.outs[0])


def _adds_only_zeros(loop: ir.Loop, zeros: set[ir.Operand]) -> bool:
    statements = walk([loop])
    if not loop.parallel or len(loop.outs) > 1 or any(isinstance(s, ir.Host | ir.Call) for s in statements):
        return False
    _spread([loop], zeros)
    ops = [op for op in statements if type(op) is ir.Op]
    own = {op.outs[0] for op in ops if op.name in ("alloc", "zeros")}
    writes = [op for op in ops if op.name in (*ir.WRITES, "record_add_in_place") and op.args[0] not in own]
    return bool(writes) and all(op.name == "store_add" and op.args[3] in zeros for op in writes)
