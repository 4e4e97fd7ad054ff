"""Kernels that have twins in JAX. One process checks and times both sides of each: see benchmarks/kernels/timing.py."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from vlad.bench.contestant import Contestant
from vlad.bench.jax_peers import Jax
from vlad.bench.processes import Failure, execute_jax
from vlad.bench.results import Measurement, Outcome, Samples
from vlad.bench.sources import SOURCES
from vlad.bench.workloads import Benchmark, Kernel

_FOLDER = SOURCES / "kernels"

_NOTES = {"matrices-lstsq": "by Q and R and a hand-written pullback, as vlad does, since its own lstsq takes an SVD"}


def _benchmark(program: Path) -> Benchmark:
    """Its first line is a comment that says what it computes."""
    name, summary = f"{program.parent.name}-{program.stem}", program.read_text(encoding="utf-8").partition("\n")[0]
    notes = {"jax": _NOTES[name]} if name in _NOTES else {}
    return Benchmark(name, program, Kernel(name, inputs={}, answer=()), summary=summary.strip(";. "), notes=notes)


# These run only when they are named. Each folder is a family.
KERNELS = {benchmark.name: benchmark for benchmark in map(_benchmark, sorted(_FOLDER.glob("*/*.vlad")))}


def measure_kernel(
    benchmark: Benchmark, contestants: Sequence[Contestant], rounds: int, shortest_s: float, timeout_s: float
) -> dict[Contestant, Outcome]:
    """vlad is the first of the contestants. A failure counts as its own, since the answers check each other."""
    if find_spec("jax") is None:
        return {contestants[0]: Failure("its inputs and its answer come from JAX: pip install jax")}
    sides = [contestant for contestant in contestants if contestant.program(benchmark) is not None]
    program = benchmark.program
    words: list[str | Path] = [program.with_name("suite.py"), program.stem, str(rounds), str(shortest_s)]
    words += [peer.name for peer in sides[1:]]
    try:
        output = execute_jax(words, timeout_s * rounds, "", sides[0].instructions, Jax.xla_flags, [_FOLDER])
    except Failure as failure:
        return {contestants[0]: failure}

    def measurement(compile_s: float, solve_s: list[float]) -> Measurement:
        return Measurement(1, Samples(tuple(solve_s)), Samples((compile_s,)), min(solve_s))

    times = json.loads(output.printed)
    return {side: measurement(**times[side.name]) for side in sides}
