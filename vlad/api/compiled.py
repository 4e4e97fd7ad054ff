"""The code that has been compiled for one structure of call: a variant for each set of disabled assumptions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from vlad.api import locking
from vlad.compiler.engine import Disabled, Prepared, run_deoptimising
from vlad.native.abi import MARSHALLED
from vlad.native.host.fast_call import FastCall
from vlad.native.host.workspace import Limits
from vlad.values.replay import Replay
from vlad.values.representation import Value

# One odd call must not slow all that follow it. Once this many have deoptimised, calls start at the slower variant.
_MOST_DEOPTIMISED_CALLS = 3


class Compiled:
    """`prepare` compiles with some assumptions disabled, and gives None for what must be evaluated."""

    def __init__(self, prepare: Callable[[Disabled], Prepared | None], leaves: Sequence[Any], limits: Limits) -> None:
        self._prepare = prepare
        self._ranks = [MARSHALLED if type(leaf) is tuple else getattr(leaf, "ndim", 0) for leaf in leaves]
        self._limits = limits
        self._variants: dict[Disabled, Prepared | None] = {}
        self._fast_calls: dict[Disabled, FastCall] = {}
        self._usually_disabled: Disabled = frozenset()
        self._deoptimised_calls = 0

    def usual(self) -> FastCall | None:
        variant = self._variant(self._usually_disabled)
        return self._fast_calls[variant.disabled] if variant else None

    def run(self, leaves: tuple[Any, ...], replay: Replay) -> Value | None:
        """None if the call must be evaluated."""
        first = self._variants.get(self._usually_disabled) or self._variant(self._usually_disabled)
        value, last = run_deoptimising(
            first, self._variant, lambda variant: self._fast_calls[variant.disabled].run(leaves, replay), replay
        )
        if last is not first and last is not None:
            self._deoptimised_calls += 1
            if self._deoptimised_calls >= _MOST_DEOPTIMISED_CALLS:
                self._usually_disabled, self._deoptimised_calls = last.disabled, 0
        return value

    def _variant(self, disabled: Disabled) -> Prepared | None:
        if disabled not in self._variants:
            with locking.lock:
                if disabled not in self._variants:
                    if prepared := self._prepare(disabled):
                        self._fast_calls[disabled] = FastCall(prepared.loaded, self._ranks, self._limits)
                    self._variants[disabled] = prepared
        return self._variants[disabled]
