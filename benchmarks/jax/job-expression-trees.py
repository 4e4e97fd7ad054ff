"""expression-trees in JAX. So that one compilation serves them all, trees are padded programs for a stack machine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from harness import Function, read_count, time_solves
from jax import Array, lax

State = tuple[Array, ...]

ADD, SUBTRACT, MULTIPLY, SQUASH, SINE, VARIABLE, CONSTANT, PADDING = range(8)
DEEPEST = 5
MEMORY = 10
TOLERANCE = 1e-10
XS = -2 + 4 * np.arange(100) / 99
YS = np.exp(-(XS**2) / 2) + XS / 2


def random_trees(count: int, seed: int) -> tuple[Array, Array]:
    """The operation and the constant of each node, in postfix order."""

    def draw(n: int) -> int:
        nonlocal seed
        seed = 16807 * seed % 2147483647
        return seed % n

    def tree(depth: int) -> Iterator[tuple[int, float]]:
        if depth == 0:
            yield (CONSTANT, (1 + draw(8)) / 4) if draw(2) else (VARIABLE, 0)
            return
        operation = draw(5)
        for _ in range(1 if operation == SINE else 2):
            yield from tree(depth - 1)
        yield operation, 0

    trees = [list(tree(3 + j % 3)) for j in range(count)]
    nodes = np.array([nodes + [(PADDING, 0)] * (max(map(len, trees)) - len(nodes)) for nodes in trees])
    return jnp.array(nodes[..., 0], int), jnp.array(nodes[..., 1])


def evaluate(operations: Array, constants: Array) -> Array:
    def binary(f: Callable[[Array, Array], Array]) -> Callable[[State, Array], State]:
        return lambda stack, _: (f(stack[1], stack[0]), *stack[2:], stack[-1])

    actions = [
        *map(binary, (jnp.add, jnp.subtract, jnp.multiply, lambda a, b: a / jnp.sqrt(1 + b * b))),
        lambda stack, _: (jnp.sin(stack[0]), *stack[1:]),
        lambda stack, _: (jnp.asarray(XS), *stack[:-1]),
        lambda stack, constant: (jnp.full(len(XS), constant), *stack[:-1]),
        lambda stack, _: stack,
    ]

    def act(stack: State, node: State) -> tuple[State, None]:
        return lax.switch(node[0], actions, stack, node[1]), None

    return lax.scan(act, (jnp.zeros(len(XS)),) * (DEEPEST + 1), (operations, constants))[0][0]


def times_inverse_hessian(s: Array, y: Array, rho: Array, guess: Array, v: Array) -> Array:
    def inward(v: Array, step: State) -> tuple[Array, Array]:
        alpha = step[2] * (step[0] @ v)
        return v - alpha * step[1], alpha

    def outward(r: Array, step: State) -> tuple[Array, None]:
        return r + (step[3] - step[2] * (step[1] @ r)) * step[0], None

    v, alphas = lax.scan(inward, v, (s, y, rho))
    return lax.scan(outward, guess * v, (s, y, rho, alphas), reverse=True)[0]


def line_search(measure: Function, point: State, direction: Array, noise: Array, resolution: Array) -> State:
    x, fx, gradient = point
    slope = gradient @ direction

    def attempt(state: State) -> State:
        _, t, (low, low_slope), (high, high_slope), _, _ = state
        ft, gt = measure(x + t * direction)
        t_slope = gt @ direction
        near = (ft <= fx + 1e-4 * t * slope) | ((ft <= fx + noise) & (t_slope <= -0.9 * slope))
        low, low_slope = jnp.where(near, t, low), jnp.where(near, t_slope, low_slope)
        high, high_slope = jnp.where(near, high, t), jnp.where(near, high_slope, t_slope)
        share = jnp.where(high_slope > 0, jnp.clip(low_slope / (low_slope - high_slope), 0.1, 0.9), 0.5)
        done = (near & (t_slope >= 0.9 * slope)) | ~(high - low > resolution)
        following = jnp.where(done, t, jnp.where(jnp.isinf(high), 4 * low, low + share * (high - low)))
        return done, following, (low, low_slope), (high, high_slope), ft, gt

    start = jnp.bool_(False), jnp.float64(1), (jnp.float64(0), slope), (jnp.float64(jnp.inf), slope), fx, gradient
    _, t, _, _, ft, gt = lax.while_loop(lambda state: ~state[0], attempt, start)
    return x + t * direction, ft, gt


def l_bfgs(measure: Function, start: State) -> Array:
    def improve(state: State) -> State:
        point, history, guess, short_steps = state
        x, fx, gradient = point
        direction = times_inverse_hessian(*history, guess, -gradient)
        noise = 1e-10 * abs(fx) + 1e-14 * abs(start[1])
        after = line_search(measure, point, direction, noise, TOLERANCE / jnp.max(abs(direction) / (1 + abs(x))))
        s, y = after[0] - x, after[2] - gradient
        curved = s @ y > 0
        newest = s, y, jnp.where(curved, 1 / (s @ y), 0)
        history = tuple(jnp.concatenate([new[None], old[:-1]]) for new, old in zip(newest, history, strict=True))
        short = jnp.max(abs(s) / (1 + abs(x))) <= TOLERANCE
        return after, history, jnp.where(curved, (s @ y) / (y @ y), guess), jnp.where(short, short_steps + 1, 0)

    steps = jnp.zeros((MEMORY, len(start[0])))
    state = start, (steps, steps, jnp.zeros(MEMORY)), 1 / jnp.linalg.norm(start[2]), 0
    return lax.while_loop(lambda state: (state[3] < 3) & jnp.any(state[0][2] != 0), improve, state)[0][1]


def summary(tree: State) -> State:
    operations, start = tree

    def loss(constants: Array) -> Array:
        return jnp.mean((evaluate(operations, constants) - YS) ** 2) + 0.1 * jnp.sum((constants - start) ** 2)

    measure = jax.jit(jax.value_and_grad(loss))
    first, slope = measure(start)
    return first, jnp.linalg.norm(slope), l_bfgs(measure, (start, first, slope))


def solve(constants: Array, operations: Array) -> Array:
    losses, lengths, minima = lax.map(summary, (operations, constants))
    return jnp.hstack([losses.sum(), lengths.sum(), minima])


if __name__ == "__main__":
    timed = partial(time_solves, read_count(), solve)
    timed(*reversed(random_trees(read_count(), read_count())))
