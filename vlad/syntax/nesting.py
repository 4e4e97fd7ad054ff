"""Room to recurse on deeply nested source.

Since CPython 3.11 a call from Python to Python takes no C stack, so only the interpreter's own limit is
in the way. A call through C code does take some: such walks use list comprehensions, never generators.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vlad.syntax.reader import MAX_NESTING

_FRAMES_PER_LEVEL = 12


@contextmanager
def room_to_nest() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(min(limit + _FRAMES_PER_LEVEL * MAX_NESTING, 2**31 - 1))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
