"""Drops what was there only to steer derivatives, once none will be taken, so that it no longer hinders fusion.

    y = stop_gradient x;  z = call f y, where f has custom rules      becomes      z = call f' x, where f' has none

The output of a muted function goes too. Whatever it calls that prints is copied for that, since others may call it
aloud. A call that only `repeats` an earlier one gives way to the results of that, and so does the marker of a
gradient. If no call is left that reads input again, nothing need `seek` in it.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.builder import Builder
from vlad.ir.parallel import uses_arrays
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import effects, reachable, reads_input


def strip_ad_markers(root: ir.Function) -> ir.Function:
    functions = reachable(root)
    if not uses_arrays(root) and not any(function.attributes.has_ad_marker for function in functions):
        return root
    under_muted = {inner for f in functions if f.attributes.muted and effects(f) for inner in reachable(f)}
    rereads = any(f.attributes.muted and not f.attributes.repeats and reads_input(f) for f in under_muted)
    copies = {
        (f, muted): _unmarked(f)
        for f in functions
        for muted in ((False, True) if f in under_muted and effects(f) else (False,))
    }
    for (function, muted), copy in copies.items():
        stripper = _Stripper(copies, muted or function.attributes.muted, rereads)
        stripper.bind(function.parameters, copy.parameters)
        copy.finish(stripper.copy(function.body))
    return copies[root, False]


def _unmarked(function: ir.Function) -> ir.Function:
    # A rule calls its own function again, so with inlining each order of derivative would double the copies.
    noinline = function.attributes.noinline or (bool(function.attributes.rules) and uses_arrays(function))
    parameters, results = ir.fresh(ir.types_of(function.parameters)), ir.fresh(function.result_types or ())
    return function.derive("", parameters, results, checkpointed=False, muted=False, ad_done=True, noinline=noinline)


class _Stripper(Rewriter):
    def __init__(self, copies: dict[tuple[ir.Function, bool], ir.Function], muted: bool, rereads: bool) -> None:
        super().__init__(Builder())
        self.copies = copies
        self.muted = muted
        self.rereads = rereads

    def op(self, op: ir.Op) -> None:
        update = self.code.made_by(self.get(op.args)[0], "scatter_add") if op.name == "mark_sparse" else None
        if update and self.code.made_by(update.args[0], "zeros"):
            self.bind(op.outs, [self.code.op("one_hot", *update.args[1:])])
        elif op.name in ("stop_gradient", "%stand-in", "mark_sparse"):
            self.bind(op.outs, self.get(op.args[:1]))
        else:
            super().op(op)

    def host(self, host: ir.Host) -> None:
        if host.site.action is Action.SEEK and not self.rereads:
            self.bind(host.outs, [ir.FALSE])
        elif host.site.fatal or host.outs or not self.muted:
            super().host(host)

    def call(self, call: ir.Call) -> None:
        if call.function.attributes.repeats or call.function.attributes.gradient:
            self.bind(call.outs, self.get(call.args[len(call.args) - len(call.outs) :]))
            return
        copy = self.copies.get((call.function, self.muted)) or self.copies[call.function, False]
        super().call(ir.Call(call.outs, call.args, copy, call.trace))
