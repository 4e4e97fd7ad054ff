"""det in JAX. It cannot recurse at run time, so the recursion is traced, a level at a time. No minor is shared."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from message import given, reals, time_runs

# The minors of a matrix this small fit in the cache all at once.
LARGEST_BATCHED = 7


def signs(n: int) -> np.ndarray:
    return (-1.0) ** np.arange(n)


def batched(matrices: Array) -> Array:
    """The determinants of many matrices, which lie along the last axis."""
    n = len(matrices)
    if n == 1:
        return matrices[0, 0]
    if n == 2:
        return matrices[0, 0] * matrices[1, 1] - matrices[0, 1] * matrices[1, 0]
    minors = jnp.concatenate([jnp.delete(matrices[1:], j, axis=1) for j in range(n)], axis=2)
    return jnp.sum(signs(n)[:, None] * matrices[0] * batched(minors).reshape(n, -1), axis=0)


def determinant(matrix: Array) -> Array:
    n = len(matrix)
    if n <= LARGEST_BATCHED:
        return batched(matrix[:, :, None])[0]
    minors = jnp.stack([jnp.delete(matrix[1:], j, axis=1) for j in range(n)])
    return jnp.sum(signs(n) * matrix[0] * lax.map(determinant, minors))


def primal(flat: Array) -> Array:
    return determinant(flat.reshape(given["ell"], given["ell"]))


if __name__ == "__main__":
    time_runs(jax.grad(primal), *reals("A"))
