"""Kernels from other fields, written with no eye on the compiler: their seeded inputs, and their twins in JAX."""

from timing import Case, Suite

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

suite = Suite(__file__)


@suite.kernel
def gru(rng):
    def loss(parameters, xs, ys):
        Wz, Uz, bz, Wr, Ur, br, Wh, Uh, bh, out = parameters

        def step(h, driven):
            z, r = jax.nn.sigmoid(driven[0] + Uz @ h), jax.nn.sigmoid(driven[1] + Ur @ h)
            h = (1 - z) * h + z * jnp.tanh(driven[2] + Uh @ (r * h))
            return h, h

        hs = lax.scan(step, jnp.zeros_like(bz), (xs @ Wz.T + bz, xs @ Wr.T + br, xs @ Wh.T + bh))[1]
        return jnp.mean((hs @ out - ys) ** 2)

    parameters = tuple(rng.normal(size=shape) / 7 for shape in [(48, 12), (48, 48), 48] * 3 + [48])
    return Case(jax.grad(loss), (parameters, rng.normal(size=(400, 12)), rng.normal(size=400)))


def torus(n):
    """The vertices and the triangles of a torus of n by n quadrilaterals."""
    i, j = np.indices((n, n)).reshape(2, -1)
    u, v = 2 * np.pi * i / n, 2 * np.pi * j / n
    a, b, c, d = ((i + p) % n * n + (j + q) % n for p, q in [(0, 0), (1, 0), (1, 1), (0, 1)])
    vertices = np.column_stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)])
    return vertices, np.column_stack([a, b, c, a, c, d]).reshape(-1, 3) * 1.0


def cross(a, b):
    return [a[i] * b[j] - a[j] * b[i] for i, j in [(1, 2), (2, 0), (0, 1)]]


@suite.kernel
def mesh(rng):
    def loss(vertices, faces, target):
        faces = faces.astype(jnp.int32)
        a, b, c = (vertices[faces[:, k]] for k in range(3))
        area, volume = jnp.sum(jnp.linalg.norm(jnp.cross(b - a, c - a), axis=1)) / 2, jnp.sum(a * jnp.cross(b, c)) / 6
        return area + 10 * (volume - target) ** 2

    vertices, faces = torus(120)
    return Case(jax.grad(loss), (vertices + rng.normal(size=vertices.shape) / 300, faces, 39.0))


@suite.kernel
def thomas(rng):
    def solve(lower, middle, upper, d):
        def sweep(last, row):
            a, b, c, d = row
            pivot = b - a * last[0]
            return ((c / pivot, (d - a * last[1]) / pivot),) * 2

        rows = lax.scan(sweep, (0.0, 0.0), (lower, middle, upper, d))[1]
        return lax.scan(lambda x, row: (row[1] - row[0] * x,) * 2, 0.0, rows, reverse=True)[1]

    def loss(conductivity, u0, target):
        def step(u, _):
            lower, upper = -(1 + u * u) * conductivity[:-1], -(1 + u * u) * conductivity[1:]
            return solve(lower, 1 - lower - upper, upper, u), None

        return jnp.sum((lax.scan(step, u0, length=50)[0] - target) ** 2)

    return Case(jax.grad(loss), (rng.uniform(0.5, 2, 1001), *rng.random((2, 1000))))


@suite.kernel
def triangulate(rng):
    def loss(cameras, sightings, surveyed):
        rays = sightings.transpose(1, 2, 0)
        A = [[sum((i == j) - r[i] * r[j] for r in rays) for j in range(3)] for i in range(3)]
        along = [sum(r[j] * c[j] for j in range(3)) for r, c in zip(rays, cameras, strict=True)]
        b = [sum(c[i] - r[i] * t for r, c, t in zip(rays, cameras, along, strict=True)) for i in range(3)]
        # Cramer's rule across the points: a batch of LAPACK's solves takes ten times as long.
        cofactors = [cross(A[1], A[2]), cross(A[2], A[0]), cross(A[0], A[1])]
        det = sum(A[0][j] * cofactors[0][j] for j in range(3))
        x = [sum(cofactors[j][i] * b[j] for j in range(3)) / det for i in range(3)]
        return jnp.sum(jnp.log1p(sum((x[i] - surveyed[:, i]) ** 2 for i in range(3))))

    cameras, points = 6 * rng.normal(size=(4, 3)), rng.normal(size=(10_000, 3))
    rays = points[:, None] - cameras + rng.normal(size=(10_000, 4, 3)) / 10
    return Case(jax.grad(loss), (cameras, rays / np.linalg.norm(rays, axis=2, keepdims=True), points))


if __name__ == "__main__":
    suite.main()
