"""The chain rule across one operation on reals, done plainly or with care.

*Plain* derivatives multiply by each partial, in arithmetic that need only be right to rounding (`d*`, `d+`). That is
wrong only where it meets an infinity or a NaN, and sums and products pass those on. So a plain derivative is right if
it is finite, and code assumes so where it hands one to the program. If that fails, the expression is compiled again.

*Careful* derivatives take the steps of `primitives.chain_rule` one by one, as the evaluator does. In their code a zero
that nothing has been added to is −0.0, in arrays too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.folding import MINUS_ZERO, is_zero, radicand
from vlad.ir.ops import OPS, STORES
from vlad.primitives.chain_rule import factors_of, pull_term, push_term
from vlad.primitives.scalar import Scalar, Term, partial_terms, term_value

if TYPE_CHECKING:
    from vlad.ir.builder import Builder

_PLAIN = {"+": "d+", "-": "d-", "*": "d*", "/": "d/", "%ratio": "d/"}


def differentiable_arguments(op: ir.Op) -> list[ir.Operand]:
    if op.name in STORES or op.name in ("product_add", "matvec_add"):
        # What it stores does not reach its result, so the derivative would be lost without a word.
        raise not_differentiable(op)
    return [] if op.outs[0].type == ir.INT else [op.args[index] for index in OPS[op.name].derivative.arguments]


def not_differentiable(op: ir.Op) -> ir.CompilerBug:
    return ir.CompilerBug(f"a derivative has reached the operation {op.name}")


class ChainRule(NamedTuple):
    careful: bool
    backward: bool

    def along(
        self,
        code: Builder,
        scalar: Scalar,
        args: Sequence[ir.Operand],
        result: ir.Operand,
        place: int,
        t: ir.Operand,
    ) -> ir.Operand:
        """The tangent or sensitivity `t` times the partial derivative by the argument at `place`."""

        def apply(name: str, *operands: ir.Operand | float) -> ir.Operand:
            return code.op(name if self.careful else _PLAIN.get(name, name), *map(as_operand, operands))

        known: dict[Term, ir.Operand] = {"x": args[0], "y": args[-1], "r": result, "t": t}
        term, selects = partial_terms(scalar.name)[place], place in scalar.edges.selects
        if term == 1.0:
            return t
        if self.careful:
            return as_operand(term_value((pull_term if self.backward else push_term)(scalar.name, place), known, apply))
        # The square of 1/√s is 1/s, which does not underflow.
        is_whole = scalar.name == "%reciprocal" and radicand(code, args[0])
        for factor in (term,) if is_whole else factors_of(scalar.name, place):
            partial = as_operand(term_value(factor, known, apply))
            # Folded away, a partial of 0 would hide an infinite tangent.
            t = code.op("d*", code.op("opaque", partial) if is_zero(partial) and not selects else partial, t)
        return t

    def zero(self, type: ir.Type) -> ir.Operand:
        return MINUS_ZERO if self.careful and type == ir.REAL else ir.ZEROS[type]

    def unboxed(self, code: Builder, box: ir.Operand, types: Sequence[ir.Type]) -> Sequence[ir.Operand]:
        fields = code.unbox(box, types)
        if not self.careful:
            return fields
        # A null box reads as +0.0.
        is_null = code.op("ieq", box, ir.NULL)
        return [code.op("select", is_null, MINUS_ZERO, x) if x.type == ir.REAL else x for x in fields]

    def add(self, code: Builder, a: ir.Operand, b: ir.Operand) -> ir.Operand:
        return code.op("deep_add" if a.type == ir.REF else "+" if self.careful else "d+", a, b)


def as_operand(x: ir.Operand | float) -> ir.Operand:
    return ir.constant(ir.REAL, x) if isinstance(x, float) else x
