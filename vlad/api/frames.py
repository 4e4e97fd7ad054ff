"""`vlad.record`, for what has names but is passed as a tuple or an array. No library of data frames is imported."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy

from vlad.api.fields import converted, fields_of, named
from vlad.api.reals import array_of, attribute, columns_of, has_missing_items, items_of, real_of, refuse_units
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
    if not cells.ndim and cells.dtype.kind in "OUT":
        return cells.item()
    if cells.ndim != 1 or cells.dtype.kind not in "OUTfiub" or numpy.ma.isMaskedArray(cells):
        return array_of(column)
    if cells.dtype.kind in "fiub" and not has_missing_items(column):
        return array_of(column)
    items = _items(column, cells)
    kinds = {type(item): item for item in items if item is not None}
    are_reals = [issubclass(kind, Real | numpy.bool_) and not issubclass(kind, numpy.timedelta64) for kind in kinds]
    if all(are_reals) and (kinds or cells.dtype.kind in "fiub"):
        refuse_units(column)
        return numpy.array([math.nan if item is None else real_of(item) for item in items], numpy.float64)
    if not all(issubclass(kind, str) for kind in kinds):
        found = " and ".join([f"the {kind.__name__} {reprlib.repr(item)}" for kind, item in kinds.items()])
        raise VladError(f"a column must hold only reals or only text, but this one holds {found}")
    levels = sorted(set(items) - {None})
    codes = {level: code for code, level in enumerate(levels)}
    return {"codes": numpy.array([codes.get(text, math.nan) for text in items], numpy.float64), "levels": levels}


def _items(column: Any, cells: Any) -> list[Any]:
    """With None for a gap. They are asked of the column, whose array may have filled or rounded them."""
    items = items_of(column) or cells.tolist()
    gaps = column.isna().tolist() if attribute(column, "isna") else [_is_nan(item) for item in items]
    return [None if is_gap else item for item, is_gap in zip(items, gaps, strict=True)]


def _is_nan(item: Any) -> bool:
    return isinstance(item, float) and math.isnan(item)
