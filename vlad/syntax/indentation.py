"""Guesses from the indentation where a closing bracket was left out.

    (define (f x)
      (let ((a (* x 2)
            (b 3))
        (+ a b)))

The reader finds that the define is never closed. But it is (a ...) that holds a line indented no further than itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vlad.syntax.reader import Syntax


def overrun(unclosed: Syntax) -> tuple[Syntax, Syntax] | None:
    """The first list in `unclosed` that holds an item indented as if it were outside, and the last item before it."""
    pending = [(unclosed, index) for index in _indices_from_last(unclosed)]
    while pending:
        form, index = pending.pop()
        item = form.items[index]
        if index and _looks_outside(item, form.items[index - 1], form):
            return form, form.items[index - 1]
        pending += [(item, inner) for inner in _indices_from_last(item)]
    return None


def _indices_from_last(form: Syntax) -> Iterator[int]:
    return reversed(range(len(form.items)))


def _looks_outside(item: Syntax, previous: Syntax, form: Syntax) -> bool:
    text = form.source.text
    if "\n" not in text[previous.end : item.start]:
        return False
    before_opener = _before(text, form.start)
    margin = len(before_opener)
    if form.head in ("lambda", "λ"):
        # Its body often hangs from the start of the line.
        margin -= len(before_opener.lstrip())
    return len(_before(text, item.start)) <= margin


def _before(text: str, position: int) -> str:
    return text[text.rfind("\n", 0, position) + 1 : position].expandtabs()
