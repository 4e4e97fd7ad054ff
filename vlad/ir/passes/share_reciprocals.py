"""Turns the divisions of hot derivative code into products, so that those by one divisor cost one division.

    a = d/ p s;  b = d/ q s      becomes      r = 1 / s;  a = p * r;  b = q * r

The two differ only in rounding, unless r overflows, and then the derivative is not finite and is done again with care.
A further derivative of r could underflow where that of the quotient would not, so this waits until none will be taken.

Two more values change if derivatives alone use them. 1/√s becomes √s × 1/s, whose division need not wait for the root.
And x^(y − 1) becomes x^y / x where x^y is at hand and is neither vast nor tiny, which saves a call of `pow`.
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
        factors = _costly_factors(function, ops)
        if factors or any(op.name == "d/" for op in ops):
            function.body = _Sharing(factors).copy(function.body)
    return root


def _costly_factors(function: ir.Function, ops: list[ir.Op]) -> set[ir.Op]:
    """The reciprocals of roots, and the powers, that are only factors of derivatives."""
    roots = {op.outs[0] for op in ops if op.name in ("sqrt", "%length")}
    costly = [op for op in ops if op.name == "expt" or (op.name == "%reciprocal" and op.args[0] in roots)]
    if not costly:
        return set()
    uses = use_counts(function.body)
    # The slope of a power is a `%scale` of another.
    as_factors = Counter([x for op in ops if op.name == "d*" for x in op.args])
    scaled = Counter([op.args[1] for op in ops if op.name == "%scale"])
    return {op for op in costly if uses[y := op.outs[0]] == as_factors[y] + scaled[y] * (op.name == "expt")}


class _Sharing(Rewriter):
    def __init__(self, factors: set[ir.Op]) -> None:
        super().__init__(Builder(), tail=True)
        self.factors = factors

    def op(self, op: ir.Op) -> None:
        code, args = self.code, self.get(op.args)
        # As a product, a constant 0 over y would be folded to 0, and hide the NaN of 0 / 0.
        if op.name == "d/" and not is_zero(args[0]):
            self.bind(op.outs, [code.op("d*", args[0], self.reciprocal(args[1]))])
        elif op.name == "expt":
            self.bind(op.outs, [self.power(args[0], args[1], op in self.factors)])
        elif op in self.factors and (square := radicand(code, args[0])):
            self.bind(op.outs, [code.op("d*", args[0], code.op("%reciprocal", square))])
        else:
            super().op(op)

    def power(self, x: ir.Operand, y: ir.Operand, is_factor: bool) -> ir.Operand:
        code, lowered = self.code, self.code.made_by(y, "d-")
        if type(y) is ir.Const:
            higher = code.recall(("power above", x, y))
        else:
            higher = lowered and lowered.args[1] is ir.ONE and code.recall(("power", x, lowered.args[0]))
        if is_factor and higher:
            is_extreme = code.op("is_extreme", code.op("abs", higher))
            (power,) = code.provided(is_extreme, lambda: [code.op("expt", x, y)], [code.op("d/", higher, x)])
        else:
            power = code.op("expt", x, y)
        code.remember(("power above", x, code.op("d-", y, ir.ONE)) if type(y) is ir.Const else ("power", x, y), power)
        return power

    def reciprocal(self, x: ir.Operand) -> ir.Operand:
        """1/√s is √s × 1/s, which needs no division if 1/s is at hand."""
        code = self.code
        inverse_square = code.recall(("%reciprocal", radicand(code, x)))
        if inverse_square and not code.recall(("%reciprocal", x)):
            return code.op("d*", x, inverse_square)
        return code.op("%reciprocal", x)
