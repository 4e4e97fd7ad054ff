"""What one cell may be: a number, a gap, or words."""

from __future__ import annotations

import re
from typing import Final

NUMBER: Final = re.compile(r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
# A cell that is NaN in a column of numbers, and has no level in a column of text.
GAP: Final = re.compile(r"|#?n/a|na|[-+−]?nan", re.IGNORECASE | re.ASCII)
# Among text, these gaps are sodium and a person's name.
WORDS_LIKE_GAPS: Final = ("Na", "Nan")
INFINITY: Final = re.compile(r"[-+−]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
# Digits that are grouped, or several numbers with spaces between them. Taking these for text would hide a mistake.
GARBLED_NUMBER: Final = re.compile(
    r"[-+−]?\d{1,3}(?:,\d\d)*(?:[.,'’ \xa0\u2009\u202f]\d{3})+(?:[.,]\d+)?"
    rf"|{NUMBER.pattern}(?:\s+{NUMBER.pattern})+"
)
# A comment, or the line that tells Excel the separator.
REMARK: Final = re.compile(r"#\s|sep=.?$")

_FORMULA: Final = re.compile(r"[-+=@＋－＝＠\s\ufeff]")


def is_words(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or GAP.fullmatch(cell) or INFINITY.fullmatch(cell))


def escaped(text: str) -> str:
    """With an apostrophe first, as in a spreadsheet, if it would otherwise be taken for anything but text."""
    return "'" + text if _needs_apostrophe(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell) else cell


def _needs_apostrophe(text: str) -> bool:
    bare = text.lstrip("'").rstrip()
    return bool(_FORMULA.match(bare) or REMARK.match(bare) or GARBLED_NUMBER.fullmatch(bare)) or not is_words(bare)
