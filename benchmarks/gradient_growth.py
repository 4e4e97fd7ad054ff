"""Measures how a function and its derivatives grow with their array, for each program of `growth/programs.vlad`.

    python benchmarks/gradient_growth.py [--size N] [--engine eval] [--operators NAME,...] [PROGRAM ...]

Each figure is the CPU time, or the peak memory, at ten times the size over that at the size. Compiling is not counted.
A figure above the target makes the exit status 1.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from array_scaling import resident_mib

from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole

PROGRAMS = Path(__file__).resolve().parent / "growth" / "programs.vlad"
OPERATORS = {
    "function": "{f}",
    "gradient": "(gradient {f})",
    "hvp": "(lambda (a) ((hvp {f}) a (cos a)))",
    "twice": "(gradient (lambda (a) (array-sum (* (cos a) ((gradient {f}) a)))))",
}
TARGET = 15
RUNS = 3
MOST_BYTES = 2 << 30
# A heap that outgrows its small pages takes huge ones, so less than this says nothing.
LEAST_MIB = 4.0


class Cost(NamedTuple):
    seconds: float
    mib: float


def compiled_cost(program: Program, procedure: Any, argument: Any) -> Cost:
    """Each call has a heap of its own, whose pages stay resident until it returns. The first run also fetches them."""
    program.engine.call(procedure, argument[:8].copy(), lambda nanoseconds: False)
    before, clocks, peaks = resident_mib(), [], []

    def again(nanoseconds: int) -> bool:
        clocks.append(time.thread_time())
        peaks.append(resident_mib() - before)
        return len(clocks) <= RUNS

    program.engine.call(procedure, argument, again)
    return Cost(float(min(np.diff(clocks))), max(peaks[0], LEAST_MIB))


def evaluated_cost(program: Program, procedure: Any, argument: Any) -> Cost:
    program.engine.evaluate_call(procedure, argument[:8].copy())
    start = time.process_time()
    program.engine.evaluate_call(procedure, argument)
    seconds = time.process_time() - start
    tracemalloc.start()
    try:
        program.engine.evaluate_call(procedure, argument)
        return Cost(seconds, tracemalloc.get_traced_memory()[1] / 2**20)
    finally:
        tracemalloc.stop()


COSTS: dict[str, Callable[[Program, Any, Any], Cost]] = {"native": compiled_cost, "eval": evaluated_cost}


def performed(program: Program, source: Source) -> Any:
    return [program.perform(form) for form in program.loader.load(source)][-1]


def growth(program: Program, engine: str, text: str, size: int) -> tuple[float, str]:
    """The greater of the two ratios, and a line about both."""
    procedure = performed(program, Source("<operator>", text))
    try:
        small, large = [COSTS[engine](program, procedure, np.arange(n) * 0.618 % 1) for n in (size, 10 * size)]
    except VladError as error:
        return math.inf, str(error)
    slower, larger = large.seconds / small.seconds, large.mib / small.mib
    return max(slower, larger), f"{slower:6.1f} to {large.seconds * 1e3:8.1f} ms {larger:6.1f} to {large.mib:6.0f} MiB"


def main() -> int:
    program = Program(MemoryConsole(), Settings(engine="eval", threads=1, max_memory=MOST_BYTES))
    performed(program, program.loader.open(str(PROGRAMS)))
    known = [name.removeprefix("cost-") for name in program.environment.user if name.startswith("cost-")]

    parser = argparse.ArgumentParser(description="Measure how derivatives grow with an array, beside the target.")
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"some of {', '.join(known)} (default: all)")
    parser.add_argument("--operators", default=",".join(OPERATORS), metavar="NAME,...", help="default: %(default)s")
    parser.add_argument("--engine", choices=COSTS, default="native")
    parser.add_argument("--size", type=int, default=4000, help="the smaller size (default: %(default)s)")
    arguments = parser.parse_args()
    operators = arguments.operators.split(",")
    for kind, names, choices in ("program", arguments.programs, known), ("operator", operators, OPERATORS):
        for name in names:
            if name not in choices:
                parser.error(f"{name!r} is no {kind}; give some of {', '.join(choices)}")
    if arguments.size < 8 or arguments.size % 4:
        parser.error(f"--size needs a multiple of 4 from 8 up, but got {arguments.size}")

    missed = False
    for name in arguments.programs or known:
        for operator in operators:
            ratio, line = growth(
                program, arguments.engine, OPERATORS[operator].format(f=f"cost-{name}"), arguments.size
            )
            missed |= ratio > TARGET
            print(f"{name:<24}{operator:<10}{line}{'  MISSED' * (ratio > TARGET)}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
