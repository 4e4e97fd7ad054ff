"""The derivative of each operation, in the one form that serves both modes.

An operation is linear in the tangent of each argument. `along` applies that linear map to a tangent, to
push it forward, or to a sensitivity, to pull it back: for one real or one record they are the same map.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.primitives.scalar import SCALARS, Scalar, Term, partial_terms

if TYPE_CHECKING:
    from vlad.ir.builder import Builder

_ROW_OF = {"d+": "+", "d-": "-", "d*": "*", "d/": "/"}
_LOOSE = {row: name for name, row in _ROW_OF.items()}
_ROW_OF["mul_or_zero"] = "%scale"
# These may stand between a sensitivity and a value that was never used.
HIDE_UNUSED = frozenset({"%scale", "mul_or_zero", "select"})

# The arguments of each operation that a derivative passes through.
DIFFERENTIABLE: dict[str, tuple[int, ...]] = {
    **{name: tuple(i for i, text in enumerate(row.partials) if text != "0") for name, row in SCALARS.items()},
    **dict.fromkeys(_ROW_OF, (0, 1)),
    "select": (1, 2),
    "copy": (0,),
    "opaque": (0,),
    "record_add": (0, 1),
    "densify": (1,),
    "instantiate": (0,),
    "mark_sparse": (0,),
    "load": (0,),
    **dict.fromkeys(ir.UPDATES, (0, 3)),
    "reduce_add": (0, 1),
    "gemm": (0, 1),  # only ever inside a function that has rules
}


def differentiable_arguments(op: ir.Op) -> list[ir.Operand]:
    return [] if op.outs[0].type == ir.INT else [op.args[index] for index in DIFFERENTIABLE.get(op.name, ())]


def row_of(name: str) -> Scalar | None:
    return SCALARS.get(_ROW_OF.get(name, name))


def along(
    code: Builder,
    name: str,
    args: list[ir.Operand],
    result: ir.Operand,
    index: int,
    change: ir.Operand,
    guard: bool = False,
) -> ir.Operand:
    """`change` times the partial derivative by argument `index`. With `guard`, 0 times NaN is 0 in any rule."""
    if name == "select":
        zero = ir.ZEROS[change.type]
        return code.op("select", args[0], change, zero) if index == 1 else code.op("select", args[0], zero, change)
    row = row_of(name)
    if row is None:
        return change
    names = {"x": args[0], "y": args[-1], "r": result}
    partial = _emit(code, partial_terms(row.name)[index], names)
    return scaled(code, partial, change, row.guarded, guard)


def scaled(code: Builder, partial: ir.Operand, change: ir.Operand, guarded: bool, may_be_unused: bool) -> ir.Operand:
    return code.op("%scale" if guarded else "mul_or_zero" if may_be_unused else "d*", partial, change)


def add(code: Builder, a: ir.Operand, b: ir.Operand) -> ir.Operand:
    return code.op("record_add" if a.type == ir.REF else "d+", a, b)


def _emit(code: Builder, term: Term, names: dict[str, ir.Operand]) -> ir.Operand:
    if isinstance(term, tuple):
        return code.op(_LOOSE.get(str(term[0]), str(term[0])), *[_emit(code, part, names) for part in term[1:]])
    return names[term] if isinstance(term, str) else ir.constant(ir.REAL, term)
