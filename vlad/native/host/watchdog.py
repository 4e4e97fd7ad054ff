"""Stops a run on the caller's own thread that turns out to be long, since that thread cannot hear Ctrl-C.

A signal handler of our own would cost each call two system calls, which is more than all the rest of it.
This thread costs a call nothing, and lives only while calls keep coming.
"""

from __future__ import annotations

import os
import threading
import time

from vlad.native.abi import Word
from vlad.native.host.trampoline import Door, KeptWorkspace

# A run that spans two looks is stopped.
SECONDS_BETWEEN_LOOKS = 0.025
_IDLE_LOOKS = 20


class _Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._awake = False
        # For each workspace, its count of runs at the last look, and the looks since that changed.
        self._seen: dict[KeptWorkspace, tuple[int, int]] = {}

    def watch(self, space: KeptWorkspace) -> None:
        with self._lock:
            if not self._awake:
                threading.Thread(target=self._patrol, name="vlad-watchdog", daemon=True).start()
                self._awake = True
            self._seen[space] = -1, 0
            space.door[Door.WATCHED] = 1

    def stand_down(self, space: KeptWorkspace) -> None:
        """The next run there is attended. A stop that came too late for an earlier one must not reach it."""
        with self._lock:
            space.door[Door.STACK] = 0
            for context in space.contexts:
                context[Word.INTERRUPTED] = 0

    def _patrol(self) -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            with self._lock:
                for space in list(self._seen):
                    self._look_at(space)
                if not self._seen:
                    self._awake = False
                    return

    def _look_at(self, space: KeptWorkspace) -> None:
        door, (before, looks) = space.door, self._seen[space]
        runs = door[Door.RUNS]
        self._seen[space] = runs, looks + 1 if runs == before else 0
        if runs == before and runs % 2 and door[Door.STACK]:
            for context in space.contexts:
                context[Word.INTERRUPTED] = 1
        elif runs == before and looks >= _IDLE_LOOKS and not runs % 2:
            # In this order, a run that begins meanwhile is either seen here or turned away by the gate.
            door[Door.WATCHED] = 0
            if door[Door.RUNS] == runs:
                del self._seen[space]

    def start_afresh(self) -> None:
        """In the child of a fork, which has none of the threads."""
        for space in self._seen:
            space.door[Door.WATCHED] = 0
        self._lock, self._awake, self._seen = threading.Lock(), False, {}


watchdog = _Watchdog()
os.register_at_fork(after_in_child=watchdog.start_afresh)
