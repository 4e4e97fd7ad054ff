"""The outermost constructor of a value, and the tag that stands for it at run time.

Each discrete value and each `lambda` is a kind of its own. A bundle's or a reverse transform's kind
includes that of what it wraps, so how often a value has been transformed is always static.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from typing import Any, Final

from vlad.ir import nodes as ir
from vlad.ir.heap_layout import FIRST_CONTINUOUS_TAG, NIL_TAG, TAPE_TAG
from vlad.syntax.data import NIL, VOID


class Family(Enum):
    DISCRETE = "discrete"  # payload: the value
    REAL = "real"
    PAIR = "pair"
    CLOSURE = "closure"  # payload: the Lambda. Parts: what it captures
    PRIMITIVE = "primitive"  # payload: the name
    BUNDLE = "bundle"  # payload: the kind of both parts, the primal and the tangent
    REVERSED = "reversed"  # payload: the kind of its one part, the untransformed procedure
    BACKPROPAGATOR = "backpropagator"  # payload: a Pullback. Parts: its residuals
    ARRAY = "array"  # payload: the rank. Parts: a tape of the cells, then each length
    LENGTH = "length"
    TAPE = "tape"  # a record of residuals, or the cells of an array
    WITHHELD = "withheld"  # a procedure's sensitivity that was not computed. Payload: the procedure's kind


_PROCEDURES = (Family.CLOSURE, Family.PRIMITIVE, Family.BACKPROPAGATOR, Family.WITHHELD)


class Kind:
    __slots__ = ("arity", "code_bit", "family", "is_procedure", "levels", "payload", "tag", "transforms")

    def __init__(self, family: Family, payload: Any, arity: int, tag: int) -> None:
        self.family = family
        self.payload = payload
        self.arity = arity
        self.tag = ir.constant(ir.INT, tag)
        wraps = family in (Family.BUNDLE, Family.REVERSED)
        self.transforms: int = payload.transforms + 1 if wraps else 0
        self.is_procedure: bool = payload.is_procedure if wraps else family in _PROCEDURES
        self.code_bit = 1 << (tag - FIRST_CONTINUOUS_TAG) if self.is_procedure else 0
        self.levels = 0  # its run of bits in a `nesting`

    def around(self, nesting: int) -> int:
        """The nesting of a value of this kind, from that of its parts. Each kind counts in unary, and saturates."""
        return nesting | ((nesting & self.levels) + (self.levels & -self.levels)) & self.levels


FALSE_KIND: Final = Kind(Family.DISCRETE, False, 0, 0)
TRUE_KIND: Final = Kind(Family.DISCRETE, True, 0, 1)
NIL_KIND: Final = Kind(Family.DISCRETE, NIL, 0, NIL_TAG)
VOID_KIND: Final = Kind(Family.DISCRETE, VOID, 0, NIL_TAG + 1)
TAPE_KIND: Final = Kind(Family.TAPE, None, 0, TAPE_TAG)
REAL_KIND: Final = Kind(Family.REAL, None, 0, TAPE_TAG + 1)
PAIR_KIND: Final = Kind(Family.PAIR, None, 2, TAPE_TAG + 2)
LENGTH_KIND: Final = Kind(Family.LENGTH, None, 0, TAPE_TAG + 3)


class Kinds:
    """Makes each kind once."""

    def __init__(self) -> None:
        fixed = (FALSE_KIND, TRUE_KIND, NIL_KIND, VOID_KIND, TAPE_KIND, REAL_KIND, PAIR_KIND, LENGTH_KIND)
        self.made: dict[tuple[Family, Hashable], Kind] = {(kind.family, kind.payload): kind for kind in fixed}
        self._last_tags = {True: VOID_KIND.tag.value, False: LENGTH_KIND.tag.value}
        self._levels = 0

    def get(self, family: Family, payload: Hashable, arity: int = 0) -> Kind:
        kind = self.made.get((family, payload))
        if kind is None:
            discrete = family is Family.DISCRETE
            self._last_tags[discrete] += 1
            kind = self.made[family, payload] = Kind(family, payload, arity, self._last_tags[discrete])
            self._allot_levels(kind)
        return kind

    def array(self, rank: int) -> Kind:
        return self.get(Family.ARRAY, rank, rank + 1)

    def tell_apart(self, levels: int) -> None:
        """From now on, grammars count this many levels of each procedure or bundle inside itself."""
        self._levels = levels
        for kind in self.made.values():
            self._allot_levels(kind)

    def _allot_levels(self, kind: Kind) -> None:
        if kind.is_procedure or kind.transforms:
            kind.levels = (1 << self._levels) - 1 << self._levels * (kind.tag.value - FIRST_CONTINUOUS_TAG)

    def payloads(self, family: Family) -> list[Any]:
        return [kind.payload for kind in self.made.values() if kind.family is family]


class SensitivityWanted(Exception):
    """The program looks at the sensitivity of a procedure of this kind, so it must be computed after all."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind


def check_computed(kind: Kind) -> None:
    if kind.family is Family.WITHHELD:
        raise SensitivityWanted(kind.payload)
