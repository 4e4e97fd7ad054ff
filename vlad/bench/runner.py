"""From benchmarks and the names of peers to a report."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from vlad.bench.contestant import Contestant, NotInstalled
from vlad.bench.machine import describe_machine
from vlad.bench.peers import PEERS
from vlad.bench.results import Report
from vlad.bench.timing import Entry, entries_for, take_turn, turns
from vlad.bench.vlad_engines import Compiler
from vlad.bench.workloads import Benchmark


def measure(
    benchmarks: Sequence[Benchmark], peers: Sequence[str], rounds: int, shortest_s: float, timeout_s: float
) -> Report:
    with tempfile.TemporaryDirectory(prefix="vlad-bench-") as folder:
        contestants, versions, missing = [], {}, {}
        kinds: list[type[Contestant]] = [Compiler, *(PEERS[name] for name in peers)]
        for kind in kinds:
            contestant = kind(Path(folder), timeout_s)
            if any(contestant.program(benchmark) is not None for benchmark in benchmarks):
                try:
                    versions[contestant.name] = contestant.version()
                    contestants.append(contestant)
                except NotInstalled as remedy:
                    missing[contestant.title] = str(remedy)
        entries = entries_for(benchmarks, contestants)
        _take_turns(turns(entries, rounds), shortest_s)
    outcomes = {
        (benchmark, entry.contestant): outcome
        for entry in entries
        if (outcome := entry.outcome()) is not None
        for benchmark in entry.benchmarks
    }
    return Report(describe_machine(), rounds, shortest_s, benchmarks, contestants, versions, missing, outcomes)


def _take_turns(order: Sequence[Entry], shortest_s: float) -> None:
    from tqdm import tqdm

    # A turn that compiles C++ is far longer than the rest, so the time left is judged by the mean of all turns.
    with tqdm(total=len(order), unit="run", smoothing=0, leave=False, disable=None) as bar:
        for entry in order:
            bar.set_description(f"{entry.benchmarks[0].name}, {entry.contestant.title}")
            take_turn(entry, shortest_s)
            bar.update()
