"""Names the machine that a timing was taken on."""

from __future__ import annotations

import contextlib
import os
import platform
from pathlib import Path


def describe_machine() -> dict[str, str]:
    return {
        "processor": _processor(),
        "cores": str(os.cpu_count()),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


def _processor() -> str:
    # A virtual machine often gives only the brand, so LLVM is asked for the design.
    from vlad.native.llvm import host_cpu

    brand = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        brand = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), brand)
    return f"{brand} ({host_cpu()})"
