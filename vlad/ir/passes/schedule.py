"""Chooses which parallel loops go into SIMD lanes and onto threads, and outlines each as a function, its *kernel*.

In a nest, the loop that costs least gets the lanes. That is an outer one where its iterations read their data once and
then work on it, and the innermost where the work is in streaming through memory. The outermost loop gets the threads.
Whether a loop is long enough for either is tested at run time.

A loop may be copied on the way, and its copies share its body. So what is known of a loop is kept under its body.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.affine import Forms
from vlad.ir.analysis.costs import (
    STARTING_A_LOOP,
    UNKNOWN_ITERATIONS,
    iteration_cost,
    iterations_of,
)
from vlad.ir.analysis.lane_widths import best_lanes
from vlad.ir.analysis.uniformity import lanes_for
from vlad.ir.assumptions import deoptimising
from vlad.ir.attributes import Attributes, Heat, Lanes, Threads
from vlad.ir.builder import Builder
from vlad.ir.parallel import Subscripts, reductions, uses_arrays
from vlad.ir.passes.merge_functions import merge_functions
from vlad.ir.passes.private_copies import PrivateCopies
from vlad.ir.passes.products import Products
from vlad.ir.passes.unroll_and_jam import unroll_and_jam
from vlad.ir.target import Target
from vlad.ir.traversal import free_variables, reachable, statement_count, walk, with_blocks

# In cycles.
_GUESSED_ITERATIONS = 16.0
# The estimates are rough, and a short loop loses by lanes, so they must promise this share of the time or less.
_WORTH_LANES = 0.7
_LARGEST_MADE_TWICE = 400
_FEWEST_IN_A_RECURSION = 8

# Each kernel takes LLVM some time. So this many of the costliest nests get lanes or threads, and after them only those
# that cost at least this share of the costliest.
_ALWAYS_IN_LANES, _NEAR_FOR_LANES = 16, 1 / 500
_ALWAYS_ON_THREADS, _NEAR_FOR_THREADS = 3, 1 / 16


def schedule(root: ir.Function, target: Target) -> ir.Function:
    functions = [function for function in reachable(root) if function.attributes.hot] if uses_arrays(root) else []
    if not functions:
        return root
    scalar_costs = _ScalarCosts()

    def weights_in(some: Sequence[ir.Function]) -> dict[ir.Block, float]:
        nests = [nest for f in some for nest in _nests(f.body, UNKNOWN_ITERATIONS**f.attributes.loop_depth)]
        return {loop.body: runs * scalar_costs.of(loop) for loop, runs in nests}

    # The deep nests of a kernel such as `fft` would leave no lanes for the program around it, so they are ranked apart.
    shared, own = [weights_in([f for f in functions if f.attributes.noinline is flag]) for flag in (True, False)]
    minor = set[ir.Block]()
    for weights in shared, own:
        minor |= weights.keys() - _costliest(weights, _ALWAYS_IN_LANES, _NEAR_FOR_LANES)
    # Lanes save the most on a function such as `sin`, and shared code may be called from anywhere.
    minor -= {body for body in shared if _has_vector_math(body)}
    major = _costliest(shared | own, _ALWAYS_ON_THREADS, _NEAR_FOR_THREADS)
    for function in functions:
        scheduler = _Scheduler(function, target, scalar_costs, minor, major)
        function.body = scheduler.block(function.body, target.threads, outer_lanes=True)
    return merge_functions(root, among={f for f in reachable(root) if isinstance(f.attributes.schedule, Lanes)})


def _nests(block: ir.Block, runs: float) -> Iterator[tuple[ir.Parallel, float]]:
    """The outermost parallel loops, and how often each runs if all unknown counts are alike."""
    for s in block.statements:
        if type(s) is ir.Parallel:
            yield s, runs
        else:
            for inner in s.blocks:
                yield from _nests(inner, runs * UNKNOWN_ITERATIONS if type(s) is ir.While else runs)


def _costliest(weights: dict[ir.Block, float], count: int, share: float) -> set[ir.Block]:
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return {body for rank, body in enumerate(ranked) if rank < count or weights[body] >= share * weights[ranked[0]]}


def _has_vector_math(block: ir.Block) -> bool:
    return any(type(s) is ir.Op and ops.OPS[s.name].work is ops.Work.VECTOR_MATH for s in walk(block.statements))


def _loops_in(statements: Sequence[ir.Statement]) -> list[ir.Loop]:
    return [s for s in walk(statements) if type(s) is ir.While or type(s) is ir.Parallel]


class _ScalarCosts:
    """The cycles that each loop takes without lanes."""

    def __init__(self) -> None:
        self.found: dict[ir.Block, float] = {}

    def of(self, loop: ir.Loop) -> float:
        if loop.body not in self.found:
            self.found[loop.body] = STARTING_A_LOOP + iterations_of(loop) * iteration_cost(loop, self.of)
        return self.found[loop.body]


class _Scheduler:
    """The `minor` nests are left as they are, and only the `major` ones may get threads.

    Where `threads` is false, a loop around has taken them. Where `outer_lanes` is, only inner loops may take lanes.
    """

    def __init__(
        self, function: ir.Function, target: Target, costs: _ScalarCosts, minor: set[ir.Block], major: set[ir.Block]
    ) -> None:
        self.function = function
        self.target = target
        self.scalar_costs = costs
        self.minor = minor
        self.major = major
        self.products = Products(function, target)
        self.copies: PrivateCopies | None = None  # those of the nest that is being scheduled
        self.best: dict[ir.Block, tuple[float, Lanes | None]] = {}

    def choice(self, loop: ir.Loop) -> tuple[float, Lanes | None]:
        """The least cost of a loop, and its lanes if they are what gives that."""
        if loop.body not in self.best:
            each = iteration_cost(loop, lambda inner: self.choice(inner)[0])
            best: tuple[float, Lanes | None] = STARTING_A_LOOP + iterations_of(loop) * each, None
            if type(loop) is ir.Parallel and (lanes := lanes_for(loop, self.target.register_width)):
                in_lanes, lanes = best_lanes(loop, lanes, self.target)
                if in_lanes < min(best[0], _WORTH_LANES * self.scalar_costs.of(loop)):
                    best = in_lanes, lanes
            self.best[loop.body] = best
        return self.best[loop.body]

    def block(self, block: ir.Block, threads: bool, outer_lanes: bool) -> ir.Block:
        statements: list[ir.Statement] = []
        for s in block.statements:
            if type(s) is not ir.Parallel:
                statements.append(self.inside(s, threads, outer_lanes))
            elif s.body in self.minor:
                statements.append(s)
            else:
                forked = threads and s.body in self.major and self.on_threads(s)
                statements += self.unless_short(s, forked or self.on_one_thread(s, threads, outer_lanes))
        return ir.Block(statements, block.results)

    def inside(self, statement: ir.Statement, threads: bool, outer_lanes: bool) -> ir.Statement:
        return with_blocks(statement, lambda block: self.block(block, threads, outer_lanes))

    def unless_short(self, loop: ir.Parallel, scheduled: list[ir.Statement]) -> list[ir.Statement]:
        """A recursion spends most of its calls on its smallest parts, so it does those in line."""
        if not self.function.recursive or len(loop.outs) > 1 or _loops_in(scheduled):
            return scheduled
        code = Builder()
        short = code.op("ult", loop.count, ir.constant(ir.INT, _FEWEST_IN_A_RECURSION))
        return [*code.statements, ir.If((), (short,), ir.Block([loop], ()), ir.Block(scheduled, ()))]

    def on_one_thread(self, loop: ir.Parallel, threads: bool, outer_lanes: bool) -> list[ir.Statement]:
        """The nest in lanes or, if it has matrix products and they are large, as those."""
        version, totals = self.products.version_of(loop) if outer_lanes else None, loop.outs[1:]
        if version is None:
            return self.in_lanes(loop, threads, outer_lanes)
        large = self.outlined("products", self.block(version.block, False, True).statements, version.totals)
        if version.test is ir.TRUE:
            return [ir.Call(totals, large.parameters, large)]
        loops: list[ir.Statement] = [loop] if version.unless_empty else self.in_lanes(loop, threads, outer_lanes)
        small = self.outlined("loops", loops, totals)
        return [*version.testing, ir.If(totals, (version.test,), _calling(large), _calling(small))]

    def in_lanes(self, loop: ir.Parallel, threads: bool, outer_lanes: bool) -> list[ir.Statement]:
        """The loop, with lanes for it or for those inside it, and with the private copies that those need."""
        lanes, around = self.choice(loop)[1], self.copies
        if around and around.arrays.issuperset(lanes.private if lanes else ()):
            return self.with_lanes(loop, threads, outer_lanes, around)
        copies = PrivateCopies(loop, self.target.register_width)
        # Each thread needs copies of its own, so one that may yet take a loop inside shares none.
        self.copies = None if threads else copies
        scheduled, self.copies = self.with_lanes(loop, threads, outer_lanes, copies), around
        return copies.around(scheduled, lambda code: _work(code, loop, code.op("isub", loop.count, loop.starts[0])))

    def with_lanes(
        self, loop: ir.Parallel, threads: bool, outer_lanes: bool, copies: PrivateCopies
    ) -> list[ir.Statement]:
        """If the outer lanes may prove a poor choice, the inner ones are there too, with a test at run time."""
        lanes, totals = self.choice(loop)[1], loop.outs[1:]
        inner_could = any(self.choice(inner)[1] for inner in _loops_in(loop.body.statements))
        if lanes is None or (inner_could and not outer_lanes):
            return [self.inside(loop, threads, outer_lanes)]
        may_jam = loop.body in self.major and not lanes.tiles
        jammed, lanes = unroll_and_jam(loop, lanes, self.target) if may_jam else (loop, lanes)
        lanes = replace(lanes, copies={array: copies.of(array) for array in lanes.private if array in copies.arrays})
        body: list[ir.Statement] = [replace(jammed, body=deoptimising(jammed.body))]
        kernel = self.outlined("lanes", body, totals, lanes, list(lanes.copies.values()))
        may_be_short = inner_could and may_jam and statement_count([loop]) <= _LARGEST_MADE_TWICE
        if not lanes.copies and not (may_be_short and type(loop.count) is not ir.Const):
            return [ir.Call(totals, kernel.parameters, kernel)]

        # With few iterations, or much to clear for each lane, the inner loops make better use of the lanes.
        code = Builder()
        count = code.op("isub", loop.count, loop.starts[0])
        worthwhile = code.op("ult", ir.constant(ir.INT, lanes.width // 2 if may_be_short else 1), count)
        for copy in lanes.copies.values():
            worthwhile = code.op("select", worthwhile, code.op("ine", copy, ir.NULL), ir.FALSE)
        arms = []
        for each in kernel, self.outlined("scalar", [self.inside(loop, False, False)], totals):
            outs = ir.fresh(each.result_types or ())
            arms.append(ir.Block([ir.Call(outs, each.parameters, each)], outs))
        return [*code.statements, ir.If(totals, (worthwhile,), *arms)]

    def outlined(
        self,
        role: str,
        statements: list[ir.Statement],
        results: tuple[ir.Var, ...],
        how: Lanes | Threads | None = None,
        first: Sequence[ir.Var] = (),
    ) -> ir.Function:
        parameters = (*first, *[variable for variable in free_variables(statements) if variable not in first])
        attributes = Attributes(heat=Heat.HOT, loop_depth=1, schedule=how)
        function = ir.Function(f"{self.function.name}.{role}", parameters, ir.types_of(results), attributes)
        return function.finish(ir.Block(statements, results))

    def on_threads(self, loop: ir.Parallel) -> list[ir.Statement] | None:
        reducing, code = reductions(loop), Builder()
        if reducing is None:
            return None
        least, lanes = self.choice(loop)
        share = least / self.scalar_costs.of(loop)
        work = code.op("*", _work(code, loop, loop.count), ir.constant(ir.REAL, share))
        if type(work) is ir.Const and work.value < 2 * self.target.least_chunk_work:
            return None
        private = _shared_accumulators(loop)
        first, end, _, *starts = leading = ir.fresh((ir.INT, ir.INT, ir.REAL, *ir.types_of(loop.outs[1:])))
        chunk = self.on_one_thread(replace(loop, args=(first, *starts, end)), threads=False, outer_lanes=True)
        fewest = self.target.rows_in_block if loop.body in self.products.in_blocks else lanes.width if lanes else 1
        how = Threads(tuple([op.name for op in reducing]), len(private), fewest)
        kernel = self.outlined("threads", chunk, loop.outs[1:], how, (*leading, *private))
        args = (ir.FALSE, loop.count, work, *loop.starts[1:], *kernel.parameters[len(leading) :])
        return [*code.statements, ir.Call(loop.outs[1:], args, kernel)]


def _calling(function: ir.Function) -> ir.Block:
    outs = ir.fresh(function.result_types or ())
    return ir.Block([ir.Call(outs, function.parameters, function)], outs)


def _work(code: Builder, loop: ir.Parallel, count: ir.Operand) -> ir.Operand:
    """Emit an estimate of a loop's cycles without lanes, from the counts that are known before it starts."""
    known, forms = free_variables([loop]), Forms([loop])

    def count_of(inner: ir.Loop) -> ir.Operand:
        if type(inner) is ir.Parallel and (type(inner.count) is ir.Const or inner.count in known):
            return code.op("to_real", inner.count)
        if type(inner) is ir.Parallel and (form := forms.of(inner.count)) and loop.index in form.terms:
            return code.op("*", code.op("to_real", loop.count), ir.constant(ir.REAL, 0.5))  # a triangle
        return ir.constant(ir.REAL, _GUESSED_ITERATIONS)

    def of_iteration(loop: ir.Loop) -> ir.Operand:
        total: ir.Operand = ir.constant(ir.REAL, iteration_cost(loop, lambda _: STARTING_A_LOOP))
        for inner in _outermost_loops(loop.iteration):
            total = code.op("+", total, code.op("*", count_of(inner), of_iteration(inner)))
        return total

    return code.op("*", code.op("to_real", count), of_iteration(loop))


def _outermost_loops(statements: Sequence[ir.Statement]) -> Iterator[ir.Loop]:
    """Those in an arm that fails are left out, as `costs` leaves them out."""
    for s in statements:
        if isinstance(s, ir.Loop):
            yield s
        else:
            for arm in s.blocks:
                if arm.results is not None:
                    yield from _outermost_loops(arm.statements)


def _shared_accumulators(loop: ir.Parallel) -> list[ir.Var]:
    """The arrays from outside in which two iterations may add to one element."""
    subscripts, outside = Subscripts(loop), free_variables([loop])
    axes: dict[ir.Var, set[Hashable]] = {}
    for op in walk(loop.body.statements):
        if type(op) is ir.Op and op.name == "store_add" and type(array := op.args[0]) is ir.Var and array in outside:
            axes.setdefault(array, set()).add(subscripts.axis(op.args[1]))
    return [array for array, seen in axes.items() if None in seen or len(seen) > 1]
