"""particle in JAX."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from harness import GRADIENTS, mode, read_array, read_count, read_real, time_solves
from jax import Array
from loops import repeat_while
from optimiser import argmin

# The flights take 351 to 354 steps.
LONGEST_FLIGHT = 360

State = tuple[Array, Array]


def potential(charges: Array, x: Array) -> Array:
    return jnp.sum(1 / jnp.sqrt(jnp.sum((x - charges) ** 2, axis=1)))


def solve(start: Array, charges: Array, position: Array, velocity: Array, dt: Array, settings: Array) -> Array:
    outer, inner = mode()

    def squared_miss(bound: int | None, w: Array) -> Array:
        slope = GRADIENTS[inner](partial(potential, charges.at[0, 1].add(-w[0])))

        def stays_above(state: State) -> Array:
            x, v = state
            return x[1] + dt * v[1] > 0

        def fly(state: State) -> State:
            x, v = state
            return x + dt * v, v - dt * slope(x)

        x, v = repeat_while(stays_above, fly, (position, velocity), bound)
        return (x[0] - x[1] / v[1] * v[0]) ** 2

    gradient = GRADIENTS[outer](partial(squared_miss, LONGEST_FLIGHT if outer == "R" else None))
    return argmin(partial(squared_miss, None), gradient, start, settings)


if __name__ == "__main__":
    count, start, charges = read_count(), read_array(1), read_array(2, 2)
    time_solves(count, solve, start, charges, read_array(2), read_array(2), read_real(), read_array(2))
