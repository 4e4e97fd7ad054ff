"""Measures how GradBench's array evals compile, grow and use threads, each beside its target.

    python benchmarks/array_scaling.py [--rounds N] [--evals NAME,...] [--unchecked] [PART ...]

A time is the best of the rounds, which take the two sides of a ratio in turns. Compiling is timed in a process of
its own, and all else in this one. A wrong answer or a missed target makes the exit status 1.
"""

from __future__ import annotations

import argparse
import json
import math
import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from scaling import Figure, python, show_part

from vlad.bench.array_evals import ArrayEval, has_reference
from vlad.bench.generated_inputs import GENERATORS, generated_input
from vlad.bench.processes import Failure
from vlad.bench.table import duration
from vlad.driver.report import render
from vlad.driver.tiering import Settings
from vlad.gradbench.evals import EVALS
from vlad.gradbench.fields import Fields
from vlad.gradbench.module import Module
from vlad.gradbench.protocol import Runs
from vlad.syntax.source import VladError

SMALL_CASES = Path(__file__).resolve().parent.parent / "tests" / "gradbench" / "samples"
CHEAP_GRADIENTS = ("gmm", "lse", "llsq", "lstm")
THREADED = ("gmm", "kmeans")
RUNS_A_ROUND, SECONDS_A_ROUND = 3, 0.3
# Less than this is lost among the pages that Python takes and gives back.
LEAST_MIB = 0.1

workload = cache(ArrayEval)


class Plan(NamedTuple):
    evals: Sequence[str]
    rounds: int
    is_checked: bool


class Trial:
    """One function of an eval at one size, and the best of its runs so far."""

    def __init__(self, name: str, scale: int = 1, threads: int = 1, is_derivative: bool = True) -> None:
        self.workload, self.is_derivative = workload(name, scale), is_derivative
        self.function = list(EVALS[name].outputs)[is_derivative]
        self.module = Module(name, Settings(engine="native", threads=threads))
        self.argument = EVALS[name].argument(Fields("input", generated_input(name, scale)))
        self.seconds = math.inf
        self.result: Any = None

    @property
    def output(self) -> Any:
        return EVALS[self.workload.name].outputs[self.function](self.result)

    def call(self, again: Callable[[int], bool]) -> None:
        try:
            self.result = self.module.call(self.function, self.argument, again)
        except VladError as error:
            raise Failure(render(error)) from None

    def take_round(self) -> None:
        runs = Runs(RUNS_A_ROUND, SECONDS_A_ROUND)
        self.call(runs.again)
        self.seconds = min(self.seconds, min(runs.nanoseconds) / 1e9)

    def peak_mib(self) -> float:
        """Each call has a heap of its own, whose pages stay resident until it returns."""
        before, peaks = resident_mib(), []

        def once(nanoseconds: int) -> bool:
            peaks.append(resident_mib())
            return False

        self.call(once)
        return max(peaks[0] - before, LEAST_MIB)


def resident_mib() -> float:
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20
    except OSError:
        raise Failure("measuring memory needs Linux") from None


def timed(plan: Plan, *trials: Trial) -> tuple[Trial, ...]:
    for _ in range(plan.rounds):
        for trial in trials:
            trial.take_round()
    for trial in trials:
        if plan.is_checked and trial.is_derivative:
            trial.workload.check_output(trial.output)
    return trials


def time_ratio(name: str, over: Trial, under: Trial, target: float, at_least: bool = False) -> Figure:
    detail = f"{duration(over.seconds)} against {duration(under.seconds)}"
    return Figure(name, over.seconds / under.seconds, target, detail, at_least)


def compile_times(plan: Plan) -> Iterator[Figure]:
    """Seconds to compile each derivative from a cold cache, and the compilations that another size then needs."""
    for name in plan.evals:
        full = workload(name, 1)
        cases = [json.loads(line)["message"] for line in (SMALL_CASES / f"{name}.jsonl").read_text().splitlines()]
        small = next(message for message in cases if message["function"] == full.derivative)
        messages = f"{json.dumps(small)}\n{full.standard_input(0)}"
        best = math.inf
        for _ in range(plan.rounds):
            printed = python("-m", "vlad", "gradbench", "--no-cache", "--threads", "1", stdin=messages).printed
            first, second = map(json.loads, printed.splitlines())
            if error := first.get("error") or second.get("error"):
                raise Failure(error)
            if plan.is_checked:
                full.check_output(second["output"])
            best = min(best, first["timings"][0]["nanoseconds"] / 1e9)
        yield Figure(name, best, 2, "")
        yield Figure(f"{name}, compiled again", sum(each["name"] == "compile" for each in second["timings"]), 0, "")


def derivative_costs(plan: Plan) -> Iterator[Figure]:
    """The derivative's time over the function's."""
    for name in plan.evals:
        derivative, function = timed(plan, Trial(name), Trial(name, is_derivative=False))
        yield time_ratio(name, derivative, function, 4 if name in CHEAP_GRADIENTS else math.inf)


def growth(plan: Plan) -> Iterator[Figure]:
    """The derivative's time and peak memory at ten times the data, over those at the benchmark's size."""
    for name in plan.evals:
        large, usual = timed(plan, Trial(name, scale=10), Trial(name))
        yield time_ratio(f"{name}, time", large, usual, 12)
        more, less = large.peak_mib(), usual.peak_mib()
        yield Figure(f"{name}, memory", more / less, 12, f"{more:.2f} MiB against {less:.2f} MiB")


def two_threads(plan: Plan) -> Iterator[Figure]:
    """The derivative's time on one thread over that on two, at ten times the points."""
    for name in filter(THREADED.__contains__, plan.evals):
        one, two = timed(plan, Trial(name, scale=10), Trial(name, scale=10, threads=2))
        if one.output != two.output:
            raise Failure(f"{name} gives other bits on two threads than on one")
        yield time_ratio(name, one, two, 1.6, at_least=True)


PARTS: dict[str, Callable[[Plan], Iterator[Figure]]] = {
    "compile": compile_times,
    "cost": derivative_costs,
    "growth": growth,
    "threads": two_threads,
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure how GradBench's array evals scale, beside the targets.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--evals", default=",".join(GENERATORS), metavar="NAME,...", help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=2, help="how many rounds to take the best of (default: 2)")
    parser.add_argument("--unchecked", action="store_true", help="do not check the derivatives against JAX's")
    arguments = parser.parse_args()
    plan = Plan(arguments.evals.split(","), arguments.rounds, not arguments.unchecked)
    for kind, names, known in ("part", arguments.parts, PARTS), ("array eval", plan.evals, GENERATORS):
        for name in names:
            if name not in known:
                parser.error(f"{name!r} is no {kind}; give some of {', '.join(known)}")
    if plan.rounds < 1:
        parser.error(f"--rounds needs 1 or more, but got {plan.rounds}")
    if plan.is_checked and not has_reference():
        parser.error("the answers are checked against JAX: pip install jax, or give --unchecked")
    try:
        verdicts = [show_part(name, PARTS[name], plan) for name in arguments.parts or PARTS]
    except KeyboardInterrupt:
        return 130
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
