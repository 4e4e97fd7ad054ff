"""A call whose argument is given at run time, so that one compilation serves every value, and every long axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from vlad.flow.short_axes import Lengths
from vlad.syntax.core import Lambda
from vlad.syntax.data import is_array
from vlad.values.records import Record


@dataclass(frozen=True, slots=True)
class Unknown:
    """A real, which has rank 0, or an array."""

    rank: int


@dataclass(frozen=True, slots=True)
class UnknownElements:
    """An array of known lengths or, with none, a real."""

    lengths: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class UnknownList:
    """A boxed list of one item or more, each like one of `items`. Its leaf is a ref."""

    items: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class UnknownClosure:
    """A closure of known code. What it captures are patterns."""

    code: Lambda
    captured: tuple[Any, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Given:
    """A constant that is compared by identity. A pattern is a key of a cache, and a procedure cannot be hashed."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@dataclass(frozen=True, slots=True)
class Application:
    """Each part is a pattern: a value in which the classes above stand for what only run time knows.

    The compiled function takes the leaves of the argument, and then those of the procedure. It ignores each length
    that `lengths` has as a constant.
    """

    procedure: Any
    argument: Any
    lengths: Lengths = ()


def split(argument: Any, given: list[Any]) -> Any:
    """The argument of an `Application`. The reals and arrays that it leaves out are added to `given`."""
    if type(argument) is tuple:
        return split(argument[0], given), split(argument[1], given)
    if type(argument) is Record:
        return Record(argument.names, split(argument.values, given))
    if type(argument) is not float and not is_array(argument):
        return argument
    given.append(argument)
    return Unknown(0 if type(argument) is float else argument.ndim)
