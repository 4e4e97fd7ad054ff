"""The method of a fair timing.

A program first makes one solve, with no nudge, which is held to the known answer. Then its count grows until a
run lasts long enough. Then all the programs of a problem run in turns, which spreads a busy spell of the machine
over all of them. Every run's answer is checked, and a program that fails once has no time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from vlad.bench.contestant import Contestant, Run
from vlad.bench.processes import Failure
from vlad.bench.results import Measurement, Outcome, Samples
from vlad.bench.workloads import Benchmark, Workload

_MOST_SOLVES = 10**10


@dataclass(slots=True)
class Entry:
    """One program of one contestant, the benchmarks that it stands for, and its runs so far."""

    contestant: Contestant
    benchmarks: list[Benchmark] = field(default_factory=list)
    trials: list[Run] = field(default_factory=list)
    timed: list[Run] = field(default_factory=list)
    failure: Failure | None = None

    def outcome(self) -> Outcome | None:
        if self.failure or not self.timed:
            return self.failure
        runs = self.trials + self.timed
        compile_times = tuple(run.compile_s for run in runs if run.compile_s is not None)
        return Measurement(
            count=self.timed[0].count,
            solve=Samples(tuple(run.run_s / run.count for run in self.timed)),
            compile=Samples(compile_times) if compile_times else None,
            first_solve_s=min(run.run_s for run in runs if run.count == 1),
        )


def entries_for(benchmarks: Sequence[Benchmark], contestants: Sequence[Contestant]) -> list[Entry]:
    entries: dict[Hashable, Entry] = {}
    for contestant in contestants:
        for benchmark in benchmarks:
            if (program := contestant.program(benchmark)) is not None:
                entries.setdefault((contestant.name, program), Entry(contestant)).benchmarks.append(benchmark)
    return list(entries.values())


def turns(entries: Sequence[Entry], rounds: int) -> list[Entry]:
    """The order in which to call `take_turn`: problem by problem, and within each, round by round."""
    heats: dict[Workload, list[Entry]] = {}
    for entry in entries:
        heats.setdefault(entry.benchmarks[0].workload, []).append(entry)
    return [
        entry
        for heat in heats.values()
        for turn in range(rounds)
        for entry in heat
        if turn == 0 or not entry.contestant.runs_once
    ]


def take_turn(entry: Entry, shortest_s: float) -> None:
    """Adds one timed run to the entry, or its failure."""
    if entry.failure:
        return
    contestant, benchmark = entry.contestant, entry.benchmarks[0]
    try:
        if entry.timed:
            run = contestant.run(benchmark, entry.timed[0].count)
        elif contestant.runs_once or not benchmark.workload.repeats:
            run = contestant.run(benchmark, 1)
        else:
            *entry.trials, run = _lengthening(lambda count: contestant.run(benchmark, count), shortest_s)
        entry.timed.append(run)
    except Failure as failure:
        entry.failure = failure


def _lengthening(run_of: Callable[[int], Run], shortest_s: float) -> Iterator[Run]:
    run = run_of(1)
    yield run
    # The margin keeps the best of several runs long enough too.
    while run.run_s < 1.1 * shortest_s:
        count = math.ceil(run.count * 1.5 * shortest_s / max(run.run_s, 1e-6))
        if count > _MOST_SOLVES:
            raise Failure("its time does not grow with the count, so the solves were hoisted or dropped")
        run = run_of(count)
        yield run
