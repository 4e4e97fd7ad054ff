"""The defines of one body, or the bindings of one `letrec`, without mutation.

Values are bound in order, and the procedures form one `Letrec`, placed just after the last value that any
of them uses. A step before that point may want a procedure too. It gets an early copy of those that it
reaches, in which a value that is not defined yet is a `Fail`:

    (define (f) (if t a b))         (let ((a 1))
    (define a 1)                      (let ((b (letrec ((f (lambda () (if t a FAIL)))) (f))))
    (define b (f))            =>        (letrec ((f (lambda () (if t a b))))
    (f)                                   (f))))
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from vlad.syntax.core import Expr, Fail, Lambda, Let, Letrec, Local, Variable
from vlad.syntax.source import Span


class Step(NamedTuple):
    """A value's definition or, with no `name`, an expression that runs for its effects."""

    name: str | None
    expand: Callable[[], Expr]
    span: Span


class Body:
    """Says what each of its names means at the point that is being expanded."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.procedures: dict[str, Callable[[], Lambda]] = {}
        self._bound: dict[str, Variable] = {}
        self._used: set[str] = set()
        self._copies: dict[str, Variable] = {}
        self._uncopied: list[str] = []

    def reference(self, name: str, span: Span) -> Expr:
        if name in self._bound:
            self._used.add(name)
            return Local(self._bound[name])
        if name not in self.procedures:
            return Fail(f"{name} is used before its define has run; define it earlier", span)
        if name not in self._copies:
            self._copies[name] = Variable(name)
            self._uncopied.append(name)
        return Local(self._copies[name])

    def expand(self, expand_result: Callable[[], Expr]) -> Expr:
        procedures = {name: Variable(name) for name in self.procedures}
        values = {step.name: Variable(step.name) for step in self.steps if step.name is not None}
        self._bound = procedures | values
        group = tuple([(procedures[name], expand()) for name, expand in self.procedures.items()])
        early = max((index + 1 for index, step in enumerate(self.steps) if step.name in self._used), default=0)

        self._bound = {}
        before = [self._expand_step(step, values) for step in self.steps[:early]]
        self._bound |= procedures
        after = [self._expand_step(step, values) for step in self.steps[early:]]
        rest = _in_turn(after, expand_result())
        return _in_turn(before, Letrec(group, rest) if group else rest)

    def _expand_step(self, step: Step, values: dict[str, Variable]) -> tuple[Variable, Expr, Span]:
        self._copies = {}
        value = step.expand()
        copies = []
        while self._uncopied:
            name = self._uncopied.pop()
            copies.append((self._copies[name], self.procedures[name]()))
        if copies:
            value = Letrec(tuple(copies), value)
        if step.name is None:
            return Variable("_"), value, step.span
        self._bound[step.name] = values[step.name]
        return values[step.name], value, step.span


def _in_turn(bindings: list[tuple[Variable, Expr, Span]], result: Expr) -> Expr:
    for variable, value, span in reversed(bindings):
        result = Let(variable, value, result, span)
    return result
