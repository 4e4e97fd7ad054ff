"""Closure conversion: each lambda learns which variables it captures.

A use of a variable is added to every lambda between it and its binding, from the inside out, and stops at
the first that has it already. So the work is linear in the program plus the captures that it finds.
"""

from __future__ import annotations

from typing import assert_never

from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda, Pattern, Variable, variables_of


class _Frame:
    """The inside of one lambda, or of all the lambdas of a group."""

    def __init__(self, outer: _Frame | None, lambdas: list[Lambda]) -> None:
        self.outer = outer
        self.lambdas = lambdas
        self.visible: set[Variable] = set()
        self.captured: list[Variable] = []

    def bind(self, pattern: Pattern) -> None:
        self.visible.update(variables_of(pattern))

    def use(self, variable: Variable) -> None:
        frame = self
        while variable not in frame.visible and frame.outer is not None:
            frame.visible.add(variable)
            frame.captured.append(variable)
            frame = frame.outer


def convert_closures(root: Expr) -> Expr:
    """Fill in `captured` and `group` throughout a closed expression, and return it."""
    frames: list[_Frame] = []
    pending = [(root, _Frame(None, []))]

    def enter(outer: _Frame, lambdas: list[Lambda]) -> _Frame:
        inner = _Frame(outer, lambdas)
        frames.append(inner)
        for procedure in reversed(lambdas):
            inner.bind(procedure.parameter)
            pending.append((procedure.body, inner))
        return inner

    while pending:
        expr, frame = pending.pop()
        parts: tuple[Expr, ...] = ()
        match expr:
            case core.Local():
                frame.use(expr.variable)
            case core.Call():
                parts = (expr.callee, *expr.arguments)
            case core.Literal() | core.Global() | core.Fail():
                pass
            case Lambda():
                enter(frame, [expr])
            case core.Letrec():
                inner = enter(frame, [procedure for _, procedure in expr.group])
                for variable, procedure in expr.group:
                    procedure.group = expr.group
                    inner.bind(variable)
                    frame.bind(variable)
                parts = (expr.body,)
            case core.Let():
                frame.bind(expr.pattern)
                parts = (expr.value, expr.body)
            case core.If():
                parts = (expr.test, expr.yes, expr.no)
            case core.Cons():
                parts = (expr.car, expr.cdr)
            case core.Record():
                parts = (expr.values,)
            case _:
                assert_never(expr)
        pending += [(part, frame) for part in reversed(parts)]

    for frame in frames:
        captured = tuple(frame.captured)
        for procedure in frame.lambdas:
            procedure.captured = captured
    return root
