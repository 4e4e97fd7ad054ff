"""lse in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax
from message import reals, time_runs


def primal(x: Array) -> Array:
    shift = lax.stop_gradient(jnp.max(x))
    return shift + jnp.log(jnp.sum(jnp.exp(x - shift)))


if __name__ == "__main__":
    time_runs(jax.grad(primal), *reals("x"))
