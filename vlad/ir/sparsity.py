"""Skips the loops that would only add zeros, where a maximum has left most sensitivities at zero.

    t = %tie d best;  parallel j: increase g j (t * x[j])      becomes      if t is not 0: parallel j: ...

A zero has derivatives of its own, so this waits until none will be taken. It works on updates that are in place.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir.nodes import (
    INT,
    WRITES,
    ZERO,
    Block,
    Call,
    Function,
    Host,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    reachable,
    walk,
)
from vlad.ir.parallel import uses_arrays

# The arguments of each operation that make it zero by being so.
_ANY_OF = {"%scale": (0, 1), "d*": (0, 1), "gated": (1,), "%negate": (0,)}


def skip_zeros(root: Function) -> Function:
    """Changes the functions in place."""
    for function in reachable(root) if uses_arrays(root) else ():
        _guard_loops(function.body)
    return root


def _guard_loops(block: Block) -> None:
    zeros: dict[Operand, set[Operand]] = {}  # what is zero where each tie is
    statements: list[Statement] = []
    for s in block.statements:
        for inner in blocks_of(s):
            _guard_loops(inner)
        if type(s) is Op:
            for known in zeros.values():
                _spread([s], known)
            zeros |= {s.outs[0]: set(s.outs)} if s.name == "%tie" else {}
        elif type(s) is Loop and (tie := next((t for t in zeros if _adds_only_zeros(s, set(zeros[t]))), None)):
            test = Var(INT)
            statements += Op((test,), (tie, ZERO), "="), If((), (test,), Block([], ()), Block([s], ()))
            continue
        statements.append(s)
    block.statements = statements


def _spread(statements: Sequence[Statement], zeros: set[Operand]) -> None:
    for s in statements:
        for inner in blocks_of(s):
            _spread(inner.statements, zeros)
        if type(s) is Op and (
            any(s.args[place] in zeros for place in _ANY_OF.get(s.name, ()))
            or (s.name in ("d+", "d-") and zeros.issuperset(s.args))
        ):
            zeros.add(s.outs[0])


def _adds_only_zeros(loop: Loop, zeros: set[Operand]) -> bool:
    statements = walk([loop])
    if not loop.parallel or len(loop.outs) > 1 or any(isinstance(s, Host | Call) for s in statements):
        return False
    _spread([loop], zeros)
    ops = [op for op in statements if type(op) is Op]
    own = {op.outs[0] for op in ops if op.name in ("blank", "zeros")}
    writes = [op for op in ops if op.name in (*WRITES, "absorb") and op.args[0] not in own]
    return bool(writes) and all(op.name == "increase" and op.args[3] in zeros for op in writes)
