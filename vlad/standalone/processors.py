"""The processors that a build can be for."""

from __future__ import annotations

import platform
from typing import NamedTuple

from vlad.native import llvm

_V2 = ("sse4.2", "popcnt")
_V3 = (*_V2, "avx", "avx2", "fma", "bmi", "bmi2")
_V4 = (*_V3, "avx512f", "avx512vl", "avx512dq", "avx512bw")


class Processor(NamedTuple):
    """`model` is LLVM's name, or None for this machine. What is built first checks for the `features`."""

    model: str | None
    register: int
    features: tuple[str, ...] = ()


def processors() -> dict[str, Processor]:
    """By their names for `--cpu`."""
    if platform.machine() != "x86_64":
        return {"native": Processor(None, llvm.register_width()), "generic": Processor("generic", 2)}
    here = set(llvm.target().rpartition(" ")[2].split(","))
    return {
        "native": Processor(None, llvm.register_width(), tuple([name for name in _V4 if f"+{name}" in here])),
        "generic": Processor("x86-64", 2),
        "x86-64-v2": Processor("x86-64-v2", 2, _V2),
        "x86-64-v3": Processor("x86-64-v3", 4, _V3),
        "x86-64-v4": Processor("x86-64-v4", 8, _V4),
    }
