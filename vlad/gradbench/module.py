"""One eval's program, loaded, and the timed calls of its functions."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from vlad.driver.program import Program
from vlad.driver.tiering import Settings, Timings
from vlad.folders import benchmarks_folder
from vlad.syntax.source import Obstacle
from vlad.values.arguments import parameters_of
from vlad.values.consoles import MemoryConsole
from vlad.values.replay import Replay


class Module:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name
        self._engine = "eval" if settings.debug_nan else settings.engine
        # Only the calls are worth compiling, so the defines are evaluated.
        self._program = program = Program(MemoryConsole(), settings._replace(engine="eval"))
        path = os.path.join(benchmarks_folder(), "gradbench", f"{name}.vlad")
        for form in program.loader.load(program.loader.open(path)):
            program.perform(form)

    @property
    def timings(self) -> Timings:
        return self._program.engine.timings

    def call(self, function: str, argument: Any, again: Callable[[int], bool]) -> Any:
        """`again` is told the nanoseconds of each run, and says whether to make another."""
        engine = self._program.engine
        procedure = self._program.environment.user[f"{self._name}-{function}"].value
        evaluate = partial(engine.evaluate_call, procedure, argument)
        if self._engine != "eval":
            try:
                result = engine.call(procedure, argument, again, short_axes=True)
                self.timings.compiled += 1
                return result
            except Obstacle as obstacle:
                if self._engine == "native":
                    raise
                place = code.span if (code := parameters_of(procedure)) else None
                evaluate = partial(engine.fall_back, obstacle, place, procedure, argument, Replay(MemoryConsole()))
        self.timings.evaluated += 1
        while True:
            start = time.perf_counter_ns()
            result = evaluate()
            if not again(time.perf_counter_ns() - start):
                return result
