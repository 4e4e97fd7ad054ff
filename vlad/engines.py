"""The choice of engine for each top-level expression."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from vlad.evaluator.console import Console
from vlad.evaluator.environment import Environment
from vlad.evaluator.machine import Machine
from vlad.syntax.core import Expr

ENGINES = ("auto", "eval", "native")


class Settings(NamedTuple):
    engine: str = "auto"
    max_depth: int = 2_000_000
    cache: bool = True


@dataclass(slots=True)
class Timings:
    """Seconds, and counts of top-level expressions."""

    compile_s: float = 0.0
    run_s: float = 0.0
    compiled: int = 0
    evaluated: int = 0
    cache_hits: int = 0


class Engine:
    def __init__(self, environment: Environment, console: Console, settings: Settings) -> None:
        self.settings = settings
        self.timings = Timings()
        self._machine = Machine(environment, console, settings.max_depth)

    def run(self, expr: Expr) -> Any:
        """The value of a top-level expression."""
        self.timings.evaluated += 1
        return self._evaluate(expr)

    def define(self, expr: Expr) -> Any:
        """The value of the right side of a define."""
        return self._evaluate(expr)

    def _evaluate(self, expr: Expr) -> Any:
        start = time.perf_counter()
        try:
            return self._machine.evaluate(expr)
        finally:
            self.timings.run_s += time.perf_counter() - start
