"""The cap on the memory of one evaluation.

Counting each value would slow every step. So an array is held against the cap before it is made, and all
else is seen from outside: now and then, the growth of the process is compared with the cap.
"""

from __future__ import annotations

import gc
import os
import re
import sys
from functools import cached_property
from typing import Final

from vlad.values import messages
from vlad.values.messages import Fault

_SHARE_OF_FREE: Final = 0.8
# Growth that is not the program's: libraries that load on first use, and translated code.
_OVERHEAD: Final = 48 << 20
_BYTES_BETWEEN_CHECKS: Final = 8 << 20
_BYTES_BETWEEN_SWEEPS: Final = 64 << 20


class Allowance:
    def __init__(self, limit: int | None) -> None:
        self._asked = limit
        self._at_start: int | None = None
        self._unchecked = 0

    @cached_property
    def limit(self) -> int:
        return self._asked or usual_limit()

    def reserve(self, size: int) -> None:
        """So many bytes are about to be taken."""
        if size > self.limit:
            raise Fault(messages.out_of_memory(self.limit))
        self._unchecked += size
        if self._unchecked > _BYTES_BETWEEN_CHECKS:
            self.check(size)

    def check(self, coming: int = 0) -> None:
        resident, self._unchecked = _resident_memory(), 0
        if self._at_start is None:
            self._at_start = resident
        taken = resident - self._at_start + coming - _OVERHEAD
        if taken > 0 and taken > self.limit:
            raise Fault(messages.out_of_memory(self.limit))


class Sweeper:
    """Runs Python's collector once the process has grown.

    Discarded code has cycles, and holds the values that it used. The collector counts objects and not bytes, so
    left to itself it would let a few large arrays pile up.
    """

    def __init__(self) -> None:
        self._swept = _resident_memory()

    def sweep_if_grown(self) -> None:
        if _resident_memory() > self._swept + _BYTES_BETWEEN_SWEEPS:
            gc.collect()
            self._swept = _resident_memory()


def usual_limit() -> int:
    """The limit of either engine when `--max-memory` is not given."""
    # To unwind a deep recursion Python needs twice its memory again, and may crash if it is refused.
    return min(int(_free_memory() * _SHARE_OF_FREE), spare_address_space() // 4)


def spare_address_space() -> int:
    """The bytes that this process may still map, under `ulimit -v`."""
    cap = _number_in("/proc/self/limits", r"Max address space\s*(\d+)")
    return max(cap - (_number_in("/proc/self/status", r"VmSize:\s*(\d+)") << 10), 0) if cap else sys.maxsize


def _free_memory() -> int:
    """The bytes that this process could still get, within its container's cap if it has one."""
    available = _number_in("/proc/meminfo", r"MemAvailable:\s*(\d+)")
    free = available << 10 if available else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(free, _number_in("/sys/fs/cgroup/memory.max", r"(\d+)") or free)


def _resident_memory() -> int:
    """0 on a system that does not say, where only single arrays are held to the cap."""
    return _number_in("/proc/self/status", r"VmRSS:\s*(\d+)") << 10


def _number_in(path: str, pattern: str) -> int:
    try:
        with open(path, "rb") as file:
            found = re.search(pattern.encode(), file.read())
    except OSError:
        return 0
    return int(found[1]) if found else 0
