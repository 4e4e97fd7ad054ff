"""Preaccumulation: multiplies out the chain rule along values that depend on one varied real alone.

    u = sqrt s;  q = 1 / s;  w = u * q      gives      dw = w' * ds,  with w' = q / (2 u) - u * q * q

The slope w' holds no tangent. So every direction of forward mode shares it, reverse mode saves that one real instead of
the whole chain, and neither waits for a tangent to go through the chain step by step. Only plain derivatives
do this, since the order of the products matters where one is 0 × ∞.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.folding import factored, is_zero, radicand, times
from vlad.ir.ops import OPS, VAST
from vlad.ir.partials import ChainRule

_PLAIN = ChainRule(careful=False, backward=False)


class Link(NamedTuple):
    """A value's derivative by `source` is `factor`, a power of two, times `slope`."""

    source: ir.Operand
    factor: float
    slope: ir.Operand

    def applied(self, code: Builder, change: ir.Operand) -> ir.Operand:
        return times(code, self.factor, code.op("d*", self.slope, change))


def _is_short(code: Builder, x: ir.Operand) -> bool:
    """Whether its square is known not to overflow."""
    return radicand(code, x) is not None or code.made_by(x, "assume_ordinary") is not None


def _is_modest(x: ir.Operand) -> bool:
    return type(x) is ir.Const and abs(x.value) < VAST


class Preaccumulator:
    def __init__(self, code: Builder, varied: Container[ir.Operand]) -> None:
        self.code = code
        self.varied = varied
        self.links: dict[ir.Operand, Link] = {}
        # Exponentials, and those plus a modest constant. Where one is vast so is its slope, as in 1 / (1 + exp x).
        self.exponentials: set[ir.Operand] = set()

    def extend(self, op: ir.Op, renamed: Callable[[ir.Operand], ir.Operand]) -> Link | None:
        """Emit the slope of the operation's result, if it has one source."""
        _, places, scalar = OPS[op.name].derivative
        if op.name in ("assume_finite", "assume_ordinary") and op.args[0] in self.links:
            return self.links.setdefault(op.outs[0], self.links[op.args[0]])
        if scalar is None:
            return None
        inputs = {
            place: self.links.get(arg) or Link(arg, 1.0, ir.ONE)
            for place in places
            if (arg := op.args[place]) in self.varied
        }
        sources = {link.source for link in inputs.values()}
        if len(sources) != 1:
            return None
        code, args, result = self.code, [renamed(arg) for arg in op.args], renamed(op.outs[0])
        slope: ir.Operand = ir.ZERO
        for place, link in inputs.items():
            term = _PLAIN.along(code, scalar, args, result, place, times(code, link.factor, link.slope))
            slope = _PLAIN.add(code, slope, term)
        if len(inputs) > 1 and is_zero(slope):
            # Folded away, the slope of x − x would hide an infinite sensitivity, which makes ∞ − ∞ in the evaluator.
            slope = code.op("opaque", slope)
        is_shifted = op.name == "+" and any(map(_is_modest, op.args)) and not self.exponentials.isdisjoint(op.args)
        if op.name == "exp" or is_shifted:
            self.exponentials.add(op.outs[0])
        is_safe = op.args[-1] in self.exponentials or _is_short(code, args[-1])
        if scalar.edges.factors and places[-1] in inputs and not is_safe:
            # Over a vast divisor the slope may underflow where its product with a change would not. This makes it NaN.
            divisor = code.op("stop_gradient", args[-1])
            slope = code.op("d+", slope, code.op("*", code.op("*", divisor, divisor), ir.ZERO))
        link = self.links[op.outs[0]] = Link(sources.pop(), *factored(code, slope))
        return link
