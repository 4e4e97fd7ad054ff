"""The lock on the evaluator and the compiler, whose state belongs to the whole process."""

from __future__ import annotations

import os
import threading

lock = threading.RLock()


def _free_in_child() -> None:
    """After a fork, the thread that held the lock is not there to release it."""
    global lock
    lock = threading.RLock()


os.register_at_fork(after_in_child=_free_in_child)
