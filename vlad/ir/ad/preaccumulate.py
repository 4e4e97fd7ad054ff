"""Multiplies out the chain rule along values that depend on one varied real alone.

    u = sqrt s;  q = 1 / s;  w = u * q      gives      dw = w' * ds,  with w' = q / (2 u) - u * q * q

The slope w' holds no tangent. So every direction of forward mode shares it, reverse mode saves that one
real instead of the whole chain, and neither waits for a tangent to go through it step by step.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.folding import factored, times
from vlad.ir.partials import DIFFERENTIABLE, HIDE_UNUSED, add, along, row_of, scaled


class Link(NamedTuple):
    """A value's derivative by `source` is `factor`, a power of two, times `slope`."""

    source: ir.Operand
    factor: float
    slope: ir.Operand
    guarded: bool
    hides_unused: bool  # whether a guard on the way may stand between it and a value that was never used

    def applied(self, code: Builder, change: ir.Operand, guard: bool = False) -> ir.Operand:
        return times(code, self.factor, scaled(code, self.slope, change, self.guarded, guard))


class Chains:
    def __init__(self, code: Builder, varied: Container[ir.Operand]) -> None:
        self.code = code
        self.varied = varied
        self.links: dict[ir.Operand, Link] = {}

    def extend(self, op: ir.Op, renamed: Callable[[ir.Operand], ir.Operand]) -> Link | None:
        """Emit the slope of the operation's result, if it has one source."""
        row = row_of(op.name)
        if row is None:
            return None
        inputs = {
            index: self.links.get(arg) or Link(arg, 1.0, ir.ONE, False, False)
            for index in DIFFERENTIABLE[op.name]
            if (arg := op.args[index]) in self.varied
        }
        sources = {link.source for link in inputs.values()}
        if len(sources) != 1:
            return None
        code, args, result = self.code, [renamed(arg) for arg in op.args], renamed(op.outs[0])
        slope: ir.Operand = ir.ZERO
        for index, link in inputs.items():
            slope = add(code, slope, along(code, op.name, args, result, index, times(code, link.factor, link.slope)))
        guarded = row.guarded or any(link.guarded for link in inputs.values())
        hides_unused = op.name in HIDE_UNUSED or any(link.hides_unused for link in inputs.values())
        link = self.links[op.outs[0]] = Link(sources.pop(), *factored(code, slope), guarded, hides_unused)
        return link
