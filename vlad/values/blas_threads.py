"""Holds BLAS to one thread while vlad uses it, since it rounds differently for each number of them.

The setting is the whole process's, so the user's is put back when the last holder is done.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from vlad.recursion import UNLIMITED, with_limit


class _OneThread:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._libraries: list[Any] = []
        self._searched_with_scipy: bool | None = None
        self._usual: dict[str, tuple[Any, int]] = {}

    def __enter__(self) -> None:
        with self._lock:
            # SciPy may bring a BLAS of its own.
            if self._searched_with_scipy is not (with_scipy := "scipy.linalg.cython_lapack" in sys.modules):
                self._libraries, self._searched_with_scipy = with_limit(UNLIMITED, _loaded_libraries), with_scipy
            for library in self._libraries:
                if (usual := library.get_num_threads()) != 1:
                    self._usual.setdefault(library.filepath, (library, usual))
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            while self._usual and not self._holders:
                library, usual = self._usual.popitem()[1]
                library.set_num_threads(usual)

    def start_afresh(self) -> None:
        """In the child of a fork, which inherits no thread that could let go."""
        self._lock, self._holders = threading.Lock(), 0


def _loaded_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


one_blas_thread = _OneThread()
os.register_at_fork(after_in_child=one_blas_thread.start_afresh)
