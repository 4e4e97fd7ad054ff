"""The cheap way into compiled code, `runtime/trampoline.ll`, and the workspace that its calls reuse."""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy

from vlad.ir.heap_layout import ARRAY, WORD, ZERO_BYTES
from vlad.native.abi import MOST_BORROWED, OptLevel, Word, WorkspaceHeader
from vlad.native.codegen.link_runtime import Linker
from vlad.native.host.executable import Loaded
from vlad.native.host.workspace import Limits, Workspace, address_of, reserved
from vlad.native.llvm import Library, host_target, object_code

_METH_FASTCALL = 0x80
# Recursion may use half of it. A parallel loop at that depth needs most of the rest.
_STACK_BYTES = 32 << 20
_HEAP_NEVER_TRIMMED = 256 << 20


class Trampoline(NamedTuple):
    enter: Callable[[bytes, int, tuple[Any, ...]], int]
    refusing_host: Library


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


@cache
def trampoline() -> Trampoline:
    linker = Linker(host_target())
    entry, refuse = linker.routine("trampoline"), linker.routine("trampoline.refuse")
    objects = [object_code(linker.link(), OptLevel.NONE)]
    library = Library(objects, entry)
    definition = _MethodDef(b"trampoline", library.address, _METH_FASTCALL, None)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_builtin = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    # The builtin's `self` keeps its definition and its code alive.
    enter = new_builtin(ctypes.addressof(definition), (definition, library), None)
    return Trampoline(enter, Library(objects, refuse))


def call_descriptor(
    loaded: Loaded, ranks: Sequence[int], copies_pool: bool, lengths: Sequence[int], long: int
) -> bytes:
    """The words that `abi.CallDescriptor` names. They are good for as long as `loaded` lives."""
    executable = loaded.executable
    pool = ctypes.cast(ctypes.c_char_p(executable.pool), ctypes.c_void_p).value or 0
    words = [
        loaded.library.address if executable.objects else 0,
        executable.loops,
        pool,
        ZERO_BYTES,
        len(executable.pool) if copies_pool else 0,
        *map(id, (float, int, numpy.float64, numpy.ndarray)),
        long,
        len(ranks),
        *ranks,
        *[min(length, long) for length in lengths],
    ]
    return struct.pack(f"={len(words)}q", *words)


class ReusableWorkspace(Workspace):
    def __init__(self, pool: bytes, exchange_words: int, limits: Limits) -> None:
        super().__init__(pool, exchange_words, limits)
        self.start = self.context[Word.TOP]
        self._stack = reserved(_STACK_BYTES)
        words = ctypes.c_int64 * (WorkspaceHeader.BORROWED + 1 + 2 * MOST_BORROWED)
        self.header = words(ctypes.addressof(self.context), self.address)
        self.header_address = ctypes.addressof(self.header)
        exchange = memoryview(self.context).cast("B")[WORD * Word.EXCHANGE :]
        self.reals, self.words = exchange.cast("d"), exchange.cast("q")
        self.elements = numpy.frombuffer(self.heap, count=len(self.heap) // WORD)
        self.reset()

    def reset(self) -> None:
        """Make it ready for a run on the fast path."""
        self.host = None
        self._lent.clear()
        self._copied.clear()
        for context in self.contexts:
            context[Word.HOST] = trampoline().refusing_host.address
            context[Word.BORROWED] = self.header_address + WORD * WorkspaceHeader.BORROWED
            context[Word.INTERRUPTED] = context[Word.TRAP] = context[Word.TRACE_COUNT] = 0
        self.context[Word.TOP], self.context[Word.STACK_BYTES] = self.start, _STACK_BYTES // 2
        self.header[WorkspaceHeader.STACK] = address_of(self._stack) + _STACK_BYTES - mmap.PAGESIZE

    def borrowed(self) -> dict[int, Any]:
        first = WorkspaceHeader.BORROWED + 1
        listed = self.header[first : first + 2 * self.header[WorkspaceHeader.BORROWED]]
        return super().borrowed() | {
            ref: (ctypes.c_double * (header - ARRAY)).from_address(self.address + ref + WORD)
            for ref, header in zip(listed[::2], listed[1::2], strict=True)
        }

    def trim(self) -> None:
        """Give back the pages of a large run. The first stay, since touching them afresh would slow each call."""
        first = (self.start + _HEAP_NEVER_TRIMMED) // mmap.PAGESIZE * mmap.PAGESIZE
        if first < len(self.heap):
            self.heap.madvise(mmap.MADV_DONTNEED, first)
