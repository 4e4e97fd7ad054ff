"""The optimiser of examples/lib/optimiser.vlad, with the same calls for values and for gradients."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from harness import Function
from jax import Array, lax
from loops import repeat_while


class Search(NamedTuple):
    x: Array
    value: Array
    slope: Array
    step: Array
    streak: Array


def argmin(f: Function, gradient: Function, start: Array, settings: Array, bound: int | None = None) -> Array:
    first_step, tolerance = settings

    def is_moving(search: Search) -> Array:
        move = search.x - (search.x - search.step * search.slope)
        return jnp.minimum(jnp.sum(search.slope**2), jnp.sum(move**2)) > tolerance**2

    def advance(search: Search) -> Search:
        x = search.x - search.step * search.slope
        value = f(x)
        doubles = search.streak == 9
        step, streak = jnp.where(doubles, 2 * search.step, search.step), jnp.where(doubles, 0, search.streak + 1)
        advanced: Search = lax.cond(
            value < search.value,
            lambda: Search(x, value, gradient(x), step, streak),
            lambda: search._replace(step=search.step / 2, streak=jnp.zeros_like(streak)),
        )
        return advanced

    begun = Search(start, f(start), gradient(start), first_step, jnp.zeros((), int))
    return repeat_while(is_moving, advance, begun, bound).x
