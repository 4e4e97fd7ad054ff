"""Gets the machine code for an expression: from the disk cache, or else from the compiler."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from vlad.evaluator.environment import Environment
from vlad.native.cache import Entry
from vlad.native.executable import Loaded
from vlad.syntax.core import Expr

if TYPE_CHECKING:
    from vlad.native.compiler import Compiler


class Prepared(NamedTuple):
    loaded: Loaded
    from_cache: bool
    returns_backpropagator: bool = False


class NativeEngine:
    def __init__(self, environment: Environment, prelude: Path, use_cache: bool) -> None:
        self.environment = environment
        self.prelude = prelude
        self.use_cache = use_cache
        self._compiler: Compiler | None = None

    def prepare(self, expr: Expr, most_steps: int | None = None) -> Prepared:
        """Raises `Refusal` for what cannot be compiled."""
        entry = Entry(expr, self.environment, self.prelude) if self.use_cache else None
        if entry and (executable := entry.read()):
            return Prepared(Loaded(executable), from_cache=True)

        # A hit in the cache does not pay for importing these.
        from vlad.flow.kinds import Family
        from vlad.native.compiler import MOST_STEPS, Compiler

        self._compiler = self._compiler or Compiler(self.environment)
        lowered = self._compiler.lower(expr, most_steps or MOST_STEPS)
        executable = lowered.executable()
        returns_backpropagator = bool(lowered.returned(Family.BACKPROPAGATOR))
        if entry and not returns_backpropagator:
            entry.write(executable, {kind.payload for kind in lowered.returned(Family.CLOSURE)})
        return Prepared(Loaded(executable), False, returns_backpropagator)
