"""The Taylor coefficients of each row of `scalar`, as recurrences that are derived from its partials.

If z′ = p·a′, then k·z[k] = Σ j·a[j]·p[k−j], which needs p only below order k. The slope p is a term over other
rows, so it has a recurrence too, and the system soon closes:

    z = sin x,  z′ = c·x′         c = cos x,  c′ = s·x′         s = −z

Each costs O(n²) to order n (Griewank and Walther, "Evaluating Derivatives", chapter 13). Three systems would not
close. A quotient has a recurrence of its own, and the other two are found whole before the rest: see `Whole`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Final, NamedTuple, TypeVar

from vlad.primitives.chain_rule import push_term
from vlad.primitives.scalar import SCALARS, Term, partial_terms, term_value

T = TypeVar("T")

# x^y, whose slope is written through its logarithm, and x^m for a whole m ≥ 0.
_POWER: Final = "power"
WHOLE_POWER: Final = "whole power"
_GREATEST_WHOLE_POWER: Final = 2.0**30
_PRODUCTS: Final = ("*", "%scale", "%push", "%pull", "%share")


class Convolution(NamedTuple):
    """Σ a[j]·b[k−j] for 0 < j < k, each term `weighted` by j/k or not at all."""

    a: Term
    b: Term
    weighted: bool


class Recurrence(NamedTuple):
    """term[k] = scaling(Σ step(driver[k]) over the pairs in `linear`, plus the convolutions).

    Each step, and the scaling, is a term of `chain_rule`: it multiplies `t` by the value of a slope.
    """

    term: Term
    linear: tuple[tuple[Term, Term], ...]
    convolutions: tuple[Convolution, ...]
    scaling: Term = "t"


class Whole(NamedTuple):
    """A series that needs only that of the `argument`, and the constant `degree`.

    A whole power is found by squaring, since dividing by the base would lose every digit near 0. A polygamma
    function obeys no differential equation, so it is the integral of the next one, at O(n³) in all.
    """

    term: Term
    row: str
    argument: Term
    degree: Term


class System(NamedTuple):
    """A recurrence comes after those whose coefficient k it needs."""

    wholes: tuple[Whole, ...]
    recurrences: tuple[Recurrence, ...]
    result: Term


def _product_by(row: str, *gauge: Term) -> System:
    linear = tuple([((row, slope, *gauge, "t"), driver) for slope, driver in ("yx", "xy")])
    return System((), (Recurrence("r", linear, (Convolution("x", "y", False),)),), "r")


PRODUCT: Final = _product_by("%push", 1.0)
# The same, where x is 0 or 1 and picks y.
MASKED: Final = _product_by("%share")
# r′ = y·x′
_INTEGRATING: Final = Recurrence("r", ((("%push", "y", 1.0, "t"), "x"),), (Convolution("x", "y", True),))
INTEGRAL: Final = System((), (_INTEGRATING,), "r")


def leading_coefficient(term: Term, known: Mapping[Term, T], apply: Callable[..., T]) -> T | float:
    """`term_value`, for a term of a system, in which a power may have either of two more names."""
    return term_value(term, known, lambda row, *xs: apply("expt" if row in (_POWER, WHOLE_POWER) else row, *xs))


def whole_term(row: str) -> Term:
    """The row on its own arguments, whose value is at hand."""
    return (row, *SCALARS[row].parameters)


@cache
def system_of(row: str, varied: tuple[str, ...]) -> System:
    """For a row of which only the arguments `varied`, of "x" and "y", have a series."""
    result = whole_term(row)
    if row == "expt" and "x" in varied:
        nearest = ("round", ("max", 0.0, ("min", "y", _GREATEST_WHOLE_POWER)))
        result = ("%push", ("expt", "x", ("-", "y", nearest)), 1.0, (WHOLE_POWER, "x", nearest))
    closure = _Closure(varied)
    closure.slopes.append(result)
    while closure.slopes:
        closure.add(closure.slopes.pop())
    return System(tuple(closure.wholes), tuple(closure.recurrences), result)


@cache
def partners_of(row: str) -> tuple[str, ...]:
    """The other rows whose series come out of the same system, as that of cos does with that of sin."""

    def rows_in(row: str) -> list[str]:
        terms = [recurrence.term for recurrence in system_of(row, ("x",)).recurrences]
        return [str(term[0]) for term in terms if isinstance(term, tuple) and term[1:] == ("x",)]

    others = rows_in(row) if len(partial_terms(row)) == 1 else []
    return tuple([other for other in others if other != row and row in rows_in(other)])


class _Closure:
    def __init__(self, varied: tuple[str, ...]) -> None:
        self.varied = varied
        self.seen: set[Term] = set()
        self.slopes: list[Term] = []
        self.wholes: list[Whole] = []
        self.recurrences: list[Recurrence] = []

    def varies(self, term: Term) -> bool:
        return bool(self.links(term)) if isinstance(term, tuple) else term in self.varied

    def links(self, term: tuple[Term, ...]) -> list[tuple[Term, Term]]:
        """The pairs of a step and a driver for which term′ = Σ step(driver′). A step's first argument is its slope."""
        row, x, y = str(term[0]), term[1], term[-1]
        if row == _POWER:
            exponent = ("%scale", y, ("log", x))
            return [(("%push", term, exponent, "t"), exponent)] if self.varies(exponent) else []
        own = "expt" if row == WHOLE_POWER else row
        # The slope of a power is another, which would make the system endless.
        names: dict[Term, Term] = {("expt", "x", ("-", "y", 1.0)): (_POWER, x, ("-", y, 1.0))}
        names |= {"x": x, "y": y, "r": term}
        return [
            (_with(names, push_term(own, place)), driver)
            for place, (slope, driver) in enumerate(zip(partial_terms(own), term[1:], strict=True))
            if slope != 0.0 and self.varies(driver)
        ]

    def add(self, term: Term) -> None:
        if not isinstance(term, tuple) or term in self.seen or not self.varies(term):
            return
        self.seen.add(term)
        if term[0] in (WHOLE_POWER, "%polygamma"):
            argument, degree = term[1:] if term[0] == WHOLE_POWER else term[:0:-1]
            self.wholes.append(Whole(term, str(term[0]), argument, degree))
            return
        recurrence = self.recurrence(term)
        for _, driver in recurrence.linear:
            self.add(driver)
        self.recurrences.append(recurrence)
        self.slopes += [convolution.b for convolution in recurrence.convolutions]

    def recurrence(self, term: tuple[Term, ...]) -> Recurrence:
        row, x, y, links = term[0], term[1], term[-1], tuple(self.links(term))
        if row in ("/", "%ratio", "%reciprocal") and self.varies(y):
            # Coefficient k of term·y = x, solved for that of the term.
            numerator = ((("%push", -1.0, 1.0, "t"), x),) if len(links) == 2 else ()
            scaling = ("%push", ("%ratio" if row == "%ratio" else "/", -1.0, y), y, "t")
            linear = (*numerator, (("%push", term, y, "t"), y))
            return Recurrence(term, linear, (Convolution(y, term, False),), scaling)
        if row in _PRODUCTS and len(links) == 2:
            return Recurrence(term, links, (Convolution(x, y, False),))
        if row == "%square":
            return Recurrence(term, links, (Convolution(x, x, False),))
        slopes = [(step[1], driver) for step, driver in links if isinstance(step, tuple)]
        return Recurrence(term, links, tuple([Convolution(a, p, True) for p, a in slopes if self.varies(p)]))


def _with(names: Mapping[Term, Term], term: Term) -> Term:
    if term in names or not isinstance(term, tuple):
        return names.get(term, term)
    return (term[0], *[_with(names, part) for part in term[1:]])
