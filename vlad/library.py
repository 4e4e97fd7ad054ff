"""The names that every program starts with: the primitives, and the prelude.

Start-up must not pay for the prelude, so a definition is found by a scan for its first line, and is read,
expanded and evaluated only when its name is first looked up. That asks one thing of the prelude's files:
each `define` starts a line, and its `declare-arguments` comes before the next.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from vlad.evaluator.environment import Definition
from vlad.evaluator.primitives import primitive
from vlad.primitives.procedures import PRIMITIVE_NAMES, WRITTEN_COUNTS
from vlad.syntax.core import Expr
from vlad.syntax.reader import read
from vlad.syntax.source import Source, Span
from vlad.syntax.toplevel import Declare, Define, expand

# The files of the prelude that are always in scope. Any other is there to be included.
PRELUDE_FILES = (
    "lists",
    "iteration",
    "numbers",
    "structures",
    "arrays",
    "matrices",
    "compiled-arrays",
    "compiled-matrices",
    "derivatives",
    "rules",
    "implicit",
    "series",
    "output",
    "python",
)

_DEFINE = re.compile(r"^\(define \(*([^\s()]+)", re.MULTILINE)


def prelude_folder() -> str:
    """A wheel has it inside the package, and a checkout beside it."""
    package = os.path.dirname(os.path.abspath(__file__))
    inside = os.path.join(package, "prelude")
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(package), "prelude")


@cache
def prelude_index() -> dict[str, Span]:
    """For each prelude name, the text from its define to the next one."""
    index = {}
    for stem in PRELUDE_FILES:
        with open(os.path.join(prelude_folder(), f"{stem}.vlad"), encoding="utf-8") as file:
            source = Source(f"prelude/{stem}.vlad", file.read(), library=True)
        defines = list(_DEFINE.finditer(source.text))
        ends = [define.start() for define in defines[1:]] + [len(source.text)]
        for define, end in zip(defines, ends, strict=True):
            index[define[1]] = Span(source, define.start(), end)
    return index


def public_names() -> list[str]:
    """The primitives and the prelude names that a program sees."""
    return [name for name in (*PRIMITIVE_NAMES, *prelude_index()) if not name.startswith("%")]


class Library:
    def __init__(self, evaluate: Callable[[Expr], Any]) -> None:
        self._evaluate = evaluate
        self._found: dict[str, Definition | None] = {}

    def lookup(self, name: str) -> Definition | None:
        if name not in self._found:
            if name in PRIMITIVE_NAMES:
                self._found[name] = Definition(primitive(name), WRITTEN_COUNTS.get(name))
            else:
                self._found[name] = self._from_prelude(name)
        return self._found[name]

    def _from_prelude(self, name: str) -> Definition | None:
        span = prelude_index().get(name)
        if span is None:
            return None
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
