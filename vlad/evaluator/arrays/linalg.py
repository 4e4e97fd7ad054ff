"""Operations on matrices. A vector comes as one column.

`guarded_product` and `guarded_solve` are for derivatives. They take shadows, never fail, and keep the marks of
`chain_rule`.
"""

from __future__ import annotations

from itertools import combinations, permutations
from typing import Any

import numpy as np

from vlad.evaluator.arrays import elementwise
from vlad.evaluator.run import Run
from vlad.primitives.ieee import ABSENT
from vlad.syntax.data import Array
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import Shadow
from vlad.values.sparse_tangents import dense, quietly


def _allot(run: Run, rows: int, columns: int, depth: int) -> None:
    # BLAS does many multiplications in the time that an elementwise operation takes for one.
    run.allot(rows * columns, work=rows * columns * depth // 16)


@quietly
def product(run: Run, a: Array, b: Array) -> Array:
    _allot(run, len(a), b.shape[1], len(b))
    return a @ b


@quietly
def guarded_product(run: Run, a: Shadow, b: Shadow, step: tuple[str, int]) -> Shadow:
    """`step` is the row by which two elements meet, and the place of the operand that is the shadow."""
    if type(a) is float or type(b) is float:
        return ABSENT
    (row, changed), a, b = step, dense(a), dense(b)
    result = product(run, a, b)
    if np.isnan(result).any():
        plain = np.isfinite(a).all(axis=0) & np.isfinite(b).all(axis=1)
        result = a[:, plain] @ b[plain]
        for k in np.flatnonzero(~plain):
            change, partial = (b[k], a[:, k, None]) if changed else (a[:, k, None], b[k])
            result += elementwise.apply(run, row, partial, *(() if row == "%scale" else (1.0,)), change)
    if result.all():
        return result
    if row != "%pull":
        return np.where(result == 0.0, ABSENT, result)
    change = b if changed else a
    return np.where(((change == 0.0) & np.signbit(change)).all(axis=1 - changed, keepdims=True), ABSENT, result + 0.0)


@quietly
def solve(run: Run, m: Array, b: Array) -> Any:
    _allot(run, len(m), len(m) + b.shape[1], len(m))
    try:
        return np.linalg.solve(m, b)
    except np.linalg.LinAlgError:
        raise Fault(messages.singular()) from None


@quietly
def guarded_solve(run: Run, m: Array, b: Shadow) -> Shadow:
    if type(b) is float:
        return ABSENT
    b = dense(b)
    _allot(run, len(m), len(m) + b.shape[1], len(m))
    try:
        result = np.linalg.solve(m, b)
    except np.linalg.LinAlgError:
        result = np.full(b.shape, np.nan)
    return np.where(b.any(axis=0), result + 0.0, b)


@quietly
def cholesky(run: Run, m: Array) -> Any:
    _allot(run, len(m), len(m), len(m))
    try:
        factor = np.linalg.cholesky(m)
    except np.linalg.LinAlgError:
        raise Fault(messages.not_positive_definite()) from None
    # Some builds of LAPACK let a NaN through.
    if np.isnan(factor).any():
        raise Fault(messages.not_positive_definite())
    return factor


@quietly
def det(run: Run, m: Array) -> float:
    _allot(run, len(m), len(m), len(m))
    return float(np.linalg.det(m))


@quietly
def log_det(run: Run, m: Array) -> float:
    _allot(run, len(m), len(m), len(m))
    return float(np.linalg.slogdet(m).logabsdet)


def identity(like: Array) -> Array:
    return np.eye(len(like))


def half_lower(like: Array) -> Array:
    """1 below the diagonal, and 1/2 on it."""
    return np.tri(len(like)) - 0.5 * identity(like)


@quietly
def cofactors(run: Run, m: Array, *directions: Shadow) -> Shadow:
    """The gradient of det at `m`, differentiated once more along each direction. `m` may be singular."""
    if any(type(direction) is float for direction in directions):
        return ABSENT
    n = len(m)
    if len(directions) >= n:
        # The determinant is a polynomial of degree n.
        return np.zeros(m.shape)
    if not np.isfinite(m).all():
        return np.full(m.shape, np.nan)
    if not directions and (determinant := det(run, m)):
        usual = determinant * np.linalg.inv(m).T
        if np.isfinite(usual).all():
            return usual
    run.allot(n ** (len(directions) + 1), work=n ** max(3, len(directions) + 2))
    u, sigma, vt = np.linalg.svd(m)
    rotated = [u.T @ dense(direction) @ vt.T for direction in directions]
    return np.sign(np.linalg.det(u @ vt)) * (u @ _cofactors_of_diagonal(sigma, rotated) @ vt)


def _cofactors_of_diagonal(sigma: Array, directions: list[Array]) -> Array:
    """Leibniz's formula, which needs no division.

    Each derivative replaces one row of diag(σ). For k distinct rows, the determinant is then the product of the
    other σ, times the k-by-k minor of the new rows: a signed sum over permutations.
    """
    n, k = len(sigma), len(directions) + 1
    rows = np.indices((n,) * k)
    others = np.ones((n,) * k)
    for index, value in enumerate(sigma):
        others[(rows != index).all(axis=0)] *= value
    for a, b in combinations(rows, 2):
        others[a == b] = 0.0
    result = np.zeros((n, n))
    for order in permutations(range(k)):
        terms = others * (-1) ** sum(a > b for a, b in combinations(order, 2))
        for place, direction in enumerate(directions, 1):
            terms *= direction[rows[place], rows[order[place]]]
        np.add.at(result, (rows[0], rows[order[0]]), terms)
    return result
