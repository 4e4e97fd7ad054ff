"""Drops what was there only to steer derivatives, once none will be taken, so that it no longer hinders fusion.

The output of a `quiet` function goes too. What it calls is copied for that, if it prints.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.parallel import uses_arrays
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import effects, reachable


def settle(root: ir.Function) -> ir.Function:
    functions = reachable(root)
    if not uses_arrays(root) and not any(function.marked for function in functions):
        return root
    hushed = {inner for function in functions if function.quiet and effects(function) for inner in reachable(function)}
    copies = {
        (f, quiet): ir.Function(
            f.name, ir.fresh(ir.types_of(f.parameters)), f.result_types, saves=f.saves, settled=True
        )
        for f in functions
        for quiet in ((False, True) if f in hushed and effects(f) else (False,))
    }
    for (function, quiet), copy in copies.items():
        # A rule calls its own function again, so that each order of derivative would double the copies.
        copy.never_inlined = function.never_inlined or (bool(function.rules) and uses_arrays(function))
        settler = _Settler(copies, quiet or function.quiet)
        settler.bind(function.parameters, copy.parameters)
        settler.code.open()
        copy.finish(settler.finish(function.body, ()))
    return copies[root, False]


class _Settler(Rewriter):
    def __init__(self, copies: dict[tuple[ir.Function, bool], ir.Function], quiet: bool) -> None:
        super().__init__(Builder())
        self.copies = copies
        self.quiet = quiet

    def op(self, op: ir.Op) -> None:
        update = self.code.made_by(self.get(op.args)[0], "scatter_add") if op.name == "mark_sparse" else None
        if update and self.code.made_by(update.args[0], "zeros"):
            self.bind(op.outs, [self.code.op("one_hot", *update.args[1:])])
        else:
            super().op(
                ir.Op(op.outs, op.args[:1], "copy") if op.name in ("stop_gradient", "%stand-in", "mark_sparse") else op
            )

    def host(self, host: ir.Host) -> None:
        if host.site.fatal or not self.quiet:
            super().host(host)

    def call(self, call: ir.Call) -> None:
        copy = self.copies.get((call.function, self.quiet)) or self.copies[call.function, False]
        super().call(ir.Call(call.outs, call.args, copy, call.trace))
