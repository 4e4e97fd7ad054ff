"""Writing C. Whatever a user wrote gets into it only through `string`, `comment` and `identifier`."""

from __future__ import annotations

import re
import struct
import unicodedata
from collections.abc import Iterable

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\?')
_SPELLED = {"->": "_to_", "?": "_p", "λ": "_lambda_", "Λ": "_lambda_", "∂": "_partial_"}


def string(text: str) -> str:
    """The bytes that `vlad run` would print."""
    content = text.encode("utf-8", "backslashreplace")
    return '"' + "".join([chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in content]) + '"'


def text(words: str) -> str:
    """A `Text`."""
    return braced([string(words), len(words.encode("utf-8", "backslashreplace"))])


def bits(real: float) -> str:
    return f"(int64_t)0x{struct.pack('>d', real).hex()}u"


def braced(items: Iterable[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "0") + "}"


def fields(**values: object) -> str:
    return braced([f".{name} = {value}" for name, value in values.items()])


def comment(*lines: str) -> str:
    """The marks that would end it, nest in it or be a trigraph are spaced apart."""
    printable = ["".join([c if c.isprintable() else " " for c in line]) for line in lines]
    safe = [re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", line) for line in printable]
    return "/* " + "\n".join([f"   {line}".rstrip() for line in safe]).lstrip() + " */"


def identifier(name: str) -> str:
    """Letters, digits and single underscores between them. It may be empty, or start with a digit."""
    for written, spelled in _SPELLED.items():
        name = name.replace(written, spelled)
    letters = [c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)]
    words = [c if c.isascii() else f"_{unicodedata.name(c, f'u{ord(c):x}').split()[-1].lower()}_" for c in letters]
    return "_".join(re.findall(r"[A-Za-z0-9]+", "".join(words)))


class Constants:
    """The static objects of a C file, each defined once and before its users. No name has an underscore."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str, str], str] = {}

    def one(self, type: str, initialiser: str) -> str:
        """A pointer to it."""
        return "&" + self._named(type, "", initialiser)

    def array(self, type: str, items: Iterable[object]) -> str:
        """A pointer to the first, or null if there is none."""
        listed = list(items)
        return self._named(type, "[]", braced(listed)) if listed else "NULL"

    def _named(self, type: str, suffix: str, initialiser: str) -> str:
        return self._names.setdefault((type, suffix, initialiser), f"c{len(self._names)}")

    def definitions(self) -> list[str]:
        return [f"static {type} const {name}{suffix} = {value};" for (type, suffix, value), name in self._names.items()]
