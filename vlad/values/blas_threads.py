"""Holds BLAS to one thread while vlad uses it, since it rounds differently for each number of them.

For some libraries the setting is each thread's own, and for others the whole process's. The user's is put back when the
last holder is done.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from vlad.recursion import UNLIMITED, with_limit


class _Setting(NamedTuple):
    """`own_thread` is the C function that sets it for its caller, if each thread has its own."""

    get: Callable[[], int]
    set: Callable[[int], object]
    own_thread: Any = None


class _Holders:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.usual: list[tuple[_Setting, int]] = []

    def start_afresh(self) -> None:
        """In the child of a fork, which inherits no thread that could let go."""
        self.lock, self.count = threading.Lock(), 0


_holders = _Holders()
os.register_at_fork(after_in_child=_holders.start_afresh)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    settings, own = _settings(), list[tuple[_Setting, int]]()
    with _holders.lock:
        for setting in settings:
            if (usual := setting.get()) != 1:
                (own if setting.own_thread else _holders.usual).append((setting, usual))
                setting.set(1)
        _holders.count += 1
    try:
        yield
    finally:
        with _holders.lock:
            _holders.count -= 1
            if not _holders.count:
                own += reversed(_holders.usual)
                _holders.usual = []
            for setting, usual in own:
                setting.set(usual)


def setter_for_each_thread() -> Any:
    """The C function that a new thread must call with 1 before it uses BLAS, or None."""
    return next((setting.own_thread for setting in _settings() if setting.own_thread), None)


def _settings() -> list[_Setting]:
    # SciPy may bring a BLAS of its own.
    return _find_settings("scipy.linalg.cython_lapack" in sys.modules)


@cache
def _find_settings(with_scipy: bool) -> list[_Setting]:
    def find() -> list[_Setting]:
        from threadpoolctl import ThreadpoolController

        return list(map(_setting_of, ThreadpoolController().select(user_api="blas").lib_controllers))

    return with_limit(UNLIMITED, find)


def _setting_of(library: Any) -> _Setting:
    if library.internal_api == "openblas" and library.threading_layer != "openmp":
        # threadpoolctl lets only one Python thread set this, and ignores the others. So ask OpenBLAS itself.
        getter = next(name for name in library.check_symbols if hasattr(library.dynlib, name))
        return _Setting(library.dynlib[getter], library.dynlib[getter.replace("_get_", "_set_")])
    name = {"mkl": "MKL_Set_Num_Threads_Local", "openblas": "omp_set_num_threads"}.get(library.internal_api)
    return _Setting(library.get_num_threads, library.set_num_threads, name and getattr(library.dynlib, name, None))
