"""The values that source text can spell. A real is a float, a pair a 2-tuple, a string a str."""

from __future__ import annotations

from typing import ClassVar, Final, TypeAlias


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


class Marker:
    """A discrete value that is the only one of its kind."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


NIL: Final = Marker("()")
VOID: Final = Marker("#<void>")

Datum: TypeAlias = "float | bool | str | Symbol | Marker | tuple[Datum, Datum]"
