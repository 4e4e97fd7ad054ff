"""The names that every program starts with: the primitives, and the prelude.

Start-up must not pay for the prelude, so a definition is found by a scan for its first line, and is read,
expanded and evaluated only when its name is first looked up. That asks one thing of the prelude's files:
each `define` starts a line, and its `declare-arguments` comes before the next.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from vlad.folders import prelude_folder
from vlad.primitives.procedures import LISTED, PRIMITIVES, WRITTEN_COUNTS
from vlad.syntax.core import Expr
from vlad.syntax.reader import read
from vlad.syntax.source import Source, Span
from vlad.syntax.toplevel import Declare, Define, expand
from vlad.values.environment import Definition
from vlad.values.representation import primitive

# The files of the prelude that are always in scope.
PRELUDE_FILES = (
    "lists",
    "iteration",
    "numbers",
    "structures",
    "records",
    "arrays",
    "indexing",
    "sorting",
    "samples",
    "fourier",
    "compiled-fourier",
    "matrices",
    "systems",
    "determinants",
    "determinant-series",
    "determinant-even-frames",
    "least-squares",
    "spectra",
    "exponential",
    "matrix-rules",
    "compiled-arrays",
    "compiled-decompositions",
    "compiled-matrices",
    "compiled-systems",
    "compiled-small-matrices",
    "compiled-small-determinants",
    "compiled-blocks",
    "derivatives",
    "rules",
    "transposition",
    "implicit",
    "zeros",
    "fixed-point",
    "series",
    "output",
    "files",
    "python",
)

# A program sees the public names of one of these once it includes it. Each is NAME.vlad, and the files of NAME/.
LIBRARIES = ("linear-map", "numerical", "operational")

_DEFINE = re.compile(r"^\(define \(*([^\s()]+)", re.MULTILINE)


@cache
def prelude_index() -> dict[str, Span]:
    """For each prelude name, the text from its define to the next one."""
    return _index(PRELUDE_FILES)


@cache
def library_index(library: str) -> dict[str, Span]:
    """The same for one of `LIBRARIES`."""
    return _index([library, *_parts_of(library)])


def _parts_of(library: str) -> list[str]:
    folder = os.path.join(prelude_folder(), library)
    parts = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [f"{library}/{part[:-5]}" for part in parts if part.endswith(".vlad")]


def library_at(path: str) -> str | None:
    """The one of `LIBRARIES` whose main file this is."""
    return stem if (stem := _stem_of(path)) in LIBRARIES else None


def is_internal(path: str) -> bool:
    """Whether the file is one of the prelude's that no program can include. They work only as library text."""
    stem = _stem_of(path)
    return stem in PRELUDE_FILES or any(stem in _parts_of(library) for library in LIBRARIES)


def _stem_of(path: str) -> str:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(prelude_folder())).removesuffix(".vlad")


def library_defining(name: str) -> str | None:
    return next((library for library in LIBRARIES if name in library_index(library)), None)


def _index(stems: Sequence[str]) -> dict[str, Span]:
    index = {}
    for stem in stems:
        with open(os.path.join(prelude_folder(), f"{stem}.vlad"), encoding="utf-8") as file:
            source = Source(f"prelude/{stem}.vlad", file.read(), library=True)
        defines = list(_DEFINE.finditer(source.text))
        ends = [define.start() for define in defines[1:]] + [len(source.text)]
        for define, end in zip(defines, ends, strict=True):
            index[define[1]] = Span(source, define.start(), end)
    return index


def public_names() -> list[str]:
    """The primitives and the prelude names that a program sees."""
    return [name for name in (*PRIMITIVES, *prelude_index()) if not name.startswith("%")]


class Library:
    def __init__(self, evaluate: Callable[[Expr], Any]) -> None:
        self._evaluate = evaluate
        self._found: dict[str, Definition | None] = {}

    def lookup(self, name: str, from_library: bool = False) -> Definition | None:
        """Library text also sees the names of `LIBRARIES`."""
        if not (from_library or name in PRIMITIVES or name in prelude_index()):
            return None
        if name not in self._found:
            if name in PRIMITIVES:
                value = primitive(name)
                self._found[name] = Definition(value, WRITTEN_COUNTS.get(name), value if name in LISTED else None)
            else:
                self._found[name] = self._from_prelude(name)
        return self._found[name]

    def _from_prelude(self, name: str) -> Definition | None:
        span = prelude_index().get(name)
        if span is None:
            if (library := library_defining(name)) is None:
                return None
            span = library_index(library)[name]
        define, *declarations = [form for syntax in read(*span) for form in expand(syntax, set())]
        assert isinstance(define, Define)
        definition = Definition(self._evaluate(define.value))
        for declaration in declarations:
            assert isinstance(declaration, Declare) and declaration.name == name
            definition = declared(definition, declaration, self._evaluate)
        return definition


def declared(definition: Definition, declaration: Declare, evaluate: Callable[[Expr], Any]) -> Definition:
    listed = None if declaration.listed is None else evaluate(declaration.listed)
    return Definition(definition.value, declaration.counts, listed)
