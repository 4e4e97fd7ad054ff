"""Runs each entry, and turns each way in which one can fail into a message."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

from vlad.driver.loader import decode
from vlad.driver.report import complain, render
from vlad.repl.commands import Quit, obey
from vlad.repl.interrupts import interruptible
from vlad.repl.session import Session
from vlad.repl.streams import Streams
from vlad.syntax.source import VladError

_FAILED = 1
_INTERRUPTED = 130


class Entry(NamedTuple):
    name: str
    content: bytes
    first_line: int


def serve(session: Session, streams: Streams, entries: Iterable[Entry]) -> int:
    """The exit status of the worst entry."""
    status = 0
    for entry in entries:
        try:
            status = max(status, _status_of(session, entry))
        except KeyboardInterrupt:
            streams.abandon_reading()
            # A terminal has just echoed ^C.
            complain("\ninterrupted" if sys.stdout.isatty() else "interrupted")
            status = _INTERRUPTED
        except Quit:
            break
    return status


def _status_of(session: Session, entry: Entry) -> int:
    try:
        with interruptible():
            obey(session, decode(*entry))
            sys.stdout.flush()
        return 0
    except VladError as error:
        message = render(error)
    except MemoryError:
        message = "error: out of memory"
    except (Quit, OSError):
        raise
    except Exception as error:  # A fault of vlad's own must not cost the user the session.
        message = f"error: this is a bug in vlad: {type(error).__name__}: {error}"
    complain(message)
    return _FAILED
