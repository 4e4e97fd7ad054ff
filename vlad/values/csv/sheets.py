"""A file's bytes as rows of cells. Libraries turn the bytes into text, and find a separator that is in doubt."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Final, NamedTuple

from vlad.syntax.source import VladError
from vlad.values.csv import cells
from vlad.values.csv.columns import EDGE

SEPARATORS: Final = ",;\t|"
_SPREADSHEET_MARKS: Final = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE_SIZE: Final = 16384
_BLOCK_SIZE: Final = 1 << 17
_QUOTED: Final = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')
_DIGIT: Final = re.compile(r"[0-9]")
_EXPONENT: Final = re.compile(r"(?<=[0-9])[eE][-+]?[0-9]+")


class Row(NamedTuple):
    line: int
    cells: list[str]
    follows_blank: bool
    end: int  # the place in the text where the next row starts

    @property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1]:
            count -= 1
        return count


class Block(NamedTuple):
    """Some rows, as the line of each and the cells of each column. The cells may be padded."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


class Sheet:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        text = _decoded(path, content)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if EDGE in text:
            line = text.count("\n", 0, text.index(EDGE)) + 1
            raise VladError(f"{path}, line {line}: there is a zero byte, so this is not text in UTF-8 or Windows-1252")
        self._text = text if text.endswith("\n") else text + "\n"
        self.separator = _separator(text)
        self._blank_row = re.compile(rf'\n[\s"{self.separator}]*?\n')

    def rows(self, start: int = 0, line: int = 1, lone_quotes: bool = False) -> Iterator[Row]:
        """The rows that are not blank, from a place in the text that is on that line.

        In a table of one column, a line of two quotes is how writers tell an empty cell from a blank row.
        """
        text, end, first_line, blank = self._text, start, line, False

        def lines() -> Iterator[str]:
            nonlocal end
            while end < len(text):
                begin, end = end, text.index("\n", end) + 1
                yield text[begin:end]
            if start < end:
                raise VladError(f"{self.path}, line {line}: a quote is never closed")

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True)
        try:
            for written in reader:
                stripped = [cell.strip() for cell in written]
                if kept := any(stripped) or (lone_quotes and text[start:end].strip() == '""'):
                    yield Row(line, stripped, blank, end)
                start, line, blank = end, first_line + reader.line_num, not kept
        except csv.Error:
            raise VladError(f"{self.path}, line {line}: a cell is too long; is a quote never closed?") from None

    def body(self, start: int, width: int) -> Iterator[Block | list[Row]]:
        """The rows from there, many at a time. If they are plain and of this width they are split far faster."""
        text, line = self._text, self._text.count("\n", 0, start) + 1
        while start < len(text):
            end = text.find("\n", start + _BLOCK_SIZE) + 1 or len(text)
            count = text.count("\n", start, end)
            if block := self._block(text[start:end], range(line, line + count), width):
                yield block
            else:
                rows = []
                for row in self.rows(start, line, lone_quotes=width == 1):
                    rows.append(row)
                    if row.end >= end:
                        break
                if not rows:
                    return
                yield rows
                end, count = rows[-1].end, text.count("\n", start, rows[-1].end)
            start, line = end, line + count

    def _block(self, text: str, lines: Sequence[int], width: int) -> Block | None:
        """None unless each line is blank, or is a row of this width whose quotes enclose whole cells."""
        if self._blank_row.search("\n" + text):
            written, padding = text.split("\n"), " " + self.separator
            lines = [line for line, row in zip(lines, written, strict=False) if row.strip(padding)]
            text = "\n".join([row for row in written if row.strip(padding)]) + "\n"
            if self._blank_row.search("\n" + text):
                return None
        if (split := _cells_and_ends(text, self.separator, len(lines))) is None:
            return None
        stride, left_over = divmod(len(split), len(lines))
        if left_over or stride <= width or split[stride - 1 :: stride].count("\n") != len(lines):
            return None
        if any("".join(split[place::stride]).strip() for place in range(width, stride - 1)):
            return None
        return Block(lines, [split[place::stride] for place in range(width)])


def _cells_and_ends(text: str, separator: str, count: int) -> list[str] | None:
    """The cells of so many lines, with a newline as one more cell of each. None if a quote is used in an odd way."""

    def with_edges(unquoted: str) -> str:
        return EDGE + unquoted.replace(separator, EDGE).replace("\n", f"{EDGE}\n{EDGE}")

    if '"' not in text:
        return with_edges(text).split(EDGE)[1:-1]
    parts = text.split('"')
    outside = with_edges('"'.join(parts[::2]))
    between = outside.split('"')
    # With nothing between them, two quotes stand for one.
    quoted_cells = len(between) - between.count("") - 1
    if outside.count("\n") != count or not quoted_cells == outside.count(EDGE + '"') == outside.count('"' + EDGE):
        return None
    parts[::2] = [part or '"' for part in between] if "" in between else between
    return "".join(parts).split(EDGE)[1:-1]


def _decoded(path: str, content: bytes) -> str:
    import charset_normalizer

    if content.startswith(_SPREADSHEET_MARKS):
        raise VladError(f"cannot read {path}: it is a spreadsheet's own format or an archive; save it as CSV")
    # The library's score is made for prose, and on a small table can rank cp1252 above valid UTF-8.
    readings = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise VladError(f"cannot read {path}: it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(decoded)


def _separator(text: str) -> str:
    # Padding, quoted cells and exponents would mislead the sniffer, so the lines are made plain.
    plain = _EXPONENT.sub("", _QUOTED.sub("q", text[:_SAMPLE_SIZE])).replace(" ", "").split("\n")
    lines = [line for line in (plain[:-1] if len(text) > _SAMPLE_SIZE and len(plain) > 1 else plain) if line.strip()]
    # So would titles, so it gets the last lines of data.
    data = [line for line in lines if _DIGIT.search(line)][-100:] or lines[-100:]
    found = [separator for separator in SEPARATORS if any(separator in line for line in data)]
    if found in ([], [","]):
        return ","
    # CleverCSV's import takes a third of a second, which a file that leaves no doubt need not wait for.
    if len(headed := [separator for separator in found if _splits_like_a_header(lines, separator)]) == 1:
        return headed[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(data).replace("q", "0"), delimiters=headed or list(SEPARATORS))
    return (dialect and dialect.delimiter) or ","


def _splits_like_a_header(lines: list[str], separator: str) -> bool:
    """Whether it makes as many cells of the last lines, which hold numbers, as of a line above that has none."""
    count = lines[-1].count(separator)
    *below, first = takewhile(lambda line: line.count(separator) == count, reversed(lines))
    has_number = [any(map(cells.NUMBER.fullmatch, line.split(separator))) for line in (first, *below)]
    return count > 0 and any(has_number) and not has_number[0]
