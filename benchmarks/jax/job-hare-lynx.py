"""hare-lynx in JAX. Reverse mode cannot pass the adaptive while_loop, so every derivative is by forward mode."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from harness import Function, read_array, read_count, time_solves
from jax import Array, lax

State = tuple[Array, ...]

TOLERANCE = 1e-10
STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)


def weighted(weights: tuple[float, ...], slopes: list[Array]) -> Array:
    return sum(weight * slope for weight, slope in zip(weights, slopes, strict=True) if weight)


def odeint_at(f: Function, y0: Array, times: Array) -> Array:
    def try_step(goal: Array, state: State) -> State:
        t, y, length = state
        h = jnp.minimum(length, goal - t)
        slopes = [f(y)]
        for weights in STAGES:
            after = y + h * weighted(weights, slopes)
            slopes.append(f(after))
        allowed = 1e-12 + TOLERANCE * jnp.maximum(abs(y), abs(after))
        excess = lax.stop_gradient(jnp.max(abs(h * weighted(ERROR, slopes)) / allowed))
        good, arrives = excess <= 1, goal - t <= length
        length = jnp.where(good & arrives, length, h * jnp.clip(0.9 * excess**-0.2, 0.2, 5))
        return jnp.where(good, jnp.where(arrives, goal, t + h), t), jnp.where(good, after, y), length

    def reach(state: State, goal: Array) -> tuple[State, Array]:
        state = lax.while_loop(lambda state: state[0] < goal, partial(try_step, goal), state)
        return state, state[1]

    return lax.scan(reach, (times[0], y0, 1e-4 * (times[-1] - times[0])), times)[1]


def log_errors(table: Array, theta: Array) -> Array:
    alpha, beta, gamma, delta = theta[:4]

    def change(y: Array) -> Array:
        return jnp.stack([alpha * y[0] - beta * y[0] * y[1], delta * y[0] * y[1] - gamma * y[1]])

    return (jnp.log(odeint_at(change, theta[4:], table[:, 0])) - jnp.log(table[:, 1:])).ravel()


def linear_model(residuals: Function, x: Array) -> State:
    jacobian, r = jax.jacfwd(lambda x: (residuals(x),) * 2, has_aux=True)(x)
    return x, r @ r, r @ jacobian, jacobian.T @ jacobian


def levenberg_marquardt(model_at: Function, start: State) -> State:
    def improve(state: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        model, damping, _ = state
        x, cost, slope, curvature = model
        step = jnp.linalg.solve(curvature + damping * jnp.diag(jnp.diag(curvature)), slope)
        short = jnp.max(abs(step) / (1 + abs(x))) <= TOLERANCE
        trial = model_at(x - step)
        better = jnp.where(abs(trial[1] - cost) > 1e-9 * cost, trial[1] < cost, (slope + trial[2]) @ step > 0)
        kept = jax.tree.map(partial(jnp.where, better), trial, model)
        done = short & (~better | (damping < 1e-9))
        return kept, jnp.where(better, jnp.maximum(1e-14, damping / 10), 10 * damping), done

    return lax.while_loop(lambda state: ~state[2], improve, (start, jnp.float64(1e-3), jnp.bool_(False)))[0]


def solve(start: Array, table: Array) -> Array:
    residuals = jax.jit(partial(log_errors, table))
    model_at = jax.jit(partial(linear_model, residuals))
    first = model_at(start)
    fit, cost, _, _ = levenberg_marquardt(model_at, first)
    hessian = jax.jacfwd(jax.jacfwd(lambda x: jnp.sum(residuals(x) ** 2)))(fit)
    errors = jnp.sqrt(2 * cost / (2 * len(table) - len(start)) * jnp.diag(jnp.linalg.inv(hessian)))
    return jnp.hstack([first[1], 2 * first[2], fit, cost, errors])


if __name__ == "__main__":
    time_solves(read_count(), solve, read_array(6), read_array(read_count(), 3))
