"""The primitives that a program can name.

A numeric one takes a run of reals, and says how it comes down to the rows of `scalar`; an engine passes
in its own way to apply a row. The others act on structure, so each engine has its own code for them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from vlad.primitives.scalar import SCALARS

# apply(row, *operands): an operand is a float, or whatever the engine's `apply` returned.
Apply: TypeAlias = Callable[..., Any]


class Numeric(NamedTuple):
    name: str
    fewest: int
    most: int | None
    expand: Callable[[Apply, Sequence[Any]], Any]

    def step(self, apply: Apply, so_far: Any, ties: Any, x: Any) -> tuple[Any, Any]:
        """One more operand of a run whose length is not known. `ties` counts those that tie for an extreme."""
        result = apply(self.name, so_far, x)
        if self.name not in ("min", "max"):
            return result, ties
        old, new = apply("*", apply("%tie", so_far, result), ties), apply("%tie", x, result)
        ties = apply("+", old, new)
        shares = [apply("%scale", apply("/", count, ties), value) for count, value in ((old, so_far), (new, x))]
        return apply("%stand-in", result, apply("+", *shares)), ties


class Comparison(NamedTuple):
    """True when the row `test` of `scalar.TESTS` holds of each real and the next, or of one and `against`."""

    name: str
    test: str
    against: float | None = None

    @property
    def fewest(self) -> int:
        return 1

    @property
    def most(self) -> int | None:
        return None if self.against is None else 1


def _fold(row: str, apply: Apply, operands: Sequence[Any]) -> Any:
    result = operands[0]
    for operand in operands[1:]:
        result = apply(row, result, operand)
    return result


def _monoid(row: str, unit: float) -> Numeric:
    return Numeric(row, 0, None, lambda apply, xs: _fold(row, apply, xs) if xs else unit)


def _inverse(row: str, alone: str) -> Numeric:
    return Numeric(row, 1, None, lambda apply, xs: _fold(row, apply, xs) if len(xs) > 1 else apply(alone, *xs))


def _extreme(row: str) -> Numeric:
    def expand(apply: Apply, operands: Sequence[Any]) -> Any:
        best = _fold(row, apply, operands)
        if len(operands) <= 2:
            return best
        # A fold would halve a tie at each step. The mean of those that tie shares it equally.
        ties = [apply("%tie", operand, best) for operand in operands]
        count = _fold("+", apply, ties)
        shares = [apply("%scale", apply("/", tie, count), x) for tie, x in zip(ties, operands, strict=True)]
        return apply("%stand-in", best, _fold("+", apply, shares))

    return Numeric(row, 1, None, expand)


def _direct(row: str) -> Numeric:
    return Numeric(row, SCALARS[row].arity, SCALARS[row].arity, lambda apply, xs: apply(row, *xs))


# Only library text sees a name that starts with %.
NUMERICS: dict[str, Numeric] = {name: _direct(name) for name in SCALARS} | {
    numeric.name: numeric
    for numeric in (
        _monoid("+", 0.0),
        _monoid("*", 1.0),
        _inverse("-", "%negate"),
        _inverse("/", "%reciprocal"),
        _extreme("min"),
        _extreme("max"),
        Numeric("atan", 1, 2, lambda apply, xs: apply("atan" if len(xs) == 1 else "%atan2", *xs)),
    )
}

COMPARISONS: dict[str, Comparison] = {
    comparison.name: comparison
    for comparison in (
        *(Comparison(name, name) for name in ("=", "<", ">", "<=", ">=")),
        Comparison("zero?", "=", 0.0),
        Comparison("positive?", ">", 0.0),
        Comparison("negative?", "<", 0.0),
        Comparison("nan?", "%unordered", 0.0),
    )
}

PREDICATES = ("null?", "boolean?", "real?", "pair?", "procedure?", "symbol?", "string?", "array?")
IDENTITIES = ("cons*", "perturb", "unperturb", "sensitize", "unsensitize")
# %print and %error take their arguments as one proper list.
EFFECTS = ("read-real", "write-real", "write", "%print", "%error")
BASIS = ("zero", "plus", "bundle", "primal", "tangent", "forward?", "j*", "*j", "*j-inverse", "stop-gradient")
# (%static? x) is true where the compiler knows all of x but its reals, and false in the evaluator.
# (%only-reals? x) also needs x to have no array and no procedure.
# (%probe x) is shaped like x, with a fixed weight in the place of each real: see `probes`.
_FOR_LIBRARIES = ("%static?", "%only-reals?", "%probe")
STRUCTURAL = ("cons", *_FOR_LIBRARIES, "eq?", "real", "if-procedure", *PREDICATES, *IDENTITIES, *EFFECTS, *BASIS)

# For prelude/derivatives.vlad.
ON_BEHALF = ("%bundle-for",)  # name x dx: (bundle x dx), with that name in an error

# For prelude/linear-map/shadows.vlad.
REFLECTIVE = (
    "%kind",  # x: (family . name) for a primitive; else one of closure, forward, reverse and other, twice
    "%mirror",  # role closure: see `syntax.mirrors`
    "%any-tree",  # sample x: x. The compiler boxes it as any tree of the kinds of data in the two
    "%again",  # f x: (f x), with its output dropped. Shadows follow it as one operation
)

# The prelude has checked their arguments. A shape is a list of lengths, and () for a real.
ARRAYS = (
    "%shape",  # a
    "%index",  # name i n: i, or else `messages.bad_index`
    "%item",  # a i
    "%replace",  # a indices x
    "%build",  # name n f: may fail with `messages.bad_item` or `messages.unlike_items`
    "%sum",  # name n f: likewise
    "%stack",  # items
    "%slice",  # a from to
    "%append",  # a b
    "%reshape",  # a shape
    "%transpose",  # m
    "%total",  # a
    "%greatest",  # a
    "%total-along",  # axis a
    "%greatest-along",  # axis a
    "%matmul",  # m b
    "%solve",  # m b: may fail with `messages.singular`
    "%cholesky",  # m: may fail with `messages.not_positive_definite`
    "%det",  # m
    "%log-det",  # m
    "%series",  # f x rows: ((y . z) . the rows of y), where (f x) is (y . z), and row k is Taylor coefficient k + 1
    "%csv",  # path column, which is #f for the whole table
)

# Calls that are differentiated in a way of their own.
RULED_CALLS = (
    # f forward backward series x: (f x), with the derivatives (forward x y dx moves) and (backward x y dy moves).
    # `moves` is false if the first of the pair x is known to be constant. Taylor mode goes by `series`: with #f it
    # integrates `forward`, which may then use only the shape of y; it passes through a procedure (series x y); and
    # with a pair it makes (residual x y) zero by adding (correction x y r), where y is one real or array.
    # None of them captures anything, and rules print nothing.
    "%with-rules",
    "%checkpoint",  # f x: (f x), which the backward pass calls again
    "%revisited?",  # f: whether a rule around this one has asked the same of f's lambda; false in the compiler
)

# For prelude/compiled-*.vlad, and for code under `%static?`, which the evaluator never runs.
COMPILED = (
    "%forward-many",  # (j* f) bundles: the list of results, for a static list of bundles of one primal
    "%zip-reals",  # f structures: like map-reals, where `%only-reals?` holds; a bare real after the first is repeated
    "%fold-reals",  # f init x: from the left, where `%only-reals?` holds
    "%zeros",  # shape
    "%blas",  # a b: the product of two matrices, with no derivative
    "%fault",  # a list: the name of a function of `messages`, and its arguments
)

# Called by name, these would take extra arguments for a pair in last place, and never fail.
WRITTEN_COUNTS = {"cons": (2,), "eq?": (2,)}

PRIMITIVE_NAMES = (*NUMERICS, *COMPARISONS, *STRUCTURAL, *ON_BEHALF, *REFLECTIVE, *ARRAYS, *RULED_CALLS, *COMPILED)


def kind_of_primitive(name: str) -> str:
    return "numeric" if name in NUMERICS else "test" if name in COMPARISONS else "array" if name in ARRAYS else "other"
