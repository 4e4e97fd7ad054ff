"""Gets the machine code for an expression: from the disk cache, or else from the compiler.

Code that deoptimises is compiled again without the assumption that failed, and the run starts again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from vlad.compiler.cache import Entry
from vlad.flow.call_pattern import Application
from vlad.ir import nodes as ir
from vlad.ir.assumptions import NOTHING_FAILS, Schema
from vlad.ir.target import Target
from vlad.native.host.executable import Deoptimised, Loaded
from vlad.syntax.core import Expr
from vlad.values.environment import Environment
from vlad.values.replay import Replay

if TYPE_CHECKING:
    from vlad.compiler.pipeline import Compiler, Hooks

Disabled: TypeAlias = frozenset[Hashable]

# Each costs a compilation and a run, so after this many the code makes no assumption at all.
_MOST_DISABLED = 3


class Prepared(NamedTuple):
    loaded: Loaded
    from_cache: bool
    returns_backpropagator: bool = False
    disabled: Disabled = frozenset()

    def without(self, assumption: Hashable) -> Disabled:
        """The assumptions that the next compilation must not make."""
        if isinstance(assumption, Schema):
            return self.disabled | {assumption}
        if NOTHING_FAILS in self.disabled:
            raise ir.CompilerBug("code that makes no assumption has deoptimised")
        is_few = sum([not isinstance(each, Schema) for each in self.disabled]) < _MOST_DISABLED
        return self.disabled | {assumption if is_few and assumption not in self.disabled else NOTHING_FAILS}


Code = TypeVar("Code", bound=Prepared | None)


def run_deoptimising(
    code: Code, recompile: Callable[[Disabled], Code], run: Callable[[Prepared], Any], replay: Replay
) -> tuple[Any, Code]:
    """The value of the first run that does not deoptimise, and its code. Both are None if there is no code to run."""
    met: set[Hashable] = set()
    while code is not None:
        replay.restart(not code.loaded.executable.may_start_again)
        try:
            return run(code), code
        except Deoptimised as deoptimised:
            disabled = code.without(deoptimised.assumption)
            met.add(deoptimised.assumption)
        # A file that changes between runs would otherwise leave a branch for every schema that it ever had.
        code = recompile(frozenset([each for each in disabled if each in met or not isinstance(each, Schema)]))
    return None, code


@dataclass
class NativeEngine:
    environment: Environment
    cache_folder: Path | None
    fast_math: bool
    threads: int | None
    target: Target | None = None  # by default, this machine
    hooks: Hooks | None = None
    _compiler: Compiler | None = None

    def prepare(
        self, expr: Expr | Application, most_steps: int | None, disabled: Disabled, is_define: bool
    ) -> Prepared:
        """Raises `Refusal` for what cannot be compiled."""
        options = self.fast_math, self.target
        key = *options, self.fast_math and is_define
        entry = Entry(self.cache_folder, expr, self.environment, key, disabled) if self.cache_folder else None
        if entry and (executable := entry.read()):
            return Prepared(Loaded(executable), from_cache=True, disabled=disabled)

        # A hit in the cache does not pay for importing these.
        from vlad.compiler.pipeline import MOST_STEPS, Compiler
        from vlad.flow.kinds import Family

        self._compiler = self._compiler or Compiler(self.environment, *options, self.hooks)
        lowered = self._compiler.lower(expr, most_steps or MOST_STEPS, disabled, is_define)
        executable = lowered.executable(threads=self.threads)
        returns_backpropagator = bool(lowered.returned(Family.BACKPROPAGATOR))
        if entry and not returns_backpropagator:
            entry.write(executable, {kind.payload for kind in lowered.returned(Family.CLOSURE)})
        return Prepared(Loaded(executable), False, returns_backpropagator, disabled)
