"""The matrix product of the OpenBLAS inside NumPy's wheel. Where there is none, compiled code uses its own loops."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module


@cache
def _library() -> ctypes.CDLL | None:
    library = ctypes.CDLL(import_module("numpy._core._multiarray_umath").__file__)
    return library if hasattr(library, "scipy_cblas_dgemm64_") else None


@contextmanager
def blas_on(threads: int) -> Iterator[int]:
    """The address of `cblas_dgemm`, or 0. Meanwhile it uses at most so many threads."""
    library = _library()
    if library is None:
        yield 0
        return
    usual = library.scipy_openblas_get_num_threads64_()
    library.scipy_openblas_set_num_threads64_(min(threads, usual))
    try:
        yield ctypes.cast(library.scipy_cblas_dgemm64_, ctypes.c_void_p).value or 0
    finally:
        library.scipy_openblas_set_num_threads64_(usual)
