"""The choice of engine for each top-level expression.

`auto` lets the evaluator try first, on a small allowance of work. An expression that uses it up is hot: it
is compiled whole and started again, and a `Replay` sees that its effects still happen once. So a small
script never loads LLVM. The allowance is a count, not a time, so a program always takes the same course.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from vlad.evaluator.machine import FUEL_PER_MILLISECOND, Machine, OutOfFuel
from vlad.flow.places import OutOfSteps
from vlad.syntax.core import Expr, Global, Lambda, Literal
from vlad.values.consoles import Console
from vlad.values.environment import Environment
from vlad.values.replay import Replay

if TYPE_CHECKING:
    from vlad.compiler.engine import Disabled, NativeEngine, Prepared
    from vlad.compiler.pipeline import Hooks
    from vlad.flow.call_pattern import Application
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


class TieredEngine:
    def __init__(
        self, environment: Environment, console: Console, settings: Settings, hooks: Hooks | None = None
    ) -> None:
        # Only the evaluator can watch for NaN.
        self.settings = settings._replace(engine="eval") if settings.debug_nan else settings
        self.timings = Timings()
        self._environment = environment
        self._console = console
        self._hooks = hooks
        self._machine = Machine(environment, console, settings.max_depth, settings.max_memory, settings.debug_nan)
        self._native: NativeEngine | None = None
        # Each keeps its procedure alive, so that no id is used twice.
        self._applications: dict[Hashable, tuple[Application, Prepared]] = {}

    def run(self, expr: Expr) -> Any:
        """The value of a top-level expression."""
        return self._value(expr, is_define=False)

    def define(self, expr: Expr) -> Any:
        """The value of the right side of a define."""
        return self._machine.evaluate(expr) if needs_no_work(expr) else self._value(expr, is_define=True)

    def _value(self, expr: Expr, is_define: bool) -> Any:
        replay, timings, counted = Replay(self._console), self.timings, int(not is_define)
        prepared = self.prepare(expr) if self.settings.engine == "native" else None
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
            try:
                prepared = self.prepare(expr, most_steps)
                # The evaluator could not call a compiled backpropagator in the expressions that follow.
                prepared = None if is_define and prepared.returns_backpropagator else prepared
            except OutOfSteps:
                continue
            except Exception:  # whatever stops the compiler, a fault of its own too, the evaluator can still answer
                prepared = None
            break
        if prepared is None:
            timings.evaluated += counted
            return self._timed(partial(self._machine.evaluate, expr, None, replay))
        timings.compiled += counted
        timings.cache_hits += counted * prepared.from_cache
        return self._run_compiled(expr, prepared, replay)[0]

    def call(self, procedure: Any, argument: Any, again: Callable[[int], bool] | None = None) -> Any:
        """Compile the call, once for each structure of argument, and run it. `again` is as for `Loaded.run`."""
        from vlad.flow.call_pattern import Application, split

        given: list[Any] = []
        application = Application(procedure, split(argument, given))
        key = self._environment.version, id(procedure), repr(application.argument)
        prepared = self._applications[key][1] if key in self._applications else self.prepare(application)
        value, prepared = self._run_compiled(application, prepared, Replay(self._console), given, again)
        self._applications[key] = application, prepared
        return value

    def evaluate_call(self, procedure: Any, argument: Any, replay: Replay | None = None) -> Any:
        """With a `replay`, the evaluator takes over from compiled code, whose effects it must not repeat."""
        return self._timed(partial(self._machine.apply, procedure, argument, replay))

    def _run_compiled(
        self,
        expr: Expr | Application,
        prepared: Prepared,
        replay: Replay,
        given: Sequence[Any] = (),
        again: Callable[[int], bool] | None = None,
    ) -> tuple[Any, Prepared]:
        from vlad.compiler.engine import run_deoptimising
        from vlad.native.host.workspace import Limits

        limits = Limits(self.settings.max_depth, self.settings.max_memory, self.settings.threads)

        def run(code: Prepared) -> Any:
            return self._timed(partial(code.loaded.run, replay, limits, given, again))

        return run_deoptimising(prepared, partial(self.prepare, expr, None), run, replay)

    def prepare(
        self, expr: Expr | Application, most_steps: int | None = None, disabled: Disabled = frozenset()
    ) -> Prepared:
        if self._native is None:
            from vlad.compiler.engine import NativeEngine

            settings = self.settings
            self._native = NativeEngine(
                self._environment, settings.cache, settings.fast_math, settings.threads, settings.target, self._hooks
            )
        start = time.perf_counter()
        try:
            return self._native.prepare(expr, most_steps, disabled)
        finally:
            self.timings.compile_s += time.perf_counter() - start

    def _timed(self, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        try:
            return work()
        finally:
            self.timings.run_s += time.perf_counter() - start
