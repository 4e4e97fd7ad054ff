"""backprop in JAX. A row of the network is a unit, and all the samples pass through a unit together."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from harness import GRADIENTS, mode, read_array, read_count, read_real, time_solves
from jax import Array, lax


def run_unit(unit: Array, a: Array, b: Array) -> Array:
    return lax.logistic(unit[0] + unit[1] * a + unit[2] * b)


def training_error(samples: Array, network: Array) -> Array:
    a, b, targets = samples.T
    outputs = run_unit(network[2], run_unit(network[0], a, b), run_unit(network[1], a, b))
    return 0.5 * jnp.sum((outputs - targets) ** 2)


def solve(start: Array, samples: Array, rate: Array, steps: Array) -> Array:
    error = partial(training_error, samples)
    gradient = GRADIENTS[mode()](error)
    return error(lax.fori_loop(0, steps, lambda _, network: network - rate * gradient(network), start))[None]


if __name__ == "__main__":
    time_solves(read_count(), solve, read_array(3, 3), read_array(4, 3), read_real(), read_count())
