"""ht in JAX, with `us`: forward mode under vmap, in 26 directions for theta and two for all the us at once."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from geometry import rotated
from jax import Array, lax
from message import given, reals, time_runs

MODEL = given["data"]["model"]


def joint(alpha: Array, gamma: Array) -> Array:
    c, s = jnp.cos(alpha), jnp.sin(alpha)
    about_x = jnp.array([[1, 0, 0, 0], [0, c, -s, 0], [0, s, c, 0], [0, 0, 0, 1]])
    c, s = jnp.cos(gamma), jnp.sin(gamma)
    return jnp.array([[c, -s, 0, 0], [s, c, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) @ about_x


def vertices(theta: Array, base_relatives: Array, inverses: Array, positions: Array, weights: Array) -> Array:
    fingers = theta[6:].reshape(5, 4)
    alphas = jnp.pad(jnp.pad(fingers[:, np.array([0, 2, 3])], ((0, 0), (0, 1))).ravel(), (2, 0))
    gammas = jnp.pad(jnp.pad(fingers[:, 1:2], ((0, 0), (0, 3))).ravel(), (2, 0))
    absolutes: list[Array] = []
    for parent, relative in zip(MODEL["parents"], base_relatives @ jax.vmap(joint)(alphas, gammas), strict=True):
        absolutes.append(relative if parent < 0 else absolutes[parent] @ relative)
    transforms = (jnp.stack(absolutes) @ inverses)[:, :3]
    skin = jnp.einsum("vbc,brc->vr", weights[:, :, None] * positions[:, None], transforms)
    skin = skin * np.array([-1, 1, 1]) if MODEL["is_mirrored"] else skin
    return rotated(theta[:3], skin, jnp.linalg.norm(lax.stop_gradient(theta[:3])) < 1e-4, skin) + theta[3:6]


def jacobian(theta: Array, us: Array, correspondences: Array, points: Array, triangles: Array, *hand: Array) -> Array:
    def residuals(theta: Array, shift_of_us: Array) -> Array:
        a, b, c = vertices(theta, *hand)[triangles[correspondences].T]
        u0, u1 = (us + shift_of_us).T[:, :, None]
        return (points - (u0 * a + u1 * b + (1 - u0 - u1) * c)).ravel()

    return jnp.hstack([jax.jacfwd(residuals, argnums)(theta, jnp.zeros(2)) for argnums in (1, 0)])


if __name__ == "__main__":
    data = given["data"]
    time_runs(
        jacobian,
        *reals("theta", "us"),
        np.array(data["correspondences"]),
        *reals("points", of=data),
        np.array(MODEL["triangles"]),
        *reals("base_relatives", "inverse_base_absolutes", "base_positions", "weights", of=MODEL),
    )
