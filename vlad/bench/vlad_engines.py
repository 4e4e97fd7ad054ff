"""vlad's compiler and its evaluator as contestants."""

from __future__ import annotations

import json
import platform
from collections.abc import Hashable
from importlib import metadata

from vlad import __version__
from vlad.bench.contestant import Contestant, Run
from vlad.bench.processes import execute_vlad
from vlad.bench.workloads import Benchmark, Workload


class _Engine(Contestant):
    def program(self, benchmark: Benchmark) -> Hashable:
        return benchmark.name

    def _run(self, engine: str, benchmark: Benchmark, workload: Workload, count: int) -> dict[str, float]:
        words = ["run", "--engine", engine, "--no-cache", "--timings", str(benchmark.program)]
        output = execute_vlad(words, self.timeout_s, workload.standard_input(count))
        workload.check(output.printed, count)
        timings: dict[str, float] = json.loads(output.errors.splitlines()[-1])
        return timings


class Compiler(_Engine):
    name = title = "vlad"
    method = "compiled from a cold cache in every run"

    def version(self) -> str:
        return f"vlad {__version__}, llvmlite {metadata.version('llvmlite')}"

    def run(self, benchmark: Benchmark, count: int) -> Run:
        timings = self._run("native", benchmark, benchmark.workload, count)
        return Run(count, timings["run_s"], timings["compile_s"])


class Evaluator(_Engine):
    name = title = "evaluator"
    method = "vlad with --engine eval; one run of one solve"
    runs_once = True

    def version(self) -> str:
        return f"{platform.python_implementation()} {platform.python_version()}"

    def run(self, benchmark: Benchmark, count: int) -> Run:
        workload, scale = benchmark.workload.abridged()
        return Run(count, scale * self._run("eval", benchmark, workload, count)["run_s"], None)
