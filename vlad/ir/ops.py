"""One row for each operation of the IR: its types, its derivative, what it does to memory, and what passes may assume.

No column has a default, so an operation cannot be added without saying how it is differentiated. A pass that wants the
operations with some property asks this table. `docs/internals/operations.md` is made from it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import Final, NamedTuple

from vlad.ir.nodes import INT, REAL, REF, Type
from vlad.primitives import draws
from vlad.primitives.lowering import Callee
from vlad.primitives.scalar import SCALARS, TESTS, Scalar

# In a signature: any type, but the same one wherever this stands.
ANY: Final = None

# The bounds of `is_extreme`. `magnitude` has the same for careful code.
TINY, VAST = 1e-60, 1e60


class Rule(Enum):
    """How an operation is differentiated. Forward, reverse and Taylor mode each have a case for every one."""

    ZERO = auto()  # the result is an int, or a constant, or is meant to have no derivative
    PARTIALS = auto()  # by the partial derivatives of a row of `primitives.scalar`
    IDENTITY = auto()  # the result has the value of one argument
    MARKER = auto()  # as IDENTITY, and the tangent gets the same mark
    SUM = auto()  # of two reals or two boxes
    SELECT = auto()
    LOAD = auto()
    UPDATE = auto()
    NEVER = auto()  # it comes after the last derivative, or under custom rules. To meet it is a bug


class Derivative(NamedTuple):
    rule: Rule
    arguments: tuple[int, ...]  # those that a derivative passes through
    scalar: Scalar | None  # for `Rule.PARTIALS`


class Memory(Enum):
    NONE = auto()
    INSPECT = auto()  # reads the structure of a box or an array, but no real in it
    LOAD = auto()
    NEW_ARRAY = auto()  # which nothing else refers to
    MAYBE_NEW_ARRAY = auto()  # an array that may be an argument, or not yet written out
    MAYBE_NEW_BOX = auto()
    UPDATE = auto()  # gives an array like its first argument but for one element
    # Only the pass `in_place`, and those after it, make these three. Their order matters.
    STORE = auto()  # changes one element. The result means nothing
    ADD_IN_PLACE = auto()  # changes any element, and may allocate
    TRIM = auto()


class Work(Enum):
    """What the machine does for an operation. `analysis.costs` has the cycles of each."""

    INSTRUCTION = auto()  # one, or a few
    ACCUMULATION = auto()  # an instruction that must wait for the previous iteration's
    DIVISION = auto()  # or a square root
    ROUND_TRIP = auto()  # from a real to an int and back, or as many instructions
    VECTOR_MATH = auto()  # a call of the C library, which `codegen.vector_math` replaces in lanes
    LIBM = auto()  # a call of the C library, once for each lane
    SCALAR_ROUTINE = auto()  # a call that cannot take lanes


class Trait(Flag):
    """What passes may assume. One that is left out makes code slower, and never wrong."""

    COMMUTATIVE = auto()
    BOOLEAN = auto()  # gives 0 or 1
    NON_NEGATIVE = auto()
    NEVER_NULL = auto()  # gives an array that is written out
    PRODUCT = auto()  # of its first and last arguments, and so can be fused with a sum
    QUOTIENT = auto()  # of its two arguments
    PROPAGATES_NAN = auto()  # is not finite if any argument is not
    ZERO_IF_FIRST = auto()  # is zero if its first argument is
    ZERO_IF_LAST = auto()
    ADDS_FIRST = auto()  # rises by one when its first argument does
    ADDS_LAST = auto()
    AFFINE = auto()  # in each argument alone
    TAKES_LENGTHS = auto()  # its ints are renamed to one of all that are known to be equal, so that loops fuse
    PASSES_ON = auto()  # the result may take over the array of an argument, instead of copying it
    # Each of these is cheap enough to do more often than the program does, for another reason.
    IF_CONVERTED = auto()  # in both arms, to save a branch
    RECOMPUTED = auto()  # in backward code, to save a residual
    INDEX_ARITHMETIC = auto()  # likewise, and even through a chain of several
    FUSED_FREELY = auto()  # at each reading of an element, to save an array


class Operation(NamedTuple):
    name: str
    arguments: tuple[Type | None, ...]
    result: Type | None
    derivative: Derivative
    memory: Memory
    work: Work
    evaluate: Callable[..., float] | None  # on constants
    traits: Trait
    meaning: str  # with x, y and z for the arguments


_ZERO = Derivative(Rule.ZERO, (), None)
_NO_TRAITS = Trait(0)
_ARITHMETIC = Trait.PROPAGATES_NAN | Trait.RECOMPUTED | Trait.FUSED_FREELY
_COMPARISON = Trait.BOOLEAN | Trait.IF_CONVERTED
_INDEXING = Trait.INDEX_ARITHMETIC | Trait.AFFINE
_MAKES_ARRAY = Trait.NEVER_NULL | Trait.TAKES_LENGTHS
_ELEMENT: tuple[Type, ...] = (REF, INT, INT, REAL)
_VECTOR: tuple[Type, ...] = (REF, INT, INT)
_MATRIX: tuple[Type, ...] = (REF, INT, INT, INT)


def _by(rule: Rule, *arguments: int) -> Derivative:
    return Derivative(rule, arguments, None)


def _like(scalar: str, name: str, work: Work, traits: Trait, meaning: str) -> Operation:
    """An operation on reals that has the derivatives of a scalar primitive."""
    row = SCALARS[scalar]
    derivative = Derivative(Rule.PARTIALS, tuple([i for i, text in enumerate(row.partials) if text != "0"]), row)
    arguments: tuple[Type, ...] = (REAL,)
    return Operation(name, arguments * row.arity, REAL, derivative, Memory.NONE, work, row.evaluate, traits, meaning)


def _scalars(names: str, work: Work, traits: Trait) -> list[Operation]:
    return [_like(name, name, work, traits, "a scalar primitive") for name in names.split()]


def _discrete(
    name: str, arguments: tuple[Type | None, ...], evaluate: Callable[..., float] | None, traits: Trait, meaning: str
) -> Operation:
    """An instruction that gives an int, and so has no derivative."""
    return Operation(name, arguments, INT, _ZERO, Memory.NONE, Work.INSTRUCTION, evaluate, traits, meaning)


def _update(name: str, meaning: str) -> Operation:
    traits = _MAKES_ARRAY | Trait.PASSES_ON
    return Operation(
        name, _ELEMENT, REF, _by(Rule.UPDATE, 0, 3), Memory.UPDATE, Work.INSTRUCTION, None, traits, meaning
    )


def _lazy(name: str, arguments: tuple[Type, ...], result: Type, memory: Memory, meaning: str) -> Operation:
    return Operation(
        name, arguments, result, _by(Rule.NEVER, 0), memory, Work.SCALAR_ROUTINE, None, _NO_TRAITS, meaning
    )


# fmt: off
_ROWS = (
    # Scalar primitives. One that only calls the C library needs no line here.
    *_scalars("+", Work.INSTRUCTION, _ARITHMETIC | Trait.COMMUTATIVE),
    *_scalars("-", Work.INSTRUCTION, _ARITHMETIC),
    *_scalars("*", Work.INSTRUCTION, _ARITHMETIC | Trait.COMMUTATIVE | Trait.PRODUCT),
    *_scalars("%negate", Work.INSTRUCTION, _ARITHMETIC | Trait.ZERO_IF_FIRST),
    *_scalars("%square", Work.INSTRUCTION,
              Trait.PRODUCT | Trait.PROPAGATES_NAN | Trait.FUSED_FREELY | Trait.NON_NEGATIVE),
    *_scalars("%scale", Work.INSTRUCTION, Trait.PRODUCT | Trait.COMMUTATIVE | Trait.ZERO_IF_FIRST | Trait.ZERO_IF_LAST),
    *_scalars("%tie", Work.INSTRUCTION, Trait.COMMUTATIVE | Trait.FUSED_FREELY),
    *_scalars("%wins %gap %with-slope", Work.INSTRUCTION, Trait.FUSED_FREELY),
    *_scalars("abs", Work.INSTRUCTION, Trait.NON_NEGATIVE),
    *_scalars("floor ceiling round min max %sign %stand-in", Work.INSTRUCTION, _NO_TRAITS),
    *_scalars("%one-minus-square %atan-slope", Work.INSTRUCTION, _NO_TRAITS),
    *_scalars("/ %ratio", Work.DIVISION, Trait.QUOTIENT),
    *_scalars("%reciprocal sqrt %length modulo quotient", Work.DIVISION, _NO_TRAITS),
    *_scalars("%with-zero %unless-wiped", Work.INSTRUCTION, Trait.FUSED_FREELY),
    # Folding could make a constant +0.0, which other rules drop as if it were absent.
    *[row._replace(evaluate=None) for row in _scalars("%push %pull %share", Work.INSTRUCTION, _NO_TRAITS)],
    *_scalars("exp", Work.VECTOR_MATH, Trait.NON_NEGATIVE),
    *_scalars("log sin cos tanh %tanh-slope", Work.VECTOR_MATH, _NO_TRAITS),
    *_scalars("log1p logaddexp sigmoid %sigmoid-slope %lesser-exp", Work.VECTOR_MATH, _NO_TRAITS),
    *_scalars("expm1 expt sinh cosh tan asin acos atan %atan2 erf erfc", Work.VECTOR_MATH, _NO_TRAITS),
    *_scalars("cbrt", Work.LIBM, _NO_TRAITS),
    *_scalars("hypot", Work.VECTOR_MATH, Trait.COMMUTATIVE),
    *[_discrete(name, (REAL, REAL), TESTS[name].evaluate, _COMPARISON | Trait.RECOMPUTED, f"whether x {name} y")
      for name in ("<", ">", "<=", ">=")],
    _discrete("=", (REAL, REAL), operator.eq, _COMPARISON | Trait.RECOMPUTED | Trait.COMMUTATIVE, "whether x = y"),
    _discrete("%unordered", (REAL, REAL), TESTS["%unordered"].evaluate, Trait.BOOLEAN, "whether either is NaN"),

    # The arithmetic of plain derivatives need only be right to rounding, and only where it is finite. It may ignore
    # the sign of a zero, and take a constant 0 times a variable for 0.
    _like("+", "d+", Work.INSTRUCTION, _ARITHMETIC | Trait.COMMUTATIVE, "x + y, in a derivative"),
    _like("-", "d-", Work.INSTRUCTION, _ARITHMETIC, "x − y, in a derivative"),
    _like("*", "d*", Work.INSTRUCTION,
          _ARITHMETIC | Trait.COMMUTATIVE | Trait.PRODUCT | Trait.ZERO_IF_FIRST | Trait.ZERO_IF_LAST,
          "x × y, in a derivative"),
    _like("/", "d/", Work.DIVISION, Trait.QUOTIENT, "x / y, in a derivative"),
    _like("expt", "small_power", Work.DIVISION, _NO_TRAITS, "`expt`, where y is a constant of `primitives.powers`"),
    Operation("square_bound", (REAL, REAL), REAL, _by(Rule.NEVER, 0, 1), Memory.NONE, Work.INSTRUCTION, None,
              _NO_TRAITS, "the greatest real whose square root is at most x or, if y is 1, is below x"),

    # Ints.
    _discrete("iadd", (INT, INT), operator.add, _INDEXING | Trait.ADDS_FIRST | Trait.ADDS_LAST, "x + y"),
    _discrete("isub", (INT, INT), operator.sub, _INDEXING | Trait.ADDS_FIRST, "x − y"),
    _discrete("imul", (INT, INT), None, _INDEXING, "x × y"),
    _discrete("index", (INT, INT, INT), None, Trait.INDEX_ARITHMETIC | Trait.ADDS_LAST | Trait.TAKES_LENGTHS,
              "x × y + z: where element z of row x is, if rows are y long"),
    _discrete("size_mul", (INT, INT), None, Trait.INDEX_ARITHMETIC | Trait.TAKES_LENGTHS,
              "a product of lengths, which saturates at more than memory can hold"),
    _discrete("ieq", (ANY, ANY), operator.eq, _COMPARISON | Trait.COMMUTATIVE | Trait.RECOMPUTED | Trait.TAKES_LENGTHS,
              "whether two ints, or two refs, are equal"),
    _discrete("ine", (ANY, ANY), operator.ne, Trait.BOOLEAN | Trait.COMMUTATIVE, "whether they differ"),
    _discrete("slt", (INT, INT), operator.lt, _COMPARISON, "whether x < y"),
    _discrete("ult", (INT, INT), lambda x, y: 0 <= x < y, _COMPARISON | Trait.TAKES_LENGTHS, "whether 0 ≤ x < y"),
    _discrete("or", (INT, INT), lambda x, y: bool(x or y), Trait.BOOLEAN | Trait.COMMUTATIVE, "of two truth values"),

    # Between ints and reals.
    _discrete("to_int", (REAL,), None, _NO_TRAITS, "a whole real below 2^51 in magnitude as an int"),
    _discrete("to_length", (REAL,), None, _NO_TRAITS, "a real as a length: 0 if it is negative or NaN"),
    Operation("is_whole", (REAL,), INT, _ZERO, Memory.NONE, Work.ROUND_TRIP, None, Trait.BOOLEAN,
              "whether an int can hold x"),
    _discrete("is_extreme", (REAL,), lambda x: not TINY <= x <= VAST, Trait.BOOLEAN,
              "whether x is NaN, or is not from 1e-60 to 1e60"),
    Operation("to_real", (INT,), REAL, _ZERO, Memory.NONE, Work.INSTRUCTION, float,
              Trait.INDEX_ARITHMETIC | Trait.FUSED_FREELY | Trait.TAKES_LENGTHS,
              "an int that is not negative as a real"),
    Operation("signed_to_real", (INT,), REAL, _ZERO, Memory.NONE, Work.INSTRUCTION, float, Trait.INDEX_ARITHMETIC,
              "any int as a real"),

    # Random draws. The builder writes each as the steps that follow: see `primitives.draws`.
    *_scalars(" ".join(draws.STREAMS), Work.VECTOR_MATH, _NO_TRAITS),
    _discrete("draw_seed", (REAL,), draws.whole_seed, _NO_TRAITS, "a whole real below 2^53 in magnitude as an int"),
    _discrete("draw_counter", (REAL,), None, _NO_TRAITS, "a whole real below 2^51 in magnitude as an int"),
    _discrete("draw_high_word", (INT,), None, _NO_TRAITS, "the second word of x"),
    _discrete("draw_key", (INT, INT, INT, INT), draws.next_key, _NO_TRAITS,
              "the round key after y, for the seed x, the stream z, and so many rounds left"),
    Operation("draw_round", (INT, INT, INT), INT, _ZERO, Memory.NONE, Work.ROUND_TRIP, None, _NO_TRAITS,
              "the word that follows x and y, under the key z"),
    Operation("draw_real", (INT, INT), REAL, _ZERO, Memory.NONE, Work.INSTRUCTION, None, _NO_TRAITS,
              "the words x and y as a real between 0 and 1"),

    # Choices and copies.
    Operation("select", (INT, ANY, ANY), ANY, _by(Rule.SELECT, 1, 2), Memory.NONE, Work.INSTRUCTION, None,
              Trait.FUSED_FREELY, "y if x is not 0, and otherwise z"),
    Operation("copy", (ANY,), ANY, _by(Rule.IDENTITY, 0), Memory.NONE, Work.INSTRUCTION, None, Trait.PASSES_ON, "x"),
    Operation("opaque", (ANY,), ANY, _by(Rule.IDENTITY, 0), Memory.NONE, Work.INSTRUCTION, None, Trait.PASSES_ON,
              "x, in a way that no optimiser sees through"),
    Operation("assume_finite", (ANY,), ANY, _by(Rule.IDENTITY, 0), Memory.NONE, Work.INSTRUCTION, None, _NO_TRAITS,
              "x, a plain derivative. If a real in it is not finite, the code deoptimises"),
    Operation("assume_all_finite", (REF, INT), REF, _by(Rule.IDENTITY, 0), Memory.NONE, Work.INSTRUCTION, None,
              _MAKES_ARRAY, "the same, for an array of y elements that is written out"),
    Operation("assume_ordinary", (REAL, INT), REAL, _by(Rule.IDENTITY, 0), Memory.NONE, Work.INSTRUCTION, None,
              _NO_TRAITS, "x. If it `is_extreme`, and y is false, the code deoptimises likewise"),
    Operation("stop_gradient", (ANY,), ANY, _ZERO, Memory.NONE, Work.INSTRUCTION, None, _NO_TRAITS,
              "x, with no derivative"),

    # What a parallel loop may do to a real that it carries, in any order.
    Operation("reduce_add", (REAL, REAL), REAL, _by(Rule.SUM, 0, 1), Memory.NONE, Work.ACCUMULATION, None, _NO_TRAITS,
              "the total x, plus y"),
    Operation("reduce_max", (REAL, REAL), REAL, _ZERO, Memory.NONE, Work.ACCUMULATION, None, _NO_TRAITS,
              "the greater, with no derivative"),
    _like("+", "add_term", Work.INSTRUCTION, _ARITHMETIC, "x + y, in a sum that has been unrolled, which may be fused"),

    # Boxes.
    Operation("deep_add", (REF, REF), REF, _by(Rule.SUM, 0, 1), Memory.MAYBE_NEW_BOX, Work.INSTRUCTION, None,
              Trait.PASSES_ON, "the deep sum of two boxes or arrays, with the ints of x"),
    Operation("densify", (REF, REF), REF, _by(Rule.IDENTITY, 1), Memory.MAYBE_NEW_BOX, Work.INSTRUCTION, None,
              _NO_TRAITS, "y, with its nulls written out as zeros and its ints taken from x"),
    Operation("densify_marked", (REF, REF, REAL), REF, _by(Rule.IDENTITY, 1), Memory.MAYBE_NEW_BOX,
              Work.INSTRUCTION, None, _NO_TRAITS, "`densify`, with the last argument in the place of each zero"),
    Operation("all_finite", (REF,), INT, _ZERO, Memory.LOAD, Work.SCALAR_ROUTINE, None, Trait.BOOLEAN,
              "whether every real in a box is finite, at any depth"),
    Operation("conforms", (INT, REF, INT, REF), INT, _ZERO, Memory.INSPECT, Work.SCALAR_ROUTINE, None, Trait.BOOLEAN,
              "whether two boxed values, each a tag and a ref, have one shape"),

    # Arrays as values. An element is named by its array, its index and the array's size.
    Operation("alloc", (INT,), REF, _ZERO, Memory.NEW_ARRAY, Work.INSTRUCTION, None, _MAKES_ARRAY,
              "an array of x elements, for `init` to fill"),
    Operation("zeros", (INT,), REF, _ZERO, Memory.NEW_ARRAY, Work.INSTRUCTION, None, _MAKES_ARRAY,
              "an array of x zeros"),
    Operation("instantiate", (REF, INT), REF, _by(Rule.IDENTITY, 0), Memory.MAYBE_NEW_ARRAY, Work.INSTRUCTION, None,
              _MAKES_ARRAY | Trait.PASSES_ON, "x, which may be null or sparse, written out as y elements"),
    Operation("load", (REF, INT, INT), REAL, _by(Rule.LOAD, 0), Memory.LOAD, Work.INSTRUCTION, None,
              Trait.TAKES_LENGTHS | Trait.FUSED_FREELY, "element y of x, which has z"),
    _update("update", "the array, with the element replaced by the real"),
    _update("init", "as `update`, for the first and only value of an element"),
    _update("scatter_add", "the array, with the real added to the element"),
    Operation("mark_sparse", (REF,), REF, _by(Rule.MARKER, 0), Memory.NONE, Work.INSTRUCTION, None, _NO_TRAITS,
              "x, a sensitivity with one element that is not zero, which need never be written out"),
    Operation("one_hot", (INT, INT, REAL), REF, _by(Rule.NEVER, 2), Memory.MAYBE_NEW_ARRAY, Work.SCALAR_ROUTINE, None,
              _NO_TRAITS, "a sparse array of y elements with z at x. Only `instantiate` and `deep_add` can take it"),
    Operation("foreign", (REF, REF, INT, REF, REF, REF), REF, _by(Rule.NEVER, 1, 3, 4, 5), Memory.NEW_ARRAY,
              Work.SCALAR_ROUTINE, None, _NO_TRAITS,
              "the z elements that a routine of LAPACK writes, by the plan x, from the numbers y and three arrays"),

    # Arrays in place.
    Operation("store", _ELEMENT, INT, _by(Rule.NEVER, 0, 3), Memory.STORE, Work.INSTRUCTION, None, _NO_TRAITS,
              "`update` or `init`, in place"),
    Operation("store_add", _ELEMENT, INT, _by(Rule.NEVER, 0, 3), Memory.STORE, Work.ACCUMULATION, None, _NO_TRAITS,
              "`scatter_add`, in place"),
    Operation("deep_add_in_place", (REF, REF, INT), REF, _by(Rule.NEVER, 0, 1), Memory.ADD_IN_PLACE,
              Work.INSTRUCTION, None, _NO_TRAITS, "`deep_add`, into x. If z, it may take over y instead"),
    Operation("product_add", (*_MATRIX * 3, INT, INT, INT, REAL), INT, _by(Rule.NEVER, 0, 4, 8, 15),
              Memory.ADD_IN_PLACE, Work.SCALAR_ROUTINE, None, _NO_TRAITS,
              "C += s A B, in place, given C, A, B, their three lengths, and s. A matrix is an array, the place of its "
              "first element, and the steps down and across"),
    Operation("matvec_add", (*_VECTOR, *_MATRIX, *_VECTOR, INT, INT, REAL), INT, _by(Rule.NEVER, 0, 3, 7, 12),
              Memory.ADD_IN_PLACE, Work.SCALAR_ROUTINE, None, _NO_TRAITS,
              "likewise, where C and B are vectors, which have one step each"),
    Operation("clone", (REF,), REF, _by(Rule.NEVER, 0), Memory.NEW_ARRAY, Work.INSTRUCTION, None, _NO_TRAITS,
              "a copy of an array"),
    Operation("trim", (REF, INT), REF, _by(Rule.NEVER, 0), Memory.TRIM, Work.INSTRUCTION, None, _NO_TRAITS,
              "the same array, cut down to y elements"),
    Operation("size", (REF,), INT, _ZERO, Memory.INSPECT, Work.INSTRUCTION, None, _NO_TRAITS,
              "the number of an array's elements"),

    # Arrays that may be lazy: see the pass `lazy_arrays`.
    _lazy("lazy_clone", (REF,), REF, Memory.MAYBE_NEW_ARRAY, "`clone`, in constant time. x must never change again"),
    _lazy("lazy_instantiate", (REF, INT), REF, Memory.MAYBE_NEW_ARRAY, "`instantiate`, in constant time"),
    _lazy("lazy_densify", (REF, REF), REF, Memory.MAYBE_NEW_BOX, "`densify`, in constant time for each array"),
    _lazy("lazy_load", (REF, INT, INT), REAL, Memory.LOAD, "`load`"),
    _lazy("lazy_store", _ELEMENT, REF, Memory.ADD_IN_PLACE, "`update`. It takes over the array"),
    _lazy("lazy_store_add", _ELEMENT, REF, Memory.ADD_IN_PLACE, "`scatter_add`. It takes over the array"),
    Operation("is_lazy", (REF,), INT, _ZERO, Memory.INSPECT, Work.SCALAR_ROUTINE, None, Trait.BOOLEAN,
              "whether x is lazy"),
    _lazy("write_out", (REF,), REF, Memory.MAYBE_NEW_ARRAY, "x or, if that is lazy, a new array of its elements"),
)
# fmt: on

_LIBM_CALLS = " ".join([name for name, row in SCALARS.items() if isinstance(row.lowering, Callee)])
OPS: Final = {row.name: row for row in (*_scalars(_LIBM_CALLS, Work.LIBM, _NO_TRAITS), *_ROWS)}


def having(*wanted: Trait | Memory | Work) -> frozenset[str]:
    """The names of the operations that have any of these."""
    return frozenset(row.name for row in OPS.values() if not {row.memory, row.work, *row.traits}.isdisjoint(wanted))


ALLOCATING: Final = having(Memory.NEW_ARRAY, Memory.MAYBE_NEW_ARRAY, Memory.MAYBE_NEW_BOX, Memory.ADD_IN_PLACE)
UPDATES: Final = having(Memory.UPDATE)
STORES: Final = having(Memory.STORE)

# Each reduction, with the value that leaves a total as it is.
REDUCTIONS: Final = {"reduce_add": -0.0, "reduce_max": -math.inf}
