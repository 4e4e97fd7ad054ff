"""What the GradBench programs in JAX share: float64, reading an `evaluate` message, and timing its runs."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)
# A call then runs on the thread that makes it.
jax.config.update("jax_cpu_enable_async_dispatch", False)

given: dict[str, Any] = json.loads(sys.stdin.readline())["input"]


def reals(*keys: str, of: dict[str, Any] = given) -> list[np.ndarray]:
    return [np.array(of[key], dtype=np.float64) for key in keys]


def time_runs(function: Callable[..., Any], *arguments: Any, output: Callable[[Any], Any] = lambda x: x) -> None:
    """Prints the output as JSON, the seconds of all runs but the first, and the seconds of compiling, one a line."""
    arguments = jax.block_until_ready(jax.device_put(arguments))
    began = time.perf_counter()
    compiled = jax.jit(function).lower(*arguments).compile()
    compile_s = time.perf_counter() - began
    result = jax.block_until_ready(compiled(*arguments))
    began = time.perf_counter()
    for _ in range(given["min_runs"] - 1):
        # Freed first, so that the next run can have its memory.
        del result
        result = jax.block_until_ready(compiled(*arguments))
    run_s = time.perf_counter() - began
    print(json.dumps(output(jax.device_get(result)), default=np.ndarray.tolist))
    print(run_s)
    print(compile_s)
