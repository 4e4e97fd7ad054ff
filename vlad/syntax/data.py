"""The values that source text can spell. A real is a float, a pair a 2-tuple, a string a str.

An array is a float64 ndarray of rank 1 or more, in row-major order, that nothing changes once a program has it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Final, TypeAlias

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
