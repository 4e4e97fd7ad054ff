"""One structure of call, and the code that has been compiled for it: with every bet, and without those it lost."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from vlad.api import turn
from vlad.compiler.engine import Prepared
from vlad.native.abi import MARSHALLED
from vlad.native.host.executable import Deoptimised
from vlad.native.host.fast_call import FastCall
from vlad.native.host.workspace import Limits
from vlad.values.replay import Rehearsal
from vlad.values.representation import Value

Lost: TypeAlias = frozenset[Hashable]

# One odd call must not slow all that follow it. After this many, the bets that they lose are off for good.
_MOST_RETREATS = 3


class _Variant(NamedTuple):
    prepared: Prepared
    fast_call: FastCall


class Compiled:
    """`prepare` compiles without some bets, and gives None for what must be evaluated."""

    def __init__(self, prepare: Callable[[Lost], Prepared | None], leaves: Sequence[Any], limits: Limits) -> None:
        self._prepare = prepare
        self._ranks = [MARSHALLED if type(leaf) is tuple else getattr(leaf, "ndim", 0) for leaf in leaves]
        self._limits = limits
        self._variants: dict[Lost, _Variant | None] = {}
        self._usually_lost: Lost = frozenset()
        self._retreats = 0

    def usual(self) -> FastCall | None:
        variant = self._variant(self._usually_lost)
        return variant.fast_call if variant else None

    def run(self, leaves: tuple[Any, ...], console: Rehearsal) -> Value | None:
        """None if the call must be evaluated."""
        disabled = first = self._usually_lost
        while variant := self._variant(disabled):
            console.restart(final=False)
            try:
                value = variant.fast_call.run(leaves, console)
            except Deoptimised as deoptimise:
                disabled = variant.prepared.without(deoptimise.assumption)
                continue
            self._retreats += disabled != first
            if disabled != first and self._retreats >= _MOST_RETREATS:
                self._usually_lost, self._retreats = disabled, 0
            return value
        return None

    def _variant(self, disabled: Lost) -> _Variant | None:
        if disabled not in self._variants:
            with turn.lock:
                if disabled not in self._variants:
                    prepared = self._prepare(disabled)
                    variant = prepared and _Variant(prepared, FastCall(prepared.loaded, self._ranks, self._limits))
                    self._variants[disabled] = variant
        return self._variants[disabled]
