"""Inlines a function with all that it calls, for a transform that must see the whole of it."""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import code_size, reachable, walk

# In statements. Its derivative, about three times as long, must still be small enough to be hot.
_LARGEST_INLINED = 1000


def can_inline_whole(function: ir.Function) -> bool:
    """Whether it is small, and has no recursion, no custom rule and no part of an attempt."""
    sizes: dict[ir.Function, int] = {}
    functions = reachable(function)
    if any(f.recursive or not f.finished or f.attributes.rules or f.attributes.sealed for f in functions):
        return False
    for each in functions:
        statements = walk(each.body.statements)
        sizes[each] = code_size(statements) + sum([sizes[s.function] - 1 for s in statements if type(s) is ir.Call])
    return sizes[function] <= _LARGEST_INLINED


def inlined_whole(
    code: Builder, function: ir.Function, args: Sequence[ir.Operand], trace: ir.Trace = ()
) -> list[ir.Operand]:
    copy = _Inlining(code, trace)
    copy.bind(function.parameters, args)
    return copy.splice(function.body, ())


class _Inlining(Rewriter):
    def call(self, call: ir.Call) -> None:
        self.bind(call.outs, inlined_whole(self.code, call.function, self.get(call.args), call.trace + self.trace))
