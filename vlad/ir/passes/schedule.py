"""Chooses which parallel loops go into SIMD lanes and onto threads, and makes each a function of its own.

In a nest, the loop that costs least gets the lanes. That is an outer one where its turns read their data
once and then work on it, and the innermost where the work is in streaming through memory. The outermost
loop gets the threads. Whether a loop is long enough for either is tested at run time.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.analysis.costs import STARTING_A_LOOP, UNKNOWN_TURNS, cost, turn_in_lanes, turns_of
from vlad.ir.analysis.uniformity import Lanes, lanes_for, totals_of
from vlad.ir.assumptions import deoptimising
from vlad.ir.builder import Builder
from vlad.ir.parallel import Turns, count_of, uses_arrays
from vlad.ir.passes.merge_functions import drop_copies
from vlad.ir.traversal import blocks_of, free_variables, reachable, statement_count, walk

LEAST_CHUNK_WORK = 400_000  # in cycles: several times the start of a thread

_STARTING_LANES = 14.0
_ADDING_UP_LANES = 8.0
_GUESSED_TURNS = 16.0
# The estimates are rough, and a short loop loses by lanes, so they must promise this share of the time or less.
_WORTH_LANES = 0.55
_LARGEST_MADE_TWICE = 400
_FEWEST_IN_A_RECURSION = 8

# Each kernel takes LLVM some time. So many get lanes or threads, and after them only those near the costliest.
_ALWAYS_IN_LANES, _NEAR_FOR_LANES = 16, 1 / 500
_ALWAYS_ON_THREADS, _NEAR_FOR_THREADS = 3, 1 / 16


class Threads(NamedTuple):
    """The parameters are the first turn, the end, the work, the start of each total, then the `private` arrays."""

    totals: tuple[str, ...]
    private: int
    fewest_turns: int  # of a chunk


def make_kernels(root: ir.Function, register: int, threads: bool) -> ir.Function:
    """Changes, in place, the functions that `effort` chose. `register` is the number of reals in a SIMD register."""
    functions = [function for function in reachable(root) if function.tuned] if uses_arrays(root) else []
    plain_costs = _PlainCosts()
    nests = [nest for function in functions for nest in _nests(function.body, UNKNOWN_TURNS**function.repeated)]
    weights = {loop.body: repeats * plain_costs.of(loop) for loop, repeats in nests}
    in_lanes = _foremost(weights, _ALWAYS_IN_LANES, _NEAR_FOR_LANES)
    on_threads = _foremost(weights, _ALWAYS_ON_THREADS, _NEAR_FOR_THREADS)
    for function in functions:
        chooser = _Chooser(function, register, plain_costs, weights.keys() - in_lanes, on_threads)
        function.body = chooser.block(function.body, threads, nests=True)
    return drop_copies(root, among=[f for f in reachable(root) if isinstance(f.kernel, Lanes)]) if functions else root


def _nests(block: ir.Block, repeats: float) -> Iterator[tuple[ir.Loop, float]]:
    """The outermost parallel loops, and how often each runs if all unknown counts are alike."""
    for s in block.statements:
        if type(s) is ir.Loop and s.parallel:
            yield s, repeats
        else:
            for inner in blocks_of(s):
                yield from _nests(inner, repeats * UNKNOWN_TURNS if type(s) is ir.Loop else repeats)


def _foremost(weights: dict[ir.Block, float], count: int, share: float) -> set[ir.Block]:
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return {step for rank, step in enumerate(ranked) if rank < count or weights[step] >= share * weights[ranked[0]]}


def _loops_in(loop: ir.Loop) -> list[ir.Loop]:
    return [statement for statement in walk(loop.body.statements) if type(statement) is ir.Loop]


class _PlainCosts:
    """The cycles that each loop takes without lanes. The copies of a loop share its step, and so its cost."""

    def __init__(self) -> None:
        self.found: dict[ir.Block, float] = {}

    def of(self, loop: ir.Loop) -> float:
        if loop.body not in self.found:
            turn = cost(loop.header.statements + loop.body.statements, self.of)
            self.found[loop.body] = STARTING_A_LOOP + turns_of(loop) * turn
        return self.found[loop.body]


class _Chooser:
    def __init__(
        self, function: ir.Function, register: int, plain_costs: _PlainCosts, minor: set[ir.Block], major: set[ir.Block]
    ) -> None:
        self.function = function
        self.plain_costs = plain_costs
        self.minor = minor
        self.major = major
        self.register = register
        self.best: dict[ir.Block, tuple[float, Lanes | None]] = {}

    def choice(self, loop: ir.Loop) -> tuple[float, Lanes | None]:
        if loop.body not in self.best:
            turns = turns_of(loop)
            turn = cost(loop.header.statements + loop.body.statements, lambda inner: self.choice(inner)[0])
            best: tuple[float, Lanes | None] = STARTING_A_LOOP + turns * turn, None
            # Two registers' worth hide the latency of one.
            width = self.register * (1 if turns <= self.register else 2)
            if lanes := lanes_for(loop, width) if loop.parallel else None:
                fixed = _STARTING_LANES + _ADDING_UP_LANES * (len(loop.outs) - 1)
                in_lanes = fixed + -(-turns // width) * turn_in_lanes(loop, lanes)
                if in_lanes < min(best[0], _WORTH_LANES * self.plain_costs.of(loop)):
                    best = in_lanes, lanes
            self.best[loop.body] = best
        return self.best[loop.body]

    def block(self, block: ir.Block, threads: bool, nests: bool) -> ir.Block:
        statements: list[ir.Statement] = []
        for s in block.statements:
            if type(s) is ir.Loop and s.body in self.minor:
                statements.append(s)
            elif type(s) is ir.Loop:
                forked = threads and s.body in self.major and self.on_threads(s)
                statements += self.unless_short(s, forked or self.loop(s, threads, nests))
            elif type(s) is ir.If:
                statements.append(
                    replace(s, yes=self.block(s.yes, threads, nests), no=self.block(s.no, threads, nests))
                )
            else:
                statements.append(s)
        return ir.Block(statements, block.results)

    def unless_short(self, loop: ir.Loop, kernel: list[ir.Statement]) -> list[ir.Statement]:
        """A recursion spends most of its calls on its smallest parts, so it does those in line."""
        is_outlined = not any(type(s) is ir.Loop for s in walk(kernel))
        if not (self.function.recursive and is_outlined and len(loop.outs) == 1):
            return kernel
        code = Builder()
        short = code.op("ult", count_of(loop), ir.constant(ir.INT, _FEWEST_IN_A_RECURSION))
        return [*code.statements, ir.If((), (short,), ir.Block([loop], ()), ir.Block(kernel, ()))]

    def plain(self, loop: ir.Loop, threads: bool, nests: bool) -> ir.Loop:
        return replace(loop, header=self.block(loop.header, threads, nests), body=self.block(loop.body, threads, nests))

    def loop(self, loop: ir.Loop, threads: bool, nests: bool) -> list[ir.Statement]:
        lanes, inner = self.choice(loop)[1], _loops_in(loop)
        has_choice = any(self.choice(each)[1] for each in inner)
        if lanes is None or (has_choice and not nests):
            return [self.plain(loop, threads, nests)]
        function = self.outlined("lanes", [replace(loop, body=deoptimising(loop.body))], loop.outs[1:])
        function.kernel = lanes
        may_be_short = has_choice and loop.body in self.major
        may_be_short &= statement_count([loop]) <= _LARGEST_MADE_TWICE
        if not lanes.private and not (may_be_short and type(count_of(loop)) is not ir.Const):
            return [ir.Call(loop.outs[1:], function.parameters, function)]

        # With few turns, or much to clear for each lane, the inner loops make better use of the lanes.
        code = Builder()
        turns = code.op("isub", count_of(loop), loop.args[0])
        worthwhile = code.op("ult", ir.constant(ir.INT, lanes.width // 2 if may_be_short else 1), turns)
        for array in lanes.private:
            clearing = code.op("*", code.op("to_real", code.op("size", array)), ir.constant(ir.REAL, 4.0))
            worthwhile = code.op("select", worthwhile, code.op("<", clearing, _work(code, loop, turns)), ir.FALSE)
        arms = []
        for each in function, self.outlined("turns", [self.plain(loop, False, False)], loop.outs[1:]):
            outs = ir.fresh(each.result_types or ())
            arms.append(ir.Block([ir.Call(outs, each.parameters, each)], outs))
        return [*code.statements, ir.If(loop.outs[1:], (worthwhile,), *arms)]

    def outlined(
        self, role: str, statements: list[ir.Statement], results: tuple[ir.Var, ...], first: Sequence[ir.Var] = ()
    ) -> ir.Function:
        parameters = (*first, *[variable for variable in free_variables(statements) if variable not in first])
        function = ir.Function(f"{self.function.name}.{role}", parameters, ir.types_of(results), repeated=1, tuned=True)
        return function.finish(ir.Block(statements, results))

    def on_threads(self, loop: ir.Loop) -> list[ir.Statement] | None:
        totals, code = totals_of(loop), Builder()
        if totals is None:
            return None
        least, lanes = self.choice(loop)
        speed = least / self.plain_costs.of(loop)
        work = code.op("*", _work(code, loop, count_of(loop)), ir.constant(ir.REAL, speed))
        if type(work) is ir.Const and work.value < 2 * LEAST_CHUNK_WORK:
            return None
        private = _shared_accumulators(loop)
        first, end, _, *starts = leading = ir.fresh((ir.INT, ir.INT, ir.REAL, *ir.types_of(loop.outs[1:])))
        head = ir.Block([replace(loop.header.statements[0], args=(loop.outs[0], end))], loop.header.results)
        chunk = self.loop(replace(loop, args=(first, *starts), header=head), False, True)
        function = self.outlined("threads", chunk, loop.outs[1:], (*leading, *private))
        function.kernel = Threads(tuple([op.name for op in totals]), len(private), lanes.width if lanes else 1)
        args = (ir.FALSE, count_of(loop), work, *loop.args[1:], *function.parameters[len(leading) :])
        return [*code.statements, ir.Call(loop.outs[1:], args, function)]


def _work(code: Builder, loop: ir.Loop, turns: ir.Operand) -> ir.Operand:
    """Emit an estimate of a loop's cycles without lanes, from the counts that are known before it starts."""
    known = free_variables([loop])

    def turn(loop: ir.Loop) -> ir.Operand:
        statements = loop.header.statements + loop.body.statements
        total: ir.Operand = ir.constant(ir.REAL, cost(statements, lambda _: STARTING_A_LOOP))
        for each in _outermost_loops(statements):
            count = count_of(each) if each.parallel else ir.ZERO
            at_hand = count.type == ir.INT and (type(count) is ir.Const or count in known)
            times = code.op("to_real", count) if at_hand else ir.constant(ir.REAL, _GUESSED_TURNS)
            total = code.op("+", total, code.op("*", times, turn(each)))
        return total

    return code.op("*", code.op("to_real", turns), turn(loop))


def _outermost_loops(statements: Sequence[ir.Statement]) -> Iterator[ir.Loop]:
    """Those in an arm that fails are left out, as `cost` leaves them out."""
    for s in statements:
        if type(s) is ir.Loop:
            yield s
        elif type(s) is ir.If:
            for arm in s.yes, s.no:
                if arm.results is not None:
                    yield from _outermost_loops(arm.statements)


def _shared_accumulators(loop: ir.Loop) -> list[ir.Var]:
    """The arrays from outside in which two turns may add to one cell."""
    turns, outside = Turns(loop), free_variables([loop])
    owners: dict[ir.Var, set[Hashable]] = {}
    for op in walk(loop.body.statements):
        if type(op) is ir.Op and op.name == "store_add" and type(array := op.args[0]) is ir.Var and array in outside:
            owners.setdefault(array, set()).add(turns.owner(op.args[1]))
    return [array for array, seen in owners.items() if None in seen or len(seen) > 1]
