"""A compiled expression, and how to run one."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from vlad.evaluator import faults
from vlad.evaluator.console import Console
from vlad.evaluator.headroom import UNLIMITED, with_limit
from vlad.evaluator.printer import display_line, show
from vlad.ir.records import ZERO_BYTES
from vlad.native.context import ENTRY, Fault, Word
from vlad.native.layouts import Layout, Reader, Tag
from vlad.native.llvm import Library
from vlad.syntax.source import Span, VladError

Reserved = TypeVar("Reserved")

# Both are address space: a page costs memory only once it is used.
_STACK_BYTES = 4 << 30
_STACK_FOR_THE_HOST = 16 << 20
_HEAP_PAST_ITS_LIMIT = 64 << 20
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if os.uname().sysname == "Linux" else 0)

_Host = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_stack_size_lock = threading.Lock()


class Effect(NamedTuple):
    """Among `arguments`, a layout stands for a value that compiled code supplies."""

    action: str
    arguments: tuple[Any, ...]


class Executable(NamedTuple):
    """`objects` is empty when the result is a constant, and there is nothing to run."""

    objects: list[bytes]
    pool: bytes
    effects: list[Effect]
    traces: list[tuple[Span, ...]]
    tags: dict[int, Tag]
    result: Layout | None
    exchange_words: int


class Loaded:
    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        if executable.objects:
            self.library = Library(executable.objects, ENTRY)

    def run(self, console: Console, max_depth: int) -> Any:
        return with_limit(UNLIMITED, _Run(self, console, max_depth).result)


class _Run:
    def __init__(self, loaded: Loaded, console: Console, max_depth: int) -> None:
        self.loaded = loaded
        self.executable = executable = loaded.executable
        self.console = console
        self.max_depth = max_depth
        self.raised: BaseException | None = None
        self.failed = False
        start = ZERO_BYTES + len(executable.pool)
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        # Compacting copies above the top, so the mapping is twice the limit, and the limit under half of memory.
        self.limit, self.heap = _largest(
            physical * 2 // 5, lambda size: _map(start + 2 * (size + _HEAP_PAST_ITS_LIMIT))
        )
        self.heap[ZERO_BYTES:start] = executable.pool
        self.context = (ctypes.c_int64 * (Word.EXCHANGE + executable.exchange_words))()
        self.context[Word.TOP], self.context[Word.HEAP_LIMIT] = start, start + self.limit
        self.context[Word.MAX_DEPTH] = max_depth

    def result(self) -> Any:
        with self.heap:
            if self.executable.objects:
                self.execute()
            if self.failed:
                raise self.error()
            return self.read((self.executable.result,))[0]

    def execute(self) -> None:
        """On a thread with a large stack, while this one waits, so that it can hear Ctrl-C."""
        host = _Host(self.host)
        self.context[Word.HOST] = ctypes.cast(host, ctypes.c_void_p).value or 0
        heap = ctypes.addressof(ctypes.c_char.from_buffer(self.heap))
        done = threading.Event()

        def work() -> None:
            self.failed = bool(_Entry(self.loaded.library.address)(self.context, heap))
            done.set()

        def start(stack_bytes: int) -> None:
            self.context[Word.STACK_BYTES] = stack_bytes - _STACK_FOR_THE_HOST
            with _stack_size_lock:
                usual = threading.stack_size(stack_bytes)
                try:
                    threading.Thread(target=work, daemon=True).start()
                finally:
                    threading.stack_size(usual)

        try:
            _largest(_STACK_BYTES, start)
            done.wait()
        except KeyboardInterrupt:
            self.context[Word.INTERRUPTED] = 1
            if not done.wait(0.5):
                # It is blocked in an effect, and will touch its heap and its code when it wakes.
                _abandoned.append((self, host, ctypes.c_char.from_buffer(self.heap)))
                self.heap = _map(1)
            raise

    def read(self, arguments: tuple[Any, ...]) -> list[Any]:
        reader = Reader(self.executable.tags, self.heap)
        width = sum([argument.width for argument in arguments if isinstance(argument, Layout)])
        words = iter(self.context[Word.EXCHANGE : Word.EXCHANGE + width])
        return [reader.value(argument, words) if isinstance(argument, Layout) else argument for argument in arguments]

    def host(self, site: int, context: int, heap: int) -> int:
        try:
            action, arguments = self.executable.effects[site]
            self.perform(action, self.read(arguments))
        except BaseException as error:  # It cannot pass through compiled code, so it waits here.
            self.raised = error
            return 1
        return 0

    def perform(self, action: str, values: list[Any]) -> None:
        match action:
            case "write":
                self.console.write_line(show(values[0]))
            case "print":
                self.console.write_line(display_line(faults.spread(values[0])[:-1]))
            case "read":
                token = self.console.read_token()
                real = None if token is None else faults.parse_real(token)
                if real is None:
                    raise VladError(faults.end_of_input() if token is None else faults.bad_real(token))
                self.context[Word.EXCHANGE] = struct.unpack("=q", struct.pack("=d", real))[0]
            case "error":
                raise VladError(faults.user_error(faults.spread(values[0])[:-1]))
            case _:
                raise VladError(values[0](*values[1:]))

    def error(self) -> BaseException:
        error = self.raised
        if error is None:
            too_much = f"out of memory: values and saved residuals passed {self.limit / 2**30:.1f} GiB"
            error = VladError(faults.too_deep(self.max_depth) if self.context[Word.FAULT] == Fault.DEPTH else too_much)
        if isinstance(error, VladError):
            numbers = self.context[Word.TRACES : Word.TRACES + self.context[Word.TRACE_COUNT]]
            spans = [span for number in numbers for span in self.executable.traces[number]]
            error.span, error.calls = spans[0] if spans else None, tuple(spans[1:])
        return error


_abandoned: list[object] = []


def _map(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


def _largest(size: int, reserve: Callable[[int], Reserved]) -> tuple[int, Reserved]:
    """Reserve `size` bytes, or under a cap on address space the largest half, quarter and so on that fits."""
    while size >= 4 * _STACK_FOR_THE_HOST:
        try:
            return size, reserve(size)
        except (OSError, RuntimeError):
            size //= 2
    raise MemoryError
