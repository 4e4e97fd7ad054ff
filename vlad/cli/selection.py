"""From the words after `vlad bench` to benchmarks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from vlad.bench.catalogue import ARRAY_BENCHMARKS, CATALOGUE
from vlad.bench.jobs import JOBS
from vlad.bench.kernels import KERNELS
from vlad.bench.own_programs import own_benchmark
from vlad.bench.stiff import STIFF
from vlad.bench.workloads import Benchmark
from vlad.cli.errors import UsageError, unreadable


def select(words: Sequence[str], timeout_s: float) -> list[Benchmark]:
    """No words mean all but the benchmarks on arrays, the jobs, the kernels and the stiff ODEs."""
    if not words:
        return list(CATALOGUE.values())
    chosen: dict[str, Benchmark] = {}
    for word in words:
        chosen |= {benchmark.name: benchmark for benchmark in _named(word) or _at_path(word, timeout_s)}
    return list(chosen.values())


def _named(word: str) -> list[Benchmark]:
    """A whole name or family comes before a path, and a path before the mere start of a name."""
    catalogue = CATALOGUE | ARRAY_BENCHMARKS | JOBS | KERNELS | STIFF
    if word in catalogue:
        return [catalogue[word]]
    whole = [benchmark for name, benchmark in catalogue.items() if f"{name}-".startswith(f"{word}-")]
    if whole or not word or os.path.exists(word):
        return whole
    return [benchmark for name, benchmark in catalogue.items() if name.startswith(word)]


def _at_path(word: str, timeout_s: float) -> list[Benchmark]:
    path = Path(word)
    try:
        if not word or not (path.is_dir() or path.is_file()):
            raise UsageError(
                f"{word!r} is no benchmark, file or folder; vlad bench --list names the benchmarks,"
                " and vlad bench gradbench --list those on arrays"
            )
        files = [path] if path.is_file() else sorted(file for file in path.glob("*.vlad") if file.is_file())
        found = [benchmark for file in files if (benchmark := own_benchmark(file, timeout_s))]
    except OSError as error:
        raise unreadable(error.filename or word, error) from None
    if not found:
        raise UsageError(f"{word} has nothing to time: that takes a .vlad file with a top-level expression")
    return found
