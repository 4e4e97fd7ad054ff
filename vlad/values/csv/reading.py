"""Reads CSV files, and parses each only once.

A parse is used again only for the very same bytes. A file's size and times would not show a change within one tick of
the clock, and reading it takes a small part of the time that parsing does.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Final

from vlad.syntax.data import Array
from vlad.syntax.source import VladError
from vlad.values.csv.headers import Heading, heading_of, heading_with_names
from vlad.values.csv.sheets import Sheet
from vlad.values.csv.tables import Fields, Table

_ROWS_THAT_SHOW_THE_HEADER: Final = 1000
# Beyond the latest file, which is always kept.
_MOST_KEPT_FILES: Final = 64
_MOST_KEPT_BYTES: Final = 64 << 20

_kept: dict[str, CsvFile] = {}  # the latest last
_keeping = threading.Lock()
_logs: list[dict[str, None]] = []


class CsvFile:
    """What a file held at one time. Its arrays cannot be written to."""

    def __init__(self, path: str, content: bytes) -> None:
        self.content = content
        self._sheet = Sheet(path, content)
        self._first_rows = list(islice(self._sheet.rows(), _ROWS_THAT_SHOW_THE_HEADER))
        if not self._first_rows:
            raise VladError(f"{path} has no rows of data")
        # Only an odd file has more than one, since the name that is asked for may show which row is the header.
        self._tables: dict[Heading, Table] = {}
        self._reals: dict[str | None, Array] = {}
        self._fields: Fields | None = None

    def reals(self, column: str | None) -> Array:
        """The matrix of the file's rows without its header, or else the vector that has the header `column`."""
        if column not in self._reals:
            table = self._table(heading_of(self._first_rows, column))
            self._reals[column] = table.matrix if column is None else table.vector(column)
        return self._reals[column]

    def fields(self) -> Fields:
        self._fields = self._fields or self._table(heading_with_names(self._first_rows)).fields
        return self._fields

    def _table(self, heading: Heading) -> Table:
        if heading not in self._tables:
            self._tables[heading] = Table(self._sheet, self._first_rows, heading)
        return self._tables[heading]


def csv_file(path: str) -> CsvFile:
    """As it is now."""
    try:
        with open(path, "rb") as stream:
            content = stream.read()
    except (OSError, ValueError) as error:
        raise VladError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    for log in _logs:
        log[path] = None
    file = kept if (kept := _kept.get(path)) and kept.content == content else CsvFile(path, content)
    with _keeping:
        _kept.pop(path, None)
        while len(_kept) > _MOST_KEPT_FILES or sum([len(each.content) for each in _kept.values()]) > _MOST_KEPT_BYTES:
            del _kept[next(iter(_kept))]
        _kept[path] = file
    return file


@contextmanager
def files_read() -> Iterator[Iterable[str]]:
    """The paths that are read meanwhile, by either engine on any thread."""
    _logs.append({})
    try:
        yield _logs[-1]
    finally:
        _logs.pop()
