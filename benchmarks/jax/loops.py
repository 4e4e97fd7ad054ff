"""A loop whose length depends on its data, in a form that reverse mode can pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

State = TypeVar("State")


def repeat_while(
    goes_on: Callable[[State], Array], advance: Callable[[State], State], state: State, bound: int | None
) -> State:
    """A while_loop, or with a bound a scan of that length, whose turns past the end are masked out."""
    if bound is None:
        return lax.while_loop(goes_on, advance, state)

    def masked(state: State, _: None) -> tuple[State, None]:
        live = goes_on(state)
        return jax.tree.map(lambda new, old: jnp.where(live, new, old), advance(state), state), None

    return lax.scan(masked, state, length=bound)[0]
