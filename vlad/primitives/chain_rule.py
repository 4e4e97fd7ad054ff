"""One step of the chain rule: a partial derivative times a tangent or a sensitivity, though one be 0 and the other ∞.

Each step is a term over rows, with `t` for the change. The evaluator always uses these terms. Compiled code multiplies
plainly, and is compiled again with them if a derivative comes out not finite (see `ir.partials`).

Forward mode is `%push`. A tangent of 0 gives 0, since what does not move adds nothing. A partial of 0 times an infinite
tangent is NaN, as in cos √x at 0, unless the row *saturates* after an overflow, as 1/(1 + eˣ) does. But 1/(1 + 1/r) at
0 looks just the same there. So the tangent that leaves a pole is a marked NaN, `ieee.POLE`, which saturating lets
through.

Reverse mode is `%pull`. A partial of 0 gives 0. A sensitivity of 0 has two meanings, which its sign tells apart:

    −0.0    *absent*: the value was never used, and it adds nothing
    +0.0    *computed*: it wipes out an overflow, but gives NaN at a pole or a branch point

IEEE addition then does what is right, since a sum is −0.0 only if every term is. Programs see neither mark: a seed of 0
goes in as absent, and every zero comes out as +0.0.

In either mode, an infinity times a tiny real may be of any size, and is NaN.

A row that *selects*, such as `min`, is like a branch. Where its partial is 0, the argument is not used.
"""

from __future__ import annotations

from functools import cache

from vlad.primitives.scalar import SCALARS, Term, parse_term, partial_terms


@cache
def push_term(row: str, place: int) -> Term:
    """The share of the tangent `t` of one argument in that of the result."""
    edges, partial = SCALARS[row].edges, partial_terms(row)[place]
    return ("%scale", partial, "t") if place in edges.selects else ("%push", partial, _forward_gauge(row, place), "t")


def _forward_gauge(row: str, place: int) -> Term:
    """A term that is 0 at a pole, and vast where the row may have saturated."""
    edges = SCALARS[row].edges
    if edges.poles and (pole := edges.poles[place]):
        return parse_term(pole) if edges.saturates else ("%sign", parse_term(pole))
    return SCALARS[row].parameters[place] if edges.saturates else 1.0


@cache
def pull_term(row: str, place: int) -> Term:
    """The share of one argument in the sensitivity `t` of the result."""
    edges, partial = SCALARS[row].edges, partial_terms(row)[place]
    if place in edges.selects:
        return "%share", partial, "t"
    if edges.unbounded:
        # The 0 that is the slope of log at ∞ must not wipe out the overflow that led there.
        partial = ("%with-zero", partial, ("-", "r", "r"))
    singular = edges.branch or (edges.poles[place] if edges.poles else "")
    return "%pull", partial, parse_term(singular) if singular else 1.0, "t"
