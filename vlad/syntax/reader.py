"""Text to data with positions.

sexpdata reads Emacs Lisp, keeps no positions and recurses on nesting. It scans our atoms and strings;
what an atom means, the comments and the nesting are Scheme's, and are kept on an explicit stack.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

import sexpdata

from vlad.syntax.data import MOST_AXES, NIL, Array, Datum, Symbol
from vlad.syntax.numerals import parse_real
from vlad.syntax.source import Source, Span, VladError

MAX_NESTING = 20_000

Atom: TypeAlias = float | bool | str | Symbol


class Syntax:
    """A datum as it was written. A proper list is a Python list."""

    __slots__ = ("end", "source", "start", "value")

    def __init__(self, value: Atom | list[Syntax] | Dotted | ArrayText, source: Source, start: int, end: int) -> None:
        self.value = value
        self.source = source
        self.start = start
        self.end = end

    @property
    def span(self) -> Span:
        return Span(self.source, self.start, self.end)

    @property
    def name(self) -> str | None:
        return self.value.name if isinstance(self.value, Symbol) else None

    @property
    def items(self) -> list[Syntax]:
        """The items of a proper list. Anything else has none."""
        return self.value if isinstance(self.value, list) else []

    @property
    def head(self) -> str | None:
        """The name that a proper list starts with."""
        return self.items[0].name if self.items else None


class Dotted:
    """An improper list: `tail` is never a list."""

    __slots__ = ("items", "tail")

    def __init__(self, items: list[Syntax], tail: Syntax) -> None:
        self.items = items
        self.tail = tail


class ArrayText:
    __slots__ = ("items",)

    def __init__(self, items: list[Syntax]) -> None:
        self.items = items


def bad_syntax(message: str, span: Span) -> VladError:
    return VladError(f"bad syntax: {message}", span)


def read(source: Source, start: int = 0, end: int | None = None) -> list[Syntax]:
    """Every datum of the text, or of the part from `start` to `end`."""
    return _Reader(source, end).read_from(start)


@lru_cache(1024)
def reads_as_name(text: str) -> bool:
    """Whether the text, as it stands, is the symbol with that name."""
    try:
        return [form.name for form in read(Source("<name>", text))] == [text]
    except VladError:
        return False


def to_datum(syntax: Syntax) -> Datum:
    """The value of `syntax` when it is quoted. Recurses on nesting, but not on length."""
    value = syntax.value
    result: Datum
    if isinstance(value, list):
        items, result = value, NIL
    elif isinstance(value, Dotted):
        items, result = value.items, to_datum(value.tail)
    elif isinstance(value, ArrayText):
        return _to_array(syntax)
    else:
        return value
    for item in reversed(items):
        result = (to_datum(item), result)
    return result


def _to_array(syntax: Syntax) -> Array:
    import numpy

    reals: list[float] = []
    shape = _gather(syntax, reals, 0)
    return numpy.array(reals, dtype=numpy.float64).reshape(shape)


def _gather(syntax: Syntax, reals: list[float], depth: int) -> tuple[int, ...]:
    """Add the reals of an array's item to `reals`, and give its shape."""
    value = syntax.value
    if isinstance(value, float):
        reals.append(value)
        return ()
    if "," in (syntax.name or ""):
        raise bad_syntax("the items of #(...) are separated by spaces, with no commas", syntax.span)
    if not isinstance(value, ArrayText):
        raise bad_syntax(
            "#(...) holds only reals and arrays, as written; (array x ...) computes its items", syntax.span
        )
    if depth == MOST_AXES:
        raise bad_syntax(f"arrays nest at most {MOST_AXES} deep", syntax.span)
    shapes = [_gather(item, reals, depth + 1) for item in value.items]
    for item, shape in zip(value.items, shapes, strict=True):
        if shape != shapes[0]:
            first, other = ["(" + " ".join(map(str, lengths)) + ")" for lengths in (shapes[0], shape)]
            raise bad_syntax(f"an array needs items of one shape, but got the shapes {first} and {other}", item.span)
    return (len(shapes), *shapes[0]) if shapes else (0,)


# Text pasted from a page or a paper brings spaces from beyond ASCII.
_SPACES = " \t\n\r\f\v\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))
_DELIMITERS = _SPACES + '()[]";'
_BLANKS = re.compile(f"(?:[{_SPACES}]+|;[^\n]*)*")
_DELIMITER = re.compile(f"[{re.escape(_DELIMITERS)}]")
_COMMENT_MARK = re.compile(r"#\||\|#")
_RATIO = re.compile(r"[+-]?[0-9]+/[0-9]+")
_BOOLEANS = {"#t": True, "#f": False, "#true": True, "#false": False}
_CLOSERS = {"(": ")", "[": "]", "#(": ")"}
_PREFIXES = ("'", "#;")


class _Unfinished:
    """A list that is not closed yet, or a prefix that waits for its datum."""

    __slots__ = ("dot", "items", "opener", "start")

    def __init__(self, opener: str, start: int) -> None:
        self.opener = opener
        self.start = start
        self.items: list[Syntax] = []
        self.dot: tuple[int, int] | None = None  # its position, and the number of items before it


class _Reader(sexpdata.Parser):  # type: ignore[misc]
    def __init__(self, source: Source, end: int | None) -> None:
        super().__init__(source.text[:end])
        self.atom_end = set(_DELIMITERS)
        self.atom_end_or_escape_re = _DELIMITER
        self.source = source
        self.unfinished = [_Unfinished("", 0)]
        self.long_string: Span | None = None  # the first that spans lines

    def atom(self, token: str) -> str:
        return token

    def read_from(self, position: int) -> list[Syntax]:
        text = self.string
        while (position := self._skip_blanks(position)) < len(text):
            first = text[position]
            mark = text[position : position + 2] if first == "#" else first
            if mark in _CLOSERS or mark in _PREFIXES:
                position = self._open(mark, position)
            elif first in ")]":
                position = self._close(position)
            elif mark == "#|":
                position = self._skip_block_comment(position)
            elif first == '"':
                position = self._string(position)
            else:
                position = self._token(position)
        if len(self.unfinished) > 1:
            raise self._never_finished(self.unfinished[-1])
        return self.unfinished[0].items

    def _fault(self, message: str, start: int, length: int = 1) -> VladError:
        return bad_syntax(message, Span(self.source, start, start + length))

    def _never_finished(self, form: _Unfinished) -> VladError:
        if form.opener in _PREFIXES:
            return self._fault(f"this {form.opener} has nothing after it", form.start)
        return self._fault(f"this {form.opener} is never closed{self._likely_gap(form)}", form.start)

    def _likely_gap(self, form: _Unfinished) -> str:
        from vlad.syntax.indentation import overrun

        found = overrun(Syntax(form.items, self.source, form.start, len(self.string)))
        if found is None:
            return ""
        culprit, last_item = found
        which = "it" if culprit.start == form.start else f"the one at {culprit.span.line}:{culprit.span.column}"
        line = Span(self.source, last_item.end, last_item.end).line
        return f"; by the indentation, {which} should close on line {line}"

    def _skip_blanks(self, position: int) -> int:
        blanks = _BLANKS.match(self.string, position)
        return blanks.end() if blanks else position

    def _skip_block_comment(self, start: int) -> int:
        depth = 0
        for mark in _COMMENT_MARK.finditer(self.string, start):
            depth += 1 if mark[0] == "#|" else -1
            if depth == 0:
                return mark.end()
        raise self._fault("this block comment is never closed", start, 2)

    def _open(self, opener: str, start: int) -> int:
        if len(self.unfinished) > MAX_NESTING:
            raise self._fault(f"the text is nested more than {MAX_NESTING:,} levels deep", start)
        self.unfinished.append(_Unfinished(opener, start))
        return start + len(opener)

    def _close(self, position: int) -> int:
        closer = self.string[position]
        if len(self.unfinished) == 1:
            raise self._fault(f"this {closer} closes nothing", position)
        form = self.unfinished.pop()
        if form.opener in _PREFIXES:
            raise self._never_finished(form)
        if closer != _CLOSERS[form.opener]:
            line = Span(self.source, form.start, form.start).line
            raise self._fault(f"this {closer} cannot close the {form.opener} on line {line}", position)
        value = ArrayText(form.items) if form.opener == "#(" else self._fold_dot(form)
        return self._finish(Syntax(value, self.source, form.start, position + 1))

    def _fold_dot(self, form: _Unfinished) -> list[Syntax] | Dotted:
        if form.dot is None:
            return form.items
        position, count = form.dot
        if len(form.items) != count + 1:
            culprit = form.items[count + 1].span if len(form.items) > count else None
            raise bad_syntax("a dot needs exactly one datum after it", culprit or Span(self.source, position, position))
        *items, tail = form.items
        if isinstance(tail.value, list):
            return items + tail.value
        if isinstance(tail.value, Dotted):
            return Dotted(items + tail.value.items, tail.value.tail)
        return Dotted(items, tail)

    def _string(self, start: int) -> int:
        try:
            end, text = self.parse_str(start)
        except (AttributeError, IndexError):  # how sexpdata runs off the end
            # One missing quote turns every later string inside out.
            hint = f"; or is it the one on line {self.long_string.line}?" if self.long_string else ""
            raise self._fault(f"this string is never closed{hint}", start) from None
        if self.long_string is None and "\n" in self.string[start:end]:
            self.long_string = Span(self.source, start, end)
        return self._finish(Syntax(text, self.source, start, end))

    def _token(self, start: int) -> int:
        token: str = self.parse_atom(start)[1]
        end = start + len(token)
        if token != ".":
            return self._finish(Syntax(self._meaning(token, start), self.source, start, end))
        form = self.unfinished[-1]
        if form.opener not in ("(", "[") or not form.items or form.dot:
            raise self._fault("a dot belongs before the last item of a list", start)
        form.dot = (start, len(form.items))
        return end

    def _meaning(self, token: str, start: int) -> Atom:
        real = parse_real(token)
        if real is not None:
            return real
        if token[0] == "#":
            if token.lower() in _BOOLEANS:
                return _BOOLEANS[token.lower()]
            hint = "; a comment starts with a semicolon" if token.strip("#") == "" else ""
            raise self._fault(f"{token[:40]} is neither a boolean nor a real{hint}", start, len(token))
        if token[0] in "`,":
            raise self._fault(f"a name cannot start with {token[0]} and there is no quasiquote", start)
        if token[0] in "‘’“”":
            raise self._fault(f"{token[0]} is a typographic quote; write ' or \"", start)
        if _RATIO.fullmatch(token):
            raise self._fault(f"the ratio {token[:40]} is not a real", start, len(token))
        return Symbol(token)

    def _finish(self, syntax: Syntax) -> int:
        """Hand a whole datum to what waits for it, and give the position after it."""
        while self.unfinished[-1].opener == "'":
            start = self.unfinished.pop().start
            quote = Syntax(Symbol("quote"), self.source, start, start + 1)
            syntax = Syntax([quote, syntax], self.source, start, syntax.end)
        if self.unfinished[-1].opener == "#;":
            self.unfinished.pop()
        else:
            self.unfinished[-1].items.append(syntax)
        return syntax.end
