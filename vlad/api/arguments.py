"""Python objects as VLAD values."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy

from vlad.syntax.data import NIL, VOID, Array, Symbol, packed
from vlad.syntax.source import VladError
from vlad.values.representation import Value

# Gives the value of a `Procedure`, and None for anything else.
Unwrap: TypeAlias = Callable[[Any], Value]

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__")


def to_value(given: Any, unwrap: Unwrap, copying: bool = False) -> Value:
    if isinstance(given, list):
        return packed([*[item if type(item) is float else to_value(item, unwrap, copying) for item in given], NIL])
    if isinstance(given, tuple):
        return packed([to_value(item, unwrap, copying) for item in given])
    value = unwrap(given) or datum(given)
    return value.copy() if copying and isinstance(value, numpy.ndarray) else value


def datum(given: Any) -> Value:
    """The value of an object that is no list, tuple or procedure."""
    if isinstance(given, float):
        return float(given)
    if type(given) is numpy.ndarray:
        return _array(given)
    if isinstance(given, bool | numpy.bool_):
        return bool(given)
    if isinstance(given, Real) and not isinstance(given, numpy.timedelta64):
        try:
            return float(given)
        except OverflowError:
            raise VladError("an argument is too large to be a real") from None
    if isinstance(given, str):
        return str(given)
    if given is None:
        return VOID
    if isinstance(given, Symbol):
        return given
    if any(hasattr(type(given), protocol) for protocol in _ARRAY_PROTOCOLS):
        return _array(_as_ndarray(given))
    raise VladError(_unfit(given))


def _as_ndarray(given: Any) -> Any:
    if type(given).__module__.startswith("numpy.ma") and numpy.ma.is_masked(given):
        raise VladError("an array must hold only reals, but this one has masked items; fill or drop them")
    try:
        return numpy.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise VladError(f"cannot read this {type(given).__name__} as an array: {error}") from None


def _array(given: Any) -> float | Array:
    if given.dtype.kind not in "fiub":
        found = {"c": "complex numbers", "O": "Python objects, as a ragged one does", "U": "text", "S": "text"}
        raise VladError(f"an array must hold reals, but this one holds {found.get(given.dtype.kind, given.dtype)}")
    if not given.ndim:
        return float(given)
    array: Array = numpy.ascontiguousarray(given, numpy.float64)
    # NumPy spells the format of a buffer otherwise for these, though their type compares equal.
    is_plain = array.flags.aligned and array.dtype.byteorder == "="
    return array if is_plain else array.astype(numpy.float64)


def _unfit(given: Any) -> str:
    shown = f"the {type(given).__name__} {reprlib.repr(given)}"
    if isinstance(given, complex):
        return f"the only numbers are reals, but an argument is {shown}"
    if callable(given):
        return f"a procedure must be written in VLAD, but an argument is {shown}"
    return f"an argument must be a real, an array, a list, a tuple, a string, a bool or a procedure, but is {shown}"
