"""Drops what no result or effect needs, across calls, and inlines small functions.

    f(a, b) = (sin a, long-loop b);  x, _ = f(p, q)      becomes      x = sin p

A callee is copied for each set of results that its callers need, so a derivative that has no use for the primal does
not pay for it. Whole loops go the same way. The copying goes through the builder, which folds and shares as well.

This goes bottom-up over the call graph, in rounds, since inlining and folding leave new dead code. Passes over loops
run on each function in the same rounds, because inlining brings loops together and fusion leaves dead ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.analysis.activity import EFFECT, bits, chosen, live
from vlad.ir.analysis.congruence import congruent
from vlad.ir.assumptions import NOTHING_FAILS, SIZES_HOLD
from vlad.ir.builder import Builder
from vlad.ir.caches import Cache, cached
from vlad.ir.parallel import uses_arrays
from vlad.ir.rewriter import Rewriter, inline
from vlad.ir.traversal import code_size, failing_arm, walk

# Sizes, in statements.
ALWAYS_INLINED = 60
# Only code without loops gains from it: its calls share subexpressions, and constant seeds fold.
STRAIGHT_INLINED = 800
ROOM_FOR_INLINING = 2500
# Loops over arrays are fused and vectorised only where they meet in one function.
ARRAYS_INLINED = 1500
ROOM_FOR_ARRAYS = 4000

# Pairs of the places of two parameters that are given the same array.
_Aliases: TypeAlias = tuple[tuple[int, int], ...]

_PRUNED = Cache[ir.Function]()
_ROUNDS_DONE = Cache[int]()


class Simplifier(NamedTuple):
    """The schedule. A function with no arrays is pruned `scalar_rounds` times.

    One with arrays is pruned and then goes through the `speculative` passes, `on_sizes`, those of `every_round`, and
    `hoisting`. In each of up to `fusing_rounds`, `while_it_helps` follows, and says whether another round may gain
    more. Then come those `on_short_axes`, with one more round if they find any. Those `after_that` run once, and a last
    round clears up.
    Each of these passes is given a body that nothing else shares, and may change it.
    """

    scalar_rounds: int
    fusing_rounds: int
    speculative: tuple[Callable[[ir.Block], ir.Block], ...]
    on_sizes: Callable[[ir.Block, bool], ir.Block] | None  # is told whether AD is done
    every_round: tuple[Callable[[ir.Block], ir.Block], ...]
    hoisting: Callable[[ir.Block, bool], ir.Block]  # is told whether `on_sizes` has run
    while_it_helps: Callable[[ir.Block], tuple[ir.Block, bool]]
    on_short_axes: tuple[Callable[[ir.Block], tuple[ir.Block, bool]], ...]
    after_that: tuple[Callable[[ir.Block, bool], ir.Block], ...]  # each is told whether AD is done

    def simplify(self, function: ir.Function) -> ir.Function:
        """The same parameters and results, by less work."""
        results, parameters = _all(function.result_types or ()), _all(function.parameters)
        while (pruned := self.pruned(function, results, parameters)) is not function:
            function = pruned
        return function

    def pruned(
        self, function: ir.Function, results: int, parameters: int, aliases: _Aliases = (), inlined: bool = False
    ) -> ir.Function:
        """After one more round, with only these results and parameters.

        The loops of a function that is about to be `inlined` wait for its caller's round, or the passes over them would
        run again at each level of calls.
        """
        made, key = _PRUNED.of(function), (results, parameters, aliases, inlined)
        if key in made:
            return made[key]
        outs = ir.fresh(function.result_types or ())
        is_whole = results == _all(outs) and parameters == _all(function.parameters)
        done = _ROUNDS_DONE.of(function).get(self, 0) if is_whole else 0
        has_arrays = uses_arrays(function)
        if done >= (self.fusing_rounds + 2 if has_arrays else self.scalar_rounds) or function.attributes.rules:
            return function
        used = chosen(function.parameters, parameters)
        repeats = function.attributes.repeats
        new = made[key] = function.derive("", ir.fresh(ir.types_of(used)), chosen(outs, results), repeats=repeats)
        pruner = _Pruner(self, function, results << 1 | EFFECT, chosen(outs, results))
        pruner.bind(used, new.parameters)
        for alias, original in aliases:
            pruner.renamed[function.parameters[alias]] = pruner.renamed[function.parameters[original]]
        body, done = pruner.copy(function.body, outs), done + 1
        if has_arrays and not inlined:
            body, done = self._loop_passes(body, done, function.attributes.ad_done)
        _ROUNDS_DONE.of(new)[self] = 0 if inlined else done
        return new.finish(body)

    def _loop_passes(self, body: ir.Block, done: int, ad_done: bool) -> tuple[ir.Block, int]:
        """Gives the count of rounds done too, which skips ahead if fusion has nothing left to do."""
        for loop_pass in self.speculative:
            body = loop_pass(body)
        body = self.on_sizes(body, ad_done) if self.on_sizes else body
        for loop_pass in self.every_round:
            body = loop_pass(body)
        body = self.hoisting(body, self.on_sizes is not None)
        last = self.fusing_rounds
        if done > last + 1:
            return body, done
        body, may_go_on = self.while_it_helps(body)
        if done < last and (done == 1 or may_go_on):
            return body, done
        has_changed = False
        for short_pass in self.on_short_axes if done <= last else ():
            body, found_any = short_pass(body)
            has_changed |= found_any
        if has_changed:
            return body, last
        for late_pass in self.after_that:
            body = late_pass(body, ad_done)
        return body, last + 1

    def without(self, disabled: frozenset[Hashable], careful: bool) -> Simplifier:
        """Careful code may be the last resort, and tells −0.0 from +0.0 in a new array."""
        new = self._replace(speculative=(), on_short_axes=()) if careful else self
        return new if disabled.isdisjoint((SIZES_HOLD, NOTHING_FAILS)) else new._replace(on_sizes=None)


def _all(items: Sequence[object]) -> int:
    return (1 << len(items)) - 1


def _parameters_for(function: ir.Function, results: int) -> int:
    masks = live(function)
    return bits(masks.get(parameter, 0) & (results << 1 | EFFECT) for parameter in function.parameters)


def _results_of_every_level(function: ir.Function, results: int) -> int:
    """These results, and those that its calls of itself need. Else its first level would be a copy of the rest."""
    masks = live(function)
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


@cached
def _size_and_nodes(function: ir.Function) -> tuple[int, set[type]]:
    statements = walk(function.body.statements)
    return code_size(statements), set(map(type, statements))


class _Pruner(Rewriter):
    def __init__(self, simplifier: Simplifier, function: ir.Function, wanted: int, results: Sequence[ir.Var]) -> None:
        super().__init__(Builder())
        self.simplifier = simplifier
        self.live = {key for key, mask in live(function).items() if mask & wanted}
        self.live.update(results)
        self.congruent: dict[ir.Var, ir.Var] = {}
        self.in_parallel = False
        self.calling: defaultdict[ir.Function, set[ir.Block]] = defaultdict(set)
        self.failing: set[ir.Call] = set()  # the calls in arms that end in an error
        self.survey(function.body, False)

    def survey(self, block: ir.Block, fails: bool) -> None:
        for statement in block.statements:
            if type(statement) is not ir.Op and statement in self.live:
                if type(statement) is ir.Call:
                    self.calling[statement.function].add(block)
                    self.failing.update([statement] if fails else ())
                elif isinstance(statement, ir.Loop):
                    self.carry_less(statement)
                for inner in statement.blocks:
                    self.survey(inner, fails or inner is failing_arm(statement))

    def worth_inlining(self, call: ir.Call, callee: ir.Function) -> bool:
        if callee.recursive or not callee.finished or callee.attributes.has_ad_marker or callee.attributes.noinline:
            return False
        size, nodes = _size_and_nodes(callee)
        if self.in_parallel or uses_arrays(call.function):
            gains = self.in_parallel or call not in self.failing
            return size <= ALWAYS_INLINED or (gains and size <= ARRAYS_INLINED and self.code.emitted < ROOM_FOR_ARRAYS)
        loops = ir.While in nodes or ir.Parallel in nodes
        if loops or size <= ALWAYS_INLINED:
            return not loops
        # Copies in different arms share nothing, and would double at each level of a recursion that was unrolled.
        shares = len(self.calling[call.function]) == 1 and ir.Call not in nodes
        return shares and size <= STRAIGHT_INLINED and self.code.emitted < ROOM_FOR_INLINING

    def carry_less(self, loop: ir.Loop) -> None:
        for carried, start, following in zip(loop.outs, loop.starts, loop.body.results or loop.outs, strict=True):
            if following is carried or following is start:
                self.live.discard(carried)
        self.congruent |= congruent(loop, [carried for carried in loop.outs if carried in self.live])
        self.live.difference_update(self.congruent.keys() & loop.outs)

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        return self.get([x for variable, x in zip(variables, operands, strict=True) if variable in self.live])

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        self.bind([variable for variable in variables if variable in self.live], operands)
        for variable in variables:
            if variable in self.congruent:
                self.renamed[variable] = self.renamed[self.congruent[variable]]

    def run(self, statements: Sequence[ir.Statement]) -> None:
        is_live = self.live
        for statement in statements:
            if statement in is_live:
                self.statement(statement)

    def loop(self, loop: ir.Loop) -> None:
        # A variable that is no longer carried is invariant, unused, or congruent to another.
        self.bind(loop.outs, self.get(loop.starts))
        around, self.in_parallel = self.in_parallel, self.in_parallel or type(loop) is ir.Parallel
        try:
            super().loop(loop)
        finally:
            self.in_parallel = around

    def call(self, call: ir.Call) -> None:
        callee = call.function
        if callee.attributes.rules or callee.attributes.gradient:
            super().call(call)
            return
        if callee.attributes.sealed:
            whole = self.simplifier.pruned(callee, _all(call.outs), _all(call.args))
            super().call(ir.Call(call.outs, call.args, whole, call.trace))
            return
        results = bits(out in self.live for out in call.outs)
        parameters = _parameters_for(callee, results)
        if callee.recursive:
            wider = _results_of_every_level(callee, results)
            results = wider if _parameters_for(callee, wider) == parameters else results
        aliases = _aliases(self.get(call.args), parameters) if uses_arrays(callee) else ()
        parameters &= ~sum(1 << alias for alias, _ in aliases)
        inlined = uses_arrays(callee) and self.worth_inlining(call, callee)
        callee = self.simplifier.pruned(callee, results, parameters, aliases, inlined)
        args = self.get(chosen(call.args, parameters))
        if (inlined and callee.finished and not callee.recursive) or self.worth_inlining(call, callee):
            outs: Sequence[ir.Operand] = inline(self.code, ir.Call((), (), callee, call.trace), args)
        else:
            outs = self.code.call(callee, args, call.trace)
        self.bind(call.outs, [ir.FILLERS[out.type] for out in call.outs])
        given = zip(chosen(call.outs, results), outs, strict=True)
        self.received(call.outs, [out for variable, out in given if variable in self.live])
