"""Python objects as VLAD values."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy

from vlad.api.fields import converted, fields_of
from vlad.api.reals import WHOLE_NUMBERS_END, array_of, is_array_like, real_of, refuse_units
from vlad.syntax.data import NIL, VOID, Symbol, packed
from vlad.syntax.source import VladError
from vlad.values.records import Record
from vlad.values.representation import Value

# Gives the value of a `Procedure`, and None for anything else.
Unwrap: TypeAlias = Callable[[Any], Value]

_SHORT_FLOATS = {float, numpy.float64, numpy.float32}


def to_value(given: Any, unwrap: Unwrap, copying: bool = False) -> Value:
    if isinstance(given, list):
        return packed([*[item if type(item) is float else to_value(item, unwrap, copying) for item in given], NIL])
    if isinstance(given, tuple):
        return packed([to_value(item, unwrap, copying) for item in given])
    if (fields := fields_of(given)) is not None:
        return Record.of(converted(fields, lambda part: to_value(part, unwrap, copying)))
    value = unwrap(given) or datum(given)
    return value.copy() if copying and isinstance(value, numpy.ndarray) else value


def datum(given: Any) -> Value:
    """The value of an object that is no list, tuple, record or procedure."""
    if type(given) in _SHORT_FLOATS or (type(given) is int and -WHOLE_NUMBERS_END <= given <= WHOLE_NUMBERS_END):
        return float(given)
    if type(given) is numpy.ndarray:
        return array_of(given)
    if isinstance(given, bool | numpy.bool_):
        return bool(given)
    if isinstance(given, Real) and not isinstance(given, numpy.timedelta64):
        return real_of(given)
    if isinstance(given, str):
        return str(given)
    if given is None:
        return VOID
    if isinstance(given, Symbol):
        return given
    if is_array_like(given):
        return array_of(given)
    refuse_units(given)
    raise VladError(_unfit(given))


def _unfit(given: Any) -> str:
    shown = f"the {type(given).__name__} {reprlib.repr(given)}"
    if isinstance(given, complex):
        return f"the only numbers are reals, but an argument is {shown}"
    if callable(given):
        return f"a procedure must be written in VLAD, but an argument is {shown}"
    kinds = "a real, an array, a list, a tuple, a dict, a dataclass, a string, a bool or a procedure"
    return f"an argument must be {kinds}, but is {shown}"
