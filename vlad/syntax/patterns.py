"""Patterns, from their written form. `cons`, `cons*` and `list` keep their meaning here, even when rebound."""

from __future__ import annotations

from vlad.syntax.core import LiteralPattern, PairPattern, Pattern, Variable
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
        raise bad_syntax(
            f"{self.form} needs a pattern here: a name, a literal, (cons p q), (cons* p ...) or (list p ...)",
            syntax.span,
        )

    def packed(self, parts: list[Syntax]) -> Pattern:
        """The pattern that fits a run of arguments."""
        patterns = [self.pattern(part) for part in parts]
        return _chain(patterns[:-1], patterns[-1]) if patterns else LiteralPattern(NIL)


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
