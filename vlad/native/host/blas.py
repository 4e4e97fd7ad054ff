"""The tables through which compiled code calls SciPy's BLAS and LAPACK: see `abi.Word.LIBRARY`."""

from __future__ import annotations

import ctypes
import math
from functools import cache
from typing import Any

from vlad.primitives.routines import ROUTINES
from vlad.values.blas_threads import setter_for_each_thread

# Nothing can interrupt a routine. So the fast path, which cannot receive Ctrl-C, leaves a longer one to the slow path.
_MOST_WORK_ON_FAST_PATH = 1e9


class _Table(ctypes.Structure):
    _fields_ = (
        ("most_work", ctypes.c_double),
        ("set_threads", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * len(ROUTINES)),
    )


def library_table(fast_path: bool) -> int:
    """Its address. The first call imports SciPy."""
    return ctypes.addressof(_tables()[fast_path])


@cache
def _tables() -> tuple[_Table, _Table]:
    from scipy.linalg import cython_blas, cython_lapack

    capsules = cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__
    functions = tuple([_address_in(capsules[name]) for name in ROUTINES])
    setter = ctypes.cast(setter_for_each_thread(), ctypes.c_void_p)
    _made.append((_Table(math.inf, setter, functions), _Table(_MOST_WORK_ON_FAST_PATH, setter, functions)))
    return _made[0]


# Two threads may both make the tables, and must come away with ones that stay alive.
_made: list[tuple[_Table, _Table]] = []


def _address_in(capsule: Any) -> int:
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))
