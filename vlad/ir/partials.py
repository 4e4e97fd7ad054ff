"""The partial derivatives of an operation on reals, in the one form that serves both modes.

An operation is linear in the tangent of each argument. `along` applies that linear map to a tangent, to push it
forward, or to a sensitivity, to pull it back: for one real they are the same map.

A partial may be infinite or NaN where what it multiplies is zero, and the product must then be zero. `%scale` is the
product with that *zero guard* on both factors, `mul_or_zero` has it on the sensitivity alone, and `d*` has none.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir.ops import OPS, STORES
from vlad.primitives.scalar import Scalar, Term, partial_terms, term_value

if TYPE_CHECKING:
    from vlad.ir.builder import Builder

_IN_A_DERIVATIVE = {"+": "d+", "-": "d-", "*": "d*", "/": "d/"}

# Their result may be used though an argument's value is not: it is the other arm, or the other factor is zero.
MAY_DROP_AN_ARGUMENT = frozenset({"%scale", "mul_or_zero", "select"})


def differentiable_arguments(op: ir.Op) -> list[ir.Operand]:
    if op.name in STORES:
        # What it stores does not reach its result, so the derivative would be lost without a word.
        raise not_differentiable(op)
    return [] if op.outs[0].type == ir.INT else [op.args[index] for index in OPS[op.name].derivative.arguments]


def not_differentiable(op: ir.Op) -> ir.CompilerBug:
    return ir.CompilerBug(f"a derivative has reached the operation {op.name}")


def along(
    code: Builder,
    scalar: Scalar,
    args: Sequence[ir.Operand],
    result: ir.Operand,
    index: int,
    change: ir.Operand,
    may_be_unused: bool = False,
) -> ir.Operand:
    """`change` times the partial derivative by argument `index`."""

    def apply(name: str, *operands: ir.Operand | float) -> ir.Operand:
        return code.op(_IN_A_DERIVATIVE.get(name, name), *map(as_operand, operands))

    known: dict[Term, ir.Operand] = {"x": args[0], "y": args[-1], "r": result}
    partial = as_operand(term_value(partial_terms(scalar.name)[index], known, apply))
    return scaled(code, partial, change, scalar.guarded, may_be_unused)


def scaled(code: Builder, partial: ir.Operand, change: ir.Operand, guarded: bool, may_be_unused: bool) -> ir.Operand:
    return code.op("%scale" if guarded else "mul_or_zero" if may_be_unused else "d*", partial, change)


def add(code: Builder, a: ir.Operand, b: ir.Operand) -> ir.Operand:
    return code.op("record_add" if a.type == ir.REF else "d+", a, b)


def as_operand(x: ir.Operand | float) -> ir.Operand:
    return ir.constant(ir.REAL, x) if isinstance(x, float) else x
