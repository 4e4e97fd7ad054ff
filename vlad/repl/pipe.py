"""Entries from input that is no terminal. Each is run as soon as its last line has come."""

from __future__ import annotations

from collections.abc import Iterator

from vlad.repl.balance import Balance
from vlad.repl.commands import ends_with_its_line
from vlad.repl.loop import Entry
from vlad.repl.streams import Streams


def piped_entries(streams: Streams) -> Iterator[Entry]:
    while line := streams.read_line():
        first_line, lines, balance = streams.lines_read, [line], Balance(_roughly(line))
        if not ends_with_its_line(_roughly(line)):
            while not balance.is_whole and (line := streams.read_line()):
                lines.append(line)
                balance.add_line(_roughly(line))
        yield Entry("<stdin>", b"".join(lines), first_line)


def _roughly(line: bytes) -> str:
    """Good enough to count brackets in. Text that is not UTF-8 is refused when the entry is whole."""
    return line.decode("utf-8-sig", "replace").rstrip("\n")
