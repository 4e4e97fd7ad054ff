"""Patterns, from their written form. The words that start one keep their meaning here, even when rebound."""

from __future__ import annotations

from vlad.syntax.core import LiteralPattern, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.data import NIL, Datum, Symbol, is_array
from vlad.syntax.reader import Syntax, bad_syntax, to_datum


class Binder:
    """Reads the patterns of one `form`, and collects the variables that they bind."""

    def __init__(self, form: str) -> None:
        self.form = form
        self.variables: dict[str, Variable] = {}

    def variable(self, syntax: Syntax) -> Variable:
        name = syntax.name
        if name is None:
            raise bad_syntax(f"{self.form} needs a name here", syntax.span)
        if name in self.variables:
            raise bad_syntax(f"{self.form} binds {name} twice", syntax.span)
        variable = self.variables[name] = Variable(name)
        return variable

    def pattern(self, syntax: Syntax) -> Pattern:
        if isinstance(syntax.value, Symbol):
            return self.variable(syntax)
        if isinstance(syntax.value, float | bool | str):
            return LiteralPattern(syntax.value)
        head, parts = syntax.head, syntax.items[1:]
        if head == "quote" and len(parts) == 1:
            return _equal_to(to_datum(parts[0]), syntax)
        if head == "cons*" or (head == "cons" and len(parts) == 2):
            return self.packed(parts)
        if head == "list":
            return _chain([self.pattern(part) for part in parts], LiteralPattern(NIL))
        if head == "record":
            fields = written_fields(parts, "a record pattern is written (record name ... (name pattern) ...)", True)
            return RecordPattern(tuple(fields), tuple([self.pattern(part) for part in fields.values()]))
        forms = "(cons p q), (cons* p ...), (list p ...) or (record name ...)"
        raise bad_syntax(f"{self.form} needs a pattern here: a name, a literal, {forms}", syntax.span)

    def packed(self, parts: list[Syntax]) -> Pattern:
        """The pattern that fits a run of arguments."""
        patterns = [self.pattern(part) for part in parts]
        return _chain(patterns[:-1], patterns[-1]) if patterns else LiteralPattern(NIL)


def written_fields(parts: list[Syntax], usage: str, in_pattern: bool = False) -> dict[str, Syntax]:
    """What each `(name x)` has under its name, a symbol or a string. In a pattern, `name` is `(name name)`."""
    fields: dict[str, Syntax] = {}
    for part in parts:
        label, *content = [part, part] if in_pattern and part.name else part.items or [part]
        name = label.value if isinstance(label.value, str) else label.name
        # The text 'k reads as (quote k), which would make a field named quote.
        if name is None or len(content) != 1 or part.source.text.startswith("'", part.start):
            raise bad_syntax(usage, part.span)
        if name in fields:
            raise bad_syntax(f"the field {name} is named twice", label.span)
        fields[name] = content[0]
    return fields


def _chain(patterns: list[Pattern], tail: Pattern) -> Pattern:
    for pattern in reversed(patterns):
        tail = PairPattern(pattern, tail)
    return tail


def _equal_to(datum: Datum, syntax: Syntax) -> Pattern:
    patterns = []
    while isinstance(datum, tuple):
        patterns.append(_equal_to(datum[0], syntax))
        datum = datum[1]
    if is_array(datum):
        raise bad_syntax("a pattern cannot hold an array; bind a name, and compare it with equal?", syntax.span)
    return _chain(patterns, LiteralPattern(datum))
