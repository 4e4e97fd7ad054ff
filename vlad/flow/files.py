"""The compiler's handlers of the primitives that read and write CSV files.

A file's numbers always come at run time. But the names of its columns, and the levels of those of text, are part of the
shape of what `read-table` gives. So the code is made for the `Schema` that the file has now, and for any that an
earlier run has met. The host says which of them it finds, and deoptimises if it finds another.
"""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial

from vlad.flow.array_view import ArrayView, generated
from vlad.flow.constants import Constants
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.places import Place
from vlad.flow.values import NIL, VOID, Known, Node, Value, packed, tag_of
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.assumptions import Schema
from vlad.syntax import data
from vlad.syntax.source import VladError
from vlad.values import messages


def read_csv(emitter: Emitter, at: Place, path: Value, column: Value) -> Value:
    def read(rank: int) -> Value:
        buffer, *lengths = emitter.effect(at, Action.TABLE, packed([path, column, NIL]), results=ir.array_types(rank))
        return emitter.array(buffer, lengths)

    return emitter.branch(tag_of(column), lambda: read(1), lambda: read(2))


def write_csv(emitter: Emitter, at: Place, path: Value, table: Value) -> Value:
    emitter.effect(at, Action.WRITE_CSV, packed([path, table, NIL]))
    return VOID


def read_table(emitter: Emitter, at: Place, path: Value) -> Value:
    paths = [kind for kind in emitter.possible(path) if isinstance(kind.payload, str) and not kind.is_procedure]
    return emitter.dispatch(path, partial(_read_table, emitter, at), paths or unreachable())


def _read_table(emitter: Emitter, at: Place, path: Known) -> Value:
    schemas = _schemas(emitter, path.kind.payload)
    results = [*ir.array_types(2), ir.INT]
    buffer, *lengths, found = emitter.effect(at, Action.FIELDS, packed([path, NIL]), schemas, results=results)
    if not schemas:
        # The host has failed or deoptimised by now, unless it is that of a built program.
        emitter.fail(at, messages.verbatim, f"cannot read {path.kind.payload}: it was not a plain file when building")

    def among(index: int) -> Value:
        table = partial(_table, emitter, schemas[index], ArrayView(buffer, tuple(lengths)))
        if index + 1 == len(schemas):
            return table()
        return emitter.branch(
            emitter.code.op("ieq", found, ir.constant(ir.INT, index)), table, lambda: among(index + 1)
        )

    return among(0)


def _schemas(emitter: Emitter, path: str) -> tuple[Schema, ...]:
    from vlad.values.csv.reading import csv_file

    schemas = {each for each in emitter.disabled if isinstance(each, Schema) and each.path == path}
    # To look at a pipe would be to empty it. An error is left to the run, which may never get here.
    if os.path.isfile(path):
        with suppress(VladError):
            schemas.add(Schema(path, csv_file(path).fields().fields))
    return tuple(sorted(schemas, key=repr) if len(schemas) > 1 else schemas)


def _table(emitter: Emitter, schema: Schema, matrix: ArrayView) -> Value:
    code, constants = emitter.code, Constants(emitter)

    def column(row: int, levels: tuple[str, ...] | None) -> Value:
        index = ir.constant(ir.INT, row)
        vector = generated(code, matrix.lengths[1:], lambda at: matrix.at(code, (index, *at))).value(emitter)
        if levels is None:
            return vector
        return Node(
            emitter.kinds.record(("codes", "levels")), (vector, constants.value(data.packed([*levels, data.NIL])))
        )

    if not schema.fields:
        return matrix.value(emitter)
    columns = tuple([column(row, levels) for row, (_, levels) in enumerate(schema.fields)])
    return Node(emitter.kinds.record(tuple([name for name, _ in schema.fields])), columns)
