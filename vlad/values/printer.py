"""Values as text. It keeps its own stack, since a value may be a million deep on either side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from vlad.syntax.data import NIL, Array, Marker, is_array
from vlad.syntax.reader import reads_as_name
from vlad.values.records import Record
from vlad.values.representation import Bundle, Value, name_of
from vlad.values.tangents import fill

_SPECIAL_REALS: Final = {"inf": "+inf.0", "-inf": "-inf.0", "nan": "+nan.0", "-0.0": "-0.0"}
_ESCAPES: Final = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})
_SPACE, _DOT, _CLOSE, _CLOSE_BUNDLE, _REST = (Marker(text) for text in (" ", " . ", ")", ">", ""))


def show(value: Value) -> str:
    return show_real(value) if type(value) is float else "".join(_pieces(value))


def show_briefly(value: Value, width: int = 120) -> str:
    """`show`, cut short at about `width` characters, and quick however large the value."""
    text = ""
    for piece in _pieces(value):
        text += piece
        if len(text) > width:
            return text[:width].rstrip() + " ..."
    return text


def display_line(values: list[Value]) -> str:
    """What `print` writes: its arguments, those that are strings bare."""
    return " ".join([value if type(value) is str else show(value) for value in values])


def show_name(name: str) -> str:
    """The name of a field, as a symbol if it can be written as one."""
    return name if reads_as_name(name) else _show_atom(name)


def show_real(real: float) -> str:
    text = repr(real)
    return _SPECIAL_REALS.get(text) or text.removesuffix(".0")


def _pieces(value: Value) -> Iterator[str]:
    # Punctuation waits on the stack as markers. _REST says that what lies under it continues a list.
    pending = [value]
    while pending:
        value = pending.pop()
        if value is _REST:
            value = pending.pop()
            if type(value) is tuple:
                pending += (value[1], _REST, value[0], _SPACE)
            else:
                pending += (_CLOSE,) if value is NIL else (_CLOSE, value, _DOT)
        elif type(value) is tuple:
            yield "("
            pending += (value[1], _REST, value[0])
        elif type(value) is Record:
            yield "(record"
            pending.append(_CLOSE)
            for name, part in reversed(value.as_dict().items()):
                pending += (_CLOSE, part, Marker(f" ({show_name(name)} "))
        elif type(value) is Bundle:
            yield "#<bundle "
            pending += (_CLOSE_BUNDLE, fill(value.primal, value.tangent), _SPACE, value.primal)
        elif is_array(value):
            yield from _array_pieces(value)
        else:
            yield _show_atom(value)


def _array_pieces(array: Array) -> Iterator[str]:
    yield "#("
    for index, item in enumerate(array):
        if index:
            yield " "
        if array.ndim == 1:
            yield show_real(float(item))
        else:
            yield from _array_pieces(item)
    yield ")"


def _show_atom(value: Value) -> str:
    match value:
        case float():
            return show_real(value)
        case bool():
            return "#t" if value else "#f"
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case list():
            return f"#<procedure {name_of(value)}>"
        case _:
            return repr(value)
