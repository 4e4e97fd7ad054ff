"""Stops a run on the fast path that turns out to be long, since its thread cannot receive Ctrl-C meanwhile.

A signal handler of our own would cost each call two system calls, which is more than all the rest of the call.
Instead one thread polls each workspace's count of runs, which is odd during a run. If two polls in a row find the
same odd count, it interrupts that run. The thread costs a call nothing, and ends when calls stop coming.
"""

from __future__ import annotations

import os
import threading
import time

from vlad.native.abi import Word, WorkspaceHeader
from vlad.native.host.trampoline import ReusableWorkspace

# A run that spans two polls is stopped.
SECONDS_BETWEEN_POLLS = 0.025
_IDLE_POLLS = 20


class _Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = False
        # For each workspace, its count of runs at the last poll, and the polls since that changed.
        self._seen: dict[ReusableWorkspace, tuple[int, int]] = {}

    def watch(self, space: ReusableWorkspace) -> None:
        with self._lock:
            if not self._running:
                threading.Thread(target=self._keep_polling, name="vlad-watchdog", daemon=True).start()
                self._running = True
            self._seen[space] = -1, 0
            space.header[WorkspaceHeader.WATCHED] = 1

    def disarm(self, space: ReusableWorkspace) -> None:
        """Before a run on the slow path. An interrupt that came too late for an earlier run must not reach this one."""
        with self._lock:
            space.header[WorkspaceHeader.STACK] = 0
            space.set_all(Word.INTERRUPTED, 0)

    def _keep_polling(self) -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_POLLS)
            with self._lock:
                for space in list(self._seen):
                    self._poll(space)
                if not self._seen:
                    self._running = False
                    return

    def _poll(self, space: ReusableWorkspace) -> None:
        header, (before, polls) = space.header, self._seen[space]
        runs = header[WorkspaceHeader.RUNS]
        self._seen[space] = runs, polls + 1 if runs == before else 0
        if runs == before and runs % 2 and header[WorkspaceHeader.STACK]:
            space.set_all(Word.INTERRUPTED, 1)
        elif runs == before and polls >= _IDLE_POLLS and not runs % 2:
            # Clear the flag before reading the count again. A run that starts meanwhile then either shows in the
            # count, or finds the flag clear and asks to be watched.
            header[WorkspaceHeader.WATCHED] = 0
            if header[WorkspaceHeader.RUNS] == runs:
                del self._seen[space]

    def start_afresh(self) -> None:
        """In the child of a fork, which inherits no thread."""
        for space in self._seen:
            space.header[WorkspaceHeader.WATCHED] = 0
        self._lock, self._running, self._seen = threading.Lock(), False, {}


watchdog = _Watchdog()
os.register_at_fork(after_in_child=watchdog.start_afresh)
