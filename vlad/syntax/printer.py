"""The core language as text, for `vlad explain --emit core`. Braces hold what a closure captures."""

from __future__ import annotations

from collections.abc import Callable
from typing import assert_never

from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda, LiteralPattern, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.data import Datum

_WIDTH = 100


def show_core(expr: Expr, show_datum: Callable[[Datum], str]) -> str:
    return _Printer(show_datum).expr(expr)


def _form(head: str, *parts: str) -> str:
    if sum(map(len, (head, *parts))) <= _WIDTH and not any("\n" in part for part in (head, *parts)):
        return f"({' '.join((head, *parts))})"
    return "(" + "\n".join((head, *parts)).replace("\n", "\n  ") + ")"


class _Printer:
    def __init__(self, show_datum: Callable[[Datum], str]) -> None:
        self.show_datum = show_datum
        self.numbers: dict[Variable, int] = {}

    def variable(self, variable: Variable) -> str:
        return f"{variable.name}.{self.numbers.setdefault(variable, len(self.numbers))}"

    def datum(self, datum: Datum) -> str:
        return ("" if isinstance(datum, float | bool | str) else "'") + self.show_datum(datum)

    def pattern(self, pattern: Pattern) -> str:
        if isinstance(pattern, PairPattern):
            return f"(cons {self.pattern(pattern.car)} {self.pattern(pattern.cdr)})"
        if isinstance(pattern, RecordPattern):
            fields = zip(pattern.names, pattern.patterns, strict=True)
            return _form("record", *[f"({self.datum(name)} {self.pattern(part)})" for name, part in fields])
        return self.datum(pattern.value) if isinstance(pattern, LiteralPattern) else self.variable(pattern)

    def expr(self, expr: Expr) -> str:
        match expr:
            case core.Literal():
                return self.datum(expr.value)
            case core.Local():
                return self.variable(expr.variable)
            case core.Global():
                return expr.name
            case Lambda():
                captured = " ".join([self.variable(variable) for variable in expr.captured])
                return _form(f"lambda {{{captured}}} {self.pattern(expr.parameter)}", self.expr(expr.body))
            case core.Letrec():
                group = [_form(self.variable(variable), self.expr(code)) for variable, code in expr.group]
                return _form("letrec", *group, self.expr(expr.body))
            case core.Let():
                return _form(f"let {self.pattern(expr.pattern)}", self.expr(expr.value), self.expr(expr.body))
            case core.If():
                return _form("if", self.expr(expr.test), self.expr(expr.yes), self.expr(expr.no))
            case core.Cons():
                return _form("cons", self.expr(expr.car), self.expr(expr.cdr))
            case core.Record():
                return _form(f"record ({' '.join(map(self.datum, expr.names))})", self.expr(expr.values))
            case core.Call():
                return _form(self.expr(expr.callee), *[self.expr(argument) for argument in expr.arguments])
            case core.Fail():
                return _form("fail", self.datum(expr.message))
            case _:
                assert_never(expr)
