"""epidemic in JAX. The counts of days and of steps fix the lengths of the scans, so they are static."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from harness import GRADIENTS, Function, mode, read_array, read_count, read_real, time_solves
from jax import Array, lax

State = tuple[Array, ...]


def misfit(pupils: Array, counts: Array, steps_a_day: int, log_rates: Array) -> Array:
    contact, sickening, rising, recovery = jnp.exp(log_rates) / steps_a_day

    def spread(state: State, _: None) -> tuple[State, None]:
        s, i, b, c = state
        infected, sickened, risen, recovered = contact * s * i, sickening * i, rising * b, recovery * c
        return (s - infected, i + (infected - sickened), b + (sickened - risen), c + (risen - recovered)), None

    def day(state: State, _: None) -> tuple[State, Array]:
        state, _ = lax.scan(spread, state, length=steps_a_day)
        return state, jnp.stack(state[2:])

    start: State = (1 - 1 / pupils, 1 / pupils, jnp.zeros(()), jnp.zeros(()))
    _, predicted = lax.scan(day, start, length=len(counts))
    return 0.5 * jnp.sum((pupils * predicted - counts) ** 2)


def conjugate_gradients(times: Function, b: Array) -> Array:
    def improve(_: int, state: State) -> State:
        x, residual, direction = state
        image = times(direction)
        stride = (residual @ residual) / (direction @ image)
        left = residual - stride * image
        return x + stride * direction, left, left + (left @ left) / (residual @ residual) * direction

    x: Array = lax.fori_loop(0, len(b), improve, (jnp.zeros_like(b), b, b))[0]
    return x


def solve(steps_a_day: int, start: Array, pupils: Array, counts: Array, newton_steps: Array) -> Array:
    outer, inner = (GRADIENTS[letter] for letter in mode())
    gradient = inner(partial(misfit, pupils, counts, steps_a_day))

    def hessian_times(x: Array, v: Array) -> Array:
        return outer(lambda x: gradient(x) @ v)(x)

    def newton_step(_: int, x: Array) -> Array:
        return x - conjugate_gradients(partial(hessian_times, x), gradient(x))

    best = lax.fori_loop(0, newton_steps, newton_step, jnp.log(start))
    contrast = jnp.array([1.0, -1.0, 0.0, 0.0])
    variance = contrast @ conjugate_gradients(partial(hessian_times, best), contrast)
    return jnp.append(jnp.exp(best), jnp.sqrt(variance))


if __name__ == "__main__":
    count, start, pupils, counts = read_count(), read_array(4), read_real(), read_array(read_count(), 2)
    time_solves(count, partial(solve, read_count()), start, pupils, counts, read_count())
