"""How a command says that something is wrong."""

from __future__ import annotations

import sys


class UsageError(Exception):
    """A wrong command line: exit status 2."""


def unreadable(path: str, error: OSError) -> UsageError:
    return UsageError(f"cannot read {path}: {error.strerror}")


def complain(text: str) -> None:
    """Write to standard error, after all that the program has printed."""
    try:
        sys.stdout.flush()
    finally:
        if sys.stderr is not None:
            print(text, file=sys.stderr)
