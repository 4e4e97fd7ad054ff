"""The local names in scope at a place in the text. Only an error asks, so the form there is expanded again."""

from __future__ import annotations

from collections.abc import Set
from contextlib import suppress

from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.core import Expr
from vlad.syntax.expander import Expander, parse_define
from vlad.syntax.reader import Syntax, read
from vlad.syntax.source import Span, VladError

# Each of their items is a top-level form.
_SEQUENCES = ("begin", "multiform")


def local_names(name: Span, defined: Set[str]) -> list[str]:
    """`name` is where a name is used, and `defined` is as for `Expander`."""
    probe = _Probe(name, defined)

    def expand() -> None:
        form = _around(name, read(name.source))
        while form and form.head in _SEQUENCES:
            form = _around(name, form.items)
        if form and probe.keyword(form) == "define":
            probe.defined_value(parse_define(form))
        elif form:
            probe.expression(form)

    with suppress(VladError):
        with_limit(UNLIMITED, expand)
    return probe.found


def _around(span: Span, forms: list[Syntax]) -> Syntax | None:
    return next((form for form in forms if form.start <= span.start < form.end), None)


class _Probe(Expander):
    def __init__(self, target: Span, defined: Set[str]) -> None:
        super().__init__(defined)
        self._target = target
        self.found: list[str] = []

    def _reference(self, name: str, span: Span) -> Expr:
        if span == self._target:
            self.found = [local for local, meanings in self._scope.items() if meanings]
        return super()._reference(name, span)
