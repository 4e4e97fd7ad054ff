"""What compiled code runs in: its heap, its contexts and a thread with a large stack."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import mmap
import os
import signal
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from vlad.ir.heap_layout import ARRAY, CACHE_LINE, WORD, ZERO_BYTES
from vlad.native.abi import HEAP_SLACK, MOST_CHUNKS, Word
from vlad.native.thread_pool import start_thread
from vlad.syntax.source import VladError
from vlad.values import messages
from vlad.values.memory_limit import spare_address_space, usual_limit

Reserved = TypeVar("Reserved")

# These two only reserve address space. A page costs memory once it is used.
_STACK_BYTES = 4 << 30
_STACK_FOR_THE_HOST = 16 << 20
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if os.uname().sysname == "Linux" else 0)
# Huge pages start here, so that a program with a small heap never waits for one to be cleared.
_SMALL_HEAP = 4 << 20

_abandoned: list[object] = []


class Limits(NamedTuple):
    depth: int
    memory: int | None = None
    threads: int | None = None


class Workspace:
    def __init__(self, pool: bytes, exchange_words: int, limits: Limits) -> None:
        # Where address space is capped, the heap may map half of what is spare, and the threads' slack an eighth.
        # The stack and Python need the rest.
        spare = spare_address_space()
        self.threads = threads = min(usable_cores(limits.threads), MOST_CHUNKS, spare // (16 * HEAP_SLACK) or 1)
        start, wanted = ZERO_BYTES + len(pool), min(limits.memory or usual_limit(), spare // 4)
        self._stack_bytes = min(_STACK_BYTES, max(spare // 4 & -_STACK_FOR_THE_HOST, 4 * _STACK_FOR_THE_HOST))
        # Compacting copies above the top, so the mapping is twice the limit.
        self.limit, self.heap = _largest(wanted, lambda size: reserved(start + 2 * (size + threads * HEAP_SLACK)))
        with contextlib.suppress(AttributeError, OSError):
            self.heap.madvise(mmap.MADV_HUGEPAGE, _SMALL_HEAP)
        self.heap[ZERO_BYTES:start] = pool
        self.address = address_of(self.heap)
        self.host: Any = None  # a ctypes function, for `Word.HOST`
        # By the id of an array: see `words_for_reading`.
        self._copied: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._lent: dict[int, tuple[Any, int, memoryview]] = {}

        context_bytes = -(-WORD * (Word.EXCHANGE + exchange_words) // mmap.PAGESIZE) * mmap.PAGESIZE
        self._context_pages = reserved(context_bytes * (threads + 1))
        first, words = address_of(self._context_pages), ctypes.c_int64 * (context_bytes // WORD)
        self.contexts = [words.from_address(first + context_bytes * i) for i in range(threads + 1)]
        self.context = self.contexts[0]
        self.context[Word.TOP], self.context[Word.HEAP_LIMIT] = start, start + self.limit
        self.context[Word.MAX_DEPTH], self.context[Word.THREADS] = limits.depth, threads
        self.context[Word.WORKERS], self.context[Word.CONTEXT_BYTES] = first + context_bytes, context_bytes

    def set_all(self, word: Word, value: int) -> None:
        """In every thread's context."""
        for context in self.contexts:
            context[word] = value

    def raise_top(self, top: int) -> None:
        """Allocate all of the heap below this."""
        if top > self.context[Word.HEAP_LIMIT]:
            raise VladError(messages.out_of_memory(self.limit))
        self.context[Word.TOP] = top

    def words_of(self, value: Any) -> list[int]:
        """The leaves of a real, or of an array, which is copied into the heap."""
        if type(value) is float:
            return list(struct.unpack("=q", struct.pack("=d", value)))
        import numpy

        ref = self.context[Word.TOP] | CACHE_LINE - WORD
        self.raise_top(ref + WORD * (value.size + 1))
        struct.pack_into("=q", self.heap, ref, ARRAY | value.size)
        numpy.frombuffer(self.heap, count=value.size, offset=ref + WORD).reshape(value.shape)[...] = value
        return [ref, *value.shape]

    def words_for_reading(self, array: Any) -> list[int]:
        """`words_of` an array that never changes. A loop may ask for it often, so from the second time it is lent.

        It then lies outside the heap, where no reset frees it. Compiled code never updates what an effect gave it.
        """
        if id(array) not in self._copied or array.nbytes < mmap.PAGESIZE:
            self._copied[id(array)] = array
            return self.words_of(array)
        if id(array) not in self._lent:
            memory = reserved(CACHE_LINE + array.nbytes)
            struct.pack_into("=q", memory, CACHE_LINE - WORD, ARRAY | array.size)
            (elements := memoryview(memory)[CACHE_LINE : CACHE_LINE + array.nbytes])[:] = array.tobytes()
            self._lent[id(array)] = array, address_of(memory) + CACHE_LINE - WORD - self.address, elements
        return [self._lent[id(array)][1], *array.shape]

    def borrowed(self) -> dict[int, Any]:
        """The elements of each array that lies outside the heap, by its ref."""
        return {ref: elements for _, ref, elements in self._lent.values()}

    def run(self, work: Callable[[], None]) -> None:
        """Does the work on a thread with a large stack. This thread only waits, so that it can receive Ctrl-C."""
        done = threading.Event()

        def start(stack_bytes: int) -> None:
            self.context[Word.STACK_BYTES] = stack_bytes - _STACK_FOR_THE_HOST
            start_thread(work, stack_bytes, done)

        self.set_all(Word.HOST, ctypes.cast(self.host, ctypes.c_void_p).value or 0)
        try:
            _largest(self._stack_bytes, start)
            done.wait()
        except KeyboardInterrupt:
            self.set_all(Word.INTERRUPTED, 1)
            if not done.wait(0.5):
                # The thread is blocked in an effect, or inside LAPACK. It will use its heap and code, so keep both.
                _abandoned.append((work, self.host, self.heap))
                self.heap = reserved(1)
                if self.context[Word.LIBRARY]:
                    atexit.register(_leave_before_library_is_unloaded, done)
            raise

    def close(self) -> None:
        self.heap.close()


def _leave_before_library_is_unloaded(done: threading.Event) -> None:
    """A process crashes if BLAS frees its memory under a routine that is still running. So at exit, wait for that.

    If Ctrl-C is what ends the process, or comes during the wait, then leave at once.
    """
    cause = getattr(sys, "last_value", None)
    with contextlib.suppress(KeyboardInterrupt):
        if done.wait(0 if isinstance(cause, KeyboardInterrupt | SystemExit) else None):
            return
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    if isinstance(cause, SystemExit) and isinstance(cause.code, int):
        os._exit(cause.code)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


def usable_cores(most: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(most or cores, cores)


def reserved(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


def address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _largest(size: int, reserve: Callable[[int], Reserved]) -> tuple[int, Reserved]:
    """Reserve `size` bytes, or where the system refuses that the largest half, quarter and so on that fits."""
    while True:
        try:
            return size, reserve(size)
        except (OSError, OverflowError, RuntimeError):
            size //= 2
            if size < 4 * _STACK_FOR_THE_HOST:
                raise MemoryError from None
