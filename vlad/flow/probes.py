"""`%probe` on abstract values: see `vlad.primitives.probes`."""

from __future__ import annotations

from collections.abc import Callable

from vlad.flow.basis import Basis
from vlad.flow.kinds import Family
from vlad.flow.values import Known, Leaf, Node, Value
from vlad.ir import nodes as ir
from vlad.primitives.probes import FIRST_SEED, next_seed


def probe(basis: Basis, value: Value, of_array: Callable[[Value, Value], Value]) -> Value:
    """`of_array` takes an array and its seed."""

    def apply(row: str, *operands: ir.Operand | float) -> ir.Operand:
        return basis.emitter.code.op(row, *[ir.constant(ir.REAL, x) if isinstance(x, float) else x for x in operands])

    def visit(known: Known, seed: Leaf) -> Value:
        family = known.kind.family
        if family is Family.REAL:
            return Leaf(apply("+", 0.5, seed.operand))
        if family is Family.ARRAY:
            return of_array(known, seed)
        if family is Family.RECORD:
            # It has the weights of the list of its fields.
            fields = []
            for part in known.parts:
                own, seed = [Leaf(next_seed(apply, seed.operand, place)) for place in (1.0, 2.0)]
                fields.append(basis.walk("%probe", visit, part, own))
            return Node(known.kind, tuple(fields))
        if family not in (Family.PAIR, Family.CLOSURE):
            return basis.zero(known)
        seeds = [Leaf(next_seed(apply, seed.operand, place + 1.0)) for place in range(len(known.parts))]
        parts = [basis.walk("%probe", visit, *each) for each in zip(known.parts, seeds, strict=True)]
        return Node(known.kind, tuple(parts))

    return basis.walk("%probe", visit, value, Leaf(ir.constant(ir.REAL, FIRST_SEED)))
