"""A stiff problem's value and gradient by Diffrax's Kvaerno5. The problem's name is the argument."""

import sys
import time

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from equations import EQUATIONS, read_input, report

jax.config.update("jax_enable_x64", True)

# The fastest choice that is accurate enough: whether by reverse mode, and the relative and absolute tolerances.
TUNED = {"rober": (False, 1e-7, 1e-9), "vdpol": (False, 1e-9, 1e-11), "hires": (False, 1e-6, 1e-8)}


def value_and_gradient(equations, start, end, reverse, relative, absolute):
    def outcome(p):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, p: jnp.stack(equations(y, p))),
            diffrax.Kvaerno5(),
            0.0,
            end,
            None,
            jnp.array(start),
            p,
            stepsize_controller=diffrax.PIDController(relative, absolute),
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=4096) if reverse else diffrax.ForwardMode(),
            max_steps=10**6,
        )
        return (solution.ys[0, 0],) * 2

    def solve(p):
        slopes, value = (jax.grad if reverse else jax.jacfwd)(outcome, has_aux=True)(p)
        return jnp.append(value, slopes)

    return jax.jit(solve)


if __name__ == "__main__":
    count, parameters, start, end = read_input()
    began = time.perf_counter()
    traced = value_and_gradient(EQUATIONS[sys.argv[1]], start, end, *TUNED[sys.argv[1]])
    solve = traced.lower(np.array(parameters)).compile()
    ready = time.perf_counter()
    answers = [np.asarray(solve(np.add(parameters, i * 1e-13))) for i in range(count)]
    report(answers, time.perf_counter() - ready, ready - began)
