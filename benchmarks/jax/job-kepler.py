"""kepler in JAX. `jet` cannot pass a while_loop, so the loop carries the series, and `jet` takes one step at a time."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from harness import read_count, read_real, time_solves
from jax import Array, lax
from jax.experimental.jet import jet

ORDER = 20


def solve(eccentricity: Array, mean_anomaly: Array) -> Array:
    def step(anomaly: Array, e: Array) -> Array:
        value, slope = jax.jvp(lambda x: x - e * jnp.sin(x) - mean_anomaly, (anomaly,), (jnp.ones(()),))
        return value / slope

    def improve(state: tuple[Array, Array]) -> tuple[Array, Array]:
        series, settled = state
        curves = list(series[1:]), list(jnp.zeros(ORDER).at[0].set(1))
        value, higher = jet(step, (series[0], eccentricity), curves, factorial_scaled=False)
        return series - jnp.stack([value, *higher]), settled + ((settled > 0) | (abs(value) < 1e-12))

    start = jnp.zeros(ORDER + 1).at[0].set(mean_anomaly)
    return lax.while_loop(lambda state: state[1] < 6, improve, (start, 0))[0]


if __name__ == "__main__":
    time_solves(read_count(), solve, jnp.float64(read_real()), read_real())
