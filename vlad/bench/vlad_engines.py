"""vlad's compiler and its evaluator as contestants."""

from __future__ import annotations

import json
import platform
from collections.abc import Hashable
from importlib import metadata

from vlad import __version__
from vlad.bench.array_evals import ArrayEval
from vlad.bench.contestant import Contestant, Run, checked_times
from vlad.bench.jobs import Job
from vlad.bench.processes import Failure, execute_vlad
from vlad.bench.python_calls import PythonCall
from vlad.bench.workloads import Benchmark, Kernel, Workload


class _Engine(Contestant):
    def program(self, benchmark: Benchmark) -> Hashable | None:
        return benchmark.name

    def _run(self, engine: str, benchmark: Benchmark, workload: Workload, count: int) -> dict[str, float]:
        words = ["run", "--engine", engine, "--no-cache", "--timings", str(benchmark.program)]
        output = execute_vlad(words, self.timeout_s, workload.standard_input(count), self.instructions)
        workload.check(output.printed, count)
        timings: dict[str, float] = json.loads(output.errors.splitlines()[-1])
        return timings


class Compiler(_Engine):
    name = title = "vlad"
    method = "compiled from a cold cache in every run"

    def version(self) -> str:
        return f"vlad {__version__}, llvmlite {metadata.version('llvmlite')}, --cpu {self.instructions.cpu}"

    def run(self, benchmark: Benchmark, count: int) -> Run:
        if isinstance(benchmark.workload, ArrayEval):
            return self._run_as_tool(benchmark.workload, count)
        if isinstance(benchmark.workload, PythonCall):
            words, given = [str(benchmark.program), benchmark.mode], benchmark.workload.standard_input(count)
            output = execute_vlad(words, self.timeout_s, given, self.instructions, PythonCall.__module__)
            return Run(count, *checked_times(benchmark, output.printed, count, expected=2))
        timings = self._run("native", benchmark, benchmark.workload, count)
        return Run(count, timings["run_s"], timings["compile_s"])

    def _run_as_tool(self, workload: ArrayEval, count: int) -> Run:
        words = ["gradbench", "--no-cache", "--threads", str(self.threads)]
        output = execute_vlad(words, self.timeout_s, workload.standard_input(count), self.instructions)
        response = json.loads(output.printed)
        if not response["success"]:
            raise Failure(response["error"])
        workload.check_output(response["output"])
        compile_s, _warming_up, *runs = (timing["nanoseconds"] / 1e9 for timing in response["timings"])
        return Run(count, sum(runs), compile_s)


class TwoThreads(Compiler):
    name, title = "two-threads", "two threads"
    method = "vlad with --threads 2, in time on the wall"
    threads = 2

    def program(self, benchmark: Benchmark) -> Hashable | None:
        return super().program(benchmark) if isinstance(benchmark.workload, ArrayEval | Kernel) else None


class Evaluator(_Engine):
    name = title = "evaluator"
    method = "vlad with --engine eval; one run of one solve"
    runs_once = True

    def version(self) -> str:
        return f"{platform.python_implementation()} {platform.python_version()}"

    def program(self, benchmark: Benchmark) -> Hashable | None:
        # It would take minutes over some of the evals and jobs, and the calls and kernels are about compiled code.
        is_left_out = isinstance(benchmark.workload, ArrayEval | Job | PythonCall | Kernel)
        return None if is_left_out else super().program(benchmark)

    def run(self, benchmark: Benchmark, count: int) -> Run:
        workload, scale = benchmark.workload.abridged()
        return Run(count, scale * self._run("eval", benchmark, workload, count)["run_s"], None)
