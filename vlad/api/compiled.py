"""The code that has been compiled for one structure of call: a variant for each set of disabled assumptions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from vlad.api import locking
from vlad.compiler.engine import Disabled, Prepared, run_deoptimising
from vlad.driver.fallback import compiler_faults
from vlad.flow.call_pattern import Application
from vlad.native.abi import MARSHALLED
from vlad.native.host.fast_call import FastCall
from vlad.native.host.kept_list import KeptList
from vlad.native.host.workspace import Limits
from vlad.syntax.source import Obstacle
from vlad.values.replay import Replay
from vlad.values.representation import Value

Prepare: TypeAlias = Callable[[Application, Disabled], Prepared]

# One odd call must not slow all that follow it. Once this many have deoptimised, calls start at the slower variant.
_MOST_DEOPTIMISED_CALLS = 3


class Compiled:
    """`prepare` compiles with some assumptions disabled. The methods raise the `Obstacle` that it met, if it did."""

    def __init__(self, application: Application, prepare: Prepare, leaves: Sequence[Any], limits: Limits) -> None:
        self.application = application
        self._prepare = prepare
        self._ranks = [MARSHALLED if type(leaf) in (tuple, KeptList) else getattr(leaf, "ndim", 0) for leaf in leaves]
        self._limits = limits
        self._variants: dict[Disabled, Prepared | Obstacle] = {}
        self._fast_calls: dict[Disabled, FastCall] = {}
        self._usually_disabled: Disabled = frozenset()
        self._deoptimised_calls = 0

    def usual(self) -> FastCall:
        return self._fast_calls[self._variant(self._usually_disabled).disabled]

    def run(self, leaves: tuple[Any, ...], replay: Replay) -> Value:
        first = self._variant(self._usually_disabled)
        value, last = run_deoptimising(
            first, self._variant, lambda variant: self._fast_calls[variant.disabled].run(leaves, replay), replay
        )
        if last is not first:
            self._deoptimised_calls += 1
            if self._deoptimised_calls >= _MOST_DEOPTIMISED_CALLS:
                self._usually_disabled, self._deoptimised_calls = last.disabled, 0
        return value

    def _variant(self, disabled: Disabled) -> Prepared:
        if disabled not in self._variants:
            with locking.lock:
                if disabled not in self._variants:
                    self._variants[disabled] = self._made(disabled)
        if isinstance(variant := self._variants[disabled], Obstacle):
            # Each call gets a copy, since advice and a place are added to it.
            raise variant.again()
        return variant

    def _made(self, disabled: Disabled) -> Prepared | Obstacle:
        try:
            prepared = self._prepare(self.application, disabled)
            with compiler_faults():
                self._fast_calls[disabled] = FastCall(prepared.loaded, self._ranks, self._limits)
        except Obstacle as obstacle:
            return obstacle.again()
        return prepared
