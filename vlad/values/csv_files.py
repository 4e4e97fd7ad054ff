"""A CSV file as an array of reals.

Libraries turn the bytes into text and find the separator. What is left is to tell titles and the header from
the data, and to read each cell. Where a file could mean two things it is refused, with the line at fault:
no row is dropped, and no cell is guessed at.
"""

from __future__ import annotations

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Final, NamedTuple

import numpy as np

from vlad.syntax.data import Array
from vlad.syntax.source import VladError
from vlad.values.printer import show_briefly

_SPREADSHEET_MARKS: Final = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE_SIZE: Final = 16384
_QUOTED: Final = re.compile(r'"[^"]*"')
_DIGIT: Final = re.compile(r"[0-9]")
_NUMBER: Final = re.compile(r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
# In a number such as 1,250 the mark may be a decimal mark, or may set off the thousands.
_MAYBE_GROUPED: Final = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
# What other programs write for a value that they lack. A row of these is bad data, not a title or a header.
_GAP: Final = re.compile(r"n/?a|[-+]?(?:nan|inf(?:inity)?)|null|none|missing|[-–—?.]+|#[A-Z/0]+[!?]?", re.IGNORECASE)
# A comment, or the line that tells Excel the separator.
_REMARK: Final = re.compile(r"#\s|sep=.?$")
_TOTAL: Final = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)

_logs: list[dict[str, None]] = []


class _Row(NamedTuple):
    line: int
    cells: list[str]
    follows_blank: bool

    @property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        count = len(self.cells)
        while not self.cells[count - 1]:
            count -= 1
        return count

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))

    @property
    def has_words(self) -> bool:
        return any(cell and not _NUMBER.fullmatch(cell) and not _GAP.fullmatch(cell) for cell in self.cells)


@contextmanager
def files_read() -> Iterator[Iterable[str]]:
    """The paths that are read meanwhile, by either engine on any thread."""
    _logs.append({})
    try:
        yield _logs[-1]
    finally:
        _logs.pop()


def read_table(path: str, column: str | None) -> Array:
    """The matrix of the file's rows without its header, or else the vector that has the header `column`."""
    text = _text(path)
    for log in _logs:
        log[path] = None
    separator = _separator(text)
    table = _Table(path, separator, _rows(path, text, separator), column)
    table.refuse_lone_empty_cells(text)
    if column is not None:
        return table.column(column)
    return table.reals(table.columns_in_use())


def _text(path: str) -> str:
    import charset_normalizer

    try:
        with open(path, "rb") as file:
            content = file.read()
    except (OSError, ValueError) as error:
        raise VladError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if content.startswith(_SPREADSHEET_MARKS):
        raise VladError(f"cannot read {path}: it is a spreadsheet's own format or an archive; save it as CSV")
    # The library's score is made for prose, and on a small table can rank cp1252 above valid UTF-8.
    readings = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise VladError(f"cannot read {path}: it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(decoded)


def _separator(text: str) -> str:
    lines = text[:_SAMPLE_SIZE].splitlines()
    whole_lines = lines[:-1] if len(text) > _SAMPLE_SIZE and len(lines) > 1 else lines
    # Titles, padding and quoted numbers would mislead the sniffer, so it gets the last lines of data, made plain.
    data = [_QUOTED.sub("0", line).replace(" ", "") for line in whole_lines if _DIGIT.search(line)]
    sample = "\n".join(data[-100:] or whole_lines)
    # CleverCSV's import takes a third of a second, which a file with only commas need not wait for.
    if not sample.strip() or not any(rival in sample for rival in ";\t|"):
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def _rows(path: str, text: str, separator: str) -> list[_Row]:
    """The rows that are not blank."""
    # The blank line that is added comes back as a row, unless a quote has swallowed it.
    reader = csv.reader(io.StringIO(text + "\n\n", newline=None), delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    line, blank = 1, False
    try:
        for written in reader:
            cells = [cell.strip() for cell in written]
            if any(cells):
                rows.append(_Row(line, cells, blank))
            line, blank = reader.line_num + 1, not any(cells)
    except csv.Error:
        raise VladError(f"{path}, line {line}: a cell is too long; is a quote never closed?") from None
    if not blank:
        raise VladError(f"{path}, line {rows[-1].line}: a quote is never closed")
    return rows


class _Table:
    def __init__(self, path: str, separator: str, rows: list[_Row], wanted: str | None) -> None:
        self._path, self._separator = path, separator
        extents = Counter([row.extent for row in [row for row in rows if row.has_number] or rows])
        headed = {row.extent for row in takewhile(lambda row: row.has_words and not row.has_number, rows)}
        usual = max(extents, key=lambda extent: (extents[extent], extent in headed, extent), default=0)
        self._header, start = _header_and_start(rows, usual, wanted)
        self._width = usual if self._header is None else self._header.extent
        self._data = rows[start:]
        self._lines_above = rows[start - 1].line if start else 0
        if not self._data:
            raise VladError(f"{path} has no rows of data")
        if self._header is None and start and separator == "," and usual == 2:
            self._refuse_split_numbers()

    def _refuse_split_numbers(self) -> None:
        """One name over 1,5 and 2,25 may be the header of one column, or the title of two."""
        if all(_NUMBER.fullmatch(",".join(row.cells)) for row in self._data):
            row = next(row for row in self._data if row.extent == 2)
            raise VladError(
                f"{self._path}, line {row.line}: {','.join(row.cells)} could be two columns, or one with a decimal"
                " comma; write decimal points, or give each column a header"
            )

    def refuse_lone_empty_cells(self, text: str) -> None:
        """In a table of one column, a line of two quotes is how writers tell an empty cell from a blank row."""
        for line, written in enumerate(io.StringIO(text, newline=None) if self._width == 1 else (), start=1):
            if line > self._lines_above and written.strip() == '""':
                raise self._fault(_Row(line, [""], False), 0, "the cell is empty")

    # Columns

    def columns_in_use(self) -> list[int]:
        """A sheet that did not start in its first column has empty ones on the left."""
        rows = self._data if self._header is None else [self._header, *self._data]
        first = min(next(index for index, cell in enumerate(row.cells) if cell) for row in rows)
        return list(range(first, self._width))

    def column(self, name: str) -> Array:
        column = self._find(name)
        reals = self.reals([column]).reshape(-1)
        # The label of a last row of totals is in another column, so nothing else would stop it passing for data.
        *others, last = reals.tolist()
        if any(map(_TOTAL.fullmatch, self._data[-1].cells)) and math.isclose(last, sum(others), rel_tol=0.01):
            raise self._fault(self._data[-1], column, "this is the total of the rows above, not data; remove the row")
        return reals

    def _find(self, name: str) -> int:
        if self._header is None:
            raise VladError(f"{self._path} has no header, so no column is named {show_briefly(name)}; use read-csv")
        names = self._header.cells[: self._width]
        found = _places(name, names)
        if len(found) != 1:
            listed = ", ".join([show_briefly(header) for header in names[:100]]) + ", ..." * (len(names) > 100)
            count = f"{len(found)} columns" if found else "no column"
            raise VladError(f"{self._path} has {count} named {show_briefly(name)}; its headers are {listed}")
        return found[0]

    def _fault(self, row: _Row, column: int, problem: str) -> VladError:
        name = self._header.cells[column] if self._header is not None and column < self._width else ""
        named = f" ({show_briefly(name)})" if name else ""
        return VladError(f"{self._path}, line {row.line}, column {column + 1}{named}: {problem}")

    # Cells

    def reals(self, columns: list[int]) -> Array:
        marks = [self._decimal_mark(column) for column in columns]
        reals = []
        for row in self._data:
            if len(row.cells) != self._width and (len(row.cells) < self._width or row.extent > self._width):
                count = len(row.cells)
                problem = f"the table has {self._width} columns, but this row has {count}"
                if count > self._width and self._separator == ",":
                    problem += "; is there a decimal comma, or a comma between thousands?"
                raise self._fault(row, min(count, self._width), problem)
            reals.append([self._real(row, column, mark) for column, mark in zip(columns, marks, strict=True)])
        return np.array(reals, dtype=np.float64)

    def _real(self, row: _Row, column: int, mark: str) -> float:
        cell = row.cells[column]
        if not _NUMBER.fullmatch(cell):
            raise self._fault(row, column, f"{show_briefly(cell)} is not a number" if cell else "the cell is empty")
        if ("." if mark == "," else ",") in cell:
            problem = f"its column seems to have {mark} as the decimal mark; write one mark, and none between thousands"
            raise self._fault(row, column, f"{show_briefly(cell)} is unclear, since {problem}")
        real = float(cell.replace(",", ".").replace("−", "-"))
        if math.isinf(real):
            raise self._fault(row, column, f"{show_briefly(cell)} is too large for a real")
        return real

    def _decimal_mark(self, column: int) -> str:
        """What the column shows beyond doubt, or else the table, or else what goes with the separator."""
        cells = [row.cells[column] for row in self._data if column < len(row.cells)]
        if mark := _first_sure_mark(cells):
            return mark
        if not any("." in cell or "," in cell for cell in cells):
            return "."
        return self._mark_of_table or ("," if self._separator == ";" and any("," in cell for cell in cells) else ".")

    @cached_property
    def _mark_of_table(self) -> str | None:
        return _first_sure_mark(cell for row in self._data for cell in row.cells)


def _first_sure_mark(cells: Iterable[str]) -> str | None:
    for cell in cells:
        if ("." in cell or "," in cell) and _NUMBER.fullmatch(cell) and not _MAYBE_GROUPED.fullmatch(cell):
            return "." if "." in cell else ","
    return None


def _places(name: str, names: list[str]) -> list[int]:
    exact = [index for index, header in enumerate(names) if header == name.strip()]
    return exact or [index for index, header in enumerate(names) if header.casefold() == name.strip().casefold()]


def _header_and_start(rows: list[_Row], width: int, wanted: str | None) -> tuple[_Row | None, int]:
    """The header, if there is one, and the index of the first row of data. What comes before them is titles."""
    header: int | None = None
    for index, row in enumerate(rows):
        if not row.has_words:
            break
        if row.extent < width:
            continue
        if wanted is not None and _places(wanted, row.cells) and (header is None or not row.has_number):
            return row, index + 1
        if row.has_number:
            break
        # A second row of words is bad data, unless the first was a remark, or a title as a blank row shows.
        if header is None or row.follows_blank or _REMARK.match(rows[header].cells[0]):
            header = index
    if header is not None:
        return rows[header], header + 1
    # With no header to end the titles, only a lone cell of words is surely one.
    titles = 0
    while titles < len(rows) and rows[titles].has_words and sum(map(bool, rows[titles].cells)) == 1:
        titles += 1
    return None, titles
