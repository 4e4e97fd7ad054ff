"""gmm in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp, multigammaln
from message import reals, time_runs

PARAMETERS = ("alpha", "mu", "q", "l")


def precision_factor(q: Array, below_diagonal: Array) -> Array:
    columns, rows = np.triu_indices(len(q), 1)
    return jnp.diag(jnp.exp(q)).at[rows, columns].set(below_diagonal)


def objective(parameters: dict[str, Array], x: Array, m: Array, gamma: Array) -> Array:
    alpha, mu, q, below_diagonal = (parameters[name] for name in PARAMETERS)
    (n, d), k = x.shape, len(alpha)
    factors, log_dets = jax.vmap(precision_factor)(q, below_diagonal), jnp.sum(q, axis=1)
    # One matrix product serves all points and components.
    whitened = factors @ x.T - factors @ mu[:, :, None]
    densities = (alpha + log_dets)[:, None] - 0.5 * jnp.sum(whitened**2, axis=1)
    likelihood = jnp.sum(logsumexp(densities, axis=0)) - n * (d / 2 * np.log(2 * np.pi) + logsumexp(alpha))
    freedom = d + m + 1
    normaliser = k * (freedom * d * jnp.log(gamma / np.sqrt(2)) - multigammaln(freedom / 2, d))
    return likelihood + m * jnp.sum(log_dets) - gamma**2 / 2 * jnp.sum(factors**2) + normaliser


if __name__ == "__main__":
    time_runs(jax.grad(objective), dict(zip(PARAMETERS, reals(*PARAMETERS), strict=True)), *reals("x", "m", "gamma"))
