"""The processors that a build can be for."""

from __future__ import annotations

import platform

from vlad.ir.target import Target
from vlad.native import llvm

_V2 = ("sse4.2", "popcnt")
_V3 = (*_V2, "avx", "avx2", "fma", "bmi", "bmi2")
_V4 = (*_V3, "avx512f", "avx512vl", "avx512dq", "avx512bw")


def processors() -> dict[str, Target]:
    """By their names for `--cpu`."""
    if platform.machine() != "x86_64":
        return {"native": llvm.host_target(), "generic": Target("generic", 2)}
    here = llvm.host_features()
    return {
        "native": llvm.host_target()._replace(features=tuple([name for name in _V4 if name in here])),
        "generic": Target("x86-64", 2),
        "x86-64-v2": Target("x86-64-v2", 2, _V2),
        "x86-64-v3": Target("x86-64-v3", 4, _V3),
        "x86-64-v4": Target("x86-64-v4", 8, _V4),
    }
