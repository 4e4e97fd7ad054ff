"""The outermost constructor of a value, and the tag that stands for it at run time.

Each discrete value and each `lambda` is a kind of its own. A bundle's or a reverse transform's kind
includes that of what it wraps, so how often a value has been transformed is always static.

Why kinds have counters
-----------------------

A boxed shape is a tree grammar, which says what can be in each part of each state. Suppose that a state were
only a kind. `(derivative (derivative sin))` is a closure D that holds a D that holds sin, so its grammar would be

    D -> D | sin

That also describes a D inside a D to any depth. A call of it would need derivatives of every order, and is refused.

So a state is a kind and a *nesting*, which counts, for each kind of procedure or bundle, the most of that kind on
any path down from the value. With the count of D in brackets, the grammar has no cycle:

    D[2] -> D[1]        D[1] -> sin[0]

A pair or a record has no counter, but takes its parts' counts. That keeps a list of closures distinct from a list that
they hold.

The rule is this. For every kind, a value's count is the largest of its parts' counts. For the value's own kind,
1 is then added. A count stops at a limit, so that there are finitely many states and widening ends.

A nesting is one int, in which each kind has `limit` bits, those of its `counter` mask. A count is in unary, from the
lowest bit: 0 is 00, 1 is 01 and 2 is 11. So the largest of several counts is their `|`, for all kinds at once.
To add 1 is to set the counter's lowest clear bit. Let the limit be 2, sin's mask 0011 and D's mask 1100:

                                          around sin    around one D    around two
    nesting, of the parts                    00 01          01 01          11 01
    count = nesting & counter                00 00          01 00          11 00
    lowest = counter & -counter              01 00          01 00          01 00
    count + lowest                           01 00          10 00        1 00 00     the carry stops at a clear bit
    that & counter                           01 00          10 00          00 00     a full counter's carry is dropped
    nesting | that                           01 01          11 01          11 01     so it stays full

With a limit of 0 every mask is 0, and states are just kinds. The specialiser starts so, since more states take more
attempts to widen, and raises the limit only when it would otherwise refuse the program.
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
    RECORD = "record"  # payload: the sorted names. Parts: the fields
    CLOSURE = "closure"  # payload: the Lambda. Parts: what it captures
    PRIMITIVE = "primitive"  # payload: the name
    BUNDLE = "bundle"  # payload: the kind of both parts, the primal and the tangent
    REVERSED = "reversed"  # payload: the kind of its one part, the untransformed procedure
    BACKPROPAGATOR = "backpropagator"  # payload: a Pullback. Parts: its residuals
    ARRAY = "array"  # payload: the rank. Parts: a tape that is its buffer, then each length
    LENGTH = "length"
    TAPE = "tape"  # a box of residuals, or the buffer of an array
    WITHHELD = "withheld"  # a procedure's sensitivity that was not computed. Payload: the procedure's kind


_PROCEDURES = (Family.CLOSURE, Family.PRIMITIVE, Family.BACKPROPAGATOR, Family.WITHHELD)


class Kind:
    __slots__ = (
        "arity",
        "counter",
        "family",
        "is_procedure",
        "is_structure",
        "payload",
        "procedure_bit",
        "tag",
        "transforms",
    )

    def __init__(self, family: Family, payload: Any, arity: int, tag: int) -> None:
        self.family = family
        self.payload = payload
        self.arity = arity
        self.is_structure = family in (Family.PAIR, Family.RECORD)  # the AD basis goes through it to its parts
        self.tag = ir.constant(ir.INT, tag)
        wraps = family in (Family.BUNDLE, Family.REVERSED)
        self.transforms: int = payload.transforms + 1 if wraps else 0
        self.is_procedure: bool = payload.is_procedure if wraps else family in _PROCEDURES
        # It stands for this kind in a set of procedures, such as `Shape.procedures`.
        self.procedure_bit = 1 << (tag - FIRST_CONTINUOUS_TAG) if self.is_procedure else 0
        self.counter = 0  # the mask of its bits in a nesting

    def nesting_around(self, nesting: int) -> int:
        """The nesting of a value of this kind, given the `|` of its parts' nestings. See the top of this file."""
        count, lowest = nesting & self.counter, self.counter & -self.counter
        return nesting | ((count + lowest) & self.counter)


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
        self._limit = 0

    def get(self, family: Family, payload: Hashable, arity: int = 0) -> Kind:
        kind = self.made.get((family, payload))
        if kind is None:
            discrete = family is Family.DISCRETE
            self._last_tags[discrete] += 1
            kind = self.made[family, payload] = Kind(family, payload, arity, self._last_tags[discrete])
            self._allot_counter(kind)
        return kind

    def array(self, rank: int) -> Kind:
        return self.get(Family.ARRAY, rank, rank + 1)

    def record(self, names: tuple[str, ...]) -> Kind:
        return self.get(Family.RECORD, names, len(names))

    def count_up_to(self, limit: int) -> None:
        """Set the limit of the counters. Cached grammars keep the old one until `shapes.forget_grammars`."""
        self._limit = limit
        for kind in self.made.values():
            self._allot_counter(kind)

    def _allot_counter(self, kind: Kind) -> None:
        if kind.is_procedure or kind.transforms:
            kind.counter = ((1 << self._limit) - 1) << (self._limit * (kind.tag.value - FIRST_CONTINUOUS_TAG))

    def held(self, procedures: int, family: Family) -> list[Kind]:
        """Those of one family whose `procedure_bit` is in the mask."""
        return [kind for kind in self.made.values() if kind.family is family and kind.procedure_bit & procedures]

    def payloads(self, family: Family) -> list[Any]:
        return [kind.payload for kind in self.made.values() if kind.family is family]


class SensitivityWanted(Exception):
    """The program looks at the sensitivity of a procedure of this kind, so it must be computed after all."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind


def check_computed(kind: Kind) -> None:
    """Call this before looking at a value. If it is a withheld sensitivity, the analysis starts again."""
    if kind.family is Family.WITHHELD:
        raise SensitivityWanted(kind.payload)
