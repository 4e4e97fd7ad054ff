"""One step of the chain rule: a partial derivative times a tangent or a sensitivity, though one be 0 and the other ∞.

Each step is a term over rows, with `t` for the change. The evaluator always uses these terms. Compiled code multiplies
plainly, and is compiled again with them if a derivative comes out not finite (see `ir.partials`).

A tangent or a sensitivity of 0 has two meanings, which its sign tells apart. IEEE addition then does what is right,
since a sum is −0.0 only if every term is. Programs see neither mark: a seed of 0 goes in as −0.0, and every zero comes
out as +0.0.

              forward mode, `%push`                      reverse mode, `%pull`
    −0.0      it does not move, or is stationary         *absent*: its value was never used
    +0.0      it has underflowed, or cancelled           *computed*: a product or a sum came to 0

−0.0 wipes out any partial. +0.0 wipes out an overflow, but gives NaN at a pole and, in reverse mode, at a branch point.

Forward, a partial of 0 times an infinite tangent is NaN, as in cos √x at 0, unless the row *saturates* after an
overflow, as 1/(1 + eˣ) does. But 1/(1 + 1/r) at 0 looks just the same there. So the tangent that leaves a pole is a
marked NaN, `ieee.POLE`, which saturating lets through.

In reverse, a partial of 0 wipes out what comes back to it, unless that is infinite and the partial has only
underflowed, as in log eˣ at −800. The NaN that a computed zero makes at a pole is marked, and is wiped out even there:
see 1/(1 + 1/eˣ).

Each step is told where the row is by a *gauge*: a term that is 0 at a singular point, and vast where a partial
underflows.

In either mode, an infinity times a tiny real may be of any size, and is NaN.

A row that *selects*, such as `min`, is like a branch. Where its partial is 0, the argument is not used.
"""

from __future__ import annotations

import math
from functools import cache

from vlad.primitives.scalar import SCALARS, Term, parse_term, partial_terms


@cache
def factors_of(row: str, place: int) -> tuple[Term, ...]:
    """The partial by one argument, as factors that a change is multiplied by in turn."""
    factors = SCALARS[row].edges.factors
    is_last = place == SCALARS[row].arity - 1
    return tuple(map(parse_term, factors)) if factors and is_last else partial_terms(row)[place : place + 1]


@cache
def push_term(row: str, place: int) -> Term:
    """The share of the tangent `t` of one argument in that of the result."""
    edges = SCALARS[row].edges
    gauge: Term = math.inf if edges.decays else 1.0
    if edges.poles and (pole := edges.poles[place]):
        gauge = parse_term(pole) if edges.saturates else ("%sign", parse_term(pole))
    elif edges.saturates:
        gauge = ("%with-zero", SCALARS[row].parameters[place], 1.0)
    return _steps("%push", factors_of(row, place), gauge, place in edges.selects)


@cache
def pull_term(row: str, place: int) -> Term:
    """The share of one argument in the sensitivity `t` of the result."""
    edges, factors = SCALARS[row].edges, factors_of(row, place)
    if edges.unbounded:
        # The 0 that is the slope of log at ∞ must not wipe out the overflow that led there.
        factors = tuple([("%with-zero", factor, ("-", "r", "r")) for factor in factors])
    singular = edges.branch or (edges.poles[place] if edges.poles else "")
    gauge = parse_term(singular) if singular else math.inf if edges.decays else 1.0
    return _steps("%pull", factors, gauge, place in edges.selects)


def _steps(step: str, factors: tuple[Term, ...], gauge: Term, selects: bool) -> Term:
    term: Term = "t"
    for factor in factors:
        term = ("%share", factor, term) if selects else (step, factor, gauge, term)
    return term
