"""The processors that code can be compiled for."""

from __future__ import annotations

import platform

from vlad.ir.target import Target
from vlad.native import llvm

_V2 = ("sse4.2", "popcnt")
_V3 = (*_V2, "avx", "avx2", "fma", "bmi", "bmi2")
_V4 = (*_V3, "avx512f", "avx512vl", "avx512dq", "avx512bw")
# LLVM uses these beside each of those, though not every C compiler can check for them.
_COMPANIONS = {"sse4.2": ("ssse3", "sse4.1"), "avx2": ("f16c", "lzcnt", "movbe"), "avx512f": ("avx512cd",)}


class WrongProcessor(Exception):
    """Its message follows the name of the option."""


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


def runnable_target(name: str) -> Target | None:
    """For code that is to run here. None is this machine."""
    known = processors()
    if name not in known:
        raise WrongProcessor(f"needs one of {', '.join(known)}, but got {name!r}")
    if name == "native":
        return None
    here = llvm.host_features()
    needed = [each for feature in known[name].features for each in (feature, *_COMPANIONS.get(feature, ()))]
    if lacking := [feature for feature in needed if feature not in here]:
        raise WrongProcessor(f"is {name}, whose code cannot run on this processor: it lacks {', '.join(lacking)}")
    return known[name]
