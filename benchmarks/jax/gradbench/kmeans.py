"""kmeans in JAX."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from message import reals, time_runs


def cost(points: Array, centroids: Array) -> Array:
    # A matrix product ranks the centroids, and only the distance to the nearest is differentiated.
    nearest = jnp.argmin(jnp.sum(centroids**2, axis=1) - 2 * points @ centroids.T, axis=1)
    return jnp.sum((points - centroids[nearest]) ** 2)


def direction(points: Array, centroids: Array) -> Array:
    slope, curvature = jax.jvp(jax.grad(partial(cost, points)), (centroids,), (jnp.ones_like(centroids),))
    return slope / curvature


if __name__ == "__main__":
    time_runs(direction, *reals("points", "centroids"))
