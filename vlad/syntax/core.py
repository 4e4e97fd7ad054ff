"""The core language: what is left of a program after expansion and closure conversion.

    expr    = Literal | Local | Global | Lambda | Letrec | Let | If | Cons | Record | Call | Fail
    pattern = Variable | PairPattern | RecordPattern | LiteralPattern

Nodes compare by identity, and none changes once closure conversion is over. Each binding occurrence is
its own `Variable`, so nothing shadows. A call keeps its arguments as written: how they are packed
depends on the definition that a top-level name has when the call runs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from vlad.syntax.data import Datum
from vlad.syntax.source import Span


@dataclass(slots=True, eq=False)
class Variable:
    name: str


@dataclass(slots=True, eq=False)
class PairPattern:
    car: Pattern
    cdr: Pattern


@dataclass(slots=True, eq=False)
class RecordPattern:
    """Fits a record that has these fields, and perhaps others. They are in the order written."""

    names: tuple[str, ...]
    patterns: tuple[Pattern, ...]


@dataclass(slots=True, eq=False)
class LiteralPattern:
    """Fits only an equal value. Never a pair: a quoted pair is a `PairPattern` of literals."""

    value: Datum


Pattern: TypeAlias = Variable | PairPattern | RecordPattern | LiteralPattern


@dataclass(slots=True, eq=False)
class Literal:
    value: Datum


@dataclass(slots=True, eq=False)
class Local:
    variable: Variable


@dataclass(slots=True, eq=False)
class Global:
    """A top-level name. In library text (`span.source.library`) it sees only the library's definitions."""

    name: str
    span: Span


@dataclass(slots=True, eq=False)
class Lambda:
    """`parameter` is the `cons*` of the `count` parameters as written; with none, it is the literal `()`.

    A closure holds the values of `captured`, in that order. The procedures of one `Letrec` all have the
    same `captured`, which leaves out their own names, and the same `group`, which gives those.

    A library's lambda may only wrap a procedure that it captures, as that of `(gradient f)` does. It `passes_to`
    that one its whole argument, so a call of it is counted against that one's parameters.
    """

    name: str
    parameter: Pattern
    count: int
    body: Expr
    span: Span
    captured: tuple[Variable, ...] = ()
    group: tuple[tuple[Variable, Lambda], ...] = ()
    passes_to: Variable | None = None


@dataclass(slots=True, eq=False)
class Letrec:
    group: tuple[tuple[Variable, Lambda], ...]
    body: Expr


@dataclass(slots=True, eq=False)
class Let:
    """Sequencing too, with a variable that nothing uses."""

    pattern: Pattern
    value: Expr
    body: Expr
    span: Span


@dataclass(slots=True, eq=False)
class If:
    test: Expr
    yes: Expr
    no: Expr


@dataclass(slots=True, eq=False)
class Cons:
    car: Expr
    cdr: Expr


@dataclass(slots=True, eq=False)
class Record:
    """`values` gives the list of the fields, in the order of the sorted `names`."""

    names: tuple[str, ...]
    values: Expr


@dataclass(slots=True, eq=False)
class Call:
    """`owner` is the innermost named procedure around the call, or "", for errors to mention.

    A call that is not `applied` only checks its arguments as they are written, for `instrumentation`. It gives a pair:
    whether they would go as one list, and the procedure that would get them.
    """

    callee: Expr
    arguments: tuple[Expr, ...]
    span: Span
    owner: str = ""
    applied: bool = True


@dataclass(slots=True, eq=False)
class Fail:
    """An error when it is reached, such as the end of a `cond`."""

    message: str
    span: Span


Expr: TypeAlias = Literal | Local | Global | Lambda | Letrec | Let | If | Cons | Record | Call | Fail


def variables_of(pattern: Pattern) -> list[Variable]:
    """From the left."""
    variables = []
    pending = [pattern]
    while pending:
        pattern = pending.pop()
        if isinstance(pattern, Variable):
            variables.append(pattern)
        elif isinstance(pattern, PairPattern):
            pending += (pattern.cdr, pattern.car)
        elif isinstance(pattern, RecordPattern):
            pending += reversed(pattern.patterns)
    return variables
