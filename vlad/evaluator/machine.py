"""Evaluates top-level expressions.

    core ─ lower ─► steps ─ emit ─► a Python function
                    ▲   │
                    └───┘ forward, reverse

Each stage runs once for each lambda and path of transforms, when that is first called. An error costs
nothing until it happens: its position is read from Python's own traceback.
"""

from __future__ import annotations

from functools import partial
from types import TracebackType
from typing import Final

from vlad.evaluator.emit import SITES, emit
from vlad.evaluator.expansions import primitive_routine
from vlad.evaluator.liveness import everything_in
from vlad.evaluator.lower import ExpressionCode, lower
from vlad.evaluator.run import Fuel, MetArrays, MetOperandRun, OutOfFuel, Run
from vlad.evaluator.steps import CALLER, Routine
from vlad.recursion import UNLIMITED, collector_paused, limit_allowing, with_limit
from vlad.syntax.core import Expr, Global, Lambda, Literal
from vlad.syntax.failures import Failure
from vlad.syntax.source import Span, VladError
from vlad.values import messages
from vlad.values.consoles import Console
from vlad.values.environment import Environment
from vlad.values.linker import code_of, linker_of
from vlad.values.memory_limit import Allowance
from vlad.values.messages import Fault
from vlad.values.replay import Replay
from vlad.values.representation import CHECKPOINT, RULED, Code, Entry, LinkedCode, PrimitiveCode, Value

__all__ = ["FUEL_PER_MILLISECOND", "Fuel", "Machine", "OutOfFuel"]

FUEL_PER_MILLISECOND: Final = 4000

# Python frames beyond `--max-depth`: the machine's own, and those of a primitive that the deepest call uses.
_SPARE_FRAMES: Final = 20


class Machine:
    def __init__(
        self,
        environment: Environment,
        console: Console,
        max_depth: int,
        max_memory: int | None = None,
        debug_nan: bool = False,
    ) -> None:
        self._environment = environment
        self._library_values: dict[str, Value] = {}
        self._console = console
        self._max_depth = max_depth
        self._max_memory = max_memory
        self._linker = linker_of(environment)
        self._kind_of_run = Run
        if debug_nan:
            from vlad.evaluator.nan_checks import NanCheckedRun

            self._kind_of_run = NanCheckedRun

    def evaluate(self, expr: Expr, fuel: int | None = None, replay: Replay | None = None) -> Value:
        """Raises `VladError` or, once about `fuel` calls and loop iterations are spent, `OutOfFuel`."""
        if isinstance(expr, Literal):
            return expr.value
        if isinstance(expr, Lambda):
            return [code_of(expr, self._linker)]
        if isinstance(expr, Global) and (definition := self._environment.lookup(expr)):
            return definition.value
        return self._run(ExpressionCode(expr, self._linker), None if fuel is None else Fuel(fuel), replay)

    def apply(self, procedure: Value, argument: Value, replay: Replay | None = None, fuel: Fuel | None = None) -> Value:
        code, path = Code("call"), self._kind_of_run.path
        code[path] = lambda run, *_: procedure[0][path](run, procedure, argument, None)
        return self._run(code, fuel, replay)

    def _run(self, code: Code, fuel: Fuel | None, replay: Replay | None) -> Value:
        self._linker.discard_stale_code()
        run = self._kind_of_run(replay or Replay(self._console), fuel, Allowance(self._max_memory), self._translate)
        run.library = self._library
        # Values have no cycles, so the collector would only walk a large heap again and again.
        with collector_paused():
            return with_limit(limit_allowing(self._max_depth + _SPARE_FRAMES), lambda: self._complete(code, run))

    def _library(self, name: str) -> Value:
        if name not in self._library_values:
            definition = with_limit(UNLIMITED, lambda: self._environment.library(name))
            assert definition is not None
            self._library_values[name] = definition.value
        return self._library_values[name]

    def _complete(self, code: Code, run: Run) -> Value:
        # Each error is raised afresh outside its handler, so that it does not hold on to a million frames.
        error: Exception
        while True:
            try:
                return run.complete(code)
            except MetOperandRun as met_run:
                met_run.code.cautious = True
                met_run.code.forget()
                continue
            except MetArrays as met:
                met.linker.allow_arrays()
                continue
            except (MemoryError, SystemError) as refusal:  # the second is CPython's, with no room for a frame
                error = _located(messages.out_of_memory(run.memory.limit), refusal.__traceback__)
            except Fault as fault:
                error = _located(fault.failure, fault.__traceback__)
            except RecursionError as overflow:
                error = _located(messages.too_deep(self._max_depth), overflow.__traceback__)
            except OutOfFuel:
                error = OutOfFuel()
            raise error

    def _translate(self, run: Run, code: Code, path: str) -> Entry:
        # Translation recurses as deep as the source nests, which is no part of the program's depth.
        code[path] = with_limit(UNLIMITED, lambda: emit(self._routine(run, code, path), code, path))
        return code[path]

    def _routine(self, run: Run, code: Code, path: str) -> Routine:
        if path not in code.routines and code in (RULED, CHECKPOINT):
            from vlad.evaluator.custom_rules import custom_routine

            if custom := custom_routine(code, path, self._kind_of_run.path, partial(self._routine, run)):
                code.routines[path] = custom
        if path not in code.routines:
            code.routines[path] = self._transformed(run, code, path) if path else self._as_written(code)
            if path and run.metered:
                run.pay_for_transform(sum([1 + len(step.operands) for step in everything_in(code.routines[path].body)]))
        routine: Routine = code.routines[path]
        return routine

    def _transformed(self, run: Run, code: Code, path: str) -> Routine:
        if path == self._kind_of_run.path:
            from vlad.evaluator.nan_transform import with_nan_checks

            return with_nan_checks(self._routine(run, code, ""), code)
        if code is RULED and path == self._kind_of_run.path + "T":
            from vlad.evaluator.taylor_rules import by_series_rule

            return by_series_rule(self._kind_of_run.path)
        if path[-1] == "W":
            from vlad.evaluator.watch import unwatched_rules, watched

            if code is RULED and path == self._kind_of_run.path + "W":
                return unwatched_rules(self._kind_of_run.path)
            return watched(self._routine(run, code, path[:-1]), code, path)
        if path[-1] == "T":
            from vlad.evaluator.taylor import Taylor

            return Taylor.of(self._routine(run, code, path[:-1]))
        from vlad.evaluator.forward import Forward
        from vlad.evaluator.reverse import reverse

        return {"F": Forward.of, "R": reverse}[path[-1]](self._routine(run, code, path[:-1]))

    def _as_written(self, code: Code) -> Routine:
        if isinstance(code, LinkedCode):
            code.linker = code.linker or self._linker
            return lower(code)
        if isinstance(code, PrimitiveCode):
            return primitive_routine(code.name)
        from vlad.evaluator.boundary import boundary_routine

        return boundary_routine(code)


def _located(failure: Failure, traceback: TracebackType | None) -> VladError:
    frames = []
    try:
        while traceback is not None:
            frames.append(traceback)
            traceback = traceback.tb_next
    except MemoryError:
        frames.clear()
    places = (
        line.tb_frame.f_locals["caller"] if place is CALLER else place
        for line in reversed(frames)
        for place in line.tb_frame.f_globals.get(SITES, {}).get(line.tb_lineno, ())
    )
    return messages.located(failure, (place for place in places if isinstance(place, Span)))
