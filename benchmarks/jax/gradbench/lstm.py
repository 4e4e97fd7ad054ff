"""lstm in JAX. A layer takes the whole sequence before the next starts, so its scan holds only what recurs."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax
from message import reals, time_runs


def layer(weights: Array, biases: Array, state: Array, xs: Array) -> Array:
    def gate(k: int, value: Array) -> Array:
        return value * weights[k] + biases[k]

    def step(state: tuple[Array, ...], gates: tuple[Array, Array]) -> tuple[tuple[Array, ...], Array]:
        (hidden, cell), (forget, output) = state, gates
        cell = cell * forget + lax.logistic(gate(1, hidden)) * jnp.tanh(gate(3, hidden))
        hidden = output * jnp.tanh(cell)
        return (hidden, cell), hidden

    return lax.scan(step, tuple(state), (lax.logistic(gate(0, xs)), lax.logistic(gate(2, xs))))[1]


def objective(main: Array, extra: Array, state: Array, sequence: Array) -> Array:
    b = sequence.shape[1]
    xs = sequence[:-1] * extra[0]
    for (weights, biases), start in zip(main.reshape(-1, 2, 4, b), state.reshape(-1, 2, b), strict=True):
        xs = layer(weights, biases, start, xs)
    y = xs * extra[1] + extra[2]
    return -jnp.mean(sequence[1:] * (y - jnp.log(2 + jnp.sum(jnp.exp(y), axis=1, keepdims=True))))


def jacobian(*arguments: Array) -> Array:
    return jnp.concatenate([slopes.ravel() for slopes in jax.grad(objective, argnums=(0, 1))(*arguments)])


if __name__ == "__main__":
    time_runs(jacobian, *reals("main_params", "extra_params", "state", "sequence"))
