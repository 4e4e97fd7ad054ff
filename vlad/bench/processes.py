"""Runs a command under a time limit, and turns each way that it can go wrong into a Failure."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlad.bench.instructions import NATIVE, Instructions

_LINES_SHOWN = 8

_JAX_ON_ONE_COLD_THREAD = {
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    # XLA sizes its thread pools by this.
    "NPROC": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Its programs import what lies beside them.
    "PYTHONSAFEPATH": "",
    # glibc then keeps freed buffers, as vlad keeps its heap, so neither pays for fresh pages in every solve.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
}


class Failure(Exception):
    """A program failed or gave a wrong answer, so it has no time."""


class TimedOut(Failure):
    pass


@dataclass(frozen=True, slots=True)
class Output:
    printed: str
    errors: str


def execute(
    command: Sequence[str | Path],
    timeout_s: float,
    standard_input: str = "",
    variables: Mapping[str, str] | None = None,
) -> Output:
    try:
        # In a session of its own, so that a compiler's children can be ended with it.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(variables or {})},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    with process:
        try:
            printed, errors = process.communicate(standard_input, timeout_s)
        except subprocess.TimeoutExpired:
            raise TimedOut(f"stopped after {timeout_s:g} s; --timeout allows more") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if (status := process.returncode) != 0:
        ending = f"ended with status {status}" if status > 0 else f"was ended by signal {-status}"
        said = [line for line in (errors or printed).splitlines() if not line.startswith('{"compile_s"')]
        raise Failure("\n".join([ending, *said[-_LINES_SHOWN:]]))
    return Output(printed, errors)


def execute_vlad(
    words: Sequence[str | Path],
    timeout_s: float,
    standard_input: str = "",
    instructions: Instructions = NATIVE,
    module: str = "vlad",
) -> Output:
    """Runs this very copy of vlad on one thread, whatever the working folder holds."""
    variables = {"PYTHONPATH": _search_path([]), "VLAD_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    variables |= instructions.variables
    return execute([sys.executable, "-P", "-m", module, *words], timeout_s, standard_input, variables)


def _search_path(folders: Sequence[Path]) -> str:
    home = Path(__file__).resolve().parents[2]
    return os.pathsep.join(filter(None, [*map(str, [*folders, home]), os.environ.get("PYTHONPATH")]))


def execute_jax(
    words: Sequence[str | Path],
    timeout_s: float,
    standard_input: str,
    instructions: Instructions = NATIVE,
    xla_flags: str = "",
    folders: Sequence[Path] = (),
) -> Output:
    """Runs a Python program that uses JAX, on one thread. It may import this copy of vlad, and from the folders."""
    flags = " ".join(["--xla_cpu_multi_thread_eigen=false", *instructions.xla_flags, xla_flags]).rstrip()
    variables = _JAX_ON_ONE_COLD_THREAD | instructions.variables
    variables |= {"XLA_FLAGS": flags, "PYTHONPATH": _search_path(folders)}
    return execute([sys.executable, "-B", *words], timeout_s, standard_input, variables)
