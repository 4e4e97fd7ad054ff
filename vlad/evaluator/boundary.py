"""What happens when a program calls a transformed procedure, or the backpropagator that one returned.

    ((j* f) b)  =  x, dx = unbundle b;    y, dy = f[F] (x, df, dx);   bundle y dy
    ((*j f) x)  =  y, back = f[R] (*j-inverse x);                     (cons (*j y) pullback)
    (pullback dy)  =  df, dx = back (marked dy);                      (cons (fill f df) (fill x dx))

These are routines like any other. Transforming one transforms the call inside it once more, which is all
that nesting takes: each transform has tangents or sensitivities of its own, so none can be confused.
"""

from __future__ import annotations

from collections.abc import Callable

from vlad.evaluator.builder import Builder
from vlad.evaluator.expansions import bundle, fill, marked, unbundle
from vlad.evaluator.liveness import prune
from vlad.evaluator.reverse import identity
from vlad.evaluator.steps import CALLER, ZERO, Atom, Block, Const, Return, Routine, fresh
from vlad.values import basis, messages
from vlad.values.representation import BACKPROPAGATOR, FOREIGN, FORWARD, PULLBACK, REVERSE, Code

_SITE = (CALLER,)


def boundary_routine(code: Code) -> Routine:
    builder = Builder()
    procedure, argument = parameters = fresh(2)
    result = _BODIES[code](builder, procedure, argument)
    return Routine(parameters, prune(Block(tuple(builder.steps), Return((result,)))))


def _forward(builder: Builder, procedure: Atom, argument: Atom) -> Atom:
    f, df = builder.captured(procedure, 2)
    x, dx = unbundle(builder, f, argument, _SITE)
    return bundle(builder, *builder.call_for(2, (f, x, df, dx), "F"))


def _reverse(builder: Builder, procedure: Atom, argument: Atom) -> Atom:
    f = builder.apply("{0}[1]", procedure, carries=0)
    x = builder.apply(basis.unreverse, f, argument, carries=1, site=_SITE)
    y, back = builder.call_for(2, (f, x, Const(identity(2))), "R")
    return builder.cons(builder.apply(basis.reverse, y, carries=0), builder.closure(PULLBACK, (f, x, y, back)))


def _pullback(builder: Builder, procedure: Atom, dy: Atom) -> Atom:
    f, x, y, back = builder.captured(procedure, 4)
    builder.apply(basis.require_alike, Const(BACKPROPAGATOR), y, dy, site=_SITE)
    df, dx = builder.call_for(2, (back, marked(builder, dy, ZERO)), "")
    return builder.cons(fill(builder, f, df), fill(builder, x, dx))


def _foreign(builder: Builder, procedure: Atom, argument: Atom) -> Atom:
    return builder.fail(messages.foreign_call, (), _SITE)


_BODIES: dict[Code, Callable[[Builder, Atom, Atom], Atom]] = {
    FORWARD: _forward,
    REVERSE: _reverse,
    PULLBACK: _pullback,
    FOREIGN: _foreign,
}
