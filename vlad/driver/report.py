"""An error as the user sees it: where and what, the source line with a caret, and the calls that led there."""

from __future__ import annotations

import sys
import unicodedata
from collections import Counter

from vlad.syntax.source import Span, VladError

_LINE_WIDTH = 120
_CALL_WIDTH = 60
_MESSAGE_WIDTH = 2000
_MOST_CALLS = 20
# An engine keeps only the innermost thousands of calls, so a large count would be untrue.
_MANY = 1000


def render(error: VladError) -> str:
    spans = [span for span in (error.span, *error.calls) if span is not None and not span.source.library]
    before, after = framing(spans[0] if spans else None)
    return "\n".join([before + clip(error.message, _MESSAGE_WIDTH) + after, *_calls(spans[1:])])


def framing(span: Span | None) -> tuple[str, str]:
    """What a report has before the message of an error at this place, and after it."""
    return ("error: ", "") if span is None or span.source.library else (f"{span}: error: ", _excerpt(span))


def complain(text: str) -> None:
    """Write to standard error, after all that the program has printed."""
    try:
        sys.stdout.flush()
    finally:
        if sys.stderr is not None:
            print(text, file=sys.stderr)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _excerpt(span: Span) -> str:
    text = span.source.text
    before = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    after = text[span.start : span.start + _LINE_WIDTH + 1].partition("\n")[0]
    if len(before) + len(after) > _LINE_WIDTH and len(before) > _LINE_WIDTH // 2:
        before = "..." + before[-_LINE_WIDTH // 2 :]
    line = _printable(before + clip(after, _LINE_WIDTH - len(before)))
    return "\n".join(["", f"  {line}".rstrip(), "  " + " " * sum(map(_columns, before)) + "^"])


def _printable(text: str) -> str:
    """A tab becomes one space, as it is one column; and a control character must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _calls(spans: list[Span]) -> list[str]:
    """Each call once, innermost first. Of very many, the two ends."""
    calls = list(Counter(spans).items())
    if len(calls) <= _MOST_CALLS:
        return [called_from(*call) for call in calls]
    half = _MOST_CALLS // 2
    left_out = f"  ... and {len(calls) - _MOST_CALLS:,} more"
    return [*(called_from(*call) for call in calls[:half]), left_out, *(called_from(*call) for call in calls[-half:])]


def called_from(span: Span, count: int = 1) -> str:
    repeats = f" ({count if count < _MANY else 'many'} times)" if count > 1 else ""
    return f"  called from {span}: {quoted(span)}{repeats}"


def quoted(span: Span) -> str:
    """The text of a call, on one short line."""
    return clip(_printable(" ".join(span.source.text[span.start : span.end].split())), _CALL_WIDTH)
