"""ba in JAX: the 2 × 15 block of each observation, and then the compressed sparse rows."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from geometry import rotated
from jax import Array, lax
from message import given, reals, time_runs


def reprojection_error(camera: Array, point: Array, weight: Array, feature: Array) -> Array:
    r, v = camera[:3], point - camera[3:6]
    z = rotated(r, v, jnp.sum(r * r) == 0, v + jnp.cross(r, v))
    u = z[:2] / z[2]
    u2 = jnp.sum(u * u)
    return weight * (camera[6] * u * (1 + camera[9] * u2 + camera[10] * u2**2) + camera[7:9] - feature)


def block(observation: tuple[Array, ...]) -> Array:
    return jnp.column_stack(jax.jacrev(reprojection_error, argnums=(0, 1, 2))(*observation))


def jacobian(cameras: Array, points: Array, weights: Array, features: Array) -> dict[str, Array]:
    n, m, p = len(cameras), len(points), len(weights)
    i, row = jnp.arange(p), jnp.arange(3 * p + 1)
    # XLA compiles this loop whole, which is several times faster than vmap.
    blocks = lax.map(block, (cameras[i % n], points[i % m], weights, features))
    weight_slopes = jax.vmap(jax.grad(lambda weight: 1 - weight**2))(weights)
    weight_columns = 11 * n + 3 * m + i
    columns = jnp.column_stack(
        [11 * (i % n)[:, None] + jnp.arange(11), 11 * n + 3 * (i % m)[:, None] + jnp.arange(3), weight_columns]
    )
    return {
        "rows": jnp.where(row < 2 * p, 15 * row, 28 * p + row),
        "cols": jnp.concatenate([jnp.tile(columns, 2).ravel(), weight_columns]),
        "vals": jnp.concatenate([blocks.ravel(), weight_slopes]),
    }


def ends(matrix: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.append(part[:30], part[-1]) for name, part in matrix.items()}


if __name__ == "__main__":
    originals, counts = reals("cam", "x", "w", "feat"), [given[key] for key in "nmpp"]
    copies = [np.repeat(each[None], count, axis=0) for each, count in zip(originals, counts, strict=True)]
    time_runs(jacobian, *copies, output=ends)
