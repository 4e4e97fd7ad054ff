"""`vlad.record`, for what has names but is passed as a tuple or an array. No library of data frames is imported."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy

from vlad.api.fields import converted, fields_of, named
from vlad.api.reals import array_of, attribute, columns_of
from vlad.syntax.source import VladError


def record(x: Any) -> dict[str, Any]:
    """A `dict` of the fields of a named tuple, or of the columns of a data frame as `read-table` would give them."""
    if isinstance(x, tuple) and hasattr(x, "_asdict"):
        return named(x._asdict().items())
    if (fields := fields_of(x)) is not None:
        return fields
    if isinstance(x, Mapping) or (attribute(x, "iloc") is not None and x.ndim == 1):
        return named(x.items())
    return converted(named(_named_columns(x)), _numbers_or_text)


def _named_columns(table: Any) -> list[tuple[Any, Any]]:
    if isinstance(table, numpy.ndarray | numpy.void) and table.dtype.names:
        return [(name, table[name]) for name in table.dtype.names]
    # Arrow's `columns` are the columns themselves.
    for names in attribute(table, "column_names"), attribute(table, "columns"):
        if names is not None and (columns := columns_of(table)) is not None:
            return list(zip(names, columns, strict=True))
    raise VladError(f"record needs a named tuple, a data frame or a mapping, but got a {type(table).__name__}")


def _numbers_or_text(column: Any) -> Any:
    cells = numpy.asanyarray(column)
    if cells.dtype.kind not in "OUT" or cells.ndim > 1:
        return array_of(column)
    if not cells.ndim:
        return cells.item()
    texts = cells.tolist()
    gaps = column.isna().tolist() if attribute(column, "isna") else [text is None for text in texts]
    texts = [None if is_gap else text for text, is_gap in zip(texts, gaps, strict=True)]
    if not all(text is None or isinstance(text, str) for text in texts):
        return array_of(column)
    levels = sorted(set(texts) - {None})
    codes = {level: code for code, level in enumerate(levels)}
    return {"codes": numpy.array([codes.get(text, math.nan) for text in texts], numpy.float64), "levels": levels}
