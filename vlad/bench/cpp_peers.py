"""The peers in C++. Each program is compiled once, when it is first run."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Hashable
from pathlib import Path

from vlad.bench.contestant import Contestant, NotInstalled, Run, checked_times, peer_source
from vlad.bench.instructions import NATIVE, Instructions
from vlad.bench.processes import Failure, execute
from vlad.bench.workloads import Benchmark

# By peer and problem.
_TUNING_FLAGS = {
    # It lets g++ share calls of sin and cos, yet it makes epidemic in dual numbers slower.
    ("duals", "phase-lock"): ("-fno-math-errno",),
    # vlad may fuse the products in a sum over an array, so its peer may too.
    ("cpp", "gmm"): ("-ffp-contract=fast",),
}

_PROBE_TIMEOUT_S = 60


def _compiler() -> list[str]:
    """CXX may hold options too, as it does for make."""
    try:
        return shlex.split(os.environ.get("CXX", "")) or ["g++"]
    except ValueError as error:
        raise Failure(f"cannot read CXX: {error}") from None


def _cppad_prefix() -> Path | None:
    """None leaves the search to the compiler."""
    prefixes = (Path(value).absolute() for name in ("CPPAD_PREFIX", "CONDA_PREFIX") if (value := os.getenv(name)))
    return next((prefix for prefix in prefixes if (prefix / "include" / "cppad").is_dir()), None)


class _CppPeer(Contestant):
    folder: str

    def __init__(self, build_folder: Path, timeout_s: float, instructions: Instructions = NATIVE) -> None:
        super().__init__(build_folder, timeout_s, instructions)
        self.flags = "-std=c++17", "-O3", f"-march={instructions.march}", "-ffp-contract=off"
        self.options: list[str] = []
        self._builds: dict[Path, float | Failure] = {}
        self._have_run: set[Benchmark] = set()

    def version(self) -> str:
        try:
            banner = execute([*_compiler(), "--version"], _PROBE_TIMEOUT_S).printed
        except Failure:
            raise NotInstalled("install g++ (apt install g++), or set CXX to a C++ compiler") from None
        return banner.partition("\n")[0] + ", " + " ".join(self.flags)

    def program(self, benchmark: Benchmark) -> Hashable | None:
        return peer_source(benchmark, self.folder, ".cpp")

    def run(self, benchmark: Benchmark, count: int) -> Run:
        executable, compile_s = self.build(benchmark)
        output = execute([executable, benchmark.mode], self.timeout_s, benchmark.workload.standard_input(count))
        [run_s] = checked_times(benchmark, output.printed, count, expected=1)
        # One build is one sample, however many runs follow it.
        is_first = benchmark not in self._have_run
        self._have_run.add(benchmark)
        return Run(count, run_s, compile_s if is_first else None)

    def build(self, benchmark: Benchmark) -> tuple[Path, float]:
        """The executable, and how long it took to compile. A failure too is remembered, for the other modes."""
        source = peer_source(benchmark, self.folder, ".cpp")
        assert source is not None
        executable = self.build_folder / f"{self.name}-{source.stem}"
        if source not in self._builds:
            tuning = _TUNING_FLAGS.get((self.name, source.stem), ())
            command: list[str | Path] = [*_compiler(), *self.flags, *tuning, source, *self.options, "-o", executable]
            began = time.perf_counter()
            try:
                # A compiler that is stopped leaves its temporary files behind.
                execute(command, self.timeout_s, variables={"TMPDIR": str(self.build_folder)})
                self._builds[source] = time.perf_counter() - began
            except Failure as failure:
                self._builds[source] = type(failure)(f"the C++ compiler {failure}")
        if isinstance(outcome := self._builds[source], Failure):
            raise outcome
        return executable, outcome


class HandDerived(_CppPeer):
    name = folder = "cpp"
    title = "C++ by hand"
    derivatives = "by hand"
    method = "one program for all modes"


class DualNumbers(_CppPeer):
    name = "duals"
    title = "C++ duals"
    folder = "templated"
    method = "nested templates, forward mode only, with all tangents in one pass; one program for all modes"


class CppAD(_CppPeer):
    name = "cppad"
    title = "CppAD"
    folder = "templated"
    method = "tapes optimised and reused, nested by base2ad"

    def version(self) -> str:
        compiler = super().version()
        self.options = ["-DUSE_CPPAD", "-DNDEBUG"]
        if prefix := _cppad_prefix():
            library = str(prefix / "lib")
            self.options += ["-isystem", str(prefix / "include"), "-L", library]
            self.options += ["-Xlinker", "-rpath", "-Xlinker", library]
        probe = "#include <cppad/configure.hpp>\nCPPAD_PACKAGE_STRING\n"
        try:
            expanded = execute([*_compiler(), *self.options, "-E", "-P", "-x", "c++", "-"], _PROBE_TIMEOUT_S, probe)
        except Failure:
            raise NotInstalled(
                "conda install -c conda-forge cppad, or set CPPAD_PREFIX to the folder that holds include/cppad"
            ) from None
        self.options.append("-lcppad_lib")
        return expanded.printed.split()[-1].strip('"') + ", " + compiler

    def program(self, benchmark: Benchmark) -> Hashable | None:
        source = super().program(benchmark)
        return source and (source, benchmark.mode)
