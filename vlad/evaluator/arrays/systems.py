"""The evaluator's kernels for linear systems. `primitives.kernels` says what each gives."""

from __future__ import annotations

import math
from functools import lru_cache
from operator import mul
from typing import Any, Final

import numpy as np

from vlad.evaluator.arrays.kernels import results_of
from vlad.evaluator.arrays.linalg import allot_product
from vlad.evaluator.run import Run
from vlad.primitives.kernels import LARGEST_SMALL
from vlad.syntax.data import Array

# Up to so many rows of a matrix, or elements of a right side, lists take less time than NumPy's calls do.
_MOST_ELIMINATED_IN_LISTS: Final = 10
_MOST_SUBSTITUTED_IN_LISTS: Final = 25


def substitute(run: Run, t: Array, b: Array, lower: float, flip: float, unit: float) -> Any:
    n = len(t)
    allot_product(run, n, b.shape[1], n)
    if b.size and max(t.size, b.size) > LARGEST_SMALL:
        from scipy.linalg.blas import dtrsm

        return dtrsm(1.0, t.T, b.T, side=1, lower=int(not lower), trans_a=int(flip), diag=int(unit)).T
    rows = t.T if flip else t
    if 0 < b.size <= _MOST_SUBSTITUTED_IN_LISTS and (unit or not zero_on_diagonal(run, t)):
        step = 1 if lower != flip else -1
        return _substituted_in_lists(rows[::step, ::step].tolist(), b[::step].T.tolist(), unit)[::step]
    if n > 3 and (x := _substituted_at_once(rows, b, -1 if lower != flip else 1, unit)) is not None:
        return x
    x = b.copy()
    for i in reversed(range(n)) if lower == flip else range(n):
        known = slice(i + 1, n) if lower == flip else slice(i)
        x[i] = (x[i] - rows[i, known] @ x[known]) / (1.0 if unit else t[i, i])
    return x


def _substituted_in_lists(lower: list[list[float]], sides: list[list[float]], unit: float) -> Array:
    columns = []
    for side in sides:
        x: list[float] = []
        for i, row in enumerate(lower):
            x.append((side[i] - sum(map(mul, row, x))) / (unit or row[i]))
        columns.append(x)
    return np.array(columns).T


def _substituted_at_once(rows: Array, b: Array, step: int, unit: float) -> Any:
    """NumPy's `solve` exchanges no rows of an upper triangle. None if it may have spread a NaN where none belongs."""
    upper = np.where(_above_diagonal(len(rows)).T, 0.0, rows[::step, ::step])
    if unit:
        np.fill_diagonal(upper, 1.0)
    try:
        x = np.linalg.solve(upper, b[::step])[::step]
    except np.linalg.LinAlgError:
        return None
    return x if math.isfinite(x.sum() + upper.sum()) else None


@lru_cache(8)
def _above_diagonal(n: int) -> Any:
    return ~np.tri(n, dtype=bool)


def zero_on_diagonal(run: Run, m: Array) -> float:
    return float(0.0 in m.diagonal().tolist())


def eliminate(run: Run, columns: Array) -> tuple[Any, Any]:
    n = len(columns)
    allot_product(run, n, n, n)
    if columns.size > LARGEST_SMALL:
        from scipy.linalg.lapack import dgetrf

        packed, swaps, _ = dgetrf(columns.T)
        return packed.T, swaps
    if 0 < n <= _MOST_ELIMINATED_IN_LISTS and math.isfinite(columns.sum()):
        return _eliminated_in_lists(columns.T.tolist())
    a, swaps = columns.T.copy(), np.arange(n)
    for j in range(n - 1):
        p = swaps[j] = j + int(abs(a[j:, j]).argmax())
        if p != j:
            a[j], a[p] = a[p], a[j].copy()
        factors, rest = a[j + 1 :, j, None], a[j + 1 :, j + 1 :]
        factors /= a[j, j] or 1.0
        rest -= factors * a[j, j + 1 :]
    return a.T, swaps


def _eliminated_in_lists(rows: list[list[float]]) -> tuple[Any, Any]:
    n, swaps = len(rows), []
    for j in range(n):
        sizes = [abs(row[j]) for row in rows[j:]]
        p = j + sizes.index(max(sizes))
        swaps.append(p)
        rows[j], rows[p] = rows[p], rows[j]
        top, later = rows[j], range(j + 1, n)
        for row in rows[j + 1 :]:
            factor = row[j] = row[j] / (top[j] or 1.0)
            for k in later:
                row[k] -= factor * top[k]
    return np.array(rows).T, np.array(swaps)


def lu_factor(run: Run, m: Array) -> tuple[Any, ...]:
    n = len(m)
    order, ones = list(range(n)), [1.0] * n
    for form, rows in (1, m), (0, m.T):
        if n < 2 or not (rows[0, 1] or np.triu(rows, 1).any()):
            return m, np.array([order, ones, order, ones]), form, 1, zero_on_diagonal(run, m)
    largest = np.maximum.reduce(abs(m), axis=1).tolist()
    scales = [math.ldexp(1.0, -math.frexp(max(x, 1e-305))[1]) if x < math.inf else 1.0 for x in largest]
    packed, swaps = results_of(run, "%eliminate", m.T * scales)
    sign = 1
    for i, p in enumerate(swaps.tolist()):
        order[i], order[p], sign = order[p], order[i], sign if p == i else -sign
    orders = np.array([order, [scales[i] for i in order], sorted(order), ones])
    if n <= 8 and abs(math.prod(packed.diagonal().tolist())) > 1e-6:
        return packed, orders, -1, sign, 0
    y = _substituted(run, packed, _uneven_column(n), 0, 1, 1)
    x = _substituted(run, packed, y, 1, 1, 0)
    doubt = 2 if abs(y).max() > 64 * n else 0 if abs(x).max() < 1e10 else 1
    return packed, orders, -1, sign, doubt if doubt and np.isfinite(largest).all() else 0


def solve_by_lu(run: Run, packed: Array, orders: Array, form: float, b: Array, flip: float) -> Any:
    given, wanted = (2, 0) if flip else (0, 2)
    y = b.take(orders[given].astype(int), axis=0) * orders[given + 1, :, None]
    if form >= 0:
        y = _substituted(run, packed, y, form, flip, 0)
    else:
        other = 1 - flip
        y = _substituted(run, packed, _substituted(run, packed, y, flip, other, other), other, other, flip)
    x = np.empty(b.shape)
    x[orders[wanted].astype(int)] = y * orders[wanted + 1, :, None]
    return x


def invert_by_lu(run: Run, packed: Array, orders: Array, form: float, identity: Array) -> Any:
    return solve_by_lu(run, packed, orders, form, identity, 1)


def cholesky_factor(run: Run, m: Array) -> Any:
    allot_product(run, len(m), len(m), len(m))
    try:
        return np.linalg.cholesky(m)
    except np.linalg.LinAlgError:
        return np.full(m.shape, np.nan)


def is_definite(run: Run, m: Array, factor: Array) -> bool:
    determinant = 1.0
    for root, square in zip(factor.diagonal().tolist(), m.diagonal().tolist(), strict=True):
        if not (root > 0.0 and square > 0.0):
            return False
        determinant *= root * root / square
    if not determinant < 1e-8:
        return True
    roots = np.sqrt(m.diagonal())[:, None]
    z = _substituted(run, factor, roots * _uneven_column(len(m)), 1, 0, 0)
    w = roots * _substituted(run, factor, z, 1, 1, 0)
    return bool((z * z).sum() / (w * w).sum() > 2.2e-16 * (2 + math.sqrt(len(m))))


def _substituted(run: Run, t: Array, b: Array, *flags: float) -> Any:
    return results_of(run, "%substitute", t, b, *flags)


@lru_cache(8)
def _uneven_column(n: int) -> Array:
    return 1.0 / (np.arange(1.0, n + 1)[:, None] * math.log(2) % 1.0 + 0.5)
