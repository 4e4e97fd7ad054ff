"""Gradients through factorisations, a transform and a sort: their seeded inputs, and their twins in JAX."""

from timing import Case, Suite

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular

suite = Suite(__file__)


def well_conditioned(rng, n):
    """With its rows shuffled, so that pivoting has work to do."""
    return rng.permutation(rng.normal(size=(n, n)) / np.sqrt(n) + 2 * np.eye(n))


def covariance(rng, n):
    X = rng.normal(size=(n, 2 * n))
    return X @ X.T / (2 * n)


@suite.kernel
def cholesky(rng):
    def loss(parameters, K, y):
        amplitude, noise = parameters
        L = jnp.linalg.cholesky(amplitude * K + noise * jnp.eye(len(y)), symmetrize_input=False)
        z = solve_triangular(L, y, lower=True)
        return z @ z / 2 + jnp.sum(jnp.log(jnp.diag(L)))

    return Case(jax.grad(loss), ((1.5, 0.1), covariance(rng, 1000), rng.normal(size=1000)))


@suite.kernel
def solve_lower(rng):
    def loss(L, B):
        return jnp.sum(solve_triangular(L, B, lower=True) ** 2)

    return Case(jax.grad(loss), (np.linalg.cholesky(covariance(rng, 1000)), rng.normal(size=(1000, 50))))


@suite.kernel
def solve(rng):
    def loss(A, b, target):
        return jnp.sum((jnp.linalg.solve(A, b) - target) ** 2)

    return Case(jax.grad(loss), (well_conditioned(rng, 500), *rng.normal(size=(2, 500))))


@suite.kernel
def inverse(rng):
    def loss(A, target):
        return jnp.sum((jnp.linalg.inv(A) - target) ** 2)

    return Case(jax.grad(loss), (well_conditioned(rng, 500), rng.normal(size=(500, 500))))


@suite.kernel
def log_det(rng):
    def loss(P, S):
        return jnp.sum(P * S) - jnp.linalg.slogdet(P)[1]

    return Case(jax.grad(loss), (covariance(rng, 500), covariance(rng, 500)))


@suite.kernel
def eigh(rng):
    def loss(M, state):
        energies, modes = jnp.linalg.eigh(M + M.T, symmetrize_input=False)
        return jnp.tanh(energies) @ (state @ modes) ** 2

    return Case(jax.grad(loss), (rng.normal(size=(300, 300)) / 20, rng.normal(size=300)))


@suite.kernel
def svd(rng):
    def loss(A, target):
        U, s, Vt = jnp.linalg.svd(A, full_matrices=False)
        return jnp.sum((U * jnp.tanh(s) @ Vt - target) ** 2)

    return Case(jax.grad(loss), tuple(rng.normal(size=(2, 400, 200)) / 20))


@suite.kernel
def lstsq(rng):
    # jnp.linalg.lstsq goes through an SVD, so this has vlad's method and pullback, which never form Q.
    @jax.custom_vjp
    def fit(A, b):
        return forward(A, b)[0]

    def forward(A, b):
        reduced = jnp.linalg.qr(jnp.column_stack([A, b]), mode="r")[:-1]
        R = reduced[:, :-1]
        x = solve_triangular(R, reduced[:, -1])
        return x, (A, b, R, x)

    def backward(saved, dx):
        A, b, R, x = saved
        z = solve_triangular(R, solve_triangular(R, dx, trans="T"))
        db = A @ z
        return jnp.outer(b - A @ x, z) - jnp.outer(db, x), db

    fit.defvjp(forward, backward)

    def loss(A, b, target):
        return jnp.sum((fit(A, b) - target) ** 2)

    return Case(jax.grad(loss), (rng.normal(size=(2000, 200)), rng.normal(size=2000), rng.normal(size=200)))


@suite.kernel
def fft(rng):
    def power(signal, weights):
        z = jnp.fft.fft(lax.complex(*signal))
        return weights @ (z.real**2 + z.imag**2)

    def loss(signals, weights):
        return sum(map(power, signals, weights))

    lengths = 16384, 10000, 4099
    return Case(jax.grad(loss), ([tuple(rng.normal(size=(2, n))) for n in lengths], [rng.random(n) for n in lengths]))


@suite.kernel
def sort(rng):
    def loss(sample, quantiles):
        return jnp.mean((jnp.sort(sample) - quantiles) ** 2)

    return Case(jax.grad(loss), (rng.normal(size=100_000), np.linspace(-3, 3, 100_000)))


if __name__ == "__main__":
    suite.main()
