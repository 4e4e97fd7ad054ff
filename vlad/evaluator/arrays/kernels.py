"""Runs the evaluator's function of a row of `primitives.kernels`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from vlad.evaluator.run import Run
from vlad.primitives.kernels import KERNELS, LARGEST_SMALL
from vlad.recursion import UNLIMITED, deeply, with_limit
from vlad.syntax.data import NIL, packed
from vlad.values.blas_threads import one_blas_thread
from vlad.values.representation import Value
from vlad.values.sparse_tangents import quietly


@quietly
def call(run: Run, name: str, *operands: Any) -> Value:
    sizes = _result_sizes(name, *[() if type(operand) is float else operand.shape for operand in operands])
    run.allot(sum(sizes))
    found = deeply(lambda: results_of(run, name, *operands))
    return packed([*map(_as_value, found), NIL]) if len(sizes) > 1 else _as_value(found)


def results_of(run: Run, name: str, *operands: Any) -> Any:
    """As its function gives them. One kernel calls another by this."""
    row = KERNELS[name]
    function = _function(row.evaluate)
    if not row.library or max([getattr(operand, "size", 1) for operand in operands]) <= LARGEST_SMALL:
        return function(run, *operands)
    _load_scipy()
    with one_blas_thread():
        return function(run, *operands)


@lru_cache(256)
def _result_sizes(name: str, *operands: tuple[int, ...]) -> list[int]:
    return [math.prod([length or 1 for length in shape]) for shape in KERNELS[name].result_lengths(operands)]


def _as_value(x: Any) -> Value:
    return np.ascontiguousarray(x, dtype=float) if isinstance(x, np.ndarray) and x.ndim else float(x)


@cache
def _function(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(".")
    found: Callable[..., Any] = getattr(
        with_limit(UNLIMITED, lambda: import_module(f"{__package__}.{module}")), function
    )
    return found


@cache
def _load_scipy() -> None:
    """Before the threads are limited, so that its BLAS is among those that are."""
    with_limit(UNLIMITED, lambda: import_module("scipy.linalg.cython_lapack"))
