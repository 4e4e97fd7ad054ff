"""Affine forms: an index as a constant plus whole multiples of other ints, such as 2 i + n − 1.

Two indices whose forms differ by a constant are neighbours, whatever arithmetic led to each.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from vlad.ir import nodes as ir
from vlad.ir.traversal import walk

_LARGEST_CONSTANT = 1 << 31
_SIGNS = {"iadd": 1, "isub": -1, "+": 1, "-": -1}


@dataclass(frozen=True, slots=True)
class Affine:
    """A term is a variable that is no sum of others, or else the key of a product of two unknowns."""

    constant: int = 0
    terms: dict[Hashable, int] = field(default_factory=dict)

    def plus(self, other: Affine, factor: int = 1) -> Affine:
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + factor * coefficient
        return Affine(self.constant + factor * other.constant, {term: k for term, k in terms.items() if k})

    def times(self, factor: int) -> Affine:
        return Affine().plus(self, factor)

    @property
    def unknown(self) -> Hashable:
        """Equal for forms that differ only by a constant."""
        return frozenset(self.terms.items())


def is_int(term: Hashable) -> bool:
    return type(term) is ir.Var and term.type == ir.INT


class Forms:
    """Those of the values that some statements define. One that has a real as a term holds only if that is whole."""

    def __init__(self, statements: Sequence[ir.Statement]) -> None:
        self.makers: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in walk(statements) if type(s) is ir.Op}
        self._found: dict[ir.Operand, Affine | None] = {}

    def of(self, x: ir.Operand) -> Affine | None:
        """None for a constant that is large, or not whole."""
        if x not in self._found:
            self._found[x] = self._derived(x) or (Affine(0, {x: 1}) if type(x) is ir.Var else None)
        return self._found[x]

    def _derived(self, x: ir.Operand) -> Affine | None:
        if type(x) is ir.Const:
            is_small_and_whole = x.type != ir.REF and abs(x.value) < _LARGEST_CONSTANT and x.value == int(x.value)
            return Affine(int(x.value)) if is_small_and_whole else None
        op = self.makers.get(x)
        if op is None:
            return None
        if op.name in ("to_real", "signed_to_real", "to_int"):
            return self.of(op.args[0])
        if op.name == "%negate":
            return (form := self.of(op.args[0])) and form.times(-1)
        if op.name not in (*_SIGNS, "imul", "*", "index"):
            return None
        a, b, *item = map(self.of, op.args)
        if a is None or b is None:
            return None
        if op.name in _SIGNS:
            form = a.plus(b, _SIGNS[op.name])
        elif a.terms and b.terms:
            form = Affine(0, {(a.constant, a.unknown, b.constant, b.unknown): 1})
        else:
            form = a.times(b.constant) if a.terms else b.times(a.constant)
        # (t + i) − t need not be i, and no term would be left to say that t must be whole.
        lost = {*a.terms, *b.terms}.difference(form.terms)
        if x.type == ir.REAL and not all(map(is_int, lost)):
            return None
        return form.plus(item[0]) if item and item[0] else form
