"""Turns the divisions of hot derivative code into products, so that those by one divisor cost one division.

    a = d/ p s;  b = d/ q s      becomes      r = 1 / s;  a = p * r;  b = q * r

The two differ only in rounding, unless r overflows, and then the derivative is not finite and is done again with care.
A further derivative of r could underflow where that of the quotient would not, so this waits until none will be taken.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.folding import is_zero, radicand
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import reachable, walk


def share_reciprocals(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        if function.attributes.hot and any(type(s) is ir.Op and s.name == "d/" for s in walk(function.body.statements)):
            function.body = _Sharing(Builder(), tail=True).copy(function.body)
    return root


class _Sharing(Rewriter):
    def op(self, op: ir.Op) -> None:
        # As a product, a constant 0 over y would be folded to 0, and hide the NaN of 0 / 0.
        if op.name == "d/" and not is_zero(self.get(op.args)[0]):
            x, y = self.get(op.args)
            self.bind(op.outs, [self.code.op("d*", x, self.reciprocal(y))])
        else:
            super().op(op)

    def reciprocal(self, x: ir.Operand) -> ir.Operand:
        """1/√s is √s × 1/s, which needs no division if 1/s is at hand."""
        code = self.code
        inverse_square = code.recall(("%reciprocal", radicand(code, x)))
        if inverse_square and not code.recall(("%reciprocal", x)):
            return code.op("d*", x, inverse_square)
        return code.op("%reciprocal", x)
