"""Text in the notation of Python or of mathematics, and how VLAD writes it. It reads as VLAD, and fails when it runs.

    (2 * x + 1)   a call of 2            (+ (* 2 x) 1)
    2*x+1         one unknown name       the same
    f(x, y)       f, then a call of x,   (f x y)
    a[i]          a, then a call of i    (array-ref a i)

Each function gives the advice for the place of such an error, or "".
"""

from __future__ import annotations

import re
from collections.abc import Sequence, Set

from vlad.driver.library import prelude_index
from vlad.driver.report import clip, quoted
from vlad.primitives.procedures import COMPARISONS, NUMERICS
from vlad.syntax.expander import KEYWORDS, OPERATORS
from vlad.syntax.numerals import parse_real
from vlad.syntax.reader import Syntax, read
from vlad.syntax.source import Span, VladError

# From the loosest to the tightest, each with its name here.
_LEVELS = (
    {"or": "or", "||": "or"},
    {"and": "and", "&&": "and"},
    _TESTS := {"<": "<", ">": ">", "<=": "<=", ">=": ">=", "=": "=", "==": "="},
    {"+": "+", "-": "-"},
    {"*": "*", "/": "/", "%": "modulo", "@": "matmul"},
    _POWERS := {"^": "expt", "**": "expt"},
)
_INFIX = {operator for level in _LEVELS for operator in level}
_NAME_AT_END = re.compile(r"""[^\s()\[\]"';]+\Z""")
_TIGHT_OPERATOR = re.compile(r"(\*\*|[<>=]=|[+*/^<>%@])")
_ASSIGNMENT = re.compile(r"[ \t]*=[ \t]")
# Text beyond this is not rewritten, which bounds the recursion here.
_LONGEST = 300
_WIDTH = 100


def about_call(call: Span) -> str:
    """For a call of something that is no procedure."""
    if (form := _form_at(call)) is None:
        return ""
    words = [_written(item) for item in form.items]
    if applied := _as_applied(form):
        return applied
    if prefix := _prefix(words):
        return f"an operator comes first: {clip(prefix, _WIDTH)}"
    if all(parse_real(word) is not None for word in words) and (len(words) > 1 or quoted(call).startswith("[")):
        return _about_items(words)
    return f"brackets make a call, so for the value itself write {words[0]}" if len(words) == 1 else ""


def about_operands(call: Span) -> str:
    """For arithmetic that was given something else than reals, as (sin x + 1) is."""
    form = _form_at(call)
    if form is None or not (form.head in NUMERICS or form.head in COMPARISONS):
        return ""
    operator = next((item.name for item in form.items[2:-1] if item.name in OPERATORS), None)
    return f"an operator comes first: ({operator} a b)" if operator else ""


def about_name(name: Span, variables: Set[str]) -> str:
    """For a name that is not defined."""
    text, after = name.source.text[name.start : name.end], name.source.text[name.end : name.end + _LONGEST]
    form = _form_around(name)
    if form and text in _INFIX and (prefix := _prefix([_written(item) for item in form.items])):
        return _as_applied(form) or f"an operator comes first: {clip(prefix, _WIDTH)}"
    if "," in text:
        words = _without_commas(form) if form else []
        if form and (applied := _as_applied(form)):
            return applied
        is_data = words and all(parse_real(word) is not None for word in words)
        return _about_items(words) if is_data else "arguments are separated by spaces, with no commas"
    if form is None and _ASSIGNMENT.match(after):
        return f"a name is given a value by (define {text} ...)"
    if form and ":" in text and quoted(form.span).startswith("["):
        return "a slice is written (array-slice a from to)"
    prefix = None if after.startswith(("(", "[")) or len(text) > _LONGEST else _tight(text, variables)
    return f"an operator comes first, with spaces after it: {clip(prefix, _WIDTH)}" if prefix else ""


def _about_items(words: Sequence[str]) -> str:
    items = clip(" ".join(words), _WIDTH // 2)
    return f"an array is written #({items}), and a list (list {items})"


def _as_applied(form: Syntax) -> str:
    """The advice if a name touches the form's opening bracket."""
    found = _NAME_AT_END.search(form.source.text[max(form.start - _WIDTH, 0) : form.start])
    if found is None or found[0] in (*KEYWORDS, *_INFIX) or parse_real(found[0]) is not None:
        return ""
    words = _without_commas(form)
    inside = clip(_prefix(words) or " ".join(words), _WIDTH)
    if form.source.text[form.start] == "[":
        return f"an element is read by (array-ref {found[0]} {inside})"
    return f"a call has its procedure inside the brackets: ({found[0]} {inside})"


def _without_commas(form: Syntax) -> list[str]:
    return [word for item in form.items for word in (item.name.split(",") if item.name else [_written(item)]) if word]


def _written(syntax: Syntax) -> str:
    """Its text, with any infix form inside turned round too."""
    # (map - l) is a good call, though it has the look of an infix form.
    prefix = None if syntax.head in prelude_index() else _prefix([_written(item) for item in syntax.items])
    return prefix or quoted(syntax.span)


def _prefix(words: Sequence[str]) -> str | None:
    """The prefix form, if they are operands with an operator between each and the next."""
    if len(words) < 3 or len(words) % 2 == 0 or any((word in _INFIX) != index % 2 for index, word in enumerate(words)):
        return None
    return _by_precedence(words)


def _by_precedence(words: Sequence[str]) -> str:
    for level in _LEVELS:
        if places := [index for index in range(1, len(words), 2) if words[index] in level]:
            if level is _TESTS and len(places) > 1:
                # 0 <= x < 1 is two tests of x.
                ends = [-1, *places, len(words)]
                tests = [_by_precedence(words[i + 1 : j]) for i, j in zip(ends, ends[2:], strict=False)]
                return f"(and {' '.join(tests)})"
            at = places[0] if level is _POWERS else places[-1]
            return f"({level[words[at]]} {_by_precedence(words[:at])} {_by_precedence(words[at + 1 :])})"
    return words[0]


def _tight(name: str, variables: Set[str]) -> str | None:
    """The prefix form of arithmetic with no spaces, if each operand is a real or one of the `variables`."""

    def is_operand(word: str) -> bool:
        return word not in _INFIX and (parse_real(word) is not None or word in variables)

    if name.startswith("-") and is_operand(name[1:]):
        return f"(- {name[1:]})"
    words: list[str] = []
    for piece in _TIGHT_OPERATOR.split(name):
        # A hyphen is part of many names, so it is a minus only where it must be.
        words += [piece] if piece in _INFIX or is_operand(piece) else re.split("(-)", piece)
    return _prefix(words) if all(map(is_operand, words[::2])) else None


def _form_at(span: Span) -> Syntax | None:
    if span.source.library or span.end - span.start > _LONGEST:
        return None
    try:
        forms = read(*span)
    except VladError:
        return None
    return forms[0] if len(forms) == 1 and forms[0].items else None


def _form_around(span: Span) -> Syntax | None:
    """The innermost list that holds the span, unless it is too long to rewrite."""
    try:
        forms, found = read(span.source), None
    except VladError:
        return None
    while inner := next((form for form in forms if form.items and form.start <= span.start < form.end), None):
        forms, found = inner.items, inner
    return found if found and found.end - found.start <= _LONGEST else None
