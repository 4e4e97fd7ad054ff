"""The reference programs of Siskind and Pearlmutter: what each reads, and the answer that was published for it.

A timed program, in VLAD or in C++, reads the number of solves and then its problem's `inputs`. It adds
`NUDGE` times a solve's index to that solve's start, and prints the mean of the answers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELATIVE_TOLERANCE = 1e-9
NUDGE = 1e-13


@dataclass(frozen=True, slots=True)
class Problem:
    """One piece of mathematics. Its hand-derived program is the peer of every mode that solves it."""

    name: str
    inputs: dict[str, tuple[float, ...]]
    answer: tuple[float, ...]
    # A bound on the answer's relative change for each unit that is added to the start.
    sensitivity: float = 1.0

    @property
    def hand_derived(self) -> Path:
        return HERE / "cpp" / f"{self.name}.cpp"

    def standard_input(self, count: int) -> str:
        return "".join(" ".join(map(repr, reals)) + "\n" for reals in [(count,), *self.inputs.values()])

    def accepts(self, mean: Sequence[float], count: int = 1) -> bool:
        # saddle's answer is proportional to its start, so over many solves the nudges show in the mean.
        tolerance = RELATIVE_TOLERANCE + (count - 1) * NUDGE * self.sensitivity
        return len(mean) == len(self.answer) and all(
            math.isclose(got, wanted, rel_tol=tolerance) for got, wanted in zip(mean, self.answer, strict=True)
        )


@dataclass(frozen=True, slots=True)
class Benchmark:
    name: str
    problem: Problem

    @property
    def program(self) -> Path:
        return HERE / "programs" / f"{self.name}.vlad"


PARTICLE = Problem(
    "particle",
    inputs={
        "start": (0,),
        "charges": (10, 10, 10, 0),
        "position": (0, 8),
        "velocity": (0.75, 0),
        "time step": (0.1,),
        "first step": (1e-5,),
        "tolerance": (1e-5,),
    },
    answer=(0.2071918746486116,),
)

SADDLE = Problem(
    "saddle",
    inputs={"start": (1, 1), "first step": (1e-5,), "tolerance": (1e-5,)},
    answer=(8.246324826140356e-06,) * 4,
)

BACKPROP = Problem(
    "backprop",
    inputs={
        "hidden units": (0, -0.284227, 1.16054, 0, 0.617194, 1.30467),
        "output unit": (0, -0.084395, 0.648461),
        "samples": (0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0),
        "rate": (0.3,),
        "steps": (1_000_000,),
    },
    answer=(0.250010564024323811,),
)

PROBABILISTIC = Problem(
    "probabilistic",
    inputs={"start": (0.5, 0.5), "rate": (0.1,), "steps": (1000,)},
    answer=(0.2500000000000016, 0.33333333349839966),
)

# The answers of the next two were computed with JAX.
EPIDEMIC = Problem(
    "epidemic",
    inputs={
        "start": (2.2, 0.9, 0.4, 0.6),
        "pupils": (763,),
        "days": (14,),
        "first week's counts": (3, 0, 8, 0, 26, 0, 76, 0, 225, 9, 298, 17, 258, 105),
        "second week's counts": (233, 162, 189, 176, 128, 166, 68, 150, 29, 85, 14, 47, 4, 20),
        "steps a day": (200,),
        "Newton steps": (5,),
    },
    answer=(2.4321756488297197, 1.0557092864653215, 0.38802346625075407, 0.5364960470458875, 0.006410997542818164),
)

PHASE_LOCK = Problem(
    "phase-lock",
    inputs={
        "start": (0.01, 0.02, 1e-4, 0.002),
        "guess": (0.8, 0.5, 0.0314, 0),
        "mains": (0.032, 0.08, 0.05),
        "samples": (5000,),
        "rate": (0.5,),
        "steps": (20,),
    },
    answer=(0.020047265388841638, 0.045157716714401615, 9.665112358858078e-05, 0.0021434532195091656),
    sensitivity=1e4,
)

# F is forward mode and R is reverse. Of two letters, the first is the outer derivative.
SINGLE_MODES = ("F", "R")
NESTED_MODES = ("FF", "FR", "RF", "RR")

BENCHMARKS: dict[str, Benchmark] = {
    f"{family}-{mode}": Benchmark(f"{family}-{mode}", problem)
    for family, problem, modes in (
        ("particle", PARTICLE, NESTED_MODES),
        ("saddle", SADDLE, NESTED_MODES),
        ("backprop", BACKPROP, SINGLE_MODES),
        ("probabilistic-lambda-calculus", PROBABILISTIC, SINGLE_MODES),
        ("probabilistic-prolog", PROBABILISTIC, SINGLE_MODES),
        ("epidemic", EPIDEMIC, ("RR",)),
        ("phase-lock", PHASE_LOCK, ("RR",)),
    )
    for mode in modes
}
