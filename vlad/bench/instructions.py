"""How each peer is held to the instructions that `--cpu` leaves to vlad."""

from __future__ import annotations

import platform
from typing import NamedTuple


class Instructions(NamedTuple):
    cpu: str  # as `--cpu` names it
    march: str  # for the C++ compiler
    xla: str | None = None  # for --xla_cpu_max_isa
    openblas: str | None = None  # for OPENBLAS_CORETYPE

    @property
    def variables(self) -> dict[str, str]:
        """vlad and JAX both call SciPy's OpenBLAS."""
        return {"VLAD_CPU": self.cpu} | ({"OPENBLAS_CORETYPE": self.openblas} if self.openblas else {})

    @property
    def xla_flags(self) -> list[str]:
        return [f"--xla_cpu_max_isa={self.xla}"] if self.xla else []


NATIVE = Instructions("native", "native")

_X86 = (
    # XLA goes no lower.
    Instructions("generic", "x86-64", "SSE4_2", "Prescott"),
    Instructions("x86-64-v2", "x86-64-v2", "SSE4_2", "Nehalem"),
    Instructions("x86-64-v3", "x86-64-v3", "AVX2", "Haswell"),
    Instructions("x86-64-v4", "x86-64-v4", "AVX512", "SkylakeX"),
)
_ARM = (Instructions("generic", "armv8-a", "NEON", "ARMV8"),)

INSTRUCTIONS = {each.cpu: each for each in (NATIVE, *(_X86 if platform.machine() == "x86_64" else _ARM))}
