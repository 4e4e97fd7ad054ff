"""What the runner asks of vlad and of each of its peers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from vlad.bench.instructions import NATIVE, Instructions
from vlad.bench.processes import Failure
from vlad.bench.sources import SOURCES
from vlad.bench.workloads import Benchmark


class NotInstalled(Exception):
    """Its message says how to get what is missing."""


@dataclass(frozen=True, slots=True)
class Run:
    """So many solves, whose answer was right. `compile_s` is None if this run compiled nothing."""

    count: int
    run_s: float
    compile_s: float | None


class Contestant(ABC):
    name: str
    title: str
    method: str
    derivatives = "by a tool"
    # Too slow for more than one solve.
    runs_once = False
    threads = 1

    def __init__(self, build_folder: Path, timeout_s: float, instructions: Instructions = NATIVE) -> None:
        self.build_folder = build_folder
        self.timeout_s = timeout_s
        self.instructions = instructions

    @abstractmethod
    def version(self) -> str:
        """Called before any run. Raises NotInstalled."""

    @abstractmethod
    def program(self, benchmark: Benchmark) -> Hashable | None:
        """What it would run, or None if it has nothing. Benchmarks with one program share one measurement."""

    @abstractmethod
    def run(self, benchmark: Benchmark, count: int) -> Run:
        """Raises Failure, for a wrong answer too."""


def peer_source(benchmark: Benchmark, folder: str, suffix: str) -> Path | None:
    """A peer takes part in a problem by having a file of its name."""
    stem = benchmark.workload.peer_stem
    return path if stem and (path := SOURCES / folder / f"{stem}{suffix}").is_file() else None


def checked_times(benchmark: Benchmark, printed: str, count: int, expected: int) -> list[float]:
    """A peer prints its answer on one line, and then so many times in seconds."""
    answer, _, rest = printed.partition("\n")
    benchmark.workload.check(answer, count)
    try:
        times = [float(word) for word in rest.split()]
    except ValueError:
        times = []
    if len(times) != expected or not all(0 < seconds < math.inf for seconds in times):
        raise Failure(f"printed {rest.strip()!r} in place of its times")
    return times


def package_versions(package: str, *brought: str) -> list[str]:
    """Of a peer's Python package, and of those that installing it brings. Raises NotInstalled."""
    try:
        return [f"{name} {metadata.version(name)}" for name in (package, *brought)]
    except metadata.PackageNotFoundError:
        raise NotInstalled(f"pip install {package}") from None
