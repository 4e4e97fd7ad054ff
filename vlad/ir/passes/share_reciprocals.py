"""Turns the divisions of hot derivative code into products, so that those by one divisor cost one division.

    a = d/ p s;  b = d/ q s      becomes      r = 1 / s;  a = p * r;  b = q * r

The two differ only in rounding, unless r overflows, and then the derivative is not finite and is done again with care.
A further derivative of r could underflow where that of the quotient would not, so this waits until none will be taken.

Likewise 1/√s becomes √s × 1/s, whose division need not wait for the root, if derivatives alone use it.
"""

from __future__ import annotations

from collections import Counter

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.folding import is_zero, radicand
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import reachable, use_counts, walk


def share_reciprocals(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        ops = [s for s in walk(function.body.statements) if type(s) is ir.Op] if function.attributes.hot else []
        inverse_roots = _inverse_roots(function, ops)
        if inverse_roots or any(op.name == "d/" for op in ops):
            function.body = _Sharing(inverse_roots).copy(function.body)
    return root


def _inverse_roots(function: ir.Function, ops: list[ir.Op]) -> set[ir.Op]:
    """The reciprocals of roots that are only factors of derivatives."""
    roots = {op.outs[0] for op in ops if op.name in ("sqrt", "%length")}
    inverses = [op for op in ops if op.name == "%reciprocal" and op.args[0] in roots]
    if not inverses:
        return set()
    uses, as_factors = use_counts(function.body), Counter([x for op in ops if op.name == "d*" for x in op.args])
    return {op for op in inverses if uses[op.outs[0]] == as_factors[op.outs[0]]}


class _Sharing(Rewriter):
    def __init__(self, inverse_roots: set[ir.Op]) -> None:
        super().__init__(Builder(), tail=True)
        self.inverse_roots = inverse_roots

    def op(self, op: ir.Op) -> None:
        code, args = self.code, self.get(op.args)
        # As a product, a constant 0 over y would be folded to 0, and hide the NaN of 0 / 0.
        if op.name == "d/" and not is_zero(args[0]):
            self.bind(op.outs, [code.op("d*", args[0], self.reciprocal(args[1]))])
        elif op in self.inverse_roots and (square := radicand(code, args[0])):
            self.bind(op.outs, [code.op("d*", args[0], code.op("%reciprocal", square))])
        else:
            super().op(op)

    def reciprocal(self, x: ir.Operand) -> ir.Operand:
        """1/√s is √s × 1/s, which needs no division if 1/s is at hand."""
        code = self.code
        inverse_square = code.recall(("%reciprocal", radicand(code, x)))
        if inverse_square and not code.recall(("%reciprocal", x)):
            return code.op("d*", x, inverse_square)
        return code.op("%reciprocal", x)
