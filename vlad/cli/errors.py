"""How a command says that its command line is wrong."""

from __future__ import annotations


class UsageError(Exception):
    """A wrong command line: exit status 2."""


def unreadable(path: str, error: OSError) -> UsageError:
    return UsageError(f"cannot read {path}: {error.strerror}")
