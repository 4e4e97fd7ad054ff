"""Proves that a function is linear in some of its parameters, so that a custom rule can be transposed with no test.

    cos x * dx      is linear in dx;      dx * dx,  dx + 1,  stop_gradient dx  and  if dx < 0 ...      are not

It is linear if what varies is only added to what varies or is zero, scaled by what does not vary, and moved about.
Whatever has no proof of that kind, such as an iteration that tests its residual, may be linear all the same.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.analysis.activity import bits, varied_variables
from vlad.ir.folding import is_zero
from vlad.ir.ops import OPS, Rule, Trait
from vlad.ir.traversal import walk
from vlad.primitives.scalar import partial_terms


def is_linear(function: ir.Function, parameters: int) -> bool:
    """Whether each result is linear in the parameters of this mask."""
    whole = _Proof(function, parameters, {(function, parameters)})
    return whole.holds() and whole.linear(function.body.results or ())


def _is_blank_array(op: ir.Op) -> bool:
    return op.name in ("alloc", "zeros") or (op.name == "instantiate" and op.args[0] is ir.NULL)


class _Proof:
    """That each varied variable of one function is linear. `assumed` has the calls that another proof is for."""

    def __init__(self, function: ir.Function, parameters: int, assumed: set[tuple[ir.Function, int]]) -> None:
        self.function = function
        self.assumed = assumed
        self.statements = walk(function.body.statements)
        self.varied = varied_variables(function, parameters)
        self.zeros: set[ir.Operand] = {ir.NULL, ir.UNUSED}
        self.zeros.update(op.outs[0] for op in self.statements if type(op) is ir.Op and _is_blank_array(op))

    def holds(self) -> bool:
        # The rules of a function need not agree with its body.
        return self.function.finished and not self.function.attributes.rules and all(map(self.keeps, self.statements))

    def linear(self, operands: Iterable[ir.Operand]) -> bool:
        return all(x.type == ir.INT or x in self.varied or x in self.zeros or is_zero(x) for x in operands)

    def joins(self, outs: Sequence[ir.Var], *sources: Sequence[ir.Operand] | None) -> bool:
        return self.linear(
            x for each in sources for out, x in zip(outs, each or (), strict=False) if out in self.varied
        )

    def keeps(self, s: ir.Statement) -> bool:
        constant = self.varied.isdisjoint(s.args)
        match s:
            case ir.Op():
                return constant or self.op(s)
            case ir.If():
                return self.joins(s.outs, s.yes.results, s.no.results)
            case ir.While() | ir.Parallel():
                return self.joins(s.outs, s.starts, s.body.results)
            case ir.Call():
                return constant or self.call(s.function, bits(arg in self.varied for arg in s.args))
            case ir.Box() | ir.Unbox():
                return constant
            case ir.Host():
                return True  # nothing that it gives depends on a real
            case _:
                assert_never(s)

    def call(self, function: ir.Function, parameters: int) -> bool:
        if (function, parameters) in self.assumed:
            return True
        self.assumed.add((function, parameters))
        return _Proof(function, parameters, self.assumed).holds()

    def op(self, op: ir.Op) -> bool:
        row = OPS[op.name]
        rule, places, scalar = row.derivative
        first, last = op.args[0] in self.varied, op.args[-1] in self.varied
        match rule:
            case Rule.PARTIALS if Trait.PRODUCT in row.traits:
                return first != last
            case Rule.PARTIALS if Trait.QUOTIENT in row.traits:
                return not last
            case Rule.PARTIALS:
                assert scalar is not None
                return set(partial_terms(scalar.name)) <= {1.0, -1.0} and self.linear(op.args)
            case Rule.IDENTITY | Rule.MARKER | Rule.SUM | Rule.SELECT | Rule.LOAD | Rule.UPDATE:
                return self.linear([op.args[place] for place in places])
            case Rule.ZERO | Rule.NEVER:
                return False
            case _:
                assert_never(rule)
