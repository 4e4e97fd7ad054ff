"""Times the reference programs beside C++ whose derivatives were worked out by hand.

    python -m benchmarks.compare [--rounds N] [--engine ENGINE] [NAME ...]

Each side must first give the published answer. Then it gets a count of solves that lasts at least 0.3 s,
the two run in turns, and the best time of each is reported. vlad compiles from a cold cache every time.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from benchmarks.catalogue import BENCHMARKS, Benchmark, Problem

CPP_FLAGS = ("-std=c++17", "-O3", "-march=native", "-ffp-contract=off")
SHORTEST_RUN_S = 0.3


class BenchmarkError(Exception):
    """A program failed or gave a wrong answer, so it has no time."""


@dataclass(frozen=True, slots=True)
class Run:
    count: int
    run_s: float
    compile_s: float = 0.0

    @property
    def solve_s(self) -> float:
        return self.run_s / self.count


# Runs so many solves, and checks their answer.
Runner: TypeAlias = Callable[[int], Run]


def execute(command: Sequence[str | Path], standard_input: str = "") -> subprocess.CompletedProcess[str]:
    try:
        finished = subprocess.run(command, input=standard_input, capture_output=True, text=True, check=False)
    except OSError as error:
        raise BenchmarkError(f"cannot run {command[0]}: {error.strerror}") from error
    if finished.returncode != 0:
        words = shlex.join(map(str, command))
        raise BenchmarkError(f"{words} ended with status {finished.returncode}\n{finished.stderr.rstrip()}")
    return finished


def check_answer(who: str, problem: Problem, printed: str, count: int) -> None:
    try:
        mean = [float(word) for word in printed.strip().strip("()").split()]
    except ValueError:
        mean = []
    if not problem.accepts(mean, count):
        raise BenchmarkError(f"{who} gave {printed.strip()} for a count of {count}, but the answer is {problem.answer}")


def run_vlad(benchmark: Benchmark, engine: str, count: int) -> Run:
    options = ("--engine", engine, "--no-cache", "--timings")
    command = (sys.executable, "-m", "vlad", "run", *options, benchmark.program)
    finished = execute(command, benchmark.problem.standard_input(count))
    check_answer("vlad", benchmark.problem, finished.stdout, count)
    timings = json.loads(finished.stderr.splitlines()[-1])
    return Run(count, timings["run_s"], timings["compile_s"])


def build_hand_derived(problem: Problem, folder: Path) -> Path:
    executable = folder / problem.name
    if not executable.exists():
        execute((os.environ.get("CXX", "g++"), *CPP_FLAGS, problem.hand_derived, "-o", executable))
    return executable


def run_hand_derived(problem: Problem, executable: Path, count: int) -> Run:
    answer, seconds = execute((executable,), problem.standard_input(count)).stdout.splitlines()
    check_answer("C++", problem, answer, count)
    return Run(count, float(seconds))


def count_that_lasts(runner: Runner) -> int:
    """The first run is of one solve, with no nudge, so it is held to the published answer itself."""
    run = runner(1)
    # The margin keeps the best of several runs long enough too.
    while run.run_s < 1.2 * SHORTEST_RUN_S:
        growth = 1.5 * SHORTEST_RUN_S / max(run.run_s, 1e-6)
        if run.count > 1e10:
            raise BenchmarkError("the time does not grow with the count, so the solves were hoisted or dropped")
        run = runner(math.ceil(run.count * growth))
    return run.count


def time_in_turns(runners: Sequence[Runner], rounds: int) -> list[tuple[Run, ...]]:
    """The runs of each runner. Taking turns spreads a busy spell of the machine over all of them."""
    counts = [count_that_lasts(runner) for runner in runners]
    turns = [[runner(count) for runner, count in zip(runners, counts, strict=True)] for _ in range(rounds)]
    return list(zip(*turns, strict=True))


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.2f} {unit}"


def row(name: str, *cells: str) -> str:
    return name.ljust(max(map(len, BENCHMARKS))) + "".join(cell.rjust(14) for cell in cells)


def compare(benchmark: Benchmark, engine: str, rounds: int, build_folder: Path) -> str:
    executable = build_hand_derived(benchmark.problem, build_folder)
    vlad_runs, cpp_runs = time_in_turns(
        (partial(run_vlad, benchmark, engine), partial(run_hand_derived, benchmark.problem, executable)), rounds
    )
    compile_s = min(run.compile_s for run in vlad_runs)
    vlad_s, cpp_s = (min(run.solve_s for run in runs) for runs in (vlad_runs, cpp_runs))
    return row(benchmark.name, duration(compile_s), duration(vlad_s), duration(cpp_s), f"{vlad_s / cpp_s:.2f}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Time the reference programs beside hand-derived C++.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark, or the start of some; by default all")
    parser.add_argument("--rounds", type=int, default=5, help="take the best of this many runs (default: 5)")
    parser.add_argument("--engine", choices=("native", "eval", "auto"), default="native")
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for prefix in options.names:
        if not any(name.startswith(prefix) for name in BENCHMARKS):
            parser.error(f"no benchmark's name starts with {prefix}; they are {', '.join(BENCHMARKS)}")
    prefixes = tuple(options.names) or ("",)

    status = 0
    print(row("benchmark", "compile", "vlad solve", "C++ solve", "vlad / C++"), flush=True)
    with tempfile.TemporaryDirectory() as build_folder:
        for name in (name for name in BENCHMARKS if name.startswith(prefixes)):
            try:
                print(compare(BENCHMARKS[name], options.engine, options.rounds, Path(build_folder)), flush=True)
            except BenchmarkError as error:
                print(f"{name}: {error}", file=sys.stderr, flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
