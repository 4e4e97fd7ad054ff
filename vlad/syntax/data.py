"""The values that source text can spell. A real is a float, a pair a 2-tuple, a string a str.

An array is a float64 ndarray of rank 1 or more, in row-major order, that nothing changes once a program has it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Final, TypeAlias

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray


class Symbol:
    """Interned, so that `is` compares two."""

    __slots__ = ("name",)
    _interned: ClassVar[dict[str, Symbol]] = {}
    name: str

    def __new__(cls, name: str) -> Symbol:
        symbol = cls._interned.get(name)
        if symbol is None:
            symbol = super().__new__(cls)
            symbol.name = name
            symbol = cls._interned.setdefault(name, symbol)
        return symbol

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Symbol, (self.name,)


class Marker:
    """A discrete value that is the only one of its kind."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> str:
        return "NIL" if self is NIL else "VOID"


NIL: Final = Marker("()")
VOID: Final = Marker("#<void>")

Array: TypeAlias = "NDArray[numpy.float64]"
Datum: TypeAlias = "float | bool | str | Symbol | Marker | Array | tuple[Datum, Datum]"

# NumPy's limit.
MOST_AXES: Final = 64


def is_array(value: object) -> bool:
    """Needs no NumPy, which a program without arrays never loads."""
    return hasattr(value, "shape")


def fits_literal(literal: Any, value: Any) -> bool:
    """Also the meaning of `eq?`: equal reals or discrete values. No pair, procedure or bundle fits."""
    return type(literal) is type(value) and type(value) in (float, bool, str, Symbol, Marker) and literal == value


def packed(run: Sequence[Any]) -> Any:
    """`cons*`: the one argument that a run of them makes."""
    backwards = reversed(run)
    result = next(backwards, NIL)
    for item in backwards:
        result = item, result
    return result


def spread(argument: Any) -> list[Any]:
    """The run of arguments that packs to `argument`."""
    if argument is NIL:
        return []
    run = []
    while type(argument) is tuple:
        run.append(argument[0])
        argument = argument[1]
    return [*run, argument]


def items_of(proper_list: Any) -> list[Any]:
    return spread(proper_list)[:-1]


def list_length(value: Any) -> int | None:
    """None for anything but a proper list."""
    length = 0
    while type(value) is tuple:
        length, value = length + 1, value[1]
    return length if value is NIL else None
