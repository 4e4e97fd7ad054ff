"""Compiled code that stays ready to be called, from any thread, at the cost of a few steps of Python.

A call first takes the *fast path*: it runs on the caller's thread, with a modest stack and no host. That run is
abandoned at its first effect or error, in deep recursion, or when the watchdog finds it long. It has had no effect
by then, so the call can start again on the *slow path*, which is how a top-level expression runs: on a thread
with a large stack, while the caller waits and can receive Ctrl-C.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vlad.ir.heap_layout import WORD
from vlad.native.abi import MARSHALLED, CallStatus, Word, WorkspaceHeader
from vlad.native.host.blas import library_table
from vlad.native.host.executable import Deoptimised, Loaded, Run
from vlad.native.host.fast_results import is_numbers, reader_of
from vlad.native.host.marshal import Marshaller
from vlad.native.host.trampoline import ReusableWorkspace, call_descriptor, trampoline
from vlad.native.host.watchdog import SECONDS_BETWEEN_POLLS, watchdog
from vlad.native.host.workspace import Limits
from vlad.syntax.source import VladError
from vlad.values.blas_threads import one_blas_thread
from vlad.values.replay import Replay

# All code that needs no more than these shares one set of workspaces, and copies its constants in at each call.
_SHARED_POOL_BYTES = 16 << 10
_SHARED_EXCHANGE_WORDS = 4096
_SHARED_NEEDS = bytes(_SHARED_POOL_BYTES), _SHARED_EXCHANGE_WORDS
# Once a fast run is abandoned, calls go straight to the slow path until this many have been short. Together they
# cost about as much as one more abandoned run.
_BACKOFF_CALLS = 50

_shared: dict[Limits, list[ReusableWorkspace]] = {}


class FastCall:
    """`ranks` describe the leaves. One of rank `MARSHALLED` is given as a list of the evaluator's, or a `KeptList`."""

    def __init__(self, loaded: Loaded, ranks: Sequence[int], limits: Limits) -> None:
        self._loaded = loaded
        self._executable = executable = loaded.executable
        self._limits = limits
        shares = len(executable.pool) <= _SHARED_POOL_BYTES and executable.exchange_words <= _SHARED_EXCHANGE_WORDS
        self._needs = _SHARED_NEEDS if shares else (executable.pool, executable.exchange_words)
        # `pop` and `append` are atomic, so no two threads get one workspace. One that is not put back is freed.
        self._idle = _shared.setdefault(limits, []) if shares else []
        self._describe = partial(call_descriptor, loaded, ranks, shares)
        # `run` trusts its caller to have chosen code that fits the lengths.
        self._descriptor = self._describe([0] * sum([rank for rank in ranks if rank != MARSHALLED]), 0)
        self._trampoline = trampoline().enter
        self._enter = self._trampoline
        self._read = reader_of(executable.result, executable.tags) if executable.result else lambda space: None
        self.gives_numbers = executable.result is not None and is_numbers(executable.result, executable.tags)
        self._leaf_count = len(ranks)
        # The last are written first, so that those which a closure captures lie in the same place at every call.
        self._lists = [index for index, rank in enumerate(ranks) if rank == MARSHALLED][::-1]
        # Workspaces of this code's own, each with the captured leaves whose lists are still in it, and their refs.
        self._holding: list[tuple[ReusableWorkspace, tuple[Any, ...], tuple[Any, ...]]] = []
        self._marshaller = Marshaller(executable.tags)
        self._backoff = int(not executable.objects)

    def fast_path_like(self, given: tuple[Any, ...], captured: tuple[Any, ...], long: int) -> Callable[..., Any]:
        """The fast path for calls like this one, with the same `captured` leaves last. Only those may be lists.

        Each axis must have the length that it has here, unless both are `long` or more. The result is None if the
        leaves do not fit, or the call needs the slow path.
        """
        descriptor = self._describe([n for leaf in given + captured for n in getattr(leaf, "shape", ())], long)
        if self._lists:
            return self._fast_path_with_lists(descriptor, captured)

        def fast_path(leaves: tuple[Any, ...]) -> Any:
            if self._backoff:
                return None
            try:
                space = self._idle.pop()
            except IndexError:
                return None
            leaves += captured
            status = self._enter(descriptor, space.header_address, leaves)
            value = self._fast_result(status, space, leaves) if status else self._read(space)
            self._idle.append(space)
            return value

        return fast_path

    def _fast_path_with_lists(self, descriptor: bytes, captured: tuple[Any, ...]) -> Callable[..., Any]:
        holding, enter, read = self._holding, self._enter, self._read

        def fast_path(leaves: tuple[Any, ...]) -> Any:
            if self._backoff or len(leaves) + len(captured) != self._leaf_count:
                return None
            try:
                space, held, marshalled = holding.pop()
            except IndexError:
                space, held, marshalled = ReusableWorkspace(*self._needs, self._limits), (), ()
            if held is not captured:
                space.context[Word.TOP] = space.start
                marshalled = self._marshalled(leaves + captured, space)[len(leaves) :]
            status = enter(descriptor, space.header_address, leaves + marshalled)
            value = self._fast_result(status, space, leaves + marshalled) if status else read(space)
            holding.append((space, () if value is None else captured, marshalled))
            return value

        return fast_path

    def run(self, leaves: tuple[Any, ...], replay: Replay) -> Any:
        """Each leaf is a float or a contiguous float64 array, or a list. Raises `VladError` or `Deoptimised`."""
        space = self._workspace()
        try:
            value = self._run_in(space, self._marshalled(leaves, space), replay)
        except (VladError, Deoptimised):
            # After any other exception, as at Ctrl-C, the code may still be running there.
            space.reset()
            self._idle.append(space)
            raise
        space.context[Word.TOP] = space.start
        self._idle.append(space)
        return value

    def _workspace(self) -> ReusableWorkspace:
        try:
            return self._idle.pop()
        except IndexError:
            return ReusableWorkspace(*self._needs, self._limits)

    def _marshalled(self, leaves: tuple[Any, ...], space: ReusableWorkspace) -> tuple[Any, ...]:
        marshalled = list(leaves)
        for index in self._lists:
            marshalled[index] = self._marshaller.write(leaves[index], space)
        return tuple(marshalled)

    def _run_in(self, space: ReusableWorkspace, leaves: tuple[Any, ...], replay: Replay) -> Any:
        if not self._executable.objects:
            return self._read(space)
        top, value = space.context[Word.TOP], None
        if not self._backoff:
            value = self._fast_result(self._enter(self._descriptor, space.header_address, leaves), space, leaves)
        if value is None:
            space.context[Word.TOP] = top
            value = self._slow_path(space, leaves, replay)
        return value

    def _fast_result(self, status: int, space: ReusableWorkspace, leaves: tuple[Any, ...]) -> Any:
        """The value of a run on the fast path that gave this status, or None if it was abandoned."""
        # That status comes only once the leaves have been found to fit.
        while status == CallStatus.UNWATCHED:
            watchdog.watch(space)
            status = self._enter(self._descriptor, space.header_address, leaves)
        if status == CallStatus.FAILED:
            self._backoff = _BACKOFF_CALLS
            space.reset()
        return self._read(space) if status == CallStatus.DONE else None

    def _slow_path(self, space: ReusableWorkspace, leaves: tuple[Any, ...], replay: Replay) -> Any:
        watchdog.disarm(space)
        start = time.perf_counter()
        try:
            run = Run(self._executable, space, replay)
            run.complete(lambda: self._trampoline(self._descriptor, space.header_address, leaves) != CallStatus.DONE)
            value = self._read(space)
        except (VladError, Deoptimised):
            # The next call will most likely have other arguments, and succeed.
            self._backoff = 0
            raise
        finally:
            if long := time.perf_counter() - start > SECONDS_BETWEEN_POLLS:
                space.trim()
        self._backoff = max(self._backoff - (not long), 0)
        if run.used_library and self._enter is self._trampoline:
            self._enter, self._backoff = self._enter_with_library, 0
        space.reset()
        return value

    def _enter_with_library(self, descriptor: bytes, header: int, leaves: tuple[Any, ...]) -> int:
        """For code that has once met a large matrix. Other code shares the workspace, and must not find the table."""
        context = ctypes.c_int64.from_address(header + WORD * WorkspaceHeader.CONTEXT).value
        table = ctypes.c_int64.from_address(context + WORD * Word.LIBRARY)
        with one_blas_thread():
            try:
                table.value = library_table(fast_path=True)
                return self._trampoline(descriptor, header, leaves)
            finally:
                table.value = 0
