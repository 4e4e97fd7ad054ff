"""Compiled code that stays ready to be called, from any thread, at the cost of a few steps of Python.

A call is first *attempted*: on the caller's thread, with a modest stack and no host. An attempt is given up
at its first effect or error, in deep recursion, or when the watchdog finds it long. Nothing has happened by
then, so the call starts again *attended*, as a top-level expression runs: on a thread with a large stack,
while the caller waits and can hear Ctrl-C.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from vlad.native.abi import Word
from vlad.native.host.blas import blas_alone
from vlad.native.host.executable import Deoptimised, Loaded, Run
from vlad.native.host.fast_results import is_numbers, reader_of
from vlad.native.host.marshal import Boxer
from vlad.native.host.trampoline import PLACED, KeptWorkspace, Status, gate, plan
from vlad.native.host.watchdog import SECONDS_BETWEEN_LOOKS, watchdog
from vlad.native.host.workspace import Limits
from vlad.syntax.source import VladError
from vlad.values.consoles import Console

# Code within these shares its workspaces with all other such code, and brings its constants to each call.
_SHARED_POOL_BYTES = 16 << 10
_SHARED_EXCHANGE_WORDS = 4096
# After an attempt is given up, this many short calls are attended. They cost about as much as one more would.
_PATIENCE = 50

_shared: dict[Limits, list[KeptWorkspace]] = {}


class Resident:
    """`ranks` describe the leaves. One of rank `PLACED` is given as a list of the evaluator's."""

    def __init__(self, loaded: Loaded, ranks: Sequence[int], limits: Limits) -> None:
        self._loaded = loaded
        self._executable = executable = loaded.executable
        self._limits = limits
        shares = len(executable.pool) <= _SHARED_POOL_BYTES and executable.exchange_words <= _SHARED_EXCHANGE_WORDS
        self._needs = (
            (bytes(_SHARED_POOL_BYTES), _SHARED_EXCHANGE_WORDS)
            if shares
            else (executable.pool, executable.exchange_words)
        )
        # `pop` and `append` are atomic, so no two threads get one workspace. One that is not put back is freed.
        self._idle = _shared.setdefault(limits, []) if shares else []
        self._plan = plan(loaded, ranks, copies_pool=shares)
        self._gate = gate().enter
        self._enter = self._with_blas_alone if executable.needs_blas and limits.threads else self._gate
        self._read = reader_of(executable.result, executable.tags) if executable.result else lambda space: None
        self.gives_numbers = executable.result is not None and is_numbers(executable.result, executable.tags)
        self._lists = [index for index, rank in enumerate(ranks) if rank == PLACED]
        self._boxer = Boxer(executable.tags)
        self._patience = int(not executable.objects)

    def attempt(self, leaves: tuple[Any, ...]) -> Any:
        """For code that takes no list. None if they do not fit, or the call must be attended."""
        if self._patience:
            return None
        try:
            space = self._idle.pop()
        except IndexError:
            return None
        status = self._enter(self._plan, space.door_address, leaves)
        value = self._unless_given_up(status, space, leaves) if status else self._read(space)
        self._idle.append(space)
        return value

    def run(self, leaves: tuple[Any, ...], console: Console) -> Any:
        """Each leaf is a float or a contiguous float64 array, or a list. Raises `VladError` or `Deoptimised`."""
        space = self._workspace()
        try:
            value = self._run_in(space, self._placed(leaves, space), console)
        except (VladError, Deoptimised):
            # After any other exception, as at Ctrl-C, the code may still be running there.
            space.reset()
            self._idle.append(space)
            raise
        space.context[Word.TOP] = space.start
        self._idle.append(space)
        return value

    def _workspace(self) -> KeptWorkspace:
        try:
            return self._idle.pop()
        except IndexError:
            return KeptWorkspace(*self._needs, self._limits)

    def _placed(self, leaves: tuple[Any, ...], space: KeptWorkspace) -> tuple[Any, ...]:
        placed = list(leaves)
        for index in self._lists:
            placed[index] = self._boxer.place(leaves[index], space)
        return tuple(placed)

    def _run_in(self, space: KeptWorkspace, leaves: tuple[Any, ...], console: Console) -> Any:
        if not self._executable.objects:
            return self._read(space)
        top, value = space.context[Word.TOP], None
        if not self._patience:
            value = self._unless_given_up(self._enter(self._plan, space.door_address, leaves), space, leaves)
        if value is None:
            space.context[Word.TOP] = top
            value = self._attended(space, leaves, console)
        return value

    def _unless_given_up(self, status: int, space: KeptWorkspace, leaves: tuple[Any, ...]) -> Any:
        while status == Status.UNWATCHED:
            watchdog.watch(space)
            status = self._enter(self._plan, space.door_address, leaves)
        if status == Status.FAILED:
            self._patience = _PATIENCE
            space.reset()
        return self._read(space) if status == Status.DONE else None

    def _attended(self, space: KeptWorkspace, leaves: tuple[Any, ...], console: Console) -> Any:
        watchdog.stand_down(space)
        start = time.perf_counter()
        try:
            run = Run(self._executable, space, console)
            run.complete(lambda: self._gate(self._plan, space.door_address, leaves) != Status.DONE)
            value = self._read(space)
        except (VladError, Deoptimised):
            # The next call will most likely have other arguments, and succeed.
            self._patience = 0
            raise
        finally:
            if long := time.perf_counter() - start > SECONDS_BETWEEN_LOOKS:
                space.trim()
        self._patience = max(self._patience - (not long), 0)
        space.reset()
        return value

    def _with_blas_alone(self, plan: bytes, door: int, leaves: tuple[Any, ...]) -> int:
        with blas_alone():
            return self._gate(plan, door, leaves)
