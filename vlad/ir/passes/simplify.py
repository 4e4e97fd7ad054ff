"""Drops what no result or effect needs, across calls, and inlines small functions.

    f(a, b) = (sin a, long-loop b);  x, _ = f(p, q)      becomes      x = sin p

A callee is copied for each set of results that its callers need, so a derivative that has no use for the
primal does not pay for it. Whole loops go the same way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.analysis.activity import EFFECT, bits, chosen, needs
from vlad.ir.analysis.congruence import twins
from vlad.ir.builder import Builder
from vlad.ir.parallel import uses_arrays
from vlad.ir.passes.horizontal_fusion import merged
from vlad.ir.passes.int_induction import with_int_counters
from vlad.ir.passes.licm import hoist_guards, hoisted
from vlad.ir.passes.vertical_fusion import fused
from vlad.ir.rewriter import Rewriter, inline, stub_like
from vlad.ir.traversal import blocks_of, failing_arm, walk

ALWAYS_INLINED = 60
# Only code without loops gains from it: its calls share subexpressions, and constant seeds fold.
STRAIGHT_INLINED = 800
ROOM_FOR_INLINING = 2500
# Inlining and folding leave new dead code, so a function is pruned this many times.
ROUNDS = 2
# With arrays it goes on while it finds loops to fuse. Then loops are merged, and it is pruned once more.
MOST_FUSING_ROUNDS = 4
# Loops over arrays are fused and vectorised only where they meet in one function.
ARRAYS_INLINED = 1500
ROOM_FOR_ARRAYS = 4000


_Aliases: TypeAlias = tuple[tuple[int, int], ...]


def optimise(function: ir.Function) -> ir.Function:
    """The same parameters and results, by less work."""
    everything = (1 << len(function.result_types or ())) - 1
    while function.memo.get("rounds", 0) < _rounds(function) and not function.rules:
        function = _pruned(function, everything, (1 << len(function.parameters)) - 1)
    return function


def _rounds(function: ir.Function) -> int:
    return MOST_FUSING_ROUNDS + 1 if uses_arrays(function) else ROUNDS


def _pruned(
    function: ir.Function, results: int, parameters: int, aliases: _Aliases = (), apart: bool = True
) -> ir.Function:
    """Loops over arrays are worked on only in a function that stays `apart`, and not again at each level of calls."""
    key = ("pruned", results, parameters, aliases, apart)
    found: ir.Function | None = function.memo.get(key)
    if found is not None:
        return found
    outs = ir.fresh(function.result_types or ())
    rounds = function.memo.get("rounds", 0)
    if results != (1 << len(outs)) - 1 or parameters != (1 << len(function.parameters)) - 1:
        rounds = 0
    if rounds >= _rounds(function) or function.rules:
        return function
    kept = chosen(function.parameters, parameters)
    new = function.memo[key] = stub_like(function, function.name, kept, chosen(outs, results))
    new.memo["rounds"] = rounds + 1
    pruner = _Pruner(function, results << 1 | EFFECT, chosen(outs, results))
    pruner.bind(kept, new.parameters)
    for alias, original in aliases:
        pruner.renamed[function.parameters[alias]] = pruner.renamed[function.parameters[original]]
    pruner.code.open()
    body = pruner.finish(function.body, outs)
    if not apart:
        new.memo["rounds"] = 0
    elif uses_arrays(function):
        body = hoisted(with_int_counters(hoist_guards(body)))
        if rounds < MOST_FUSING_ROUNDS:
            body, may_go_on = fused(body)
            if rounds == MOST_FUSING_ROUNDS - 1 or (rounds and not may_go_on):
                body, new.memo["rounds"] = merged(body, function.settled), MOST_FUSING_ROUNDS
    return new.finish(body)


def _parameters_for(function: ir.Function, results: int) -> int:
    masks = needs(function)
    return bits(masks.get(parameter, 0) & (results << 1 | EFFECT) for parameter in function.parameters)


def _results_of_every_level(function: ir.Function, results: int) -> int:
    """With those that its calls of itself need. Without them, its first level would be a copy of the others."""
    masks = needs(function)
    own_calls = [s for s in walk(function.body.statements) if type(s) is ir.Call and s.function is function]
    while True:
        before = results
        for call in own_calls:
            results |= bits(masks.get(out, 0) & (before << 1 | EFFECT) for out in call.outs)
        if results == before:
            return results


def _aliases(args: Sequence[ir.Operand], used: int) -> _Aliases:
    """An array that is passed twice becomes one parameter, so that its sensitivity has one accumulator."""
    first: dict[ir.Operand, int] = {}
    refs = [(index, arg) for index, arg in chosen(enumerate(args), used) if arg.type == ir.REF and type(arg) is ir.Var]
    return tuple([(index, first[arg]) for index, arg in refs if first.setdefault(arg, index) != index])


def _measure(function: ir.Function) -> tuple[int, set[type]]:
    if "size" not in function.memo:
        kinds = [type(statement) for statement in walk(function.body.statements)]
        function.memo["size"] = len(kinds), set(kinds)
    measured: tuple[int, set[type]] = function.memo["size"]
    return measured


class _Pruner(Rewriter):
    def __init__(self, function: ir.Function, wanted: int, results: Sequence[ir.Var]) -> None:
        super().__init__(Builder())
        self.live = {key for key, mask in needs(function).items() if mask & wanted}
        self.live.update(results)
        self.twins: dict[ir.Var, ir.Var] = {}
        self.in_parallel = False
        self.calling: defaultdict[ir.Function, set[ir.Block]] = defaultdict(set)
        self.failing: set[ir.Call] = set()  # the calls in arms that end in an error
        self.survey(function.body, False)

    def survey(self, block: ir.Block, fails: bool) -> None:
        for statement in block.statements:
            if type(statement) is not ir.Op and statement in self.live:
                if type(statement) is ir.Loop:
                    self.carry_less(statement)
                elif type(statement) is ir.Call:
                    self.calling[statement.function].add(block)
                    self.failing.update([statement] if fails else ())
                for inner in blocks_of(statement):
                    self.survey(inner, fails or inner is failing_arm(statement))

    def worth_inlining(self, call: ir.Call, callee: ir.Function) -> bool:
        if callee.recursive or not callee.finished or callee.marked or callee.never_inlined:
            return False
        size, kinds = _measure(callee)
        if self.in_parallel or uses_arrays(call.function):
            gains = self.in_parallel or call not in self.failing
            return size <= ALWAYS_INLINED or (gains and size <= ARRAYS_INLINED and self.code.emitted < ROOM_FOR_ARRAYS)
        if ir.Loop in kinds or size <= ALWAYS_INLINED:
            return ir.Loop not in kinds
        # Copies in different arms share nothing, and would double at each level of a recursion that was unrolled.
        shares = len(self.calling[call.function]) == 1 and ir.Call not in kinds
        return shares and size <= STRAIGHT_INLINED and self.code.emitted < ROOM_FOR_INLINING

    def carry_less(self, loop: ir.Loop) -> None:
        for carried, start, following in zip(loop.outs, loop.args, loop.body.results or loop.outs, strict=True):
            if following is carried or following is start:
                self.live.discard(carried)
        self.twins |= twins(loop, [carried for carried in loop.outs if carried in self.live])
        self.live.difference_update(self.twins.keys() & loop.outs)

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        return self.get(
            [operand for variable, operand in zip(variables, operands, strict=True) if variable in self.live]
        )

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        self.bind([variable for variable in variables if variable in self.live], operands)
        for variable in variables:
            if variable in self.twins:
                self.renamed[variable] = self.renamed[self.twins[variable]]

    def run(self, statements: Sequence[ir.Statement]) -> None:
        live = self.live
        for statement in statements:
            if statement in live:
                self.statement(statement)

    def loop(self, loop: ir.Loop) -> None:
        # A variable that is not carried is invariant, unused, or the twin of another.
        self.bind(loop.outs, self.get(loop.args))
        around, self.in_parallel = self.in_parallel, self.in_parallel or loop.parallel
        try:
            super().loop(loop)
        finally:
            self.in_parallel = around

    def call(self, call: ir.Call) -> None:
        callee = call.function
        if callee.rules:
            super().call(call)
            return
        results = bits(out in self.live for out in call.outs)
        parameters = _parameters_for(callee, results)
        if callee.recursive:
            wider = _results_of_every_level(callee, results)
            results = wider if _parameters_for(callee, wider) == parameters else results
        aliases = _aliases(self.get(call.args), parameters) if uses_arrays(callee) else ()
        parameters &= ~sum(1 << alias for alias, _ in aliases)
        inlined = uses_arrays(callee) and self.worth_inlining(call, callee)
        callee = _pruned(callee, results, parameters, aliases, apart=not inlined)
        args = self.get(chosen(call.args, parameters))
        if (inlined and callee.finished and not callee.recursive) or self.worth_inlining(call, callee):
            outs: Sequence[ir.Operand] = inline(self.code, ir.Call((), (), callee, call.trace), args)
        else:
            outs = self.code.call(callee, args, call.trace)
        self.bind(call.outs, [ir.FILLERS[out.type] for out in call.outs])
        given = zip(chosen(call.outs, results), outs, strict=True)
        self.received(call.outs, [out for variable, out in given if variable in self.live])
