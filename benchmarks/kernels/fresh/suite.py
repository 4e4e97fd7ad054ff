"""Kernels from other fields, written with no eye on the compiler: their seeded inputs, and their twins in JAX."""

from timing import Case, Suite

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import logsumexp

import vlad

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


@suite.kernel
def warping(rng):
    def soft_min(a, b, c):
        least = lax.stop_gradient(jnp.minimum(jnp.minimum(a, b), c))
        return least - jnp.log(jnp.exp(least - a) + jnp.exp(least - b) + jnp.exp(least - c))

    def by_diagonals(x, y):
        n, m = len(x), len(y)
        padded = jnp.pad(y[::-1], n - 1)

        def diagonal(last, k):
            j = k - jnp.arange(n)
            cost = (x - lax.dynamic_slice(padded, (n + m - 2 - k,), (n,))) ** 2
            new = jnp.where((j >= 0) & (j < m), cost + soft_min(last[1][:-1], last[1][1:], last[0][:-1]), 1e6)
            return (last[1], jnp.pad(new, (1, 0), constant_values=1e6)), None

        far = jnp.full(n + 1, 1e6)
        return lax.scan(diagonal, (far.at[0].set(0), far), jnp.arange(n + m - 1))[0][1][-1]

    return Case(jax.grad(by_diagonals), (rng.normal(size=300), rng.normal(size=280)))


@suite.kernel
def lorenz96(rng):
    def tendency(x):
        p = jnp.concatenate([x[-2:], x, x[:1]])
        return (p[3:] - p[:-3]) * p[1:-2] - x + 8

    def loss(x0, observations):
        def advance(x, _):
            return x + 0.005 * tendency(x + 0.0025 * tendency(x)), None

        def window(x, seen):
            x = lax.scan(jax.checkpoint(advance), x, length=5)[0]
            return x, jnp.sum((x - seen) ** 2)

        return jnp.sum(lax.scan(window, x0, observations)[1])

    return Case(jax.grad(loss), (2 + 3 * rng.normal(size=1000), 2 + 3 * rng.normal(size=(40, 1000))))


@suite.kernel
def causal(rng):
    def loss(parameters, X, target):
        Q, K, V = (jnp.einsum("nd,hdk->hnk", X, W) for W in parameters[:3])
        scores = jnp.where(jnp.tri(len(X), dtype=bool), Q @ K.mT / Q.shape[2] ** 0.5, -1e30)
        return jnp.mean((jnp.einsum("hnk,hkd->nd", jax.nn.softmax(scores) @ V, parameters[3]) - target) ** 2)

    parameters = *rng.normal(size=(3, 4, 96, 24)) / 10, rng.normal(size=(4, 24, 96)) / 10
    return Case(jax.grad(loss), (parameters, *rng.normal(size=(2, 160, 96))))


@suite.kernel
def phylogeny(rng):
    taxa, sites = 32, 3000
    roots, children = list(range(taxa)), []
    for node in range(taxa, 2 * taxa - 1):
        children.append([roots.pop(rng.integers(len(roots))) for _ in range(2)])
        roots.append(node)

    # The tree is static here: tracing unrolls the recursion.
    def log_likelihood(parameters, _, tips):
        lengths, frequencies = parameters
        stay = jnp.exp(-lengths / (1 - frequencies @ frequencies))[:, None, None]
        transitions = stay * jnp.eye(4) + (1 - stay) * frequencies

        def partials(node):
            if node < taxa:
                return tips[node]
            left, right = (transitions[child] @ partials(child) for child in children[node - taxa])
            return left * right

        return jnp.sum(jnp.log(frequencies @ partials(2 * taxa - 2)))

    tips = (rng.integers(4, size=(taxa, 1, sites)) == np.arange(4)[:, None]) * 1.0
    parameters = rng.uniform(0.05, 0.5, 2 * taxa - 2), np.array([0.3, 0.2, 0.22, 0.28])
    return Case(jax.grad(log_likelihood), (parameters, np.array(children, float), tips), "log-likelihood")


@suite.kernel
def letters(rng):
    def loss(parameters, sequence):
        (Ef, Uf, Ec, Uc, Wout), sequence = parameters, sequence.astype(jnp.int32)

        def step(h, drive):
            f = jax.nn.sigmoid(drive[0] + Uf @ h)
            h = h - f * h + f * jnp.tanh(drive[1] + Uc @ (f * h))
            return h, h

        logits = lax.scan(step, jnp.zeros(len(Uf)), (Ef[sequence[:-1]], Ec[sequence[:-1]]))[1] @ Wout.T
        return jnp.mean(logsumexp(logits, axis=1) - logits[jnp.arange(len(logits)), sequence[1:]])

    parameters = [rng.normal(size=(rows, 48)) / 7 for rows in (20, 48, 20, 48, 20)]
    return Case(jax.grad(loss), (parameters, rng.integers(20, size=800) * 1.0))


@suite.kernel
def spline(rng):
    def curve(weights, controls, knots, ts):
        span, basis = jnp.searchsorted(knots, ts, side="right") - 1, [1.0]
        for degree in 1, 2, 3:  # the triangle of the four functions that are not 0
            low = [knots[span + k + 1 - degree] for k in range(degree)]
            rise = [(ts - low[k]) / (knots[span + k + 1] - low[k]) for k in range(degree)]
            falling = [(1 - r) * b for r, b in zip(rise, basis, strict=True)]
            rising = [r * b for r, b in zip(rise, basis, strict=True)]
            basis = [f + r for f, r in zip([*falling, 0], [0, *rising], strict=True)]
        blend = [weights[span - 3 + k] * b for k, b in enumerate(basis)]
        return sum(b[:, None] * controls[span - 3 + k] for k, b in enumerate(blend)) / sum(blend)[:, None]

    knots = np.cumsum(rng.uniform(0.5, 1.5, 44))
    args = rng.uniform(0.5, 2, 40), rng.normal(size=(40, 3)), knots, np.sort(rng.uniform(knots[3], knots[40], 4000))
    return Case(jax.jacfwd(curve), args, "curve", vlad.jacobian)


@suite.kernel
def spiking(rng):
    def loss(parameters, inputs, target):
        W_in, W_rec, threshold = parameters

        def run(currents, W):
            def step(state, current):
                v, a, z = state
                v, a = 0.9 * v + current + W @ z - threshold * z, 0.97 * a + z
                z = jax.nn.sigmoid(4 * (v - threshold - 0.05 * a))
                return (v, a, z), z

            return lax.scan(step, (jnp.zeros_like(threshold),) * 3, currents)[1]

        return jnp.sum((run(inputs @ W_in.T, W_rec).mean(axis=0) - target) ** 2)

    parameters = rng.normal(size=(64, 20)) / 10, rng.normal(size=(64, 64)) / 40, rng.uniform(0.5, 1, 64)
    return Case(jax.grad(loss), (parameters, rng.normal(size=(600, 20)), rng.random(64) / 5))


@suite.kernel
def panjer(rng):
    def premium(parameters, retention):
        rate, logits = parameters
        weights = (rate * jnp.arange(1, len(logits) + 1) * jax.nn.softmax(logits))[::-1]

        # Only a window of the last values is carried.
        def step(window, k):
            g = weights @ window / k
            return jnp.append(window[1:], g), g

        ks = jnp.arange(1.0, 4000)
        return lax.scan(step, jnp.zeros_like(logits).at[-1].set(jnp.exp(-rate)), ks)[1] @ jnp.maximum(0, ks - retention)

    return Case(jax.grad(premium), ((35.0, rng.normal(size=120)), 2200.5), "premium")


@suite.kernel
def heartbeat(rng):
    def loss(parameters, signals, labels):
        Wy, Wz, V, b, readout = parameters
        W = jnp.vstack([Wy, Wz])

        def step(state, drive):
            y, z = state
            z += 0.05 * (jnp.tanh(jnp.hstack([y, z]) @ W + drive) - 2 * y - 1.5 * z)
            return (y + 0.05 * z, z), None

        score = lax.scan(step, (jnp.zeros((len(labels), len(b))),) * 2, signals @ V + b)[0][0] @ readout
        return jnp.mean(jax.nn.softplus(score) - labels * score)

    parameters = tuple(rng.normal(size=shape) / 6 for shape in ((40, 40), (40, 40), (12, 40), 40, 40))
    return Case(jax.grad(loss), (parameters, rng.normal(size=(200, 12, 12)), rng.random(12).round()))


@suite.kernel
def alignment(rng):
    def loss(parameters, states, source, target):
        Wq, Wk, v = parameters
        scores = jnp.tanh((states @ Wq)[:, None] + source @ Wk) @ v
        return jnp.sum((jax.nn.softmax(scores) @ source - target) ** 2)

    parameters = tuple(rng.normal(size=shape) / 8 for shape in ((64, 48), (64, 48), 48))
    return Case(jax.grad(loss), (parameters, *(rng.normal(size=(n, 64)) for n in (70, 90, 70))))


@suite.kernel
def drone(rng):
    def loss(parameters, sensors, thrust):
        W, U, b, reversal, tau, readout = parameters

        def step(h, drive):
            f = jax.nn.sigmoid(h @ W + drive)
            h = (h + 0.1 * f * reversal) / (1 + 0.1 * (1 / tau + f))
            return h, h

        states = lax.scan(step, jnp.zeros((sensors.shape[1], len(b))), sensors @ U + b)[1]
        return jnp.sum((states @ readout - thrust) ** 2)

    W, U = rng.normal(size=(48, 48)) / 7, rng.normal(size=(9, 48)) / 3
    parameters = [W, U, *rng.normal(size=(2, 48)), rng.uniform(0.5, 2, 48), rng.normal(size=48) / 7]
    return Case(jax.grad(loss), (parameters, rng.normal(size=(150, 16, 9)), rng.normal(size=(150, 16))))


@suite.kernel
def outage(rng):
    def loss(rates, sizes, shortfall):
        n = len(shortfall)

        @jax.checkpoint
        def add_unit(table, unit):
            q, size = unit
            shifted = lax.dynamic_update_slice(jnp.zeros(n + 64), table, (size,))[:n]  # no unit is larger than 64
            return table + q * (shifted - table), None

        return lax.scan(add_unit, jnp.zeros(n).at[0].set(1), (rates, sizes.astype(jnp.int32)))[0] @ shortfall

    rates, sizes = rng.uniform(0.02, 0.15, 200), rng.integers(2, 40, 200) * 1.0
    return Case(jax.grad(loss), (rates, sizes, np.maximum(0, np.arange(4000.0) - 450)))


@suite.kernel
def rna(rng):
    def free_energy(energies):
        n = len(energies)
        w = jnp.triu(jnp.exp(-energies), 4)

        # A row needs only those below it, so it is filled at once. Z is 0 below its diagonal.
        def fill(state, row):
            (Z, below), (i, weights) = state, row
            new = (below + jnp.pad(weights * below[:-1], (1, 0)) @ Z).at[i].set(1)
            return (Z.at[i].set(new), new), None

        eye = jnp.eye(n + 1)
        return -jnp.log(lax.scan(fill, (eye, eye[n]), (jnp.arange(n), w), reverse=True)[0][1][n])

    return Case(jax.grad(free_energy), (rng.normal(size=(100, 100)) + 1,), "free-energy")


@suite.kernel
def aftershocks(rng):
    def loss(parameters, times, magnitudes, end):
        mu, K, alpha, c, p = parameters
        yields, earlier = K * jnp.exp(alpha * magnitudes), jnp.tri(len(times), k=-1, dtype=bool)
        lags = jnp.where(earlier, times[:, None] - times, 1) + c
        rates = mu + jnp.where(earlier, jnp.exp(-p * jnp.log(lags)), 0) @ yields
        return mu * end + yields @ (c ** (1 - p) - (end - times + c) ** (1 - p)) / (p - 1) - jnp.sum(jnp.log(rates))

    times = np.sort(rng.uniform(0, 1000, 600))
    return Case(jax.grad(loss), ([0.3, 0.02, 1.2, 0.01, 1.15], times, rng.exponential(0.43, 600), 1000.0))


if __name__ == "__main__":
    suite.main()
