"""Gathers the texts: those of `texts`, and the `;;` comment above each definition of the prelude."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from vlad.driver.library import LIBRARIES, library_index, prelude_index
from vlad.manual.texts import FORMS, PRIMITIVES
from vlad.syntax.source import Span

_TITLE = re.compile(r";;; ([^.\n]*)")


class Entry(NamedTuple):
    """`kind` is "form", "primitive", "prelude" or "library". `text` is one paragraph."""

    name: str
    kind: str
    topic: str
    text: str


@cache
def entries() -> dict[str, Entry]:
    """By name, in the order of a manual."""
    found = [
        Entry(name, kind, topic, text)
        for kind, topics in (("form", FORMS), ("primitive", PRIMITIVES))
        for topic, texts in topics.items()
        for name, text in texts.items()
    ]
    for name, span in prelude_index().items():
        if not name.startswith("%"):
            title = _TITLE.match(span.source.text)
            found.append(Entry(name, "prelude", title[1] if title else span.source.name, comment_above(span)))
    found += [
        Entry(name, "library", f'(include "{library}")', comment_above(span))
        for library in LIBRARIES
        for name, span in library_index(library).items()
        if not name.startswith("%")
    ]
    return {entry.name: entry for entry in found}


def comment_above(define: Span) -> str:
    """The lines that start with `;;` just above a definition, as one paragraph."""
    *above, indentation = define.source.text[: define.start].split("\n")
    lines: list[str] = []
    while above and not indentation.strip() and above[-1].split()[:1] == [";;"]:
        lines.append(above.pop().strip().removeprefix(";;"))
    return " ".join(" ".join(reversed(lines)).split())
