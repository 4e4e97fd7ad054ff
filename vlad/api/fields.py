"""The Python objects that are records: a `dict` whose keys are strings, and a dataclass."""

from __future__ import annotations

import dataclasses
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

from vlad.api.reals import is_array_like
from vlad.syntax.source import VladError

Fields: TypeAlias = dict[str, Any]


def fields_of(given: Any) -> Fields | None:
    """In the object's own order. None if it is no record."""
    if isinstance(given, dict):
        return named(given.items())
    if not hasattr(type(given), "__dataclass_fields__") or isinstance(given, Real | str) or is_array_like(given):
        return None
    try:
        return {field.name: getattr(given, field.name) for field in dataclasses.fields(given)}
    except AttributeError as error:
        raise VladError(f"the field {error.name} of this {type(given).__name__} has no value") from None


def named(items: Iterable[tuple[Any, Any]]) -> Fields:
    fields = {}
    for name, part in items:
        if not isinstance(name, str):
            shown = f"the {type(name).__name__} {reprlib.repr(name)}"
            raise VladError(f"the names of a record's fields must be strings, but one is {shown}")
        # `str` would give an enumeration's member as `Class.NAME`.
        if (name := str.__str__(name)) in fields:
            raise VladError(f"a record cannot have two fields named {name}")
        fields[name] = part
    return fields


def converted(fields: Fields, convert: Callable[[Any], Any]) -> Fields:
    """An error names the field that is at fault."""
    results = {}
    for name, part in fields.items():
        try:
            results[name] = convert(part)
        except VladError as error:
            if type(error) is not VladError:
                raise
            raise VladError(f"in the field {name}, {error.message}") from None
    return results


def maker_of(like: Any) -> Callable[[Fields], Any]:
    """What makes a record of the same type from its fields."""
    if type(like) is dict:
        return dict
    if isinstance(like, defaultdict):
        return partial(_dict_of_type, partial(type(like), like.default_factory))
    return partial(_dict_of_type if isinstance(like, dict) else _dataclass_of_type, type(like))


def sequence_like(like: list[Any] | tuple[Any, ...], items: list[Any]) -> Any:
    """A list, a tuple or a named tuple."""
    if isinstance(like, list):
        return items
    return tuple.__new__(type(like), items) if hasattr(like, "_asdict") else tuple(items)


def _dict_of_type(make: Callable[[Fields], Any], fields: Fields) -> Any:
    """A subclass that is not made as a `dict` is gives a plain one."""
    try:
        made = make(fields)
    except (TypeError, ValueError):
        return fields
    return made if made.keys() == fields.keys() and all(made[name] is fields[name] for name in fields) else fields


def _dataclass_of_type(kind: type, fields: Fields) -> Any:
    """Without `__post_init__`, whose checks and derived fields are meant for a point, and not for a slope."""
    made: Any = object.__new__(kind)
    for name, part in fields.items():
        object.__setattr__(made, name, part)
    return made
