"""The weights of `%probe`, which gives a direction that is special in no way: each real gets a tangent of its own.

A real's weight is 0.5 more than its seed. A part's seed follows from its place and its owner's seed, so both
engines give a value the same probe, however they hold it. Whatever is already transformed gets zeros.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

FIRST_SEED: Final = 0.25
_STIR: Final = 7.3
_GOLDEN: Final = 0.6180339887498949


def next_seed(apply: Callable[..., Any], seed: Any, place: Any) -> Any:
    """`apply` is an engine's way to apply a row of `scalar`, and `place` may be an array of indices."""
    offset = apply("*", apply("*", place, place), _GOLDEN)
    return apply("modulo", apply("+", apply("*", seed, _STIR), offset), 1.0)
