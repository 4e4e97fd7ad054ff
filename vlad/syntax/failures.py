"""What went wrong in a run, as data: a kind and its fields. It is put into words last, by `str`.

    failure = messages.bad_item("list->array", True)
    failure.kind is messages.bad_item, and failure.fields == {"name": "list->array", "item": True}

Code that acts on an error tests these, and never the words. `values.messages` has the kinds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, ParamSpec

Fields = ParamSpec("Fields")


class FailureKind(Generic[Fields]):
    """Decorates the function that words one kind of failure. Its parameters are the fields."""

    def __init__(self, wording: Callable[Fields, str]) -> None:
        self.wording = wording
        self.__module__ = wording.__module__

    def __call__(self, /, *fields: Fields.args, **named: Fields.kwargs) -> Failure:
        return Failure(self, dict(zip(self.wording.__code__.co_varnames, fields, strict=False), **named))

    def __reduce__(self) -> str:
        """A cached executable names the kinds that it may fail with, as a pickle names a function."""
        return self.wording.__name__


class Failure(NamedTuple):
    kind: FailureKind[...]
    fields: dict[str, Any]

    def __str__(self) -> str:
        return self.kind.wording(**self.fields)
