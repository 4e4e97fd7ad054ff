"""The choice of engine for each top-level expression.

`auto` lets the evaluator try first, on a small allowance of work. An expression that uses it up is hot: it
is compiled whole and started again, and a `Replay` sees that its effects still happen once. So a small
script never loads LLVM. The allowance is a count, not a time, so a program always takes the same course.
Hot work that the compiler does not take goes back to the evaluator, with a warning.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from vlad.driver.fallback import Warn, Warnings, compiler_faults, place_of, warn_on_standard_error
from vlad.evaluator.machine import FUEL_PER_MILLISECOND, Fuel, Machine, OutOfFuel
from vlad.flow.places import OutOfSteps, Refusal
from vlad.syntax.core import Expr, Global, Lambda, Literal
from vlad.syntax.source import Obstacle, Span
from vlad.values.consoles import Console
from vlad.values.environment import Environment
from vlad.values.replay import Replay

if TYPE_CHECKING:
    from vlad.compiler.engine import Disabled, NativeEngine, Prepared
    from vlad.compiler.pipeline import Hooks
    from vlad.flow.call_pattern import Application
    from vlad.flow.short_axes import Variants
    from vlad.ir.target import Target

ENGINES = ("auto", "eval", "native")

# Each round allows the evaluator so many milliseconds' worth of fuel, and then the compiler so many steps of
# analysis. Nearly every expression ends in the first round.
_ROUNDS = ((15, 40_000), (3_000, 300_000), (30_000, None))


# The greatest value of each of these settings. The least is 1.
GREATEST = {"threads": 999_999, "max_depth": 10**9, "max_memory": 2**63 - 1}


class Settings(NamedTuple):
    engine: str = "auto"
    max_depth: int = 2_000_000
    cache: bool = True
    max_memory: int | None = None
    threads: int | None = None
    fast_math: bool = False
    debug_nan: bool = False
    target: Target | None = None  # by default, this machine


@dataclass(slots=True)
class Timings:
    """Seconds, and counts of top-level expressions. Loading LLVM is start-up, and is in neither time."""

    compile_s: float = 0.0
    run_s: float = 0.0
    compiled: int = 0
    evaluated: int = 0
    cache_hits: int = 0


def needs_no_work(expr: Expr) -> bool:
    """Whether the right side of a define is a value already."""
    return isinstance(expr, Lambda | Literal | Global)


def refuse_backpropagator(prepared: Prepared) -> None:
    """For a value that outlives its expression: the evaluator could not call a compiled backpropagator afterwards."""
    if prepared.returns_backpropagator:
        raise Refusal("cannot compile this: its value holds a backpropagator, which is to be called from elsewhere")


@dataclass
class _Call:
    application: Application
    prepared: Prepared | None = None


class TieredEngine:
    def __init__(
        self,
        environment: Environment,
        console: Console,
        settings: Settings,
        hooks: Hooks | None = None,
        warn: Warn = warn_on_standard_error,
    ) -> None:
        # Only the evaluator can watch for NaN.
        self.settings = settings._replace(engine="eval") if settings.debug_nan else settings
        self.timings = Timings()
        self._environment = environment
        self._console = console
        self._hooks = hooks
        self._warnings = Warnings(warn)
        self._machine = Machine(environment, console, settings.max_depth, settings.max_memory, settings.debug_nan)
        self._native: NativeEngine | None = None
        # Each keeps its procedure alive, so that no id is used twice.
        self._calls: dict[Hashable, Variants[_Call]] = {}
        # For each refusal, what the calls that meet it may still spend between them before they are hot.
        self._fuel_until_hot: dict[Hashable, Fuel] = {}

    def run(self, expr: Expr, span: Span | None = None) -> Any:
        """The value of a top-level expression."""
        return self._value(expr, span, is_define=False)

    def define(self, expr: Expr, span: Span | None = None) -> Any:
        """The value of the right side of a define."""
        return self._machine.evaluate(expr) if needs_no_work(expr) else self._value(expr, span, is_define=True)

    def _value(self, expr: Expr, span: Span | None, is_define: bool) -> Any:
        replay, timings, counted = Replay(self._console), self.timings, int(not is_define)
        prepare = partial(self._prepare_expression, expr, span, is_define)
        prepared = prepare(None) if self.settings.engine == "native" else None
        for number, (milliseconds, most_steps) in enumerate(_ROUNDS if self.settings.engine == "auto" else ()):
            # Only the first round is short enough for its output to wait.
            replay.restart(holding=number == 0)
            timings.evaluated += counted
            try:
                return self._timed(partial(self._machine.evaluate, expr, milliseconds * FUEL_PER_MILLISECOND, replay))
            except OutOfFuel:
                timings.evaluated -= counted
                replay.restart()
            finally:
                replay.release()
            with suppress(OutOfSteps):
                prepared = prepare(most_steps)
                break
        if prepared is not None:
            variants: list[Prepared | None] = [prepared]

            def recompile(disabled: Disabled) -> Prepared | None:
                variants.append(prepare(None, disabled))
                return variants[-1]

            try:
                value, last = self._run_compiled(prepared, recompile, replay)
            finally:
                timings.compiled += counted * all(variants)
                timings.cache_hits += counted * all([code and code.from_cache for code in variants])
            if last is not None:
                return value
            replay.restart()
        timings.evaluated += counted
        return self._timed(partial(self._machine.evaluate, expr, None, replay))

    def _prepare_expression(
        self, expr: Expr, span: Span | None, is_define: bool, most_steps: int | None, disabled: Disabled = frozenset()
    ) -> Prepared | None:
        """Under `auto` it gives None, after a warning, for what is left to the evaluator."""
        try:
            prepared = self.prepare(expr, most_steps, disabled, is_define)
            if is_define and self.settings.engine == "auto":
                refuse_backpropagator(prepared)
            return prepared
        except Obstacle as obstacle:
            if self.settings.engine == "native" or (most_steps and isinstance(obstacle, OutOfSteps)):
                raise
            self._warnings.left_to_evaluator(obstacle, span)
        return None

    def call(
        self, procedure: Any, argument: Any, again: Callable[[int], bool] | None = None, short_axes: bool = False
    ) -> Any:
        """Compile the call, once for each structure of argument, and a few times for `short_axes` if asked, and run it.

        `again` is as for `Loaded.run`. Raises `Obstacle` if the compiler does not take it.
        """
        from vlad.flow.call_pattern import Application, split
        from vlad.flow.short_axes import Variants, short_lengths

        given: list[Any] = []
        pattern = split(argument, given)
        key = self._environment.version, id(procedure), repr(pattern)
        made = self._calls.setdefault(key, Variants()).made_for(
            short_lengths(given if short_axes else ()), lambda lengths: _Call(Application(procedure, pattern, lengths))
        )
        prepared = made.prepared or self.prepare(made.application)
        recompile = partial(self.prepare, made.application, None)
        value, last = self._run_compiled(prepared, recompile, Replay(self._console), given, again)
        made.prepared = last or prepared
        return value

    def evaluate_call(self, procedure: Any, argument: Any, replay: Replay | None = None) -> Any:
        """With a `replay`, the evaluator takes over from compiled code, whose effects it must not repeat."""
        return self._timed(partial(self._machine.apply, procedure, argument, replay))

    def fall_back(self, obstacle: Obstacle, span: Span | None, procedure: Any, argument: Any, replay: Replay) -> Any:
        """Evaluate a call that the compiler did not take. It warns of a refusal once such calls add up to hot work."""
        if isinstance(obstacle, Refusal):
            key = obstacle.message, place_of(obstacle, span)
            fuel = self._fuel_until_hot.setdefault(key, Fuel(_ROUNDS[0][0] * FUEL_PER_MILLISECOND))
            with suppress(OutOfFuel):
                return self._timed(partial(self._machine.apply, procedure, argument, replay, fuel))
            replay.restart()
        self._warnings.left_to_evaluator(obstacle, span)
        return self.evaluate_call(procedure, argument, replay)

    def _run_compiled(
        self,
        prepared: Prepared,
        recompile: Callable[[Disabled], Prepared | None],
        replay: Replay,
        given: Sequence[Any] = (),
        again: Callable[[int], bool] | None = None,
    ) -> tuple[Any, Prepared | None]:
        from vlad.compiler.engine import run_deoptimising
        from vlad.native.host.workspace import Limits

        limits = Limits(self.settings.max_depth, self.settings.max_memory, self.settings.threads)

        def run(code: Prepared) -> Any:
            return self._timed(partial(code.loaded.run, replay, limits, given, again))

        return run_deoptimising(prepared, recompile, run, replay)

    def prepare(
        self,
        expr: Expr | Application,
        most_steps: int | None = None,
        disabled: Disabled = frozenset(),
        is_define: bool = False,
    ) -> Prepared:
        """Raises `Obstacle` if the compiler does not take it."""
        native = self._native or self._start_native_engine()
        start = time.perf_counter()
        try:
            with compiler_faults():
                return native.prepare(expr, most_steps, disabled, is_define)
        finally:
            self.timings.compile_s += time.perf_counter() - start

    def _start_native_engine(self) -> NativeEngine:
        settings = self.settings
        with compiler_faults():
            from vlad.compiler import cache
            from vlad.compiler.engine import NativeEngine

            folder = cache.folder() if settings.cache else None
            self._native = NativeEngine(
                self._environment, folder, settings.fast_math, settings.threads, settings.target, self._hooks
            )
        if settings.cache and folder is None:
            self._warnings.give("there is no home folder, so compiled code is not cached; set VLAD_CACHE_DIR")
        return self._native

    def _timed(self, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        try:
            return work()
        finally:
            self.timings.run_s += time.perf_counter() - start
