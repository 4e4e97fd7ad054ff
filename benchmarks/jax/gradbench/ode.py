"""ode in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax
from message import given, reals, time_runs


def last_entry(x: Array) -> Array:
    h = 2 / given["s"]

    def rate(y: Array) -> Array:
        return x * jnp.concatenate([jnp.ones(1), y[:-1]])

    def step(y: Array, _: None) -> tuple[Array, None]:
        k1 = rate(y)
        k2 = rate(y + h / 2 * k1)
        k3 = rate(y + h / 2 * k2)
        k4 = rate(y + h * k3)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    return lax.scan(step, jnp.zeros_like(x), length=given["s"])[0][-1]


if __name__ == "__main__":
    time_runs(jax.grad(last_entry), *reals("x"))
