"""The CSV files that compiled code may ask for, read when building.

A program cannot make a string, so the shape of a request lists every path and column that it can be.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

from vlad.flow.kinds import FALSE_KIND, PAIR_KIND, Family, Kind
from vlad.flow.lattice import as_boxed
from vlad.flow.shapes import Boxed, Shape, part_of
from vlad.ir.heap_layout import Pool
from vlad.syntax.source import Span, VladError
from vlad.values.csv_files import read_table


class Snapshot(NamedTuple):
    """An array in the pool, or else the error of reading it."""

    ref: int = 0
    lengths: tuple[int, ...] = ()
    problem: str | None = None


class Snapshots:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.taken: dict[tuple[Kind, Kind], Snapshot] = {}

    def take(self, request: Shape, rank: int, span: Span) -> None:
        """`request` is the list of a path and a column.

        Some pairs of them may never occur, so building fails only if no pair can be read.
        """
        first = as_boxed(request)
        second = part_of(first, PAIR_KIND, 1)
        pairs = list(product(_strings(first), _strings(second) if rank == 1 else [FALSE_KIND]))
        for path, column in pairs:
            if (path, column) not in self.taken:
                self.taken[path, column] = self._read(path.payload, column.payload if rank == 1 else None)
        problems = [problem for pair in pairs if (problem := self.taken[pair].problem) is not None]
        if problems and len(problems) == len(pairs):
            raise VladError(problems[0], span)

    def _read(self, path: str, column: str | None) -> Snapshot:
        try:
            table = read_table(path, column)
        except VladError as error:
            return Snapshot(problem=error.message)
        return Snapshot(self._pool.add_array(table.tobytes()), table.shape)


def _strings(pair: Boxed) -> list[Kind]:
    """The strings that the car of this pair may be."""
    kinds = part_of(pair, PAIR_KIND, 0).kinds
    return [kind for kind in kinds if kind.family is Family.DISCRETE and isinstance(kind.payload, str)]
