"""The machine that code is compiled for."""

from __future__ import annotations

from typing import NamedTuple

LEAST_CHUNK_WORK = 400_000
SMALLEST_COLLECTION = 256 << 10


class Target(NamedTuple):
    cpu: str | None  # LLVM's name for it, or None for this machine
    register_width: int  # the reals in a SIMD register
    features: tuple[str, ...] = ()  # a built program checks for these before it starts
    threads: bool = True  # whether parallel loops may be shared among threads
    least_chunk_work: int = LEAST_CHUNK_WORK  # the cycles that repay starting a thread, several times over
    smallest_collection: int = (
        SMALLEST_COLLECTION  # a region is compacted after this many bytes, which fit a core's own cache
    )
