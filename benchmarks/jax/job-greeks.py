"""greeks in JAX, by forward mode, which alone can pass the Newton loop."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from harness import Function, read_array, read_count, read_real, time_solves
from jax import Array, lax

SPOT, RATE, VOLATILITY, TERM = 0, 2, 4, 5


def normal(z: Array) -> Array:
    return (1 + lax.erf(z / jnp.sqrt(2.0))) / 2


def call(*market: Array) -> Array:
    spot, strike, rate, dividend, volatility, term = market
    spread = volatility * jnp.sqrt(term)
    d = (jnp.log(spot / strike) + (rate - dividend + volatility**2 / 2) * term) / spread
    return spot * jnp.exp(-dividend * term) * normal(d) - strike * jnp.exp(-rate * term) * normal(d - spread)


def by(f: Function, *places: int) -> Function:
    def derivative(*x: Array) -> Array:
        i = places[0]
        return jax.jvp(lambda xi: f(*x[:i], xi, *x[i + 1 :]), (x[i],), (jnp.ones_like(x[i]),))[1]

    return by(derivative, *places[1:]) if places else f


def newton_loop(f: Function, x: Array) -> Array:
    def improve(state: tuple[Array, Array]) -> tuple[Array, Array]:
        value, slope = jax.jvp(f, state[:1], (jnp.ones_like(x),))
        return state[0] - value / slope, value / slope

    return lax.while_loop(lambda state: abs(state[1]) >= 1e-12, improve, (x, jnp.ones_like(x)))[0]


def solve(market: Array, price: Array) -> Array:
    spot, strike, rate, dividend, _, term = market

    def implied(price: Array, spot: Array) -> Array:
        return newton_loop(lambda v: call(spot, strike, rate, dividend, v, term) - price, jnp.float64(0.2))

    greeks = [(), (SPOT,), (VOLATILITY,), (TERM,), (RATE,), (SPOT, SPOT), (SPOT, VOLATILITY), (VOLATILITY,) * 2]
    greeks += [(SPOT,) * 3, (SPOT, SPOT, VOLATILITY), (SPOT, SPOT, TERM), (VOLATILITY,) * 3]
    of_call = [by(call, *places)(*market) for places in greeks]
    return jnp.stack(of_call + [by(implied, *places)(price, spot) for places in ((), (0,), (1,), (0, 0))])


if __name__ == "__main__":
    time_solves(read_count(), solve, read_array(6), read_real())
