"""Copies and prunes code whose arrays change in place. A `Builder` would merge two loads across a store."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import free_variables, walk, with_blocks

_CHANGING = ops.having(ops.Memory.STORE, ops.Memory.ADD_IN_PLACE, ops.Memory.TRIM)


def emit(statements: list[ir.Statement], name: str, *args: ir.Operand) -> ir.Var:
    out = ir.Var(ops.OPS[name].result or args[-1].type)
    statements.append(ir.Op((out,), args, name))
    return out


def sweep(index: ir.Var, count: ir.Operand, body: Sequence[ir.Statement]) -> ir.Parallel:
    """A parallel loop that carries nothing."""
    statements = list(body)
    following = emit(statements, "iadd", index, ir.TRUE)
    return ir.Parallel((index,), (ir.FALSE, count), ir.Block(statements, (following,)))


def copied(statements: Sequence[ir.Statement], renamed: dict[ir.Operand, ir.Operand]) -> list[ir.Statement]:
    """With a new name for each variable that they define. `renamed` has those from outside, and gains these."""

    def get(operands: Iterable[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([renamed.get(operand, operand) for operand in operands])

    def block(old: ir.Block) -> ir.Block:
        inner = copied(old.statements, renamed)
        return ir.Block(inner, None if old.results is None else get(old.results))

    copies: list[ir.Statement] = []
    for s in statements:
        args, outs = get(s.args), ir.fresh(ir.types_of(s.outs))
        renamed.update(zip(s.outs, outs, strict=True))
        copies.append(
            ir.Op(outs, args, s.name) if type(s) is ir.Op else replace(with_blocks(s, block), outs=outs, args=args)
        )
    return copies


def has_effect(statement: ir.Statement) -> bool:
    return any(
        s.name in _CHANGING if type(s) is ir.Op else isinstance(s, ir.Call | ir.Host | ir.While)
        for s in walk([statement])
    )


def pruned(statements: Sequence[ir.Statement], results: Iterable[ir.Operand]) -> list[ir.Statement]:
    """Without those that have no effect, and that neither the others nor the `results` need."""
    needed, kept = set(results), list[ir.Statement]()
    for s in reversed(statements):
        if not needed.isdisjoint(s.outs) or has_effect(s):
            kept.append(s)
            needed.update(s.args if type(s) is ir.Op else free_variables([s]))
    return kept[::-1]
