"""Drops what was there only to steer derivatives, once none will be taken, so that it no longer hinders fusion."""

from __future__ import annotations

from vlad.ir.builder import Builder
from vlad.ir.nodes import Call, Function, Op, fresh, reachable, types_of
from vlad.ir.parallel import uses_arrays
from vlad.ir.rewriter import Rewriter


def settle(root: Function) -> Function:
    if not uses_arrays(root):
        return root
    copies = {
        f: Function(f.name, fresh(types_of(f.parameters)), f.result_types, saves=f.saves, settled=True)
        for f in reachable(root)
    }
    for function, copy in copies.items():
        # A rule calls its own function again, so that each order of derivative would double the copies.
        copy.never_inlined = bool(function.rules)
        settler = _Settler(copies)
        settler.bind(function.parameters, copy.parameters)
        settler.code.open()
        copy.finish(settler.finish(function.body, ()))
    return copies[root]


class _Settler(Rewriter):
    def __init__(self, copies: dict[Function, Function]) -> None:
        super().__init__(Builder())
        self.copies = copies

    def op(self, op: Op) -> None:
        super().op(Op(op.outs, op.args[:1], "copy") if op.name in ("stop", "%stand-in") else op)

    def call(self, call: Call) -> None:
        super().call(Call(call.outs, call.args, self.copies[call.function], call.trace))
