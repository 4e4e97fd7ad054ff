"""Operations on matrices. A vector comes as one column.

`guarded_product` is for derivatives. It takes shadows, and keeps the marks of `chain_rule`.
"""

from __future__ import annotations

import numpy as np

from vlad.evaluator.arrays import elementwise
from vlad.evaluator.run import Run
from vlad.primitives.ieee import ABSENT
from vlad.primitives.kernels import LARGEST_SMALL
from vlad.syntax.data import Array
from vlad.values.blas_threads import one_blas_thread
from vlad.values.representation import Shadow
from vlad.values.sparse_tangents import dense, quietly


def allot_product(run: Run, rows: int, columns: int, depth: int) -> None:
    # BLAS does many multiplications in the time that an elementwise operation takes for one.
    run.allot(rows * columns, work=rows * columns * depth // 16)


@quietly
def product(run: Run, a: Array, b: Array) -> Array:
    allot_product(run, len(a), b.shape[1], len(b))
    if max(a.size, b.size, len(a) * b.shape[1]) <= LARGEST_SMALL:
        return a @ b
    with one_blas_thread():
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
        result = product(run, a[:, plain], b[plain])
        for k in np.flatnonzero(~plain):
            change, partial = (b[k], a[:, k, None]) if changed else (a[:, k, None], b[k])
            result += elementwise.apply(run, row, partial, *(() if row == "%scale" else (1.0,)), change)
    if result.all():
        return result
    if row != "%pull":
        return np.where(result == 0.0, ABSENT, result)
    change = b if changed else a
    return np.where(((change == 0.0) & np.signbit(change)).all(axis=1 - changed, keepdims=True), ABSENT, result + 0.0)
