"""A user's own .vlad files as benchmarks. A run of the whole file is one solve."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from vlad.bench.processes import Failure, execute_vlad
from vlad.bench.workloads import RELATIVE_TOLERANCE, Benchmark, wrong_answer
from vlad.driver.loader import Loader
from vlad.syntax.reader import read
from vlad.syntax.source import VladError
from vlad.syntax.toplevel import Expression, with_expectations

_WORD = re.compile(r"[()]|[^\s()]+")


@dataclass(slots=True, eq=False)
class OwnProgram:
    """Its `===>` cases must pass, and every run must print what the first one printed."""

    path: Path
    input: str
    has_cases: bool
    timeout_s: float
    first_printed: str | None = None
    peer_stem = None
    repeats = False

    def standard_input(self, count: int) -> str:
        return self.input

    def check(self, printed: str, count: int) -> None:
        if self.first_printed is None:
            if self.has_cases:
                self._check_cases()
            self.first_printed = printed
        words = zip_longest(_WORD.findall(printed), _WORD.findall(self.first_printed), fillvalue="")
        if not all(_agree(got, wanted) for got, wanted in words):
            raise wrong_answer(printed, f"what vlad printed first, {self.first_printed}")

    def abridged(self) -> tuple[OwnProgram, float]:
        return self, 1.0

    def _check_cases(self) -> None:
        try:
            execute_vlad(["test", "--engine", "native", "--no-cache", self.path], self.timeout_s)
        except Failure as failure:
            raise type(failure)(f"vlad test {failure}") from None


def own_benchmark(path: Path, timeout_s: float) -> Benchmark | None:
    """None for a file of definitions alone. May raise OSError."""
    loader = Loader()
    try:
        source = loader.open(str(path))
        has_cases = any(expected is not None for _, expected in with_expectations(read(source)))
        if not any(isinstance(form, Expression) for form in loader.load(source)):
            return None
    except VladError:
        # Its first run reports the error, and the other files are still timed.
        has_cases = False
    input_file = path.with_suffix(".in")
    text = input_file.read_text("utf-8", "replace") if input_file.is_file() else ""
    notes = {} if has_cases else {"vlad": "no ===> in the file, so the answer is checked only against the other runs"}
    workload = OwnProgram(path.absolute(), text, has_cases, timeout_s)
    return Benchmark(str(path), workload.path, workload, summary="your own program", notes=notes)


def _agree(got: str, wanted: str) -> bool:
    try:
        return got == wanted or math.isclose(float(got), float(wanted), rel_tol=RELATIVE_TOLERANCE)
    except ValueError:
        return False
