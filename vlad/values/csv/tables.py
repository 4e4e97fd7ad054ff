"""The data of a sheet, as a matrix, as one vector, or as columns of numbers and of text.

Where a file could mean two things it is refused, with the line at fault: no row is dropped, and no cell is guessed at.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Final, NamedTuple

import numpy as np

from vlad.syntax.data import NIL, Array, packed
from vlad.syntax.source import VladError
from vlad.values.csv import cells
from vlad.values.csv.columns import EDGE, Column, Text
from vlad.values.csv.headers import Heading, is_like_a_header, places_of
from vlad.values.csv.sheets import Block, Row, Sheet
from vlad.values.printer import show_briefly
from vlad.values.records import Record
from vlad.values.representation import Value

_TOTAL: Final = re.compile(
    r"(?:(?:grand )?total[es]?|total général|totaal|sum(?:a|ma|me)?|somm?[ae]|gesamt(?:summe|ergebnis)?):?",
    re.IGNORECASE,
)


class Field(NamedTuple):
    """A column of numbers has no `levels`."""

    name: str
    levels: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Fields:
    """Sorted by name, with a row of `matrix` for each. With no header there are none, and `matrix` is as written."""

    fields: tuple[Field, ...]
    matrix: Array

    @cached_property
    def value(self) -> Value:
        """What `read-table` gives."""
        columns = {
            name: row if levels is None else Record.of({"codes": row, "levels": packed([*levels, NIL])})
            for (name, levels), row in zip(self.fields, self.matrix, strict=False)
        }
        return Record.of(columns) if columns else self.matrix


class Table:
    """Each array that it gives is made once, and cannot be written to."""

    def __init__(self, sheet: Sheet, first_rows: list[Row], heading: Heading) -> None:
        self._path, self._separator, self._width = sheet.path, sheet.separator, heading.width
        self._above = first_rows[heading.start - 1] if heading.start else None
        self._header = self._above if heading.has_header else None
        self._first_row = next(iter(first_rows[heading.start :]), None)
        self._reals: dict[int, Array] = {}
        self._lines: list[Sequence[int]] = []
        pieces = [[""] for _ in range(self._width)]
        if self._header is None and self._first_row and is_like_a_header(self._first_row):
            self._refuse_short_header(self._first_row)
        if self._header is None and self._above and self._separator == "," and self._width == 2:
            self._refuse_split_numbers(first_rows[heading.start :])
        for block in self._blocks(sheet.body(self._above.end if self._above else 0, self._width)):
            self._lines.append(block.lines)
            for joined, column in zip(pieces, block.columns, strict=True):
                joined.append(EDGE.join(column))
        self._columns = [Column(EDGE.join([*joined, ""])) for joined in pieces]
        self._length = sum(map(len, self._lines))

    def _blocks(self, body: Iterator[Block | list[Row]]) -> Iterator[Block]:
        for part in body:
            if isinstance(part, Block):
                yield part
            else:
                yield Block([row.line for row in part], list(zip(*map(self._cells_of, part), strict=True)))

    def _cells_of(self, row: Row) -> list[str]:
        count = len(row.cells)
        if count < self._width or (count > self._width and row.extent > self._width):
            problem = f"the table has {self._width} column{'s' * (self._width > 1)}, but this row has {count}"
            if count > self._width and self._separator == ",":
                problem += "; is there a decimal comma, or a comma between thousands?"
            raise self._fault(row.line, min(count, self._width), problem)
        return row.cells[: self._width]

    def _refuse_short_header(self, row: Row) -> None:
        if row.extent < self._width:
            problem = f"the header is short: it has {row.extent} names, but the rows have {self._width} cells"
            remedy = "name each column, or start the header with a separator if the first column has the rows' names"
            if self._separator == ",":
                remedy += "; or is there a decimal comma?"
            raise self._fault(row.line, row.extent, f"{problem}; {remedy}")

    def _refuse_split_numbers(self, rows: list[Row]) -> None:
        """One name over 1,5 and 2,25 may be the header of one column, or the title of two."""
        if rows and all(cells.NUMBER.fullmatch(",".join(row.cells)) for row in rows):
            row = next(row for row in rows if row.extent == 2)
            raise VladError(
                f"{self._path}, line {row.line}: {','.join(row.cells)} could be two columns, or one with a decimal"
                " comma; write decimal points, or give each column a header"
            )

    # What a program may ask for

    @cached_property
    def matrix(self) -> Array:
        """Of all the columns, which must be numbers throughout."""
        return _frozen(np.stack(self._finite(self._places_in_use()), axis=1))

    def vector(self, name: str) -> Array:
        self._require_rows()
        header = self._require_header(f"no column is named {show_briefly(name)}", "use read-csv")
        if len(found := places_of(name, header)) != 1:
            listed = ", ".join([show_briefly(each) for each in header[:100]]) + ", ..." * (len(header) > 100)
            count = f"{len(found)} columns" if found else "no column"
            raise VladError(f"{self._path} has {count} named {show_briefly(name)}; its headers are {listed}")
        (reals,) = self._finite(found)
        self._refuse_total(found[0])
        return reals

    @cached_property
    def fields(self) -> Fields:
        if self._header is None:
            return Fields((), _frozen(np.stack(self._unnamed(), axis=1)))
        named = sorted(self._names(self._header).items())
        columns = [self._numbers_or_text(place) for _, place in named]
        levels = [column.levels if isinstance(column, Text) else None for column in columns]
        matrix = np.stack([column.codes if isinstance(column, Text) else column for column in columns])
        return Fields(tuple(map(Field, dict(named), levels)), _frozen(matrix))

    # Names

    def _require_rows(self) -> None:
        if not self._length:
            raise VladError(f"{self._path} has no rows of data")

    def _require_header(self, consequence: str, remedy: str) -> list[str]:
        if self._header is not None:
            return self._header.cells[: self._width]
        self._refuse_lone_name()
        place = f"{self._path}, line {self._line(0)}"
        raise VladError(f"{place}: this is data, and the file has no header, so {consequence}; {remedy}")

    def _refuse_lone_name(self) -> None:
        """Where a header is expected, one word just above two columns is more likely that than a title."""
        if self._above and self._width == 2 and self._line(0) == self._above.line + 1:
            self._refuse_short_header(self._above)

    def _names(self, header: Row) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, cell in enumerate(header.cells[: self._width]):
            if cell or not self._columns[place].is_empty():
                name = cells.unescaped(cell) if cell else f"column-{place + 1}"
                if places.setdefault(name, place) != place:
                    problem = f"column {places[name] + 1} has this name too; give each column its own"
                    raise self._fault(header.line, place, problem)
        return places

    def _places_in_use(self) -> list[int]:
        """A sheet that did not start in its first column has empty ones on the left."""
        self._require_rows()
        names = self._header.cells if self._header else [""] * self._width
        used = (place for place, column in enumerate(self._columns) if names[place] or not column.is_empty())
        return list(range(next(used, 0), self._width))

    # Cells

    def _finite(self, places: list[int]) -> list[Array]:
        columns = [self._leading_reals(place) for place in places]
        faults = [
            (len(reals) if (finite := np.isfinite(reals)).all() else int(finite.argmin()), place)
            for reals, place in zip(columns, places, strict=True)
        ]
        row, place = min(faults)
        if row < self._length:
            is_gap = row < len(self._reals[place])
            raise self._bad_cell(row, place, "; read-table takes a file with such cells" * is_gap)
        return columns

    def _unnamed(self) -> list[Array]:
        places = self._places_in_use()
        self._refuse_lone_name()
        columns = [self._numbers_or_text(place) for place in places]
        if any(isinstance(column, Text) for column in columns):
            self._require_header("its text has no name", "add one, with ' before each name that is a number")
        return [self._leading_reals(place) for place in places]

    def _numbers_or_text(self, place: int) -> Array | Text:
        reals, column = self._leading_reals(place), self._columns[place]
        if len(reals) == self._length:
            self._refuse_total(place)
            return reals
        if column.is_garbled() or (text := column.text()) is None:
            row = len(reals)
            is_word = cells.is_words(column.cell(row)) and not column.is_garbled()
            is_remark = self._width > 1 and not any(cells.NUMBER.fullmatch(each.cell(row)) for each in self._columns)
            advice = ", as most of its column is; write NA for a gap"
            advice += ", or remove this row if it is units, a remark or another header" * is_remark
            raise self._bad_cell(row, place, advice * is_word)
        return text

    def _leading_reals(self, place: int) -> Array:
        if place not in self._reals:
            self._reals[place] = _frozen(self._columns[place].reals(self._decimal_mark(place)))
        return self._reals[place]

    def _decimal_mark(self, place: int) -> str:
        """What the column shows beyond doubt, or else the table, or else what goes with the separator."""
        column = self._columns[place]
        if "," not in column.joined and not ("." in column.joined and self._may_have_decimal_commas):
            return "."
        return column.sure_mark or self._sure_mark or ("," if self._separator == ";" else ".")

    @cached_property
    def _sure_mark(self) -> str | None:
        return next(filter(None, (column.sure_mark for column in self._columns)), None)

    @cached_property
    def _may_have_decimal_commas(self) -> bool:
        return self._separator == ";" or any("," in column.joined for column in self._columns)

    def _refuse_total(self, place: int) -> None:
        """The label of a last row of totals is in another column, so nothing else would stop it passing for data."""
        if not (self._ends_in_total or self._ends_without_label):
            return
        reals = self._leading_reals(place)
        with np.errstate(all="ignore"):
            total = np.nansum(above := reals[:-1])
        # With no label the sum must be exact, and of too many terms to be chance.
        if (
            math.isclose(reals[-1], total, rel_tol=0.01)
            if self._ends_in_total
            else math.isclose(reals[-1], total) and math.isfinite(total) and np.count_nonzero(above > 0) > 2
        ):
            problem = "this is the total of the rows above, not data; remove the row"
            raise self._fault(self._line(self._length - 1), place, problem)

    @cached_property
    def _ends_in_total(self) -> bool:
        return any(_TOTAL.fullmatch(column.last_cell()) for column in self._columns)

    @cached_property
    def _ends_without_label(self) -> bool:
        """Whether the first column, being text, is empty in the last row."""
        labels = self._columns[0]
        return self._length > 0 and not labels.last_cell() and cells.is_words(labels.cell(0))

    # Messages

    def _bad_cell(self, row: int, place: int, advice: str) -> VladError:
        cell = self._columns[place].cell(row)
        shown, mark = show_briefly(cell), self._decimal_mark(place)
        if not cell:
            problem = f"the cell is empty{advice}"
        elif not cells.NUMBER.fullmatch(cell):
            if cells.GARBLED_NUMBER.fullmatch(cell):
                advice = "; write no mark between thousands, and commas or tabs between cells"
            problem = f"{shown} is not a number{advice}"
        elif ("." if mark == "," else ",") in cell and not self._sure_mark:
            remedy = f"write no mark between thousands or, if it is a decimal mark, write {cell}0"
            problem = f"{shown} is unclear, since its mark may set off the thousands; {remedy}"
        elif ("." if mark == "," else ",") in cell:
            remedy = "write one mark, and none between thousands"
            problem = f"{shown} is unclear, since its column seems to have {mark} as the decimal mark; {remedy}"
        else:
            problem = f"{shown} is too large for a real"
        return self._fault(self._line(row), place, problem)

    def _line(self, row: int) -> int:
        return next(islice(chain.from_iterable(self._lines), row, None))

    def _fault(self, line: int, place: int, problem: str) -> VladError:
        name = self._header.cells[place] if self._header is not None and place < self._width else ""
        named = f" ({show_briefly(name)})" if name else ""
        return VladError(f"{self._path}, line {line}, column {place + 1}{named}: {problem}")


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
