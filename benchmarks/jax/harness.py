"""What the JAX programs share: float64, reading the input, and timing compilation and the solves apart.

A program takes its mode, such as FR, as its argument. Its input is that of the VLAD program in ../programs.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

jax.config.update("jax_enable_x64", True)

Function: TypeAlias = Callable[[Array], Array]
Operator: TypeAlias = Callable[[Function], Function]

GRADIENTS: dict[str, Operator] = {"F": jax.jacfwd, "R": jax.grad}

_words = iter(sys.stdin.read().split())


def read_real() -> float:
    return float(next(_words))


def read_count() -> int:
    return int(read_real())


def read_array(*shape: int) -> Array:
    return jax.device_put(np.reshape([read_real() for _ in range(np.prod(shape))], shape))


def mode() -> str:
    return sys.argv[1]


def time_solves(count: int, solve: Callable[..., Array], start: Array, *constants: Any) -> None:
    """Prints the mean answer, the seconds of the solves, and the seconds of tracing and compiling, one a line.

    The loop over the solves is compiled too, so no time goes to dispatch from Python.
    """

    def mean_answer(count: Array, start: Array, *constants: Any) -> Array:
        # Traced once, though its shape is needed before the loop.
        traced = jax.jit(solve)
        zeros = jnp.zeros(traced.eval_shape(start, *constants).shape)
        total: Array = lax.fori_loop(0, count, lambda i, total: total + traced(start + i * 1e-13, *constants), zeros)
        return total / count

    arguments = jax.block_until_ready(jax.device_put((count, start, *constants)))
    began = time.perf_counter()
    compiled = jax.jit(mean_answer).lower(*arguments).compile()
    ready = time.perf_counter()
    mean = compiled(*arguments).block_until_ready()
    ended = time.perf_counter()
    print(*mean.tolist())
    print(ended - ready)
    print(ready - began)
