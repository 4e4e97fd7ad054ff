"""The table of every primitive that a program or the library can name.

A numeric primitive takes a run of reals. Its row says how that comes down to the rows of `scalar`, and an engine passes
in its own way to apply one of those. Every other primitive has a `Primitive` row here, and a handler in each engine:

    kind       the evaluator                      the compiler
    "array"    evaluator/arrays/expansions.py     flow/arrays.py
    "kernel"   evaluator/arrays/kernels.py        flow/kernels.py, both from the rows of `kernels`
    others     evaluator/expansions.py            flow/primitives.py

An engine unpacks the row's count of operands and passes them to the handler. Only library text sees a name that
starts with %.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from vlad.primitives.kernels import KERNELS
from vlad.primitives.scalar import SCALARS

# apply(row, *operands): an operand is a float, or whatever the engine's `apply` returned.
Apply: TypeAlias = Callable[..., Any]
Kind: TypeAlias = Literal["structure", "identity", "effect", "basis", "call", "reflection", "array", "kernel"]


class Numeric(NamedTuple):
    name: str
    fewest: int
    most: int | None
    expand: Callable[[Apply, Sequence[Any]], Any]

    def step(self, apply: Apply, so_far: Any, ties: Any, x: Any) -> tuple[Any, Any]:
        """Take in one more operand of a run of unknown length. `ties` counts the operands that equal a min or max."""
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


class Primitive(NamedTuple):
    """A primitive that takes exactly `arity` operands. Arguments are packed, so the last operand takes any extra ones.

    `lowering` is the prelude procedure that the compiler calls for it, always or where it cannot write the IR itself.
    The evaluator never runs one that is `compiled_only`: it is for prelude/compiled-*.vlad and code under `%static?`.
    """

    name: str
    kind: Kind
    arity: int
    lowering: str = ""
    compiled_only: bool = False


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
        # Operands that tie share the derivative equally, so it is that of their mean. A fold would give ¼, ¼ and ½.
        ties = [apply("%tie", operand, best) for operand in operands]
        count = _fold("+", apply, ties)
        shares = [apply("%scale", apply("/", tie, count), x) for tie, x in zip(ties, operands, strict=True)]
        return apply("%stand-in", best, _fold("+", apply, shares))

    return Numeric(row, 1, None, expand)


def _log_sigmoid(apply: Apply, operands: Sequence[Any]) -> Any:
    return apply("%negate", apply("logaddexp", apply("%negate", *operands), 0.0))


def _direct(row: str) -> Numeric:
    return Numeric(row, SCALARS[row].arity, SCALARS[row].arity, lambda apply, xs: apply(row, *xs))


NUMERICS: dict[str, Numeric] = {name: _direct(name) for name in SCALARS} | {
    numeric.name: numeric
    for numeric in (
        _monoid("+", 0.0),
        _monoid("*", 1.0),
        _inverse("-", "%negate"),
        _inverse("/", "%reciprocal"),
        _extreme("min"),
        _extreme("max"),
        Numeric("softplus", 1, 1, lambda apply, xs: apply("logaddexp", *xs, 0.0)),
        Numeric("log-sigmoid", 1, 1, _log_sigmoid),
        Numeric("sign", 1, 1, lambda apply, xs: apply("%sign", *xs)),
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

# The order of the public names decides between equally good suggestions for a misspelt name.
_OTHERS = (
    Primitive("cons", "structure", 2),
    Primitive("eq?", "structure", 2),
    Primitive("real", "structure", 1),
    Primitive("if-procedure", "call", 3),
    *(Primitive(name, "structure", 1) for name in ("null?", "boolean?", "real?", "pair?", "procedure?")),
    *(Primitive(name, "structure", 1) for name in ("symbol?", "string?", "array?", "record?", "record-names")),
    Primitive("field", "structure", 2),
    Primitive("%with-field", "structure", 3),  # r name x: what `record-with` does for each field
    Primitive("%has-field?", "structure", 2),  # x name
    # The first operand of these is known to be a record.
    Primitive("%fields", "structure", 1),  # r: the list of its values, in the order of its names
    Primitive("%with-fields", "structure", 2),  # r values: r's names over a list of as many values
    Primitive("%same-names?", "structure", 2),  # r x: whether x is a record with just those names
    *(Primitive(name, "identity", 1) for name in ("cons*", "perturb", "unperturb", "sensitize", "unsensitize")),
    Primitive("read-real", "effect", 0),
    Primitive("write-real", "effect", 1),
    Primitive("write", "effect", 1),
    Primitive("%print", "effect", 1),  # a proper list of the values
    Primitive("%error", "effect", 1),  # likewise
    Primitive("%raise", "effect", 1),  # 'kind x ...: as `error`, but of that kind of `messages.RAISED`
    Primitive("%fault", "effect", 1, compiled_only=True),  # a list: a key of `flow.primitives.FAULTS`, then arguments
    #
    # The AD basis.
    Primitive("zero", "basis", 1),
    Primitive("plus", "basis", 2),
    Primitive("bundle", "basis", 2),
    *(Primitive(name, "basis", 1) for name in ("primal", "tangent", "forward?", "j*", "*j", "*j-inverse")),
    Primitive("stop-gradient", "basis", 1),
    Primitive("%bundle-for", "basis", 3),  # name x dx: (bundle x dx), with that name in an error
    #
    # (%with-rules f forward backward series x) is (f x), with the derivatives (forward x y dx varied) and
    # (backward x y dy varied). `varied` is false if the car of x is known to be constant. Taylor mode goes by `series`:
    #   #f                         integrate `forward`, which may then use only the shape of y
    #   a procedure                pass through (series x y)
    #   (residual . correction)    make (residual x y) zero by adding (correction x y r); y is one real or array
    #   (steps)                   take each coefficient k from (steps x x₁ k), where x₁ is coefficient 1 of x
    #   (reals along)             (along x cs) has a row for each coefficient of the vector y, as cs has for (reals x)
    # In compiled code `forward` may be (forward . many), where (many x dxs) lists the tangents for several directions.
    # A `backward` that is given in a list marks its own zeros, as `chain_rule` says. For any other, an engine does.
    # None of these procedures captures anything, and the output of a rule is muted.
    Primitive("%with-rules", "call", 5),
    Primitive("%checkpoint", "call", 2),  # f x: (f x), which the backward pass calls again
    # mark f x: (f x), with its output muted, and the input that followed the mark, or none if that is a boolean. #t
    # makes it a trial, which --debug-nan ignores. Compiled code cannot read again. A tracer takes it as one operation
    Primitive("%again", "call", 3),
    Primitive("%input-mark", "call", 0),
    Primitive("%attempt", "call", 2),  # thunk fallback: `attempt`, on two values that are known to be procedures
    # Whether the run so far, or the code compiled so far, has called a procedure that has a pullback of the user's.
    Primitive("%met-pullback?", "call", 0),
    Primitive("%meet-pullback", "call", 0),
    Primitive("%revisited?", "call", 1),  # f: whether an enclosing rule asked the same of f's lambda; #f if compiled
    # f x cs: ((y . z) . ds), where (f x) is (y . z). Item k of cs is Taylor coefficient k + 1 of x, and so is ds of y
    Primitive("%series", "call", 3),
    Primitive("%watch", "call", 5),  # f x sites decisions others?: see `switches`
    # (j* f) bundles: the list of results, for a static list of bundles of one primal
    Primitive("%forward-many", "call", 2, compiled_only=True),
    #
    # What library code may ask about a value.
    Primitive("%static?", "reflection", 1),  # x: whether the compiler knows all of x but its reals; #f if evaluated
    Primitive("%careful?", "reflection", 0),  # whether derivatives are, as the evaluator's always are: `ir.partials`
    Primitive("%constant?", "reflection", 1, compiled_only=True),  # x: whether the compiler knows all of x
    # claim test: the test, which compiled code assumes to hold until it once does not: see `ir.assumptions`
    Primitive("%presume", "reflection", 2),
    # x exempt?: x. If it is used, is vast or tiny, and is not exempt, the code deoptimises, and is then careful
    Primitive("%assume-ordinary", "reflection", 2, compiled_only=True),
    Primitive("%only-reals?", "reflection", 1),  # x: likewise, and x has no array and no procedure
    Primitive("%proven-linear?", "reflection", 2),  # f x: whether f is, on values shaped like x; #f if evaluated
    Primitive("%may-switch?", "reflection", 2),  # f x: whether f has any of the `switches`; #t if evaluated
    # f structures: like map-reals, where `%only-reals?` holds. A bare real after the first structure is repeated
    Primitive("%zip-reals", "reflection", 2, compiled_only=True),
    Primitive("%fold-reals", "reflection", 3, compiled_only=True),  # f init x: from the left, on the same condition
    Primitive("%probe", "reflection", 1, "%probe-array"),  # x: x with a fixed weight for each real; see `probes`
    # x: (family . name), or else closure, forward, reverse, record or other, twice
    Primitive("%kind", "reflection", 1),
    Primitive("%instrument", "reflection", 2),  # role closure: see `syntax.instrumentation`
    Primitive("%any-tree", "reflection", 2),  # sample x: x, which the compiler boxes as any tree of the data in both
    #
    # Arrays. The prelude has checked the arguments. A shape is a list of lengths, and () for a real.
    Primitive("%shape", "array", 1),  # a
    Primitive("%index", "array", 3),  # name i n: i, or else `messages.bad_index`
    Primitive("%item", "array", 2),  # a i
    Primitive("%replace", "array", 3),  # a indices x
    Primitive("%build", "array", 3, "%build-in-order"),  # name n f: may fail with `bad_item` or `unlike_items`
    Primitive("%sum", "array", 3, "%sum-in-order"),  # name n f: likewise
    Primitive("%take", "array", 3, "%take-in-loops"),  # name a indices, which are a vector: may fail with `bad_index`
    Primitive("%add-at", "array", 4, "%add-at-in-loops"),  # name a indices items: likewise
    Primitive("%stack", "array", 1, "%stack-in-order"),  # items
    Primitive("%zeros", "array", 1, compiled_only=True),  # shape
    Primitive("%blank", "array", 1, compiled_only=True),  # shape: an array whose elements are yet to be written
    # matrices n width f: the list of matrices, with rows overwritten. For i below n and j below width, (f i j) has
    # for each matrix a list of (row . x), where x goes in column j. No two i write one row. f only computes and reads
    Primitive("%fill-rows", "array", 4, compiled_only=True),
    Primitive("%slice", "array", 3),  # a from to
    Primitive("%append", "array", 2),  # a b
    Primitive("%reshape", "array", 2),  # a shape
    Primitive("%transpose", "array", 1),  # m
    Primitive("%total", "array", 1),  # a
    Primitive("%greatest", "array", 1),  # a
    Primitive("%shift", "array", 1),  # a: `%greatest`, for a result that does not depend on it, and so no switch
    Primitive("%total-along", "array", 2),  # axis a
    Primitive("%greatest-along", "array", 2),  # axis a
    Primitive("%csv", "array", 2),  # path column, which is #f for the whole table
    Primitive("%table", "array", 1),  # path
    # path table: a matrix, or a list of (name . column), where a column is a vector or (codes . levels)
    Primitive("%write-csv", "array", 2),
    Primitive("%matmul", "array", 2, "%matmul-by-rules"),  # m b
    # Both engines call the lowerings of these. They are primitives so that a tracer takes each as one operation.
    Primitive("%factorise", "array", 1, "%factorise-in-steps"),  # m
    Primitive("%solve-factored", "array", 3, "%solve-factored-by-rules"),  # m factors b
    Primitive("%cholesky", "array", 1, "%cholesky-by-rules"),  # m
    Primitive("%det", "array", 1, "%det-by-rules"),  # m
    Primitive("%log-det", "array", 1, "%log-det-by-rules"),  # m
    #
    *(Primitive(row.name, "kernel", len(row.operands)) for row in KERNELS.values()),
    Primitive("%foreign", "call", 3, compiled_only=True),  # 'name work operand ...: see `routines`
    Primitive("%has-library?", "reflection", 0, compiled_only=True),  # whether `%foreign` may be used
)

PRIMITIVES: dict[str, Numeric | Comparison | Primitive] = NUMERICS | COMPARISONS | {row.name: row for row in _OTHERS}

# A call by name is checked for these counts. Otherwise (cons 1 2 3) would be (cons 1 (cons 2 3)), and never fail.
WRITTEN_COUNTS = {"cons": (2,), "eq?": (2,), "field": (2,)}
# A call by name passes these its written arguments as one proper list.
LISTED = ("%raise",)


def takes_as_written(name: str, written: int) -> bool:
    """Whether a call by this name, with so many arguments, takes each for one operand and none for a run of them.

    A primitive with a fixed number of operands needs no such rule, since a longer run is an error in any case.
    """
    row = PRIMITIVES.get(name)
    if row is None or isinstance(row, Primitive) or row.fewest == row.most:
        return False
    # With one operand these are other functions than with two, so a run of two would change their meaning.
    return (1 if name in ("-", "/", "atan") else 2) <= written <= (row.most or written)


def names_of_kind(kind: Kind) -> list[str]:
    return [row.name for row in _OTHERS if row.kind == kind]


def family_of(name: str) -> str:
    """The family that `%kind` gives for a primitive."""
    row = PRIMITIVES[name]
    if isinstance(row, Primitive):
        return "array" if row.kind == "array" else "other"
    return "numeric" if isinstance(row, Numeric) else "test"
