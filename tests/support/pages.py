"""The README and the pages of docs/, as prose and fenced blocks."""

import re
from typing import NamedTuple

from tests.support.paths import ROOT

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]

_FENCED = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


class Block(NamedTuple):
    """Its fence is `kind`, or `kind` and `file`."""

    kind: str
    file: str
    text: str
    place: str


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    text = text_of(page)
    for found in _FENCED.finditer(text):
        kind, _, file = found[2].partition(" ")
        line = text.count("\n", 0, found.start()) + 1
        yield Block(kind, file, re.sub(f"(?m)^{found[1]}", "", found[3]), f"{page}:{line}")


def prose_of(page):
    return _FENCED.sub("", text_of(page))


def inline_code(page):
    return [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose_of(page))]
