"""First-order, typed, structured SSA.

    function  = (parameter ...) block
    block     = statement ... then results, or nothing if control never gets there
    statement = Op | Box | Unbox | If | Loop | Call | Host

There are three types. A `real` is a double. An `int` is a tag, a truth value or a count, and has no
derivative. A `ref` points at an immutable record of reals, refs and ints, in that order. Its tangent or
sensitivity is a record of the same reals and refs, and `NULL` reads as a record of zeros, so it is the
zero of every one. A ref may also point at an array: a run of reals, whose shape is held in ints beside it.
Every statement has `args` and `outs`, so a pass that has no business with a kind of
statement need not know it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal, NamedTuple, NoReturn, TypeAlias
from weakref import WeakValueDictionary

from vlad.primitives.scalar import SCALARS, TESTS
from vlad.syntax.source import Span, VladError

Type: TypeAlias = Literal["real", "ref", "int"]
REAL: Final = "real"
REF: Final = "ref"
INT: Final = "int"
FIELD_ORDER: Final[dict[Type, int]] = {REAL: 0, REF: 1, INT: 2}


class CompilerBug(VladError):
    """A fault in vlad itself, never in the user's program."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"the compiler went wrong ({fault}). This is a bug in vlad; --engine eval avoids it")


class Var:
    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type: Type = type


class Const:
    """Made by `constant` alone, so that `is` compares two."""

    __slots__ = ("__weakref__", "type", "value")

    def __init__(self, type: Type, value: Any) -> None:
        self.type: Type = type
        self.value = value


Operand: TypeAlias = Var | Const
Trace: TypeAlias = tuple[Span, ...]

_constants: WeakValueDictionary[Hashable, Const] = WeakValueDictionary()


def constant(type: Type, value: float) -> Const:
    # Compare bits: 0.0 == -0.0, yet merging the two would flip the sign of 1/x.
    key = struct.pack("d", value) if type == REAL else (type, value)
    found = _constants.get(key)
    if found is None:
        found = _constants[key] = Const(type, value)
    return found


ZERO: Final = constant(REAL, 0.0)
ONE: Final = constant(REAL, 1.0)
FALSE: Final = constant(INT, 0)
TRUE: Final = constant(INT, 1)
NULL: Final = constant(REF, 0)
# A real that nothing will read, such as the slot of an arm that was not taken.
UNUSED: Final = Const(REAL, 0.0)
ZEROS: Final[dict[Type, Const]] = {REAL: ZERO, REF: NULL, INT: FALSE}
FILLERS: Final[dict[Type, Const]] = {REAL: UNUSED, REF: NULL, INT: FALSE}

# The result type of each Op. None means that of the last argument.
OPERATIONS: Final[dict[str, Type | None]] = {
    **dict.fromkeys(SCALARS, REAL),
    **dict.fromkeys(TESTS, INT),
    # The arithmetic of derivatives, which need only be right to rounding.
    # It may ignore the sign of a zero, and take 0 times anything for 0.
    "d+": REAL,
    "d-": REAL,
    "d*": REAL,
    "d/": REAL,
    "mul_or_zero": REAL,  # x * y, but 0 where y is: the sensitivity of what may never have been used
    "square_bound": REAL,  # the greatest real whose square root is at most x, or with y = 1 is below x
    "ieq": INT,
    "ine": INT,
    "or": INT,
    "iadd": INT,
    "to_real": REAL,  # of an int that is not negative
    "signed_to_real": REAL,  # of any int
    "to_int": INT,
    "select": None,
    "copy": None,
    "opaque": None,  # a copy that the optimiser cannot see through
    "stop_gradient": None,  # a copy that no derivative passes
    "record_add": REF,  # the deep sum of two records, with the ints of the first
    "densify": REF,  # the second record, its nulls written out as zeros and its ints taken from the first
    "conforms": INT,  # whether two boxed values, each a tag and a ref, have one shape
    # Indices.
    "isub": INT,
    "imul": INT,
    "slt": INT,
    "ult": INT,  # 0 <= x < y
    "index": INT,  # x * y + z: where item z of row x is, if rows are y long
    "size_mul": INT,  # a product of lengths, which stops at more than memory can hold
    "to_length": INT,  # a real as a length: 0 if it is negative or NaN
    "is_whole": INT,  # whether a real is an int
    # Arrays. An update gives a new array; `ownership` finds which can be made in place.
    "alloc": REF,  # of this size, to be filled by `place`
    "zeros": REF,
    "instantiate": REF,  # (array, size): a null written out as zeros
    "load": REAL,  # (array, index, size)
    "update": REF,  # (array, index, size, real)
    "init": REF,  # the same, for the first and only value of a cell
    "scatter_add": REF,
    "mark_sparse": REF,  # a copy of a sensitivity that has one cell, and so need never be written out
    "one_hot": REF,  # (index, size, real): what `settle` makes of that. Only `dense` and `merge` can take it
    "gemm": REF,  # (a, b, m, k, n): the matrix product, by BLAS
    "has_blas": INT,
    # What a parallel loop may do to a real that it carries, in any order.
    "reduce_add": REAL,
    "reduce_max": REAL,  # the greater, with no derivative
    # Only after `ownership`. The first two change an array, and their result means nothing.
    "store": INT,
    "store_add": INT,
    "size": INT,
    "clone": REF,
    "trim": REF,  # (array, size): the same array, cut short
    "record_add_in_place": REF,  # (a, b, may take b): `merge`, into a
}
ALLOCATING: Final = frozenset(
    {"record_add", "densify", "alloc", "zeros", "instantiate", "one_hot", "gemm", "clone", "record_add_in_place"}
)
UPDATES: Final = frozenset({"update", "init", "scatter_add"})
WRITES: Final = frozenset({"store", "store_add"})


@dataclass(slots=True, eq=False)
class Op:
    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    name: str


@dataclass(slots=True, eq=False)
class Box:
    outs: tuple[Var, ...]
    args: tuple[Operand, ...]


@dataclass(slots=True, eq=False)
class Unbox:
    outs: tuple[Var, ...]
    args: tuple[Operand, ...]


@dataclass(slots=True, eq=False)
class Block:
    statements: list[Statement]
    results: tuple[Operand, ...] | None


@dataclass(slots=True, eq=False)
class If:
    """Takes `yes` when its one argument is not 0."""

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    yes: Block
    no: Block


@dataclass(slots=True, eq=False)
class Loop:
    """`outs` start as `args`. Run `head`; stop if its one result is 0; else `step` gives the next `outs`.

    `step` sees what `head` defines. So does the code after the loop, as the last turn left it.

    The turns of a `parallel` loop may run in any order, or again. Its first variable counts from 0, its head
    is one `below`, and it only ever adds to the others, or writes cells of its own in them. Its one effect is
    to fail.
    """

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    header: Block
    body: Block
    parallel: bool = False


@dataclass(slots=True, eq=False)
class Call:
    """`trace` is the user's calls, innermost first, that are pending in this function around this one."""

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    function: Function
    trace: Trace = ()
    tail: bool = False


@dataclass(slots=True, eq=False)
class Host:
    """An effect: output, input or an error. The host knows from `site` what to do with the arguments."""

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    site: Any
    trace: Trace


Statement: TypeAlias = Op | Box | Unbox | If | Loop | Call | Host


@dataclass(slots=True, eq=False)
class Function:
    """Fixed once `finished`, so `memo` can hold what analyses and transforms have found.

    Every cycle of calls passes through a function that is `recursive`. One that `saves` returns residuals.
    `repeated` counts the loops and recursions that it runs inside. One that is `tuned`
    gets LLVM's full effort, and one that is `cold` almost never runs. One with `rules` is differentiated by
    them and not by its body, and one that is `settled` will never be. A `kernel` says how the one parallel loop
    in it goes into lanes or threads. One that is `recomputed` saves only its arguments for the backward pass. One
    that is `quiet` prints nothing, nor do its callees, once `settle` has seen to it.
    """

    name: str
    parameters: tuple[Var, ...]
    result_types: tuple[Type, ...] | None
    body: Block = field(default_factory=lambda: Block([], None))
    finished: bool = False
    recursive: bool = False
    saves: bool = False
    repeated: int = 0
    tuned: bool = False
    cold: bool = False
    settled: bool = False
    never_inlined: bool = False
    recomputed: bool = False
    quiet: bool = False
    rules: Rules | None = None
    kernel: Any = None
    memo: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def marked(self) -> bool:
        """Whether a call of it means more than its body says."""
        return self.recomputed or self.quiet or self.rules is not None

    def finish(self, body: Block) -> Function:
        self.body = body
        self.finished = True
        return self


class Rules(NamedTuple):
    """Each makes a function of the arguments, the results, and a change of those on one side, ints aside.

    Given a mask of the arguments, it ignores the changes of the others, or does not return them.
    """

    forward: Callable[..., Function]
    backward: Callable[..., Function]
    series: Callable[[], SeriesRule]


class SeriesRule(NamedTuple):
    """See `taylor_rules`. Each function takes the arguments and the results, and gives what is like the results.

    `size(code, those, place)` counts the reals of an array among them, and is None for a record.
    """

    steps: Function | None
    correction: Function | None
    size: Callable[..., Operand | None]
    refuse: Callable[[str], NoReturn]


def fresh(types: Iterable[Type]) -> tuple[Var, ...]:
    return tuple([Var(type) for type in types])


def types_of(operands: Iterable[Operand]) -> tuple[Type, ...]:
    return tuple([operand.type for operand in operands])


def array_types(rank: int) -> tuple[Type, ...]:
    """Its cells, and a length for each axis."""
    length: tuple[Type, ...] = (INT,)
    return (REF, *length * rank)


def in_field_order(variables: Iterable[Var]) -> tuple[Var, ...]:
    return tuple(sorted(variables, key=lambda variable: FIELD_ORDER[variable.type]))


def shared_slots(groups: Sequence[Sequence[Operand]]) -> tuple[list[Type], list[list[int]]]:
    """Slots for groups of which only one is in use at a time: their types, and each group's places."""
    types: list[Type] = []
    by_type: dict[Type, list[int]] = {REAL: [], REF: [], INT: []}
    places = []
    for group in groups:
        used = dict.fromkeys(by_type, 0)
        taken = []
        for operand in group:
            slots = by_type[operand.type]
            if used[operand.type] == len(slots):
                slots.append(len(types))
                types.append(operand.type)
            taken.append(slots[used[operand.type]])
            used[operand.type] += 1
        places.append(taken)
    return types, places


def in_slots(types: Sequence[Type], places: Sequence[int], operands: Sequence[Operand]) -> tuple[Operand, ...]:
    slots: list[Operand] = [FILLERS[type] for type in types]
    for place, operand in zip(places, operands, strict=True):
        slots[place] = operand
    return tuple(slots)
