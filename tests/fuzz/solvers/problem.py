"""What a problem is, and the random units and offsets in which it is posed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(frozen=True, slots=True)
class Draw:
    """One instance of a problem.

    Derivative k is right if it is within `tolerance` times its own magnitude plus `size / span**k`. So `size` is what
    the answer changes by when `a` moves by `span`, and it may be 0 for an answer that is nowhere near 0.
    """

    a: float
    """Where the answer is differentiated."""
    parameters: Mapping[str, Any]
    """A real or a NumPy array for each other free name of the expression. Every draw gives the same names."""
    exact: Callable[[Any], Any] | None
    """The answer as a function of `a`, in mpmath, which differentiates it. None if any number is wrong."""
    size: float = 1.0
    span: float = 1.0
    tolerance: float = 1e-7
    offset: float = 0.0
    """What is taken from the value before it is judged. A few of its last bits are forgiven."""
    well_posed: bool = True
    """If not, the answer may be refused, and that does not count against the solver."""


@dataclass(frozen=True, slots=True)
class Problem:
    solver: str
    name: str
    expression: str
    """VLAD whose value is one real. It is compiled once for each nest, with `a` and the parameters unknown."""
    draw: Callable[[Random], Draw]
    definitions: str = ""
    """Defines for the expression to use, beside those of (include "numerical")."""
    highest_order: int = 3
    is_slow: bool = False
    """If so, only the long profile of the tests evaluates it."""


def unit(random: Random, decades: float = 12) -> float:
    """A unit of measure: often 1, and otherwise up to so many powers of ten from it."""
    return 1.0 if random.random() < 0.25 else 10 ** random.uniform(-decades, decades)


def offset(random: Random, unit: float, decades: float = 6) -> float:
    """An origin for a quantity in that unit: often 0, and otherwise up to so many powers of ten units away."""
    return 0.0 if random.random() < 0.5 else sign(random) * unit * 10 ** random.uniform(0, decades)


def sign(random: Random) -> float:
    return random.choice((-1.0, 1.0))


def log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
