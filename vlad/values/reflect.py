"""How the compiler reads the evaluator's procedures and bundles, and makes new ones.

`describe` opens one level of a value that is not a datum, and `build` closes it again. The parts of a
description are whole values: a tangent has the shape of its primal, with every zero written out.
A procedure is an unhashable Python list, so a dict of them goes by `id`.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from vlad.syntax.core import Lambda
from vlad.values import basis
from vlad.values.linker import code_of
from vlad.values.representation import (
    FOREIGN,
    FORWARD,
    REVERSE,
    Bundle,
    Payload,
    PrimitiveCode,
    SourceCode,
    Value,
    primitive,
)
from vlad.values.tangents import fill, strip, write_out


class Plain(NamedTuple):
    """A closure. `captured` is in the order of `code.captured`."""

    code: Lambda
    captured: tuple[Value, ...]


class Builtin(NamedTuple):
    name: str


class Forward(NamedTuple):
    """A bundle, or the outermost forward transform of a procedure, as `primal` and `tangent` split it."""

    primal: Value
    tangent: Value


class Reverse(NamedTuple):
    """The outermost reverse transform of `procedure`."""

    procedure: Value


class Opaque(NamedTuple):
    """A backpropagator that only the evaluator can call."""


class Foreign(NamedTuple):
    """A backpropagator that compiled code made. The evaluator keeps it, but cannot call it."""

    payload: Any


Description: TypeAlias = Plain | Builtin | Forward | Reverse | Opaque | Foreign


def describe(value: Value) -> Description:
    if type(value) is Bundle:
        return Forward(value.primal, fill(value.primal, value.tangent))
    code, *parts = write_out(value)
    if isinstance(code, SourceCode):
        return Plain(code.source, tuple(parts))
    if isinstance(code, PrimitiveCode):
        return Builtin(code.name)
    if code is FORWARD:
        return Forward(parts[0], fill(parts[0], parts[1]))
    if code is REVERSE:
        return Reverse(parts[0])
    if code is FOREIGN and parts[0].content is not None:
        return Foreign(parts[0].content)
    return Opaque()


def build(description: Description) -> Value:
    match description:
        case Plain(code, captured):
            return [code_of(code, None), *captured]
        case Builtin(name):
            return primitive(name)
        case Forward(primal, tangent):
            return basis.bundle(primal, primal, strip(tangent))
        case Reverse(procedure):
            return basis.reverse(procedure)
        case Foreign(payload):
            return [FOREIGN, Payload(payload)]
        case Opaque():
            raise ValueError("an opaque value cannot be built from its description")
