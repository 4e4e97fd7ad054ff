"""The name that a misspelt one was meant to be. A wrong suggestion misleads, so one is made only for a typo.

A typo is measured in edits: a letter dropped, added or changed, or two swapped. Names are compared word by word,
so the long prefix that `array-mean` shares with `array-min` does not bring them near.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

_SHORTEST_WITH_ANY_EDIT = 5
_SHORTEST_WITH_TWO_EDITS = 9
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
# Each row of keys lies about half a key to the right of the row above.
_NEIGHBOURS = {
    frozenset(keys)
    for above, row in pairwise(("", *_KEYBOARD))
    for keys in (*pairwise(row), *zip(row, above, strict=False), *zip(row, above[1:], strict=False))
}


def nearest(name: str, own: Iterable[str], built_in: Iterable[str] = ()) -> str | None:
    """Of equally near names, the first. The program's `own` are few, so they are given more benefit of the doubt."""
    found = [
        (edits, other)
        for names, is_own in ((own, True), (built_in, False))
        for other in names
        if (edits := _typos(plain(name), plain(other), is_own)) is not None
    ]
    return min(found, key=lambda each: each[0])[1] if found else None


def plain(name: str) -> str:
    """Without the differences that are only another language's style."""
    return name.casefold().replace("_", "-").replace("-to-", "->")


def _typos(name: str, other: str, is_own: bool) -> int | None:
    """None if they are too far apart."""
    words, others = name.split("-"), other.split("-")
    if name == other:
        return 0
    if len(words) != len(others):
        # A hyphen was dropped or added, as in arrayRef.
        return 1 if len(name) > 2 and "".join(words) == "".join(others) else None
    if sorted(words) == sorted(others):
        return 1
    if len(words) > 1 and words[:-1] == others[:-1] and len(words[-1]) > 2 and others[-1].startswith(words[-1]):
        # The last word was cut short, as in array-len.
        return 2
    total = 0
    for word, meant in zip(words, others, strict=True):
        if abs(len(word) - len(meant)) > 2:
            return None
        total += (edits := _edits(word, meant))
        if edits and not _is_typo(word, meant, edits, is_own, is_tiny=len(name) < 3):
            return None
    return total if total <= 2 else None


def _is_typo(word: str, meant: str, edits: int, is_own: bool, is_tiny: bool) -> bool:
    if edits > 1:
        return edits == 2 and min(len(word), len(meant)) + 1 >= _SHORTEST_WITH_TWO_EDITS
    if is_tiny:
        return len(word) == 2 and word == meant[::-1]
    return is_own or min(len(word), len(meant)) >= _SHORTEST_WITH_ANY_EDIT or _is_slip(word, meant)


def _is_slip(word: str, meant: str) -> bool:
    """Whether the one edit is a slip of the fingers. Most short words are one edit of some kind from another."""
    if len(word) < len(meant) or sorted(word) == sorted(meant):
        return True
    at = next((index for index, letter in enumerate(meant) if letter != word[index]), len(meant))
    # A key was struck twice, or the one beside it was. That seldom happens at the start of a word.
    return at > 0 and (word[at] == word[at - 1] if len(word) > len(meant) else {word[at], meant[at]} in _NEIGHBOURS)


def _edits(a: str, b: str) -> int:
    """The optimal string alignment distance."""
    rows = [list(range(len(b) + 1))]
    for i, x in enumerate(a, 1):
        row = [i]
        for j, y in enumerate(b, 1):
            row.append(min(row[-1] + 1, rows[-1][j] + 1, rows[-1][j - 1] + (x != y)))
            if i > 1 and j > 1 and (x, y) == (b[j - 2], a[i - 2]):
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        rows = [rows[-1], row]
    return rows[-1][-1]
