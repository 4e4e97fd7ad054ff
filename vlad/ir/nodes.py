"""The IR: first-order, typed, structured SSA. `docs/internals/ir.md` has its grammar as text, and an example.

    function  = (parameter ...) block
    block     = statement ... then results, or nothing if control never gets there
    statement = Op | Box | Unbox | If | While | Parallel | Call | Host

There are three types. A `real` is a double. An `int` is a tag, a truth value or a count, and has no derivative.
A `ref` points at an array, whose lengths are held in ints beside it, or at an immutable box of reals, refs and ints.
The tangent or sensitivity of a box is a box of the same reals and refs. `NULL` reads as a box of zeros, so it
is the zero of every one.

Every statement has `outs`, `args` and `blocks`, so a pass that has no business with a kind of statement need not know
it. `ops` has the operations that an `Op` can name.
"""

from __future__ import annotations

import struct
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, Literal, TypeAlias, final
from weakref import WeakValueDictionary

from vlad.ir.actions import Site
from vlad.ir.attributes import Attributes
from vlad.syntax.source import Obstacle, Span

Type: TypeAlias = Literal["real", "ref", "int"]
REAL: Final = "real"
REF: Final = "ref"
INT: Final = "int"
FIELD_ORDER: Final[dict[Type, int]] = {REAL: 0, REF: 1, INT: 2}


class CompilerBug(Obstacle):
    """A fault in vlad itself, never in the user's program."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"the compiler went wrong ({fault}). This is a bug in vlad; --engine eval avoids it")


@final
class Var:
    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type: Type = type


@final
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


@dataclass(slots=True, eq=False)
class Block:
    statements: list[Statement]
    results: tuple[Operand, ...] | None


@dataclass(slots=True, eq=False)
class _Simple:
    """A statement with no others inside it."""

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    blocks: ClassVar[tuple[Block, ...]] = ()


@final
@dataclass(slots=True, eq=False)
class Op(_Simple):
    name: str


@final
@dataclass(slots=True, eq=False)
class Box(_Simple):
    """Makes a box of its arguments, which are in `FIELD_ORDER`."""


@final
@dataclass(slots=True, eq=False)
class Unbox(_Simple):
    """Reads the first fields of a box."""


@final
@dataclass(slots=True, eq=False)
class Call(_Simple):
    """`trace` is the user's calls, innermost first, that are pending in this function around this one."""

    function: Function
    trace: Trace = ()
    tail: bool = False


@final
@dataclass(slots=True, eq=False)
class Host(_Simple):
    """An effect: output, input or an error. The host knows from `site` what to do with the arguments."""

    site: Site
    trace: Trace


@final
@dataclass(slots=True, eq=False)
class If:
    """Takes `yes` when its one argument is not 0."""

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    yes: Block
    no: Block

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.yes, self.no


@final
@dataclass(slots=True, eq=False)
class While:
    """`outs` start as `args`. Run `header`; stop if its one result is 0; else `body` gives the next `outs`.

    The body sees what the header defines. So does the code after the loop, as the last run of the header left it.
    """

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    header: Block
    body: Block

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.header, self.body

    @property
    def starts(self) -> tuple[Operand, ...]:
        return self.args

    @property
    def iteration(self) -> list[Statement]:
        return self.header.statements + self.body.statements

    def sequential(self) -> While:
        return self


@final
@dataclass(slots=True, eq=False)
class Parallel:
    """Runs `body` for each `index` below `count`. The iterations may run in any order, or more than once.

    `args` are the `starts` of the `outs`, and then the count. As in a `While`, the body gives the next `outs`: first
    the index plus one, and then the variables that it carries. It may only reduce into a carried real, and only add to
    a carried array or write elements of it that no other iteration does. Its one effect is to fail.
    """

    outs: tuple[Var, ...]
    args: tuple[Operand, ...]
    body: Block

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)

    @property
    def starts(self) -> tuple[Operand, ...]:
        return self.args[:-1]

    @property
    def iteration(self) -> list[Statement]:
        return self.body.statements

    @property
    def index(self) -> Var:
        return self.outs[0]

    @property
    def count(self) -> Operand:
        return self.args[-1]

    def sequential(self) -> While:
        """The loop that runs the same body in order."""
        test = Var(INT)
        return While(self.outs, self.starts, Block([Op((test,), (self.index, self.count), "ult")], (test,)), self.body)


Loop: TypeAlias = While | Parallel
Statement: TypeAlias = Op | Box | Unbox | If | While | Parallel | Call | Host


@dataclass(slots=True, eq=False)
class Function:
    """`result_types` is None if it never returns.

    It is made before its body, so that the body can call it. One that is called before it is `finished` is marked
    `recursive`, so every cycle of calls passes through such a function.
    """

    name: str
    parameters: tuple[Var, ...]
    result_types: tuple[Type, ...] | None
    attributes: Attributes = field(default=Attributes())
    body: Block = field(default_factory=lambda: Block([], None))
    finished: bool = False
    recursive: bool = False
    caches: dict[object, Any] = field(default_factory=dict)  # only `vlad.ir.caches` looks inside

    def finish(self, body: Block) -> Function:
        self.body = body
        self.finished = True
        return self

    def derive(self, suffix: str, parameters: tuple[Var, ...], results: Iterable[Operand], **changes: Any) -> Function:
        """An unfinished function that a pass makes out of this one, with the types of these results.

        It has the same attributes but for the `changes`, and for three that fit only the original.
        """
        result_types = None if self.result_types is None else types_of(results)
        attributes = self.attributes._replace(rules=None, repeats=False, gradient=None)._replace(**changes)
        return Function(self.name + suffix, parameters, result_types, attributes)


def fresh(types: Iterable[Type]) -> tuple[Var, ...]:
    return tuple([Var(type) for type in types])


def types_of(operands: Iterable[Operand]) -> tuple[Type, ...]:
    return tuple([operand.type for operand in operands])


def array_types(rank: int) -> tuple[Type, ...]:
    """Its buffer, and a length for each axis."""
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
    """One group in its places among the `shared_slots`, with fillers in the others."""
    slots: list[Operand] = [FILLERS[type] for type in types]
    for place, operand in zip(places, operands, strict=True):
        slots[place] = operand
    return tuple(slots)
