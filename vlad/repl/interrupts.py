"""Ctrl-C in a process that must go on afterwards."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SECONDS_TO_RETRY = 0.05
# A second Ctrl-C must not break off the cleaning up after the first.
_SECONDS_TO_UNWIND = 1.0
_FRAMES_EXAMINED = 200


@contextmanager
def interruptible() -> Iterator[None]:
    """Inside, Ctrl-C raises `KeyboardInterrupt`, at once or at the first safe moment."""
    raised_at = -math.inf

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal raised_at
        if _must_finish(frame):
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_RETRY)
        elif time.monotonic() - raised_at > _SECONDS_TO_UNWIND:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    usual = {number: signal.signal(number, interrupt) for number in (signal.SIGALRM, signal.SIGINT)}
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual[signal.SIGINT])
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual[signal.SIGALRM])


def _must_finish(frame: FrameType | None) -> bool:
    """NumPy, once half imported, cannot be imported again; and a finaliser prints the exception and drops it."""
    for _ in range(_FRAMES_EXAMINED):
        if frame is None:
            break
        if frame.f_code.co_name in ("_find_and_load", "__del__"):
            return True
        frame = frame.f_back
    return False
