"""The evaluator and the compiler keep state that belongs to the whole process, so threads take turns in them."""

from __future__ import annotations

import os
import threading

lock = threading.RLock()


def _free_in_child() -> None:
    global lock
    lock = threading.RLock()


os.register_at_fork(after_in_child=_free_in_child)
