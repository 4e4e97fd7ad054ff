"""The arguments that `vmap` maps over, where an array of reals does not say all: booleans, and no items at all."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, assert_never

import numpy

from vlad.api.arguments import Unwrap, to_value
from vlad.api.fields import converted, fields_of, maker_of, sequence_like
from vlad.api.reals import as_ndarray, is_array_like
from vlad.api.session import Session
from vlad.driver.fallback import compiler_faults
from vlad.flow.call_pattern import Application, UnknownElements
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, REAL_KIND, Family
from vlad.flow.shapes import Boxed, Shape, Single, Union
from vlad.syntax.data import NIL, Symbol, is_array
from vlad.syntax.source import Obstacle, VladError
from vlad.values.records import Record
from vlad.values.representation import Value

# `%batch-item` in prelude/python.vlad gives #t and #f for the elements of an array that is paired with this.
_BOOLEANS = Symbol("mapped-booleans")
_NO_ITEMS = "vmap has no items, so it must find the shape of a result without calling the procedure, but"


def as_batch(given: Any, axes: int) -> Any:
    """An argument of which so many axes are mapped, with each of its arrays as an `ndarray`."""
    if isinstance(given, list) and not given:
        return numpy.empty((0,) * axes)
    return _with_arrays(given, axes)


def _with_arrays(given: Any, axes: int) -> Any:
    if isinstance(given, list | tuple):
        if _starts_with_real(given):
            return given
        return sequence_like(given, [_with_arrays(part, axes) for part in given])
    if (fields := fields_of(given)) is not None:
        return maker_of(given)(converted(fields, lambda part: _with_arrays(part, axes)))
    if not is_array_like(given):
        return given
    array = as_ndarray(given)
    return (_BOOLEANS, array) if array.dtype.kind == "b" and array.ndim == axes else array


def _starts_with_real(given: Any) -> bool:
    """Such a list is mapped over as an array is."""
    while isinstance(given, list) and given:
        given = given[0]
    return isinstance(given, Real)


def is_plain(given: Any) -> bool:
    """Whether it needs nothing of this module, mapped or not."""
    return type(given) is float or (type(given) is numpy.ndarray and given.size > 0 and given.dtype.kind != "b")


def holds_booleans(batch: Any) -> bool:
    return batch is _BOOLEANS or any(map(holds_booleans, _parts_of(batch)))


def has_no_items(batch: Any, axes: int) -> bool:
    if is_array(batch):
        return 0 in batch.shape[:axes]
    return not _starts_with_real(batch) and any(has_no_items(part, axes) for part in _parts_of(batch))


def _parts_of(batch: Any) -> Iterable[Any]:
    return batch if isinstance(batch, list | tuple) else (fields_of(batch) or {}).values()


def item_of(batch: Any, lengths: list[int]) -> Any:
    """A stand-in for an item, in which only shapes count. The length of each array is added to `lengths`."""
    if isinstance(batch, list) and _starts_with_real(batch):
        batch = numpy.array(batch, float)
    if isinstance(batch, tuple) and batch and batch[0] is _BOOLEANS:
        item = item_of(batch[1], lengths)
        return (_BOOLEANS, item) if item.ndim else True
    if isinstance(batch, list | tuple):
        return sequence_like(batch, [item_of(part, lengths) for part in batch])
    if (fields := fields_of(batch)) is not None:
        return converted(fields, lambda part: item_of(part, lengths))
    if not is_array(batch) or not batch.ndim:
        raise VladError("vmap needs an array, of rank 1 or more, for each mapped argument")
    lengths.append(len(batch))
    return numpy.broadcast_to(0.0, batch.shape[1:])


def stacked(length: int, zeros: Value) -> Value:
    if type(zeros) is tuple:
        return stacked(length, zeros[0]), stacked(length, zeros[1])
    if type(zeros) is Record:
        return Record(zeros.names, stacked(length, zeros.values))
    return zeros if zeros is NIL else numpy.zeros((length, *numpy.shape(zeros)))


def zero_result(session: Session, procedure: Value, arguments: tuple[Any, ...], unwrap: Unwrap) -> Value:
    """Zeros in the shape of a call's result, whatever the elements of its arrays are.

    Flow analysis finds it. A call on made-up items might fail, print or never end.
    """

    def pattern_of(given: Any) -> Any:
        return UnknownElements(given.shape) if type(given) is numpy.ndarray else unwrap(given)

    application = Application(procedure, to_value(arguments, pattern_of))
    try:
        with compiler_faults():
            from vlad.compiler.pipeline import Compiler

            result = Compiler(session.environment).lower(application).analysed.result
    except Obstacle as obstacle:
        raise VladError(f"{_NO_ITEMS} {obstacle.message}", obstacle.span) from None
    if result is None:
        raise VladError(f"{_NO_ITEMS} it fails on every item of that shape")
    return _zeros(result)


def _zeros(shape: Shape) -> Value:
    match shape:
        case Union() | Boxed():
            raise VladError(f"{_NO_ITEMS} that depends on the item")
        case Single() if shape.kind is PAIR_KIND:
            return _zeros(shape.parts[0]), _zeros(shape.parts[1])
        case Single() if shape.kind.family is Family.RECORD:
            return Record.of(dict(zip(shape.kind.payload, map(_zeros, shape.parts), strict=True)))
        case Single() if shape.kind.family is Family.ARRAY:
            # A length that depends on the item is 0, as there is none.
            lengths = [part.value.value if isinstance(part, Single) and part.value else 0 for part in shape.parts[1:]]
            return numpy.zeros(lengths)
        case Single() if shape.kind in (REAL_KIND, NIL_KIND):
            return 0.0 if shape.kind is REAL_KIND else NIL
        case Single():
            raise VladError("vmap needs results that are made of reals and arrays")
        case _:
            assert_never(shape)
