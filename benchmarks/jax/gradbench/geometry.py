"""Rotations in space, for ba and ht."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array


def rotated(r: Array, v: Array, is_small: Array, if_small: Array) -> Array:
    """v turned about r by the angle |r|. Both arms of a `where` are differentiated, so neither may divide by 0."""
    angle = jnp.sqrt(jnp.where(is_small, 1, jnp.sum(r * r)))
    axis, cosine = r / angle, jnp.cos(angle)
    along = axis * jnp.sum(axis * v, axis=-1, keepdims=True)
    return jnp.where(is_small, if_small, v * cosine + jnp.cross(axis, v) * jnp.sin(angle) + along * (1 - cosine))
