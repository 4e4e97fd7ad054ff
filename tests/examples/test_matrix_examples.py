"""The examples that rest on decompositions agree with the same models in NumPy and SciPy."""

import re
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from tests.support.commands import CommandHere
from tests.support.paths import ROOT
from tests.support.profiles import only_long

pytestmark = pytest.mark.parametrize("engine", ["eval", only_long("native"), only_long("auto")])


def printed_reals(name, engine):
    result = CommandHere(ROOT)("run", "--engine", engine, f"examples/{name}.vlad")
    assert result.returncode == 0, result.stderr
    values = " ".join(line.partition(": ")[2] for line in result.stdout.splitlines())
    return [float(word) for word in re.sub(r"\([a-z]+|[#()]", " ", values).split()]


def test_the_gaussian_process_finds_the_most_likely_settings(engine):
    i, points = np.arange(120.0), np.array([2.5, 5, 11])
    xs = 10 * (i * 0.6180339887498949 % 1)
    ys = np.sin(xs) + 0.2 * np.sin(37 * i * i)

    def covariance(settings, a, b):
        return settings[1] ** 2 * np.exp(-0.5 * ((a[:, None] - b) / settings[0]) ** 2)

    def of_samples(settings):
        return covariance(settings, xs, xs) + settings[2] ** 2 * np.eye(len(xs))

    def surprise(logs):
        return -stats.multivariate_normal.logpdf(ys, cov=stats.Covariance.from_cholesky(factor(np.exp(logs))))

    def factor(settings):
        return np.linalg.cholesky(of_samples(settings))

    best = optimize.minimize(surprise, [0, 0, -1], jac="3-point", tol=1e-7)
    settings = np.exp(best.x)
    across = covariance(settings, xs, points)
    weights = np.linalg.solve(of_samples(settings), across)
    deviations = np.sqrt(settings[1] ** 2 - (across * weights).sum(axis=0))
    expected = [*settings[[1, 0, 2]], -best.fun, *ys @ weights, *deviations]
    assert_allclose(printed_reals("gaussian-process", engine), expected, rtol=1e-5)


def free_energy(stiffness, *masses):
    corners = np.kron(np.eye(3), [[1], [-1]])

    def slope_and_curvature(length):
        decay = np.exp(stiffness * (1 - length))
        return 2 * stiffness * decay * (1 - decay), 2 * stiffness**2 * decay * (2 * decay - 1)

    def force(size):
        """Twelve edges and three diagonals."""
        return 12 * 2**0.5 * slope_and_curvature(2**0.5 * size)[0] + 6 * slope_and_curvature(2 * size)[0]

    places = corners * optimize.brentq(force, 0.6, 0.75, xtol=1e-15)
    hessian = np.zeros((18, 18))
    for i, j in combinations(range(6), 2):
        length = np.linalg.norm(bond := places[i] - places[j])
        along, (slope, curvature) = np.outer(bond, bond) / length**2, slope_and_curvature(length)
        ends = np.eye(6)[i] - np.eye(6)[j]
        hessian += np.kron(np.outer(ends, ends), curvature * along + slope / length * (np.eye(3) - along))
    weights = np.repeat(masses, 3) ** -0.5
    frequencies = np.sqrt(np.linalg.eigvalsh(hessian * np.outer(weights, weights))[6:])
    return 2 * np.log(2 * np.sinh(frequencies / 4)).sum()


def test_the_free_energy_of_the_cluster_has_its_true_gradient_though_modes_repeat(engine):
    point = np.array([4.0, 1, 1, 1, 1, 1, 1])
    slopes = [(free_energy(*point + step) - free_energy(*point - step)) / 2e-5 for step in 1e-5 * np.eye(7)]
    assert_allclose(printed_reals("cluster-vibrations", engine), [free_energy(*point), *slopes], rtol=1e-7)
