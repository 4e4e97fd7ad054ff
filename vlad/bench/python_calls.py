"""The cost of a warm call from Python. Run as a module, this is vlad's side of it, and prints as a peer does."""

from __future__ import annotations

import sys
import time

from vlad.bench.workloads import Problem


class PythonCall(Problem):
    """A solve is one call. Its one input is a real: in the mode `array`, an index into 0, 1, … 999,999."""


def _time_calls(path: str, mode: str) -> None:
    import numpy

    import vlad

    count, x = map(float, sys.stdin.read().split())
    # The array has eight times this, so a copy of it would be an error.
    procedure = vlad.load(path, engine="native", cache=False, max_memory=1_000_000)[
        "element" if mode == "array" else "wave"
    ]
    arguments = (numpy.arange(1e6), x) if mode == "array" else (x,)
    vlad.evaluate("(lambda (x) x)", cache=False)(x)  # loads LLVM, which is in no time
    began = time.perf_counter()
    answer = procedure(*arguments)
    ready = time.perf_counter()
    for _ in range(int(count)):
        answer = procedure(*arguments)
    print(answer, time.perf_counter() - ready, ready - began, sep="\n")


if __name__ == "__main__":
    _time_calls(*sys.argv[1:])
