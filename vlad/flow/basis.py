"""The AD basis on abstract values. On a static shape each is worked out here, and leaves no code behind.

A bundle of pairs is a pair of bundles, and likewise for records. Anything else is wrapped whole: a forward-transformed
procedure is the procedure and its tangent, side by side, and a reverse-transformed one is the procedure under a mark.
Over a boxed value the same recursions become IR functions, which both modes differentiate like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn, assert_never

from vlad.flow.calls import Calls, Routine
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import Family, Kind
from vlad.flow.lattice import bounded
from vlad.flow.places import Context, Place
from vlad.flow.shapes import Shape, exposed_kinds, leaf_types, opened
from vlad.flow.tangents import shadow_of, written_out
from vlad.flow.values import (
    FALSE,
    TRUE,
    Choice,
    InBox,
    Known,
    Leaf,
    Node,
    Value,
    assembled,
    kinds_of,
    operands_of,
    tag_of,
)
from vlad.ir import nodes as ir
from vlad.values import messages

# The operation that adds two leaves. Ints are tags and lengths, which two values of one shape share.
_ADD = {ir.REAL: "+", ir.REF: "deep_add"}


def _is_data(kind: Kind) -> bool:
    return kind.is_structure or kind.family is Family.DISCRETE


class Basis:
    def __init__(self, emitter: Emitter, calls: Calls) -> None:
        self.emitter = emitter
        self.calls = calls

    def walk(self, name: str, visit: Callable[..., Value], *values: Value) -> Value:
        """`visit` the first value with its kind known, and the others as they are. Shared parts are visited once."""
        emitter = self.emitter

        def body(values: Sequence[Value], context: Context) -> Value:
            return emitter.dispatch(values[0], lambda known: visit(known, *values[1:]))

        result: Value | None = emitter.code.recall((name, *values))
        if result is None:
            context = Context(tail=False)
            if isinstance(values[0], InBox):
                result = self.calls.call(Routine(name, name, None, body), values, context)
            else:
                result = body(values, context)
            emitter.code.remember((name, *values), result)
        return result

    def every(self, name: str, value: Value, accepts: Callable[[Kind], bool]) -> Value:
        """Whether all that is reached through pairs and records is acceptable."""
        self.emitter.check_computed(value.shape)
        if all(kind.is_structure or accepts(kind) for kind in exposed_kinds(value.shape)):
            return TRUE

        def each(parts: Sequence[Value]) -> Value:
            first = self.every(name, parts[0], accepts) if parts else TRUE
            return self.emitter.branch(tag_of(first), lambda: each(parts[1:]), lambda: FALSE) if parts[1:] else first

        def visit(known: Known) -> Value:
            return each(known.parts) if known.kind.is_structure else TRUE if accepts(known.kind) else FALSE

        return self.walk(name, visit, value)

    def with_leaves(
        self, value: Value, change: Callable[[ir.Operand], ir.Operand], array: Callable[[Known], Value] | None = None
    ) -> Value:
        """The value with `change` applied to each real and ref among its leaves, or `array`, if given, to an array."""
        self.emitter.check_computed(value.shape)
        done: dict[Value, Value] = {}

        def visit(value: Value) -> Value:
            if value not in done:
                if isinstance(value, Leaf):
                    done[value] = value if value.operand.type == ir.INT else Leaf(change(value.operand))
                elif isinstance(value, InBox):
                    done[value] = InBox(value.shape, value.tag, change(value.real), change(value.ref))
                elif isinstance(value, Choice):
                    done[value] = Choice(value.tag, [visit(part) for part in value.alternatives.values()])  # type: ignore[misc]
                elif not isinstance(value, Node):
                    assert_never(value)
                elif array and value.kind.family is Family.ARRAY:
                    done[value] = array(value)
                else:
                    done[value] = Node(value.kind, tuple([visit(part) for part in value.parts]))
            return done[value]

        return visit(value)

    def zero(self, value: Value) -> Value:
        emitter = self.emitter

        def zeros(array: Known) -> Value:
            _, *lengths = operands_of(array)
            return emitter.array(emitter.instantiated(ir.NULL, lengths), lengths)

        return self.with_leaves(
            value, lambda leaf: ir.ZERO if leaf.type == ir.REAL else emitter.densified(leaf, ir.NULL), zeros
        )

    def forward(self, value: Value) -> Value:
        """`j*`. A closure is unboxed before it is zeroed, so a call of the result reads nothing of that zero."""

        def visit(known: Known) -> Value:
            if known.kind.is_structure:
                return Node(known.kind, tuple([self.forward(part) for part in known.parts]))
            return self._zip(known, self.zero(known))

        return self.walk("j*", visit, value)

    def _alike(self, who: str, x: Value, y: Value, at: Place) -> tuple[Shape, list[ir.Operand], list[ir.Operand]]:
        """A shape for `x`, its leaves, and `y` as their shadow. The code fails unless the two have one structure."""

        def fail() -> NoReturn:
            # A backpropagator that withholds a sensitivity is specialised to its procedure's constants, so two may
            # differ in kind though the language sees one structure. If so, the analysis starts again.
            self.emitter.check_complete(x.shape)
            self.emitter.check_complete(y.shape)
            self.emitter.fail(at, messages.unlike_shapes, who, x, y)

        shape = bounded(opened(x.shape))
        leaves = self.emitter.leaves(x, shape)
        return shape, leaves, shadow_of(self.emitter, shape, leaves, y, fail)

    def plus(self, x: Value, y: Value, at: Place) -> Value:
        shape, first, second = self._alike("plus", x, y, at)
        code = self.emitter.code
        sums = [a if a.type == ir.INT else code.op(_ADD[a.type], a, b) for a, b in zip(first, second, strict=True)]
        return assembled(shape, iter(sums))

    def bundle(self, x: Value, tangent: Value, at: Place, who: str = "bundle") -> Value:
        if opened(x.shape) is not opened(tangent.shape) or not _has_one_structure(x.shape):
            tangent = written_out(self.emitter, *self._alike(who, x, tangent, at))
        return self.zipped(x, tangent)

    def zipped(self, x: Value, tangent: Value) -> Value:
        """`bundle`, for a tangent that is known to fit."""
        return self.walk("bundle", self._zip, x, tangent)

    def _zip(self, x: Known, tangent: Value) -> Value:
        if x.kind.family is Family.DISCRETE:
            return x
        if x.kind not in kinds_of(tangent):
            unreachable()
        other = self.emitter.view(tangent, x.kind)
        if x.kind.is_structure:
            return Node(x.kind, tuple([self.zipped(*both) for both in zip(x.parts, other.parts, strict=True)]))
        return self.emitter.wrapped(Family.BUNDLE, x, other)

    def is_forward(self, value: Value) -> Value:
        return self.every("forward?", value, lambda kind: _is_data(kind) or kind.family is Family.BUNDLE)

    def require_forward(self, who: str, value: Value, at: Place) -> None:
        test = tag_of(self.is_forward(value))
        self.emitter.require(test, lambda: self.emitter.fail(at, messages.not_a_bundle, who, value))

    def half(self, value: Value, index: int) -> Value:
        """The primal (0) or the tangent (1) of a value that is known to be forward."""

        def visit(known: Known) -> Value:
            if known.kind.is_structure:
                return Node(known.kind, tuple([self.half(part, index) for part in known.parts]))
            if known.kind.family is Family.BUNDLE:
                return known.parts[index]
            return known if known.kind.family is Family.DISCRETE else unreachable()

        if all(map(_is_data, exposed_kinds(value.shape))):
            return value
        return self.walk(("primal", "tangent")[index], visit, value)

    def reversed(self, value: Value) -> Value:
        return self._on_procedures("*j", value, lambda procedure: self.emitter.wrapped(Family.REVERSED, procedure))

    def unreversed(self, who: str, value: Value, at: Place) -> Value:
        fit = self.every("reversed?", value, lambda kind: not kind.is_procedure or kind.family is Family.REVERSED)
        self.emitter.require(tag_of(fit), lambda: self.emitter.fail(at, messages.not_reversed, who, value))
        return self._on_procedures(
            "*j-inverse", value, lambda known: known.parts[0] if known.kind.family is Family.REVERSED else unreachable()
        )

    def _on_procedures(self, name: str, value: Value, change: Callable[[Known], Value]) -> Value:
        def visit(known: Known) -> Value:
            if known.kind.is_structure:
                return Node(known.kind, tuple([self._on_procedures(name, part, change) for part in known.parts]))
            return change(known) if known.kind.is_procedure else known

        if not any(kind.is_procedure for kind in exposed_kinds(value.shape)):
            return value
        return self.walk(name, visit, value)


def _has_one_structure(shape: Shape) -> bool:
    """Whether all values of this shape have one structure, as they do if its leaves are all reals."""
    return shape.width == 0 or (bounded(shape) is shape and set(leaf_types(shape)) == {ir.REAL})
