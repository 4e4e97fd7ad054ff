"""Drops what no result or effect needs, across calls, and inlines small functions.

    f(a, b) = (sin a, long-loop b);  x, _ = f(p, q)      becomes      x = sin p

A callee is copied for each set of results that its callers need, so a derivative that has no use for the
primal does not pay for it. Whole loops go the same way.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir.builder import Builder
from vlad.ir.dependence import EFFECT, bits, chosen, needs
from vlad.ir.nodes import FILLERS, Call, Function, Loop, Operand, Statement, Var, fresh, walk
from vlad.ir.rewriter import Rewriter, inline, stub_like

ALWAYS_INLINED = 60
# Straight code gains most from inlining: its calls share subexpressions, and constant seeds fold.
STRAIGHT_INLINED = 800
ROOM_FOR_INLINING = 2500
# Inlining and folding leave new dead code, so a function is pruned this many times.
ROUNDS = 2


def optimise(function: Function) -> Function:
    """The same parameters and results, by less work."""
    everything = (1 << len(function.result_types or ())) - 1
    for _ in range(ROUNDS):
        function = _pruned(function, everything, (1 << len(function.parameters)) - 1)
    return function


def _pruned(function: Function, results: int, parameters: int) -> Function:
    key = ("pruned", results, parameters)
    found: Function | None = function.memo.get(key)
    if found is not None:
        return found
    outs = fresh(function.result_types or ())
    rounds = function.memo.get("rounds", 0)
    if results != (1 << len(outs)) - 1 or parameters != (1 << len(function.parameters)) - 1:
        rounds = 0
    if rounds >= ROUNDS:
        return function
    kept = chosen(function.parameters, parameters)
    new = function.memo[key] = stub_like(function, function.name, kept, chosen(outs, results))
    new.memo["rounds"] = rounds + 1
    pruner = _Pruner(function, results << 1 | EFFECT, chosen(outs, results))
    pruner.bind(kept, new.parameters)
    pruner.code.open()
    return new.finish(pruner.finish(function.body, outs))


def _worth_inlining(function: Function, code: Builder) -> bool:
    if function.recursive or not function.finished:
        return False
    if "size" not in function.memo:
        kinds = [type(statement) for statement in walk(function.body.statements)]
        function.memo["size"] = len(kinds), Loop not in kinds
    size, straight = function.memo["size"]
    return bool(size <= ALWAYS_INLINED or (straight and size <= STRAIGHT_INLINED and code.emitted < ROOM_FOR_INLINING))


class _Pruner(Rewriter):
    def __init__(self, function: Function, wanted: int, results: Sequence[Var]) -> None:
        super().__init__(Builder())
        self.live = {key for key, mask in needs(function).items() if mask & wanted}
        self.live.update(results)
        for loop in walk(function.body.statements):
            if type(loop) is Loop and loop in self.live:
                self.find_invariants(loop)

    def find_invariants(self, loop: Loop) -> None:
        for carried, start, following in zip(loop.outs, loop.args, loop.step.results or loop.outs, strict=True):
            if following is carried or following is start:
                self.live.discard(carried)

    def passed(self, variables: Sequence[Var], operands: Sequence[Operand]) -> list[Operand]:
        return self.get(
            [operand for variable, operand in zip(variables, operands, strict=True) if variable in self.live]
        )

    def received(self, variables: Sequence[Var], operands: Sequence[Operand]) -> None:
        self.bind([variable for variable in variables if variable in self.live], operands)

    def run(self, statements: Sequence[Statement]) -> None:
        live = self.live
        for statement in statements:
            if statement in live:
                self.statement(statement)

    def loop(self, loop: Loop) -> None:
        # A variable that is not carried is invariant, or else unused.
        self.bind(loop.outs, self.get(loop.args))
        super().loop(loop)

    def call(self, call: Call) -> None:
        callee = call.function
        results = bits(out in self.live for out in call.outs)
        masks = needs(callee)
        parameters = bits(masks.get(p, 0) & (results << 1 | EFFECT) for p in callee.parameters)
        callee = _pruned(callee, results, parameters)
        args = self.get(chosen(call.args, parameters))
        if _worth_inlining(callee, self.code):
            outs: Sequence[Operand] = inline(self.code, Call((), (), callee, call.trace), args)
        else:
            outs = self.code.call(callee, args, call.trace)
        self.bind(call.outs, [FILLERS[out.type] for out in call.outs])
        self.received(call.outs, outs)
