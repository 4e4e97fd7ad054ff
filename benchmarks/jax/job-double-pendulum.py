"""double-pendulum in JAX. States are tuples of scalars and the solve is unrolled, so a step is one fused kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from harness import read_array, read_count, read_real, time_solves
from jax import Array, lax

Vector = tuple[Array, ...]
State = tuple[Vector, Vector]

STEPS = 100


def double_pendulum(p: Vector, q: Vector, w: Vector) -> Array:
    m1, m2, l1, l2 = p
    kinetic = (m1 + m2) * (l1 * w[0]) ** 2 / 2 + m2 * (l2 * w[1]) ** 2 / 2
    coupling = m2 * l1 * l2 * w[0] * w[1] * jnp.cos(q[0] - q[1])
    return kinetic + coupling + 9.81 * ((m1 + m2) * l1 * jnp.cos(q[0]) + m2 * l2 * jnp.cos(q[1]))


def eliminate(rows: list[Vector]) -> Vector:
    """A row ends in its right side. The inertia is positive definite, so it needs no pivoting."""
    if not rows:
        return ()
    (pivot, *top), *below = rows
    x = eliminate([tuple(a - row[0] / pivot * b for a, b in zip(row[1:], top, strict=True)) for row in below])
    return (top[-1] - sum(a * xi for a, xi in zip(top, x, strict=False))) / pivot, *x


def motion(lagrangian: Callable[[Vector, Vector], Array], state: State) -> State:
    q, w = state
    momentum = jax.grad(lagrangian, 1)
    units = [tuple(jnp.float64(i == j) for j in range(len(w))) for i in range(len(w))]
    inertia = [jax.jvp(partial(momentum, q), (w,), (unit,))[1] for unit in units]
    drift = jax.jvp(lambda q: momentum(q, w), (q,), (w,))[1]
    force = jax.grad(lagrangian)(q, w)
    return w, eliminate([(*row, f - d) for row, f, d in zip(inertia, force, drift, strict=True)])


def angles(p: Array, start: State, span: Array, spans: int) -> Array:
    f, h = jax.jit(partial(motion, partial(double_pendulum, tuple(p)))), span / STEPS

    def moved(y: State, k: Array, dy: State) -> State:
        return jax.tree.map(lambda a, b: a + k * b, y, dy)

    def step(y: State, _: None) -> tuple[State, None]:
        k1 = f(y)
        k2 = f(moved(y, h / 2, k1))
        k3 = f(moved(y, h / 2, k2))
        k4 = f(moved(y, h, k3))
        return moved(y, h / 6, jax.tree.map(lambda a, b, c, d: a + d + 2 * (b + c), k1, k2, k3, k4)), None

    def one_span(y: State, _: None) -> tuple[State, Array]:
        y, _ = lax.scan(step, y, length=STEPS)
        return y, jnp.stack(y[0])

    return lax.scan(one_span, start, length=spans)[1]


def solve(spans: int, both: Array, start: Array, span: Array) -> Array:
    swing = partial(angles, start=(tuple(start[0]), tuple(start[1])), span=span, spans=spans)
    observed = swing(both[1])
    return jnp.hstack(jax.value_and_grad(lambda p: jnp.sum((swing(p) - observed) ** 2))(both[0]))


if __name__ == "__main__":
    count, both, start, span = read_count(), read_array(2, 4), read_array(2, 2), read_real()
    time_solves(count, partial(solve, read_count()), both, start, span)
