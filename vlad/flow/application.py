"""A call whose argument is given at run time, so that one compilation serves every value and every length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from vlad.syntax.data import is_array


@dataclass(frozen=True, slots=True)
class Unknown:
    """A real, which has rank 0, or an array."""

    rank: int


@dataclass(frozen=True, slots=True)
class Application:
    """`argument` is a value with `Unknown` in the place of its reals and arrays."""

    procedure: Any
    argument: Any


def split(argument: Any, given: list[Any]) -> Any:
    """The argument of an `Application`. The reals and arrays that it leaves out are added to `given`."""
    if type(argument) is tuple:
        return split(argument[0], given), split(argument[1], given)
    if type(argument) is not float and not is_array(argument):
        return argument
    given.append(argument)
    return Unknown(0 if type(argument) is float else argument.ndim)
