"""The CSV files that compiled code may ask for, read when building.

A program cannot make a string, so the shape of a request lists every path and column that it can be.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from vlad.flow.kinds import FALSE_KIND, NIL_KIND, PAIR_KIND, Family, Kind
from vlad.flow.lattice import as_boxed
from vlad.flow.shapes import Boxed, Shape, part_of
from vlad.ir.assumptions import Schema
from vlad.ir.heap_layout import Pool
from vlad.syntax.data import Array
from vlad.syntax.source import Span, VladError
from vlad.values.csv.reading import csv_file


class Snapshot(NamedTuple):
    """An array in the pool, or else the error of reading it."""

    ref: int = 0
    lengths: tuple[int, ...] = ()
    problem: str | None = None


class Snapshots:
    """Each is `taken` for a path and a column, which is #f for `read-csv` and () for `read-table`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.taken: dict[tuple[Kind, Kind], Snapshot] = {}
        self.written: dict[str, Span] = {}  # by real path
        self._schemas: dict[Kind, Schema] = {}

    def take(self, request: Shape, rank: int, span: Span) -> None:
        """`request` is the list of a path and a column.

        Some pairs of them may never occur, so building fails only if no pair can be read.
        """
        first = as_boxed(request)
        second = part_of(first, PAIR_KIND, 1)
        self._take(list(product(_strings(first), _strings(second) if rank == 1 else [FALSE_KIND])), span)

    def take_fields(self, request: Shape, schemas: Sequence[Schema], span: Span) -> None:
        """`request` is the list of one path, and the code was made for `schemas`."""
        (path,) = _strings(as_boxed(request))
        self._take([(path, NIL_KIND)], span)
        if any(schema != self._schemas[path] for schema in schemas):
            raise VladError(f"{path.payload} changed while it was being read; build again", span)

    def note_written(self, request: Shape, span: Span) -> None:
        """`request` is a list that starts with a path."""
        for path in _strings(as_boxed(request)):
            if "\0" not in path.payload:
                self.written.setdefault(os.path.realpath(path.payload), span)

    def refuse_written(self, paths: Iterable[str]) -> None:
        """Of those that are read."""
        for path in paths:
            if "\0" not in path and (span := self.written.get(os.path.realpath(path))):
                problem = f"cannot build this: it writes {path} and also reads it, but a file is read when building"
                raise VladError(f"{problem}; write to another file, or use vlad run", span)

    def _take(self, pairs: list[tuple[Kind, Kind]], span: Span) -> None:
        self.refuse_written([path.payload for path, _ in pairs])
        for pair in pairs:
            if pair not in self.taken:
                try:
                    array = self._read(*pair)
                    self.taken[pair] = Snapshot(self._pool.add_array(array.tobytes()), array.shape)
                except VladError as error:
                    self.taken[pair] = Snapshot(problem=error.message)
        problems = [problem for pair in pairs if (problem := self.taken[pair].problem) is not None]
        if problems and len(problems) == len(pairs):
            raise VladError(problems[0], span)

    def _read(self, path: Kind, column: Kind) -> Array:
        file = csv_file(path.payload)
        if column is not NIL_KIND:
            return file.reals(None if column is FALSE_KIND else column.payload)
        self._schemas[path] = Schema(path.payload, file.fields().fields)
        return file.fields().matrix


def _strings(pair: Boxed) -> list[Kind]:
    """The strings that the car of this pair may be."""
    kinds = part_of(pair, PAIR_KIND, 0).kinds
    return [kind for kind in kinds if kind.family is Family.DISCRETE and isinstance(kind.payload, str)]
