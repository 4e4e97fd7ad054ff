"""llsq in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array
from message import given, reals, time_runs


def primal(x: Array, t: Array) -> Array:
    # Unrolled, Horner's rule fuses into one pass over the points.
    return 0.5 * jnp.sum((jnp.sign(t) - jnp.polyval(x[::-1], t, unroll=len(x))) ** 2)


def gradient(x: Array, intervals: Array) -> Array:
    return jax.grad(primal)(x, 2 * jnp.arange(given["n"]) / intervals - 1)


if __name__ == "__main__":
    # As a constant, the number of intervals would let XLA work out the points while it compiles.
    time_runs(gradient, *reals("x"), given["n"] - 1.0)
