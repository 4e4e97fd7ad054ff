"""The pipeline from a core expression to an executable: specialise, run the passes, write LLVM text, assemble.

Derivatives are taken while specialising, so the passes below see only ordinary IR. From `hotness` on they change
functions in place. `VLAD_CHECK_PASSES=1` checks the IR, and all that is said to hold of it, after each one.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from vlad.flow import shapes
from vlad.flow.call_pattern import Application
from vlad.flow.kinds import Family, Kind, Kinds
from vlad.flow.shapes import Boxed, Shape, Single, Union
from vlad.flow.specialiser import Analysed, specialise
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.assumptions import NOTHING_FAILS
from vlad.ir.checker import NOTHING, Property, check
from vlad.ir.heap_layout import Pool, SavedPullback
from vlad.ir.passes.append_in_place import append_in_place
from vlad.ir.passes.collapse import collapse
from vlad.ir.passes.collect_powers import collect_powers
from vlad.ir.passes.defer_guards import defer_guards
from vlad.ir.passes.gather_updates import gather_updates
from vlad.ir.passes.guard_finite import guard_finite
from vlad.ir.passes.guard_sizes import guard_sizes
from vlad.ir.passes.hoist_guards import hoist_guards
from vlad.ir.passes.horizontal_fusion import horizontal_fusion
from vlad.ir.passes.hotness import hotness
from vlad.ir.passes.in_place import in_place
from vlad.ir.passes.int_induction import int_induction
from vlad.ir.passes.invariant_lengths import invariant_lengths
from vlad.ir.passes.licm import licm
from vlad.ir.passes.merge_functions import merge_functions
from vlad.ir.passes.peel_edges import peel_edges
from vlad.ir.passes.reuse_buffers import reuse_buffers
from vlad.ir.passes.scalar_replacement import scalar_replacement
from vlad.ir.passes.schedule import schedule
from vlad.ir.passes.separate_loops import separate_loops
from vlad.ir.passes.share_reciprocals import share_reciprocals
from vlad.ir.passes.simplify import Simplifier
from vlad.ir.passes.sink_loop_header import sink_loop_header
from vlad.ir.passes.skip_zero_loops import skip_zero_loops
from vlad.ir.passes.sqrt_compare import sqrt_compare
from vlad.ir.passes.strip_ad_markers import strip_ad_markers
from vlad.ir.passes.tabulate_invariants import tabulate_invariants
from vlad.ir.passes.unroll import unroll
from vlad.ir.passes.unroll_series import unroll_series
from vlad.ir.passes.vertical_fusion import vertical_fusion
from vlad.ir.target import Target
from vlad.native import llvm
from vlad.native.abi import OptLevel
from vlad.native.codegen.module import Module, ModuleWriter
from vlad.native.host.executable import Effect, Executable
from vlad.native.host.unmarshal import Form, Layout, Tag
from vlad.native.host.workspace import usable_cores
from vlad.native.thread_pool import parallel_map
from vlad.recursion import UNLIMITED, collector_paused, with_limit
from vlad.syntax.core import Expr
from vlad.values.environment import Environment


class Pass(NamedTuple):
    name: str
    run: Callable[[ir.Function], ir.Function]
    needs: Property
    gives: Property = NOTHING
    spoils: Property = NOTHING


# This also runs on each function before it is differentiated, and on the adjoint of each parallel loop.
SIMPLIFIER = Simplifier(
    scalar_rounds=2,
    fusing_rounds=4,
    speculative=(invariant_lengths,),
    on_sizes=guard_sizes,
    every_round=(hoist_guards, separate_loops, int_induction),
    hoisting=licm,
    while_it_helps=vertical_fusion,
    on_short_axes=(unroll, scalar_replacement),
    after_that=(horizontal_fusion, collapse, peel_edges, tabulate_invariants),
)


def passes(target: Target, simplifier: Simplifier = SIMPLIFIER) -> tuple[Pass, ...]:
    as_values, as_stores = Property.ARRAYS_ARE_VALUES, Property.ARRAYS_IN_PLACE
    ranked, guarded, unscheduled = Property.RANKED, Property.GUARDED, Property.UNSCHEDULED
    return (
        Pass("strip_ad_markers", strip_ad_markers, needs=as_values | unscheduled, gives=Property.NO_AD_MARKERS),
        Pass("simplify", simplifier.simplify, needs=as_values | unscheduled),
        Pass("merge_functions", merge_functions, needs=unscheduled),
        Pass("hotness", hotness, needs=Property.NO_AD_MARKERS | unscheduled, gives=ranked),
        Pass("unroll_series", unroll_series, needs=ranked | as_values | unscheduled),
        Pass("sqrt_compare", sqrt_compare, needs=ranked | unscheduled),
        Pass("sink_loop_header", sink_loop_header, needs=ranked | as_values),
        Pass("collect_powers", collect_powers, needs=ranked | as_values),
        Pass("share_reciprocals", share_reciprocals, needs=ranked | as_values),
        Pass("defer_guards", defer_guards, needs=ranked | as_values),
        Pass(
            "guard_finite",
            partial(guard_finite, target=target),
            needs=as_values | Property.NO_AD_MARKERS,
            gives=guarded,
        ),
        Pass("in_place", partial(in_place, target=target), ranked | as_values | guarded, as_stores, spoils=as_values),
        Pass("append_in_place", append_in_place, needs=as_stores | unscheduled),
        Pass("reuse_buffers", reuse_buffers, needs=as_stores | unscheduled),
        Pass("skip_zero_loops", skip_zero_loops, needs=as_stores | unscheduled | Property.NO_AD_MARKERS),
        Pass("gather_updates", partial(gather_updates, target=target), needs=ranked | as_stores | unscheduled),
        Pass("schedule", partial(schedule, target=target), needs=ranked | as_stores | unscheduled, spoils=unscheduled),
    )


def run_passes(function: ir.Function, pipeline: Sequence[Pass], check_each: bool) -> ir.Function:
    holds = Property.ARRAYS_ARE_VALUES | Property.UNSCHEDULED
    for each in pipeline:
        if missing := each.needs & ~holds:
            raise ir.CompilerBug(f"the pass {each.name} needs {missing.name}, which does not hold there")
        function, holds = each.run(function), holds & ~each.spoils | each.gives
        if check_each or each is pipeline[-1]:
            check(function, each.name, holds)
    return function


Result = TypeVar("Result")

# Each is a call that the analysis follows, and takes some tens of microseconds.
MOST_STEPS = 2_000_000

_NAMED_BY_PAYLOAD = (Family.DISCRETE, Family.CLOSURE, Family.PRIMITIVE, Family.ARRAY, Family.RECORD)


@dataclass(frozen=True, eq=False)
class Tables:
    """The tags and constants that compiled code names."""

    kinds: Kinds = field(default_factory=Kinds)
    pool: Pool = field(default_factory=Pool)


class Hooks(NamedTuple):
    """For a tool that watches the compiler, such as the fuzzer."""

    simplifier: Simplifier = SIMPLIFIER
    on_written: Callable[[ModuleWriter], None] = lambda _: None  # called after the last module of a program


class Lowered(NamedTuple):
    """An expression, as far as its optimised IR."""

    analysed: Analysed
    function: ir.Function
    tables: Tables
    compiler: Compiler
    is_define: bool

    def returned(self, family: Family) -> list[Kind]:
        """The kinds of procedure, of one family, that the result may hold."""
        return self.tables.kinds.held(self.analysed.result.procedures if self.analysed.result else 0, family)

    def _writer(self, prefix: str = "") -> ModuleWriter:
        # Careful derivatives read the signs of zeros, which fast math would lose.
        careful = self.analysed.careful
        target = self.compiler.target._replace(negative_zeros=careful)
        return ModuleWriter(self.function, target, self.compiler.fast_math and not careful, prefix, self.is_define)

    def modules(self) -> list[Module]:
        return _unhindered(lambda: list(self._writer().modules()))

    def executable(self, threads: int | None = None, prefix: str = "", optimise_up_to: int = 0) -> Executable:
        """Its symbols start with `prefix`. A module of `optimise_up_to` characters or less is optimised, hot or not."""
        return _unhindered(lambda: self._assemble(usable_cores(threads), prefix, optimise_up_to))

    def _assemble(self, threads: int, prefix: str, optimise_up_to: int) -> Executable:
        def assemble(module: Module) -> bytes:
            level = module.level or (OptLevel.FULL if len(module.text) <= optimise_up_to else OptLevel.NONE)
            return llvm.object_code(module.text, level, self.compiler.target.cpu)

        done: dict[Shape, Layout] = {}
        result = _layout(self.analysed.result, done) if self.analysed.result else None
        tags = {
            kind.tag.value: Tag(kind.family, kind.payload if kind.family in _NAMED_BY_PAYLOAD else None)
            for kind in self.tables.kinds.made.values()
        }
        for kind in self.returned(Family.BACKPROPAGATOR):
            tags[kind.tag.value] = Tag(kind.family, SavedPullback(self.tables, kind, ()))
        if result and not result.width and not self.function.body.statements and not self.function.parameters:
            return Executable([], b"", [], [], tags, result, 0)
        writer = self._writer(prefix)
        # LLVM works on some modules while the next is being written.
        objects = parallel_map(assemble, writer.modules(), min(threads, len(writer.partitions)))
        self.compiler.hooks.on_written(writer)
        effects = [
            Effect(site.action, tuple([_layout(a, done) if isinstance(a, Shape) else a for a in site.arguments]))
            for site in writer.sites
        ]
        # If a thread fails, the run starts again without threads.
        may_deoptimise = "fork" in writer.linker.routines or any(e.action is Action.DEOPTIMISE for e in effects)
        pool, traces, words = bytes(self.tables.pool.data), list(writer.traces), writer.exchange_words
        loops = any(survey.has_loop or function.recursive for function, survey in writer.surveys.items())
        loops |= "foreign" in writer.linker.routines
        return Executable(objects, pool, effects, traces, tags, result, words, may_deoptimise, loops)


class Compiler:
    def __init__(
        self,
        environment: Environment,
        fast_math: bool = False,
        target: Target | None = None,
        hooks: Hooks | None = None,
        tables: Tables | None = None,
    ) -> None:
        self.target = target or llvm.host_target()
        self.hooks = hooks or Hooks()
        self.fast_math = fast_math
        self.environment = environment
        self.check_each_pass = bool(os.environ.get("VLAD_CHECK_PASSES"))
        # Expressions share their tables if some are given, or for as long as a backpropagator from one lives.
        self._shared: Callable[[], Tables | None] = lambda: tables

    def lower(
        self,
        expr: Expr | Application,
        most_steps: int = MOST_STEPS,
        disabled: frozenset[Hashable] = frozenset(),
        is_define: bool = False,
    ) -> Lowered:
        """Without the assumptions that are `disabled`. Raises `Refusal` for what cannot be compiled."""
        lowered = _unhindered(lambda: self._lower(expr, most_steps, disabled, is_define))
        if lowered.returned(Family.BACKPROPAGATOR) and not self._shared():
            self._shared = weakref.ref(lowered.tables)
        return lowered

    def _lower(
        self, expr: Expr | Application, most_steps: int, disabled: frozenset[Hashable], is_define: bool
    ) -> Lowered:
        tables = self._shared() or Tables()
        kinds, pool, simplifier = tables.kinds, tables.pool, self.hooks.simplifier
        analysed = specialise(
            expr, self.environment, kinds, pool, most_steps, disabled, simplifier, self.target.library
        )
        simplifier = simplifier.without(disabled, analysed.careful)
        # Threads cannot tell which iteration would have failed first.
        target = self.target._replace(threads=False) if NOTHING_FAILS in disabled else self.target
        function = run_passes(analysed.function, passes(target, simplifier), self.check_each_pass)
        return Lowered(analysed, function, tables, self, is_define)


def _unhindered(work: Callable[[], Result]) -> Result:
    """Passes recurse as deep as the program nests, and Python's collector would only rescan what they keep."""
    with collector_paused():
        return with_limit(UNLIMITED, work)


def _layout(shape: Shape, done: dict[Shape, Layout]) -> Layout:
    if shape not in done:
        parts = tuple([_layout(part, done) for part in shape.parts])
        if isinstance(shape, Boxed):
            done[shape] = Layout(Form.BOXED, shape.width)
        elif isinstance(shape, Union):
            done[shape] = Layout(Form.UNION, shape.width, [part.kind.tag.value for part in shape.alternatives], parts)
        elif isinstance(shape, Single) and shape in shapes.LEAVES.values():
            done[shape] = Layout(Form[shape.kind.family.name], 1)
        elif isinstance(shape, Single) and isinstance(shape.value, ir.Const):
            done[shape] = Layout(Form.CONSTANT, 0, shape.value.value)
        elif isinstance(shape, Single):
            done[shape] = Layout(Form.NODE, shape.width, shape.kind.tag.value, parts)
    return done[shape]
