"""What is timed: a VLAD program, and the workload that gives it its input and judges its answer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from vlad.bench.processes import Failure

RELATIVE_TOLERANCE = 1e-9
NUDGE = 1e-13


class Workload(Protocol):
    @property
    def peer_stem(self) -> str | None:
        """The stem of the files that hold its peers, if it can have any."""

    @property
    def repeats(self) -> bool:
        """Whether its programs read a count of solves. If not, a run is one solve."""

    def standard_input(self, count: int) -> str: ...

    def check(self, printed: str, count: int) -> None:
        """Raises Failure unless this is the right answer."""

    def abridged(self) -> tuple[Workload, float]:
        """What the evaluator runs, and how many times more work the whole is."""


@dataclass(frozen=True, slots=True)
class Abridgement:
    """Fewer steps of a loop whose steps all cost the same, for a peer that is too slow to take them all."""

    input: str
    steps: int
    answer: tuple[float, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """One piece of mathematics with a known answer.

    Its programs read the number of solves and then the `inputs`. They add `NUDGE` times a solve's index to that
    solve's start, and print the mean of the answers.
    """

    name: str
    inputs: Mapping[str, tuple[float, ...]]
    answer: tuple[float, ...]
    # A bound on the answer's relative change for each unit that is added to the start.
    sensitivity: float = 1.0
    abridgement: Abridgement | None = None
    tolerance: float = RELATIVE_TOLERANCE
    repeats = True

    @property
    def peer_stem(self) -> str:
        return self.name

    def standard_input(self, count: int) -> str:
        return "".join(" ".join(map(repr, reals)) + "\n" for reals in [(count,), *self.inputs.values()])

    def check(self, printed: str, count: int) -> None:
        try:
            mean = [float(word) for word in printed.strip().strip("()").split()]
        except ValueError:
            mean = []
        tolerance = self.tolerance + (count - 1) * NUDGE * self.sensitivity
        if len(mean) != len(self.answer) or not all(
            math.isclose(got, wanted, rel_tol=tolerance) for got, wanted in zip(mean, self.answer, strict=True)
        ):
            raise wrong_answer(printed, " ".join(map(repr, self.answer)))

    def abridged(self) -> tuple[Problem, float]:
        if (short := self.abridgement) is None:
            return self, 1.0
        inputs = {**self.inputs, short.input: (short.steps,)}
        return replace(self, inputs=inputs, answer=short.answer), self.inputs[short.input][0] / short.steps


class Kernel(Problem):
    """Its inputs and its answer come from its twin in JAX, and `kernels` times the two together."""


@dataclass(frozen=True, slots=True, eq=False)
class Benchmark:
    name: str
    program: Path
    workload: Workload
    # F is forward mode and R is reverse. Of two letters, the first is the outer derivative.
    mode: str = ""
    summary: str = ""
    # By a peer's name, what a reader must know to compare its time with vlad's.
    notes: Mapping[str, str] = field(default_factory=dict)
    # The cost of a call would flatter a mean that is about the speed of compiled code.
    in_mean: bool = True


def wrong_answer(printed: str, wanted: str) -> Failure:
    def excerpt(text: str) -> str:
        line = " ".join(text.split()) or "nothing"
        return line if len(line) <= 200 else line[:200] + "…"

    return Failure(f"wrong answer: got {excerpt(printed)}, but expected {excerpt(wanted)}")
