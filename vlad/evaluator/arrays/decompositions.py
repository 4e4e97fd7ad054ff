"""The evaluator's kernels for `qr`, `eigh`, `svd` and `det`. Where LAPACK does not converge, all is NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from vlad.evaluator.run import Run
from vlad.syntax.data import Array


def _allot(run: Run, m: Array, passes: int) -> None:
    """A decomposition takes about as long as so many products of matrices."""
    run.allot(0, work=passes * m.size * m.shape[1] // 16)


def qr(run: Run, m: Array) -> Any:
    _allot(run, m, 4)
    return np.linalg.qr(m)


def reduce_system(run: Run, a: Array, b: Array) -> Any:
    _allot(run, both := np.hstack([a, b]), 2)
    n = a.shape[1]
    return np.hsplit(np.linalg.qr(both, mode="r")[:n], [n])


def eigh(run: Run, m: Array) -> Any:
    _allot(run, m, 8)
    try:
        return np.linalg.eigh(m)
    except np.linalg.LinAlgError:
        return np.full(len(m), np.nan), np.full(m.shape, np.nan)


def svd(run: Run, m: Array) -> Any:
    _allot(run, m, 16)
    try:
        return np.linalg.svd(m, full_matrices=False)
    except np.linalg.LinAlgError:
        n = m.shape[1]
        return np.full(m.shape, np.nan), np.full(n, np.nan), np.full((n, n), np.nan)


def eliminate_completely(run: Run, m: Array) -> Any:
    n = len(m)
    _allot(run, m, 16)
    rest, rows, columns = m, np.arange(n), np.arange(n)
    lower, upper, pivots, rank, sign = np.zeros((n, n)), np.zeros((n, n)), np.zeros(n), n, 1
    for k in range(n):
        p, q = divmod(int(np.abs(rest).argmax()), n - k)
        pivots[k] = pivot = rest[p, q]
        below = rest[:, q] / (pivot or 1.0)
        lower[k, rows], upper[k, columns] = below, rest[p] / (pivot or 1.0)
        lower[k, rows[p]] = upper[k, columns[q]] = 1.0
        if abs(pivot) <= 1e-12 * min(np.abs(m[rows[p]]).max(), np.abs(m[:, columns[q]]).max()):
            rank = min(rank, k)
        rest = np.delete(np.delete(rest - below[:, None] * rest[p], p, axis=0), q, axis=1)
        rows, columns, sign = np.delete(rows, p), np.delete(columns, q), sign * (-1) ** (p + q)
    return lower, upper, pivots, rank, sign
