"""Python's numbers and arrays as reals and arrays of reals. What a double would drop without a word is refused."""

from __future__ import annotations

import math
from numbers import Integral, Rational
from typing import Any

import numpy

from vlad.syntax.data import Array
from vlad.syntax.source import VladError

# Below this, rounding to a double loses only part of a fraction, as reading 0.1 does. `runtime/trampoline.ll` agrees.
WHOLE_NUMBERS_END = 2**53
_SQUARE_OF_THAT = 2.0**106
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__")
# What pandas, Polars and Arrow call the columns of a table, and the items of a column as Python's own numbers.
_COLUMNS = ("iter_columns", "itercolumns")
_ITEMS = ("tolist", "to_list", "to_pylist")

_MISSING_ITEMS = "an array must hold only reals, but this one has missing items; fill or drop them"
_NOT_REALS = {
    "c": "complex numbers",
    "O": "Python objects, as a ragged one does",
    "U": "text",
    "S": "text",
    "M": "dates; subtract a start, and divide by a unit such as numpy.timedelta64(1, 's')",
    "m": "durations; divide them by a unit such as numpy.timedelta64(1, 's')",
}


def real_of(number: Any) -> float:
    """Of a `numbers.Real`."""
    if type(number) is not int and not isinstance(number, numpy.generic):
        refuse_units(number)
    # NumPy would compare one of its integers with a float by rounding it.
    exact = int(number) if isinstance(number, Integral) else number
    try:
        real = float(exact)
    except OverflowError:
        real = math.inf
    if abs(real) >= WHOLE_NUMBERS_END and real != exact:
        raise _not_held(exact, real)
    return real


def is_array_like(given: Any) -> bool:
    return any(hasattr(type(given), protocol) for protocol in _ARRAY_PROTOCOLS)


def array_of(given: Any) -> bool | float | Array:
    """Of anything that NumPy takes for an array. With no axes it is a real or a boolean."""
    array = _of_reals(given) if type(given) is numpy.ndarray else as_ndarray(given)
    if not array.ndim:
        return bool(array) if array.dtype.kind == "b" else real_of(array[()])
    if array.itemsize > 8:
        _refuse_rounded_long_doubles(array)
    reals: Array = numpy.ascontiguousarray(array, numpy.float64)
    # The sum of squares is the quickest way to see that no element is large.
    if array.dtype.kind in "iu" and array.itemsize == 8 and numpy.vdot(reals, reals) >= _SQUARE_OF_THAT:
        _refuse_rounded_integers(array)
    # NumPy spells the format of a buffer otherwise for these, though their type compares equal.
    is_plain = reals.flags.aligned and reals.dtype.byteorder == "="
    return reals if is_plain else reals.astype(numpy.float64)


def as_ndarray(given: Any) -> Any:
    """A plain array of floats, integers or booleans, which says all that `given` does."""
    if type(given) is numpy.ndarray or isinstance(given, numpy.generic):
        return _of_reals(numpy.asarray(given))
    refuse_units(given)
    try:
        array = numpy.asanyarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise VladError(f"cannot read this {type(given).__name__} as an array: {error}") from None
    plain = numpy.asarray(array)
    if not isinstance(given, numpy.ndarray):
        refuse_units(array)
        # A table with a gap or with columns of several types converts itself, and may round or fill as it does.
        if plain.dtype.kind == "O" or (plain.dtype.kind == "f" and not (abs(plain) < WHOLE_NUMBERS_END).all()):
            for column in columns_of(given) or [given]:
                _refuse_lossy_column(column)
        elif plain.dtype.kind != "f" or attribute(given, "iloc") is None:
            for column in columns_of(given) or [given]:
                # pandas casts the NaN of a categorical column to an integer, if the other columns are integers.
                if has_missing_items(column) or (attribute(column, "isna") and column.isna().any()):
                    raise VladError(_MISSING_ITEMS)
    _of_reals(plain)
    if any(not callable(mask := attribute(each, "mask")) and numpy.any(mask) for each in (given, array)):
        raise VladError("an array must hold only reals, but this one has masked items; fill or drop them")
    return plain


def refuse_units(given: Any) -> None:
    """astropy has `unit`, and pint and unyt `units`. xarray wraps them in its `data`, and pandas in its `dtype`."""
    holders = (
        [given] if isinstance(given, numpy.ndarray) else [given, *[attribute(given, a) for a in ("data", "dtype")]]
    )
    for holder in holders:
        for name in "unit", "units":
            unit = attribute(holder, name)
            if unit is not None and not callable(unit) and str(unit) not in ("", "dimensionless"):
                raise VladError(
                    f"vlad has no units, but this {type(given).__name__} is in {unit}; "
                    "convert it to the unit that the program expects, and pass the bare numbers"
                )


def attribute(given: Any, name: str) -> Any:
    """Never through `__getattr__`, by which a table would offer a column of that name."""
    return getattr(given, name, None) if hasattr(type(given), name) or name in getattr(given, "__dict__", ()) else None


def _of_reals(array: Any) -> Any:
    if array.dtype.kind not in "fiub":
        raise VladError(f"an array must hold reals, but this one holds {_NOT_REALS.get(array.dtype.kind, array.dtype)}")
    return array


def columns_of(given: Any) -> list[Any] | None:
    """None unless it is a data frame."""
    if attribute(given, "iloc") is not None and given.ndim == 2:
        return [column for _, column in given.items()]
    return next((list(columns()) for name in _COLUMNS if (columns := attribute(given, name))), None)


def has_missing_items(column: Any) -> bool:
    """Whether it has gaps that its array does not show as NaN."""
    # pandas' nullable types have a missing value of their own.
    if not isinstance(getattr(attribute(column, "dtype"), "na_value", math.nan), float):
        return bool(column.isna().any())
    # Arrow's array of a dictionary-encoded column has one of the other values in each gap.
    nulls = attribute(column, "null_count")
    if isinstance(nulls, int) and nulls:
        cells = numpy.asarray(column)
        return cells.dtype.kind != "f" or bool(numpy.isnan(cells).sum() < nulls)
    return False


def items_of(column: Any) -> list[Any]:
    """As Python's own objects. There are none if it does not offer them."""
    items = next(filter(None, [attribute(column, name) for name in _ITEMS]), None)
    return items() if items and getattr(column, "ndim", 1) == 1 else []


def _refuse_lossy_column(column: Any) -> None:
    refuse_units(column)
    if has_missing_items(column):
        raise VladError(_MISSING_ITEMS)
    if getattr(attribute(column, "dtype"), "kind", None) != "f":
        for item in items_of(column):
            if type(item) is int:
                real_of(item)


def _refuse_rounded_integers(array: Any) -> None:
    # A double holds an integer just when its odd part is short enough. abs leaves -2^63, which is then right.
    magnitudes = abs(array).astype(numpy.uint64)
    odd_parts = magnitudes // numpy.maximum(magnitudes & -magnitudes, 1)
    for number in array[odd_parts > WHOLE_NUMBERS_END][:1]:
        real_of(number)


def _refuse_rounded_long_doubles(array: Any) -> None:
    with numpy.errstate(over="ignore"):
        reals = array.astype(numpy.float64)
    for number in array[(abs(reals) >= WHOLE_NUMBERS_END) & (reals != array)][:1]:
        real_of(number)


def _not_held(number: Any, real: float) -> VladError:
    if math.isinf(real):
        return VladError("an argument is too large to be a real")
    shown = number if isinstance(number, Rational) else numpy.format_float_positional(number, trim="-")
    return VladError(
        f"a real is a double, which cannot hold {shown} exactly; "
        "subtract an offset first or, if it may be rounded, convert it to a float"
    )
