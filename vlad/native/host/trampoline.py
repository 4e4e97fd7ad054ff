"""The cheap way into compiled code, `runtime/gate.ll`, and the workspace that is kept for it between calls."""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy

from vlad.ir.heap_layout import ARRAY, WORD, ZERO_BYTES
from vlad.native.abi import MOST_BORROWED, OptLevel, Word
from vlad.native.codegen.link_runtime import with_support
from vlad.native.host.blas import blas_alone
from vlad.native.host.executable import Loaded
from vlad.native.host.workspace import Limits, Workspace, address_of, reserved
from vlad.native.llvm import Library, object_code

# The rank of a leaf that is a ref already.
PLACED = -1

_METH_FASTCALL = 0x80
# Recursion may use half of it. A parallel loop at that depth needs most of the rest.
_STACK_BYTES = 32 << 20
_HEAP_KEPT = 256 << 20


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    MISFIT = 2  # the leaves are not those of the plan, or need converting
    UNWATCHED = 3  # the code may take long, and nothing would stop it


class Door(IntEnum):
    """The words that describe a workspace to the gate."""

    CONTEXT = 0
    HEAP = 1
    STACK = 2  # the top of the stack to run on, or 0 to stay on the caller's
    WATCHED = 3
    RUNS = 4
    BORROWED = 5


class Gate(NamedTuple):
    enter: Callable[[bytes, int, tuple[Any, ...]], int]
    refusing_host: Library


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


@cache
def gate() -> Gate:
    objects = [object_code(with_support("; @vlad.gate @vlad.gate.refuse"), OptLevel.LEAST)]
    library = Library(objects, "vlad.gate")
    definition = _MethodDef(b"gate", library.address, _METH_FASTCALL, None)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_builtin = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    # The builtin's `self` keeps its definition and its code alive.
    enter = new_builtin(ctypes.addressof(definition), (definition, library), None)
    return Gate(enter, Library(objects, "vlad.gate.refuse"))


def plan(loaded: Loaded, ranks: Sequence[int], copies_pool: bool) -> bytes:
    """What the gate needs to know of the code. It is good for as long as `loaded` lives."""
    executable = loaded.executable
    pool = ctypes.cast(ctypes.c_char_p(executable.pool), ctypes.c_void_p).value or 0
    words = [
        loaded.library.address if executable.objects else 0,
        executable.loops or executable.needs_blas,
        pool,
        ZERO_BYTES,
        len(executable.pool) if copies_pool else 0,
        *map(id, (float, int, numpy.float64, numpy.ndarray)),
        len(ranks),
        *ranks,
    ]
    return struct.pack(f"={len(words)}q", *words)


class KeptWorkspace(Workspace):
    def __init__(self, pool: bytes, exchange_words: int, limits: Limits) -> None:
        super().__init__(pool, exchange_words, limits)
        self.start = self.context[Word.TOP]
        self._stack = reserved(_STACK_BYTES)
        self.door = (ctypes.c_int64 * (Door.BORROWED + 1 + 2 * MOST_BORROWED))(
            ctypes.addressof(self.context), self.address
        )
        self.door_address = ctypes.addressof(self.door)
        exchange = memoryview(self.context).cast("B")[WORD * Word.EXCHANGE :]
        self.reals, self.words = exchange.cast("d"), exchange.cast("q")
        self.cells = numpy.frombuffer(self.heap, count=len(self.heap) // WORD)
        with blas_alone() as self._blas:
            self.reset()

    def reset(self) -> None:
        """Make it fit for a run that nobody attends."""
        self.host = None
        for context in self.contexts:
            context[Word.HOST], context[Word.BLAS] = gate().refusing_host.address, self._blas
            context[Word.BORROWED] = self.door_address + WORD * Door.BORROWED
            context[Word.INTERRUPTED] = context[Word.FAULT] = context[Word.TRACE_COUNT] = 0
        self.context[Word.TOP], self.context[Word.STACK_BYTES] = self.start, _STACK_BYTES // 2
        self.door[Door.STACK] = address_of(self._stack) + _STACK_BYTES - mmap.PAGESIZE

    def borrowed(self) -> dict[int, Any]:
        table = self.door[Door.BORROWED + 1 : Door.BORROWED + 1 + 2 * self.door[Door.BORROWED]]
        return {
            ref: (ctypes.c_double * (header - ARRAY)).from_address(self.address + ref + WORD)
            for ref, header in zip(table[::2], table[1::2], strict=True)
        }

    def trim(self) -> None:
        """Give back the pages of a large run. The first stay, since touching them afresh would slow each call."""
        first = (self.start + _HEAP_KEPT) // mmap.PAGESIZE * mmap.PAGESIZE
        if first < len(self.heap):
            self.heap.madvise(mmap.MADV_DONTNEED, first)
