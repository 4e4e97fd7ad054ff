"""The matrix product of the OpenBLAS inside NumPy's wheel. Where there is none, compiled code uses its own loops."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

_lock = threading.Lock()
_usual: list[int] = []  # the number of threads to restore, once for each caller


@cache
def _library() -> ctypes.CDLL | None:
    library = ctypes.CDLL(import_module("numpy._core._multiarray_umath").__file__)
    return library if hasattr(library, "scipy_cblas_dgemm64_") else None


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """The address of `cblas_dgemm`, or 0. BLAS starts no threads of its own until the last caller is done."""
    library = _library()
    if library is None:
        yield 0
        return
    with _lock:
        _usual.append(_usual[0] if _usual else library.scipy_openblas_get_num_threads64_())
        library.scipy_openblas_set_num_threads64_(1)
    try:
        yield ctypes.cast(library.scipy_cblas_dgemm64_, ctypes.c_void_p).value or 0
    finally:
        with _lock:
            usual = _usual.pop()
            if not _usual:
                library.scipy_openblas_set_num_threads64_(usual)
