"""Python's recursion limit, which serves as the limit on a program's depth, and which deep walks must lift.

Since CPython 3.11 a call from Python to Python takes no C stack, so a million frames cost only memory. A
call through C does take some: deep code here never recurses through a generator, `map` or `f(*operands)`.
The limit belongs to the whole process, so it is kept at the largest that any thread is asking for.
"""

from __future__ import annotations

import gc
import sys
from _thread import RLock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Final, TypeVar

Result = TypeVar("Result")

UNLIMITED: Final = 2**31 - 1

_lock = RLock()
# The limit from before the first demand, then the demands in force.
_limits: list[int] = []


def with_limit(limit: int, work: Callable[[], Result]) -> Result:
    limit = min(limit, UNLIMITED)
    with _lock:
        _limits.extend([limit] if _limits else [sys.getrecursionlimit(), limit])
    try:
        _apply_largest()
        return work()
    finally:
        with _lock:
            del _limits[_limits.index(limit, 1)]
            sys.setrecursionlimit(max(_limits[1:]) if len(_limits) > 1 else _limits.pop())


def _apply_largest() -> None:
    with _lock:
        sys.setrecursionlimit(max(_limits[1:]))


@contextmanager
def collector_paused() -> Iterator[None]:
    """For deep work that makes no cycles, which Python's collector would only scan again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def limit_allowing(frames: int) -> int:
    """The limit that leaves the caller so many more frames."""
    if UNLIMITED in _limits:
        return UNLIMITED
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        frames += 1
        frame = frame.f_back
    return frames


def deeply(work: Callable[[], Result]) -> Result:
    """Do pure work that may recurse far. The limit is lifted only if it must be, since other threads rely on it."""
    try:
        return work()
    except RecursionError:
        pass
    return with_limit(UNLIMITED, work)


def walk_deeply(walk: Callable[..., Result], *operands: Any) -> Result:
    """As `deeply`, for a walk over a value. The walk gets an empty memo as its last argument, and needs no closure."""
    try:
        return walk(*operands, {})
    except RecursionError:
        pass
    return with_limit(UNLIMITED, lambda: walk(*operands, {}))
