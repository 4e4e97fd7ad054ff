"""The form in which code is transformed: core, flattened to steps that each name their results.

    routine = parameters, block
    block   = step..., end
    step    = Arithmetic | Elementwise | Operation | Apply | Check | Make | Unpack | Add | Zip | Unzip | Call | If
            | NanCheck
    end     = Return | Call | If

It is untyped and higher-order, and both transforms map it to itself. A routine defines each `Var` once. As
an end, a `Call` is a tail call and an `If` ends in each arm; as a step, an `If`'s arms end in a `Return`
of its results.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from vlad.evaluator.arrays import Kernel
from vlad.primitives.ieee import ABSENT
from vlad.syntax.data import NIL, Marker, Symbol, is_array
from vlad.syntax.failures import Failure
from vlad.syntax.source import Span
from vlad.values.records import Record
from vlad.values.representation import Code, Procedure, Value


class Var:
    """When `real`, it is certain to hold a real or a real's shadow, never the zero of something larger."""

    __slots__ = ("real",)

    def __init__(self, real: bool = False) -> None:
        self.real = real


class Const:
    __slots__ = ("real", "value")

    def __init__(self, value: Value) -> None:
        self.value = value
        self.real = type(value) is float


Atom: TypeAlias = Var | Const

ZERO: Final = Const(ABSENT)
ZERO.real = False
# Stands for the `Run` that is under way.
RUN: Final = Const(None)

# Stands for the tail call in the user's text that led to this routine, which is known only at run time.
CALLER: Final = Marker("caller")
Place: TypeAlias = Span | Marker
# What a routine adds to the position of an error that comes from a step, innermost first.
Site: TypeAlias = tuple[Place, ...]


class Test(NamedTuple):
    """A predicate on one value, as a function and as Python text. No value passes two of them."""

    holds: Callable[[Value], bool]
    text: str


IS_REAL: Final = Test(lambda x: type(x) is float, "type({0}) is float")
IS_PAIR: Final = Test(lambda x: type(x) is tuple, "type({0}) is tuple")
IS_RECORD: Final = Test(lambda x: type(x) is Record, "type({0}) is Record")
IS_PROCEDURE: Final = Test(lambda x: type(x) is list, "type({0}) is list")
IS_BOOLEAN: Final = Test(lambda x: type(x) is bool, "type({0}) is bool")
IS_STRING: Final = Test(lambda x: type(x) is str, "type({0}) is str")
IS_SYMBOL: Final = Test(lambda x: type(x) is Symbol, "type({0}) is Symbol")
IS_NULL: Final = Test(lambda x: x is NIL, "{0} is NIL")
IS_ARRAY: Final = Test(is_array, "hasattr({0}, 'shape')")


class Arithmetic(NamedTuple):
    """A row of `scalar.SCALARS`, on reals. Here and below, `origin` serves only the NaN transform."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    row: str
    origin: Site = ()


class Elementwise(NamedTuple):
    """A row of `scalar.SCALARS`, on reals or arrays. Only one with a `site` may meet shapes that do not broadcast."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    row: str
    site: Site | None = None
    origin: Site = ()


class Operation(NamedTuple):
    """A differentiable function on arrays. It is passed the run, and then the operands."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    kernel: Kernel
    site: Site | None = None
    origin: Site = ()


class Apply(NamedTuple):
    """A Python function, or Python text with `{0}` and so on for the operands.

    The result has the same shadow as the operand that it `carries`, or else is a constant to every transform.
    Only one with a `site` may fail or have an effect. One that is `boolean` is known to give a bool.
    One with a `transpose` rearranges its first operand, as the second says, and does the same to its shadow.
    One with a `row` calls that kernel, on its operands after the second.
    """

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    function: Callable[..., Any] | str
    carries: int | None = None
    site: Site | None = None
    boolean: bool = False
    transpose: Callable[..., Any] | None = None
    row: str | None = None

    def on_shadow(self, shadow: Atom, transposed: bool = False) -> Apply:
        """The same rearrangement, or else its transpose, of a shadow."""
        assert self.transpose and callable(self.function)
        forth, back = (self.transpose, self.function) if transposed else (self.function, self.transpose)
        return Apply(fresh(1), (shadow, self.operands[1]), forth, carries=0, transpose=back)


class Check(NamedTuple):
    """Unless `test` holds of the first operand, an error worded by `complain` from the others.

    With no test it always fails, and `complain` gets every operand.
    """

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    test: Test | None
    complain: Callable[..., Failure]
    site: Site


class Make(NamedTuple):
    """A tuple or, with `code`, a procedure."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    code: Code | None = None


class Unpack(NamedTuple):
    """The inverse of `Make`. A shadow is a tuple or zero."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    layout: Literal["tuple", "procedure", "shadow"]


class Add(NamedTuple):
    """The sum of two shadows."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    origin: Site = ()


class Zip(NamedTuple):
    """`basis.bundle` or `basis.zip_shadows`, on a template and two halves."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    function: Callable[..., Any]


class Unzip(NamedTuple):
    """`basis.unbundle`, which has a site, or `basis.unzip_shadow`. It splits its second operand."""

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    function: Callable[..., Any]
    site: Site | None = None

    @property
    def template(self) -> Atom:
        return self.operands[0] if self.site is None else self.results[0]


class Call(NamedTuple):
    """Enters `code`, or else the code of the first operand, as transformed by `path`.

    `caller` is what the callee's `CALLER` stands for. `likely` is a procedure that only returns its operands. If the
    callee turns out to be that, the call is skipped.
    """

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    code: Code | None = None
    path: str = ""
    caller: Place | None = None
    site: Site = ()
    likely: Procedure | None = None


class If(NamedTuple):
    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    yes: Block
    no: Block


class NanCheck(NamedTuple):
    """Its first operand, checked for NaN as it enters or is `leaving` a step. The second is that step's `Origin`.

    `path` has the transforms that were applied since. If there are any, the value that is checked is a shadow.
    """

    results: tuple[Var, ...]
    operands: tuple[Atom, ...]
    leaving: bool
    path: str = ""


class Return(NamedTuple):
    operands: tuple[Atom, ...]


Step: TypeAlias = (
    Arithmetic | Elementwise | Operation | Apply | Check | Make | Unpack | Add | Zip | Unzip | Call | If | NanCheck
)
End: TypeAlias = Return | Call | If


class Block(NamedTuple):
    steps: tuple[Step, ...]
    end: End


class Routine(NamedTuple):
    parameters: tuple[Var, ...]
    body: Block


def fresh(count: int) -> tuple[Var, ...]:
    return tuple([Var() for _ in range(count)])


def unwatched(x: Value) -> Value:
    """The function of an `Apply` that passes on a derivative, but past which the watch transform sees no switch."""
    return x
