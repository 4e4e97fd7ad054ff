"""From benchmarks and the names of peers to a report."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from vlad.bench.contestant import Contestant, NotInstalled
from vlad.bench.instructions import NATIVE, Instructions
from vlad.bench.kernels import measure_kernel
from vlad.bench.machine import describe_machine
from vlad.bench.peers import PEERS
from vlad.bench.results import Report
from vlad.bench.timing import entries_for, take_turn, turns
from vlad.bench.vlad_engines import Compiler
from vlad.bench.workloads import Benchmark, Kernel

Item = TypeVar("Item")


def measure(
    benchmarks: Sequence[Benchmark],
    peers: Sequence[str],
    rounds: int,
    shortest_s: float,
    timeout_s: float,
    instructions: Instructions = NATIVE,
) -> Report:
    with tempfile.TemporaryDirectory(prefix="vlad-bench-") as folder:
        contestants, versions, missing = [], {}, {}
        kinds: list[type[Contestant]] = [Compiler, *(PEERS[name] for name in peers)]
        for kind in kinds:
            contestant = kind(Path(folder), timeout_s, instructions)
            if any(contestant.program(benchmark) is not None for benchmark in benchmarks):
                try:
                    versions[contestant.name] = contestant.version()
                    contestants.append(contestant)
                except NotInstalled as remedy:
                    missing[contestant.title] = str(remedy)
        kernels = [benchmark for benchmark in benchmarks if isinstance(benchmark.workload, Kernel)]
        entries = entries_for([benchmark for benchmark in benchmarks if benchmark not in kernels], contestants)
        for entry in _with_progress(turns(entries, rounds), lambda e: f"{e.benchmarks[0].name}, {e.contestant.title}"):
            take_turn(entry, shortest_s)
    outcomes = {
        (benchmark, entry.contestant): outcome
        for entry in entries
        if (outcome := entry.outcome()) is not None
        for benchmark in entry.benchmarks
    }
    for kernel in _with_progress(kernels, lambda kernel: kernel.name):
        found = measure_kernel(kernel, contestants, rounds, shortest_s, timeout_s)
        outcomes |= {(kernel, contestant): outcome for contestant, outcome in found.items()}
    return Report(describe_machine(), rounds, shortest_s, benchmarks, contestants, versions, missing, outcomes)


def _with_progress(order: Sequence[Item], describe: Callable[[Item], str]) -> Iterator[Item]:
    from tqdm import tqdm

    # A turn that compiles C++ is far longer than the rest, so the time left is judged by the mean of all turns.
    with tqdm(total=len(order), unit="run", smoothing=0, leave=False, disable=None) as bar:
        for item in order:
            bar.set_description(describe(item))
            yield item
            bar.update()
