"""Random inputs for GradBench's array evals, at the sizes that they are timed at, times a scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

_SEED = 0
# Keeps the JSON short.
_DECIMALS = 6
_FINGERS = 5


def _llsq(random: Generator, scale: int) -> dict[str, Any]:
    return {"x": random.uniform(-1, 1, 128), "n": 16392 * scale}


def _lse(random: Generator, scale: int) -> dict[str, Any]:
    return {"x": random.random(1_280_000 * scale)}


def _kmeans(random: Generator, scale: int, k: int = 100) -> dict[str, Any]:
    points = random.random((10_000 * scale, 16))
    # Each starts beside a point, so that it is the nearest to one.
    return {"points": points, "centroids": points[:k] + random.normal(0, 0.01, (k, 16))}


def _det(random: Generator, scale: int, ell: int = 9) -> dict[str, Any]:
    """The scale is of the work, which is the factorial of ell."""
    work = scale * math.factorial(ell)
    while math.factorial(ell) < work:
        ell += 1
    return {"A": random.uniform(-1, 1, ell * ell), "ell": ell}


def _ode(random: Generator, scale: int, n: int = 400, s: int = 250) -> dict[str, Any]:
    # The solution's entry i is the product of 2 xⱼ / (j + 1) up to i, which these keep near 1.
    return {"x": np.arange(1, n + 1) / 2 * random.uniform(0.99, 1.01, n), "s": s * scale}


def _gmm(random: Generator, scale: int, d: int = 10, k: int = 25) -> dict[str, Any]:
    n = 1000 * scale
    return {
        "d": d,
        "k": k,
        "n": n,
        "x": random.normal(size=(n, d)),
        "m": 0,
        "gamma": 1.0,
        "alpha": random.normal(size=k),
        "mu": random.random((k, d)),
        "q": random.normal(size=(k, d)),
        "l": random.normal(size=(k, d * (d - 1) // 2)),
    }


def _ba(random: Generator, scale: int) -> dict[str, Any]:
    rotation, centre, lens = random.normal(0, 0.3, 3), random.normal(size=3), [500, 1, -2, 0.1, 0.01]
    return {
        "n": 49,
        "m": 7776 * scale,
        "p": 31843 * scale,
        "cam": np.concatenate([rotation, centre, lens]),
        "x": random.normal([0, 0, 10]),
        "w": random.random(),
        "feat": random.normal(0, 100, 2),
    }


def _ht(random: Generator, scale: int) -> dict[str, Any]:
    vertices, points = 544 * scale, 400 * scale
    parents = [-1, 0] + [bone - 1 if (bone - 2) % 4 else 0 for bone in range(2, 2 + 4 * _FINGERS)]
    bones = len(parents)

    def rigid_transforms() -> Any:
        transforms = np.tile(np.eye(4), (bones, 1, 1))
        transforms[:, :3, :3] = np.linalg.qr(random.normal(size=(bones, 3, 3))).Q
        transforms[:, :3, 3] = random.normal(size=(bones, 3))
        return transforms

    model = {
        "bone_count": bones,
        "bone_names": [f"bone {bone}" for bone in range(bones)],
        "parents": parents,
        "base_relatives": rigid_transforms(),
        "inverse_base_absolutes": rigid_transforms(),
        "base_positions": np.column_stack([random.normal(size=(vertices, 3)), np.ones(vertices)]),
        "weights": random.dirichlet(np.ones(bones), vertices),
        "triangles": random.integers(vertices, size=(2 * vertices, 3)),
        "is_mirrored": False,
    }
    correspondences = random.integers(2 * vertices, size=points)
    data = {"model": model, "correspondences": correspondences, "points": random.normal(size=(points, 3))}
    return {"theta": random.normal(0, 0.5, 26), "us": random.uniform(0, 0.5, (points, 2)), "data": data}


def _lstm(random: Generator, scale: int) -> dict[str, Any]:
    layers, length, bits = 4, 4096 * scale, 14
    return {
        "main_params": random.random((2 * layers, 4 * bits)),
        "extra_params": random.random((3, bits)),
        "state": random.random((2 * layers, bits)),
        "sequence": random.integers(2, size=(length, bits)).astype(np.float64),
    }


GENERATORS: dict[str, Callable[..., dict[str, Any]]] = {
    "llsq": _llsq,
    "lse": _lse,
    "kmeans": _kmeans,
    "det": _det,
    "ode": _ode,
    "gmm": _gmm,
    "ba": _ba,
    "ht": _ht,
    "lstm": _lstm,
}


def generated_input(name: str, scale: int, **sizes: int) -> dict[str, Any]:
    """As JSON would give it, less `min_runs` and `min_seconds`. The `sizes` replace the usual ones."""
    fields: dict[str, Any] = _as_json(GENERATORS[name](np.random.default_rng(_SEED), scale, **sizes))
    return fields


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return value.round(_DECIMALS).tolist() if isinstance(value, np.ndarray) else value
