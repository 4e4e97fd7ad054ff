"""Tells the titles and the header of a sheet from its data, by its first rows."""

from __future__ import annotations

import re
from collections import Counter
from itertools import takewhile
from typing import Final, NamedTuple

from vlad.values.csv import cells
from vlad.values.csv.sheets import Row

# What other programs write for a value that they lack. A row of these is bad data, not a title or a header.
_LACKING: Final = re.compile(r"null|none|missing|[-–—?.]+|#[A-Z/0]+[!?]?", re.IGNORECASE)
_YEAR: Final = re.compile(r"[12][0-9]{3}")


class Heading(NamedTuple):
    """The rows before `start` are titles and, if there is one, the header. The table is `width` columns wide."""

    start: int
    has_header: bool
    width: int


def heading_of(rows: list[Row], wanted: str | None = None) -> Heading:
    """A row that holds numbers is data, unless it has the name that is `wanted`."""
    width, is_all_text = _usual_width(rows), not any(map(_has_number, rows))
    header: int | None = None
    for index, row in enumerate(rows):
        if not _has_words(row):
            break
        if row.extent < width:
            continue
        if wanted is not None and places_of(wanted, row.cells) and (header is None or not _has_number(row)):
            return _headed(rows, index)
        if _has_number(row):
            break
        # A second row of words is data, unless the first was a remark, or a title as its width or a blank row shows.
        is_below_title = header is not None and not is_all_text and not any(map(_is_gap, filter(None, row.cells)))
        if (
            header is None
            or cells.REMARK.match(rows[header].cells[0])
            or (is_below_title and (_is_set_off(rows[index:]) or row.extent > rows[header].extent))
        ):
            header = index
    if header is not None:
        return _headed(rows, header)
    # With no header to end the titles, only a lone cell of words is surely one.
    titles = len(list(takewhile(lambda row: _has_words(row) and sum(map(bool, row.cells)) == 1, rows)))
    return Heading(titles, False, width)


def heading_with_names(rows: list[Row]) -> Heading:
    """For a reader that wants every name: a row with numbers is the header too, if it is plainly no data."""
    heading = heading_of(rows)
    if heading.has_header or not (data := rows[heading.start :]) or data[0].extent < heading.width:
        return heading
    first, numbers = data[0].cells, list(filter(cells.NUMBER.fullmatch, data[0].cells))
    # As pandas writes a frame whose columns have no names.
    if len(first) > 2 and first == ["", *map(str, range(len(first) - 1))]:
        return _headed(rows, heading.start)
    words = [place for place, cell in enumerate(first) if cells.is_words(cell)]
    has_years = len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers))
    heads_numbers = any(
        all(place < len(row.cells) and not cells.is_words(row.cells[place]) for row in data[1:]) for place in words
    )
    is_header = words and (not numbers or has_years or (heads_numbers and _has_words(data[0])))
    return _headed(rows, heading.start) if is_header else heading


def places_of(name: str, header: list[str]) -> list[int]:
    names, name = [cells.unescaped(cell) for cell in header], name.strip()
    exact = [place for place, each in enumerate(names) if name in (each, header[place])]
    return exact or [place for place, each in enumerate(names) if each.casefold() == name.casefold()]


def is_like_a_header(row: Row) -> bool:
    return _has_words(row) and not _has_number(row)


def _headed(rows: list[Row], header: int) -> Heading:
    return Heading(header + 1, True, rows[header].extent)


def _is_set_off(rows: list[Row]) -> bool:
    """Whether the first follows a blank row that means something.

    On Windows, Python's `csv` often puts one after every row. Then only words over numbers throughout are a header.
    """
    first, *below = rows
    is_double_spaced = all(row.follows_blank for row in below)
    return first.follows_blank and not (is_double_spaced and any(map(_has_words, below)))


def _usual_width(rows: list[Row]) -> int:
    """The commonest extent of the rows of data. With no rows above them, the empty cells at their ends count too."""
    data = [row for row in rows if _has_number(row)] or rows
    extents = Counter([row.extent for row in data])
    headed = {row.extent for row in takewhile(is_like_a_header, rows)}
    usual = max(extents, key=lambda extent: (extents[extent], extent in headed, extent), default=0)
    lengths = {len(row.cells) for row in data}
    return max(extents, default=0) if len(lengths) == 1 and usual not in headed else usual


def _has_number(row: Row) -> bool:
    return any(map(cells.NUMBER.fullmatch, row.cells))


def _is_gap(cell: str) -> bool:
    return not cells.is_words(cell) or _LACKING.fullmatch(cell) is not None


def _has_words(row: Row) -> bool:
    return not all(map(_is_gap, row.cells))
