"""saddle in JAX."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from harness import GRADIENTS, mode, read_array, read_count, time_solves
from jax import Array
from optimiser import argmin

# The inner search takes 154 steps.
LONGEST_SEARCH = 160


def loss(u: Array, v: Array) -> Array:
    return jnp.sum(v**2) - jnp.sum(u**2)


def solve(start: Array, settings: Array) -> Array:
    outer, inner = mode()

    def reply(bound: int | None, u: Array) -> Array:
        return argmin(partial(loss, u), GRADIENTS[inner](partial(loss, u)), start, settings, bound)

    def payoff(bound: int | None, u: Array) -> Array:
        return -loss(u, reply(bound, u))

    gradient = GRADIENTS[outer](partial(payoff, LONGEST_SEARCH if outer == "R" else None))
    u = argmin(partial(payoff, None), gradient, start, settings)
    return jnp.concatenate([u, reply(None, u)])


if __name__ == "__main__":
    time_solves(read_count(), solve, read_array(2), read_array(2))
