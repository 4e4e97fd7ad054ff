"""A function and its derivative at evenly spaced points."""

from __future__ import annotations

import math
from typing import NamedTuple

from vlad.driver.program import Program
from vlad.syntax.core import Call, Expr, Literal
from vlad.syntax.data import items_of
from vlad.syntax.reader import Syntax
from vlad.syntax.source import VladError
from vlad.syntax.toplevel import Expression, expression
from vlad.values.printer import show, show_briefly

# One expression for all the points, so that a costly function is compiled once. As library text, it
# sees the prelude whatever the user has redefined, and an error in it points at the user's function.
_SAMPLER = """
(lambda (f from to count)
  (unless (procedure? f) (error ",plot needs a procedure, but got" f))
  (map-n (lambda (i)
           (let* ((t (/ i (- count 1)))
                  (x (+ (* (- 1 t) from) (* t to)))
                  ((cons y slope) ((jvp f) x 1)))
             (unless (real? y) (error ",plot needs a procedure whose result is a real, but the result was" y))
             (list x y (if (nan? y) y slope))))
         (real count)))
"""


class Curves(NamedTuple):
    xs: tuple[float, ...]
    values: tuple[float, ...]
    slopes: tuple[float, ...]


def sample(program: Program, function: Syntax, start: Syntax, end: Syntax, count: int) -> Curves:
    low, high = _bound(program, start), _bound(program, end)
    if not low < high:
        raise VladError(f",plot needs FROM below TO, but got {show(low)} and {show(high)}", start.span)
    arguments = _expanded(program, function), Literal(low), Literal(high), Literal(float(count))
    call = Call(expression(_SAMPLER, library=True), arguments, function.span)
    points = items_of(program.perform(Expression(call, function.span)))
    return Curves(*zip(*map(items_of, points), strict=True))


def _bound(program: Program, written: Syntax) -> float:
    value = program.perform(Expression(_expanded(program, written), written.span))
    if type(value) is not float or not math.isfinite(value):
        raise VladError(f",plot needs finite reals as FROM and TO, but got {show_briefly(value)}", written.span)
    return value


def _expanded(program: Program, written: Syntax) -> Expr:
    match program.loader.copy().expand([written], written.source):
        case [Expression(value)]:
            return value
    raise VladError(",plot needs an expression here", written.span)
