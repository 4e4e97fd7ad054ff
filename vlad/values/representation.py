"""How the evaluator holds a value.

A datum is as in `syntax.data`, and a record as in `records`. A procedure is a Python list, which is the cheapest thing
to build that is not a tuple: its code, then what it captures.

    [SourceCode, captured...]     a closure, in the order of `Lambda.captured`
    [PrimitiveCode]               a primitive
    [FORWARD, f, tangent]         the forward transform of f
    [REVERSE, f]                  the reverse transform of f
    [PULLBACK, f, x, y, back]     the backpropagator that a program gets from ((*j f) x)
    [DerivedCode, saved...]       one link in the chain that `back` begins
    [FILLED, f, shadow]           f with other reals in it, not yet written out
    [FOREIGN, Payload]            a backpropagator that compiled code made

Inside the machine a tangent or a sensitivity is a *shadow*: the reals of a value without the rest of it.
The shadow of a real is a float, that of an array an array (see `sparse_tangents`), and that of anything with
parts the tuple of their shadows. The float -0.0, `ieee.ABSENT`, is a shadow of every value: the symbolic zero.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from vlad.syntax.core import Lambda

if TYPE_CHECKING:
    from vlad.values.linker import Linker

Value: TypeAlias = Any
Shadow: TypeAlias = Any
Procedure: TypeAlias = list[Any]
# entry(run, first operand, the other operands, caller); see `evaluator.emit`.
Entry: TypeAlias = Callable[[Any, Any, Any, Any], Any]

BACKPROPAGATOR: Final = "backpropagator"
# More parameters than any procedure has. Calls compare with it, which is quickest for a small int.
_ANY_COUNT: Final = 10**9


class Bundle:
    """A real, an array or a bundle, with the shadow that is its tangent."""

    __slots__ = ("primal", "tangent")

    def __init__(self, primal: Value, tangent: Shadow) -> None:
        self.primal = primal
        self.tangent = tangent


class Payload:
    """What a backpropagator keeps that is no value. None once `zero` or `plus` has changed it."""

    __slots__ = ("content",)

    def __init__(self, content: Any) -> None:
        self.content = content


class Code(dict[str, Entry]):
    """The code of a procedure and all its transforms, each made when it is first called.

    A key is a *path*, the transforms in the order they were applied: "" is the code as written, and "RF"
    the forward transform of its reverse transform. Under `--debug-nan` it starts with "N" (see `nan_transform`).
    `routines` has the same code in the evaluator's own form, which nothing else reads. A procedure with this code
    has at most `most_parameters`, as `arguments.parameters_of` counts them.
    """

    # Calls read this one, which is quickest from a slot.
    __slots__ = ("__dict__", "__weakref__", "most_parameters")

    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, name: str) -> None:
        self.name = name
        self.most_parameters = _ANY_COUNT
        self.routines: dict[str, Any] = {}

    def __missing__(self, path: str) -> Entry:
        return lambda run, first, rest, caller: run.prepare(self, path, first, rest, caller)

    def __repr__(self) -> str:
        return f"<code {self.name}>"


class DerivedCode(Code):
    """Code that the evaluator wrote for itself."""

    def __init__(self, name: str, routine: Any) -> None:
        super().__init__(name)
        self.routines[""] = routine


class PrimitiveCode(Code):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.most_parameters = 0


class LinkedCode(Code):
    """Code that is translated for the present values of the top-level names, and forgotten when one changes.

    `cautious` is set once it has been seen to pass a run of operands as one: (let ((add +)) (add 1 (cons 2 3))).
    """

    def __init__(self, name: str, linker: Linker | None) -> None:
        super().__init__(name)
        self.linker = linker
        self.cautious = False

    def forget(self) -> None:
        self.clear()
        self.routines.clear()


class SourceCode(LinkedCode):
    """A lambda, entered with its closure and its packed argument."""

    def __init__(self, source: Lambda, linker: Linker | None) -> None:
        super().__init__(source.name, linker)
        self.source = source
        self.most_parameters = source.count if source.passes_to is None else _ANY_COUNT
        self.direct: DirectCode | None = None
        self.instrumented: dict[str, SourceCode] = {}


class DirectCode(LinkedCode):
    """The same lambda for a caller that knows it: entered with each captured value and each parameter."""

    def __init__(self, whole: SourceCode) -> None:
        super().__init__(whole.name, whole.linker)
        self.whole = whole


FORWARD: Final = Code("forward")
REVERSE: Final = Code("reverse")
FILLED: Final = Code("filled")
PULLBACK: Final = Code(BACKPROPAGATOR)
FOREIGN: Final = Code(BACKPROPAGATOR)
# See `custom_rules`.
RULED: Final = Code("with-rules")
CHECKPOINT: Final = Code("checkpoint")


@cache
def primitive(name: str) -> Procedure:
    return [PrimitiveCode(name)]


def name_of(procedure: Procedure) -> str:
    """The name of the plain procedure under any transforms."""
    while procedure[0] in (FORWARD, REVERSE, FILLED):
        procedure = procedure[1]
    code: Code = procedure[0]
    return code.name
