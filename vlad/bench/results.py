"""What was measured, and the figures that follow from it."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from vlad.bench.contestant import Contestant
from vlad.bench.processes import Failure
from vlad.bench.workloads import Benchmark


@dataclass(frozen=True, slots=True)
class Samples:
    seconds: tuple[float, ...]

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def worst(self) -> float:
        return max(self.seconds)

    def as_json(self) -> dict[str, Any]:
        median = statistics.median(self.seconds)
        return {"best": self.best, "median": median, "worst": self.worst, "samples": self.seconds}


@dataclass(frozen=True, slots=True)
class Measurement:
    count: int
    solve: Samples
    compile: Samples | None
    # The best run of one solve, in a process that had made none.
    first_solve_s: float

    @property
    def first_answer_s(self) -> float:
        return self.first_solve_s + (self.compile.best if self.compile else 0.0)


Outcome: TypeAlias = Measurement | Failure


@dataclass(frozen=True, slots=True)
class Report:
    machine: Mapping[str, str]
    rounds: int
    shortest_s: float
    benchmarks: Sequence[Benchmark]
    # vlad comes first.
    contestants: Sequence[Contestant]
    versions: Mapping[str, str]
    # By a peer's title, how to get it.
    missing: Mapping[str, str]
    outcomes: Mapping[tuple[Benchmark, Contestant], Outcome]

    @property
    def peers(self) -> Sequence[Contestant]:
        return self.contestants[1:]

    def measurement(self, benchmark: Benchmark, contestant: Contestant) -> Measurement | None:
        outcome = self.outcomes.get((benchmark, contestant))
        return outcome if isinstance(outcome, Measurement) else None

    def ratios(self, peer: Contestant) -> dict[Benchmark, float]:
        """vlad's best time for a solve over the peer's, where both have one."""
        return {
            benchmark: ours.solve.best / theirs.solve.best
            for benchmark in self.benchmarks
            if (ours := self.measurement(benchmark, self.contestants[0]))
            and (theirs := self.measurement(benchmark, peer))
            and ours.solve.best > 0
            and theirs.solve.best > 0
        }

    def geometric_mean(self, peer: Contestant) -> float | None:
        ratios = [ratio for benchmark, ratio in self.ratios(peer).items() if benchmark.in_mean]
        return statistics.geometric_mean(ratios) if ratios else None

    def as_json(self) -> dict[str, Any]:
        return {
            "machine": self.machine,
            "rounds": self.rounds,
            "shortest_run_s": self.shortest_s,
            "contestants": {
                contestant.name: {
                    "title": contestant.title,
                    "version": self.versions[contestant.name],
                    "derivatives": contestant.derivatives,
                    "method": contestant.method,
                }
                for contestant in self.contestants
            },
            "not_installed": self.missing,
            "benchmarks": {
                benchmark.name: {
                    contestant.name: self._outcome_as_json(benchmark, contestant)
                    for contestant in self.contestants
                    if (benchmark, contestant) in self.outcomes
                }
                for benchmark in self.benchmarks
            },
            "geometric_mean_vlad_over": {peer.name: self.geometric_mean(peer) for peer in self.peers},
        }

    def _outcome_as_json(self, benchmark: Benchmark, contestant: Contestant) -> dict[str, Any]:
        outcome = self.outcomes[benchmark, contestant]
        if isinstance(outcome, Failure):
            return {"error": str(outcome)}
        return {
            "solves_in_a_run": outcome.count,
            "solve_s": outcome.solve.as_json(),
            "compile_s": outcome.compile and outcome.compile.as_json(),
            "first_answer_s": outcome.first_answer_s,
            "vlad_over_this": self.ratios(contestant).get(benchmark),
            "note": benchmark.notes.get(contestant.name),
        }
