"""Measures how compiling, starting and memory scale, each beside its target.

    python benchmarks/scaling.py [--rounds N] [PART ...]

Every run is a process of its own, and one runs at a time. A figure is the best of the rounds, which take the two
sides of a ratio in turns. A wrong answer or a missed target makes the exit status 1.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from long_programs import PROGRAMS

from vlad.bench.catalogue import BACKPROP, BENCHMARKS, PARTICLE, PROBABILISTIC, SADDLE
from vlad.bench.processes import Failure, TimedOut
from vlad.bench.workloads import wrong_answer

HERE = Path(__file__).resolve().parent
TREE_GRADIENT = HERE / "dynamic" / "tree-gradient.vlad"
OPTIMISER_LOOP = HERE / "dynamic" / "optimiser-loop.vlad"
CHECKPOINTED = HERE / "toolbox" / "checkpointed.vlad"
FIXED_POINT = HERE / "toolbox" / "fixed-point.vlad"
TAYLOR = HERE / "toolbox" / "taylor.vlad"
REFERENCE_PROGRAMS = {
    HERE.parent / "examples" / f"{name}.vlad": benchmark.workload
    for name, benchmark in BENCHMARKS.items()
    if benchmark.workload in (PARTICLE, SADDLE, BACKPROP, PROBABILISTIC)
}
TIMEOUT_S = 120.0


class Figure(NamedTuple):
    """`value` should be at most `target`, or with `at_least` no less than it. An infinite target is none."""

    name: str
    value: float
    target: float
    detail: str
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target


@dataclass(frozen=True, slots=True)
class Finished:
    printed: str
    errors: str
    wall_s: float
    peak_mib: float

    @property
    def reals(self) -> list[float]:
        try:
            return [float(word) for word in self.printed.strip().strip("()").split() if word != "."]
        except ValueError:
            raise wrong_answer(self.printed, "reals") from None

    def timing(self, name: str) -> float:
        return float(json.loads(self.errors.splitlines()[-1])[name])


def python(*words: str | Path, stdin: str = "", cache: str = "", timeout_s: float = TIMEOUT_S) -> Finished:
    """Only wait4 gives the peak memory of one child, so the streams are files and a timer keeps the limit."""
    with tempfile.TemporaryDirectory() as scratch:
        given, printed, errors = (Path(scratch, name) for name in ("input", "output", "errors"))
        given.write_text(stdin)
        variables = {**os.environ, "VLAD_CACHE_DIR": cache or str(Path(scratch, "cache"))}
        with given.open() as source, printed.open("w") as out, errors.open("w") as err:
            began = time.perf_counter()
            process = subprocess.Popen([sys.executable, *words], stdin=source, stdout=out, stderr=err, env=variables)
        timer = threading.Timer(timeout_s, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            wall_s = time.perf_counter() - began
            timer.cancel()
            process.kill()
        if process.returncode != 0:
            if wall_s >= timeout_s:
                raise TimedOut(f"stopped after {timeout_s:g} s")
            raise Failure(f"ended with status {process.returncode}: {errors.read_text().strip()[-500:]}")
        peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Finished(printed.read_text(), errors.read_text(), wall_s, peak_mib)


def vlad(program: Path, engine: str, stdin: str = "", cache: str = "", timeout_s: float = TIMEOUT_S) -> Finished:
    """The cache is empty, unless `cache` names one."""
    words = ("-m", "vlad", "run", "--engine", engine, "--timings", program)
    return python(*words, stdin=stdin, cache=cache, timeout_s=timeout_s)


def reference(program: Path, engine: str, cache: str = "", timeout_s: float = TIMEOUT_S) -> Finished:
    finished = vlad(program, engine, cache=cache, timeout_s=timeout_s)
    REFERENCE_PROGRAMS[program].check(finished.printed, 1)
    return finished


def check(finished: Finished, expected: Sequence[float], tolerance: float = 1e-9) -> None:
    got = finished.reals
    if len(got) != len(expected) or not all(map(partial(math.isclose, rel_tol=tolerance), got, expected)):
        raise wrong_answer(finished.printed, " ".join(map(repr, expected)))


def compile_times(rounds: int) -> Iterator[Figure]:
    """Seconds to compile each reference program from a cold cache."""
    for program in REFERENCE_PROGRAMS:
        runs = [reference(program, "native") for _ in range(rounds)]
        best = min(run.timing("compile_s") for run in runs)
        yield Figure(program.stem, best, 1, f"gives the published answer, {runs[0].printed.strip()}")


def long_programs(rounds: int) -> Iterator[Figure]:
    """Seconds to compile a generated program of 2,000 lines, and that over the time for 200."""
    point = "0.3 0.7"
    with tempfile.TemporaryDirectory() as folder:
        for kind, generate in PROGRAMS.items():
            programs = {lines: Path(folder, f"{kind}-{lines}.vlad") for lines in (200, 2000)}
            answers, best = {}, dict.fromkeys(programs, math.inf)
            for lines, program in programs.items():
                program.write_text(generate(lines))
                answers[lines] = vlad(program, "eval", point).reals
            for _ in range(rounds):
                for lines, program in programs.items():
                    compiled = vlad(program, "native", point)
                    check(compiled, answers[lines])
                    best[lines] = min(best[lines], compiled.timing("compile_s"))
            yield Figure(f"{kind}, 2,000 lines", best[2000], 10, "agrees with the evaluator")
            yield Figure(f"{kind}, 2,000 over 200", best[2000] / best[200], 15, f"200 lines take {best[200]:.2f} s")


def tree_gradient(rounds: int) -> Iterator[Figure]:
    """The evaluator's time over native code's, for the gradient of an interpreter on a tree of 10,000 nodes."""
    counts = {"eval": 10, "native": 2000}
    with tempfile.TemporaryDirectory() as cache:

        def run(engine: str, count: int, size: int = 10_000, seed: int = 1) -> Finished:
            return vlad(TREE_GRADIENT, engine, f"{count} {size} {seed} 0.3 0.7", cache)

        trees = [(10_000, 1), (10_000, 2), (777, 3), (20_000, 4)]
        compilations = 0.0
        for size, seed in trees:
            compiled = run("native", 1, size, seed)
            check(compiled, run("eval", 1, size, seed).reals)
            compilations += compiled.timing("compiled") - compiled.timing("cache_hits")

        answer = run("eval", 1).reals
        best = {(engine, count): math.inf for engine, more in counts.items() for count in (1, 1 + more)}
        for _ in range(rounds):
            for engine, count in best:
                finished = run(engine, count)
                check(finished, answer, tolerance=1e-7)
                best[engine, count] = min(best[engine, count], finished.timing("run_s"))
    # The difference leaves out the growing of the tree.
    slow, fast = ((best[engine, 1 + more] - best[engine, 1]) / more for engine, more in counts.items())
    yield Figure("speed-up", slow / fast, 50, f"{slow * 1e3:.1f} ms against {fast * 1e3:.3f} ms", at_least=True)
    yield Figure("compilations", compilations, 1, f"for {len(trees)} trees")


def start_up(rounds: int) -> Iterator[Figure]:
    """The time of vlad -e '(+ 1 2)' over that of python -c pass."""
    words = ("-m", "vlad", "-e", "(+ 1 2)")
    traced = python("-X", "importtime", *words)
    check(traced, [3])
    imported = {line.rpartition("|")[2].strip() for line in traced.errors.splitlines()}
    heavy = sorted(imported & {"llvmlite", "numpy"})
    pairs = [(python(*words).wall_s, python("-c", "pass").wall_s) for _ in range(10 * rounds)]
    ours, bare = map(min, zip(*pairs, strict=True))
    yield Figure("vlad over Python", ours / bare, 10, f"{ours * 1e3:.0f} ms against {bare * 1e3:.0f} ms")
    yield Figure("imports of llvmlite and NumPy", len(heavy), 0, ", ".join(heavy))


def second_run(rounds: int) -> Iterator[Figure]:
    """A second run's compile time over the first's."""

    def twice(program: Path) -> list[float]:
        with tempfile.TemporaryDirectory() as cache:
            return [reference(program, "native", cache).timing("compile_s") for _ in range(2)]

    for program in REFERENCE_PROGRAMS:
        first, second = map(min, zip(*(twice(program) for _ in range(rounds)), strict=True))
        yield Figure(program.stem, second / first, 0.2, f"{second * 1e3:.0f} ms after {first * 1e3:.0f} ms")


def auto_engine(rounds: int) -> Iterator[Figure]:
    """The whole time under auto, over 1.2 times the better engine's plus 0.3 s. Every cache is cold."""
    for program in REFERENCE_PROGRAMS:
        pairs = [(reference(program, "auto").wall_s, reference(program, "native").wall_s) for _ in range(rounds)]
        auto, native = map(min, zip(*pairs, strict=True))
        try:
            # The evaluator could take minutes, and its time matters only if it wins.
            better, better_s = "eval", reference(program, "eval", timeout_s=native).wall_s
        except TimedOut:
            better, better_s = "native", native
        yield Figure(program.stem, auto / (1.2 * better_s + 0.3), 1, f"auto {auto:.2f} s, {better} {better_s:.2f} s")


def peak_memory(rounds: int) -> Iterator[Figure]:
    """Peak memory of 10^7 gradients over that of 10^4, from one run of each."""
    tree = "15 1 0.3 0.7"
    loops = (
        (OPTIMISER_LOOP, "4", [2.0, 1.0]),
        (TREE_GRADIENT, tree, vlad(TREE_GRADIENT, "eval", f"1 {tree}").reals),
    )
    for program, inputs, answer in loops:
        with tempfile.TemporaryDirectory() as cache:
            # The first run fills the cache, so that the compiler's own peak hides nothing.
            _, few, many = (vlad(program, "native", f"{count} {inputs}", cache) for count in (1, 10**4, 10**7))
        for finished in (few, many):
            check(finished, answer, tolerance=1e-5)
        detail = f"{many.peak_mib:.1f} MiB against {few.peak_mib:.1f} MiB"
        # Two runs of one program differ by a percent or so.
        yield Figure(program.stem, many.peak_mib / few.peak_mib, 1.02, detail)


def checkpointed_memory(rounds: int) -> Iterator[Figure]:
    """Peak MB of the whole process, compiler included, for the gradient through 10^7 steps on 10 reals."""
    start = [(i + 1) / 10 for i in range(10)]
    answer = [-sum((x / (1 + 2 * x)) ** 2 for x in start), *[1 / (1 + 2 * x) ** 2 for x in start]]
    for choice, state in enumerate(("a list", "an array")):
        finished = vlad(CHECKPOINTED, "auto", f"{10**7} {choice}")
        check(finished, answer, tolerance=1e-7)
        yield Figure(state, finished.peak_mib * 2**20 / 1e6, 200, f"runs in {finished.timing('run_s'):.1f} s")


def fixed_point_memory(rounds: int) -> Iterator[Figure]:
    """Peak memory of the gradient of a fixed point that takes 10^5 iterations, over that for 10^3."""
    with tempfile.TemporaryDirectory() as cache:
        # The first run fills the cache, so that the compiler's own peak hides nothing.
        vlad(FIXED_POINT, "native", "0.5 1", cache)
        for size in (10, 1000):
            few, many = (vlad(FIXED_POINT, "native", f"{rate} {size}", cache) for rate in (1e-2, 1e-4))
            for finished in (few, many):
                check(finished, [0.5 / math.sqrt(2)])
            detail = f"{many.peak_mib:.1f} MiB against {few.peak_mib:.1f} MiB"
            yield Figure(f"{size} reals", many.peak_mib / few.peak_mib, 1.02, detail)


def taylor_orders(rounds: int) -> Iterator[Figure]:
    """The run time of taylor at order 40 over that at order 20, through Newton's method, and seconds to compile."""
    runs: dict[int, list[Finished]] = {20: [], 40: []}
    for _ in range(rounds):
        for order, finished in runs.items():
            finished.append(vlad(TAYLOR, "native", f"5000 {order} 0.3"))
            check(finished[-1], [-119.517584968])
    low, high = [min(run.timing("run_s") for run in finished) for finished in runs.values()]
    yield Figure("order 40 over order 20", high / low, 6, f"{high / 5e-3:.0f} µs against {low / 5e-3:.0f} µs a series")
    yield Figure("compile", min(run.timing("compile_s") for run in runs[40]), 2, "one compilation serves every order")


PARTS: dict[str, Callable[[int], Iterator[Figure]]] = {
    "compile": compile_times,
    "long": long_programs,
    "tree": tree_gradient,
    "start-up": start_up,
    "cache": second_run,
    "auto": auto_engine,
    "memory": peak_memory,
    "checkpoint": checkpointed_memory,
    "fixed-point": fixed_point_memory,
    "taylor": taylor_orders,
}


def show_part(name: str, measure: Callable[..., Iterator[Figure]], *arguments: object) -> bool:
    """Whether all its targets were met."""
    print(f"{name}: {measure.__doc__}", flush=True)
    all_met = True
    try:
        for figure in measure(*arguments):
            target = f"{'≥' if figure.at_least else '≤'} {figure.target:g}"
            judged = f"{target:<8}{'met' if figure.is_met else 'MISSED'}" if math.isfinite(figure.target) else ""
            print(f"  {figure.name:<34}{figure.value:>8.3g}  {judged:<16}{figure.detail}", flush=True)
            all_met &= figure.is_met
    except Failure as failure:
        print(f"  FAILED: {failure}")
        all_met = False
    print()
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure how vlad scales, beside the targets.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=2, help="how many timings to take the best of (default: 2)")
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name not in PARTS:
            parser.error(f"{name!r} is no part; give some of {', '.join(PARTS)}")
    if arguments.rounds < 1:
        parser.error(f"--rounds needs 1 or more, but got {arguments.rounds}")
    try:
        verdicts = [show_part(name, PARTS[name], arguments.rounds) for name in arguments.parts or PARTS]
    except KeyboardInterrupt:
        return 130
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
