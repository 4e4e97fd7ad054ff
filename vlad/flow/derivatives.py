"""Calls of transformed procedures: specialise first, and differentiate second.

At ((j* f) x) or ((*j f) x), plain f is specialised to the shape of plain x. That gives a first-order IR
function, and the transform is applied to it. So an inner derivative is ordinary IR by the time that an
outer one sees it, and no transformed closure is ever analysed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NoReturn

from vlad.flow.basis import Basis
from vlad.flow.calls import Calls, Routine
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.kinds import Family, Kind
from vlad.flow.lattice import bounded
from vlad.flow.marks import handed_out, with_zeros
from vlad.flow.places import Context, Place
from vlad.flow.shapes import Shape, leaf_types, opened
from vlad.flow.tangents import shadow_of, written_out
from vlad.flow.values import Known, Leaf, Node, Value, assembled, pair
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Adjoint, Mode, Simplify, gradient_marker, reverse
from vlad.ir.ad.symmetry import gains_by_symmetry
from vlad.ir.ad.vector_forward import Directions
from vlad.ir.analysis.activity import bits, chosen, varied_results
from vlad.ir.analysis.linearity import is_linear
from vlad.ir.assumptions import NOTHING_FAILS
from vlad.ir.folding import MINUS_ZERO, is_zero
from vlad.ir.printer import show_program
from vlad.values import messages

# Up to this many passes of a wide gradient are compiled each with the zeros of its own directions. The rest share one.
MOST_DIRECTIONS = 16

_INTERFACE = attrgetter("procedure", "withheld", "argument", "result", "seeded", "types", "careful")


class CareWanted(Exception):
    """A backpropagator passes between expressions. One cannot start another again, so both need careful derivatives."""


@dataclass(slots=True, eq=False)
class Pullback:
    """What the backpropagators of one function share. Each holds the leaves of f, x and y, then its residuals."""

    adjoint: Adjoint | None
    procedure: Shape
    withheld: Kind | None  # the procedure's kind, if its sensitivity is not computed
    argument: Shape
    result: Shape
    seeded: int
    types: tuple[ir.Type, ...]
    careful: bool

    def does_as(self, other: Pullback) -> bool:
        """The code is compared, since a redefinition may lie between two specialisations of one procedure."""
        a, b = self.adjoint, other.adjoint
        if _INTERFACE(self) != _INTERFACE(other):
            return False
        return a is b or bool(a and b and a.reached == b.reached and show_program(a.back) == show_program(b.back))


def name_of(kind: Kind) -> str:
    while kind.transforms:
        kind = kind.payload
    if kind.family is Family.CLOSURE:
        return str(kind.payload.name)
    return str(kind.payload) if kind.family is Family.PRIMITIVE else "backpropagator"


class Derivatives:
    def __init__(
        self,
        emitter: Emitter,
        calls: Calls,
        basis: Basis,
        apply: Apply,
        sensitive: set[Kind],
        simplify: Simplify,
    ) -> None:
        self.emitter = emitter
        self.calls = calls
        self.basis = basis
        self.apply = apply
        self.sensitive = sensitive
        self.simplify = simplify
        self._pullbacks: dict[tuple[ir.Function, int], Kind] = {}
        self._markers: dict[tuple[ir.Function, int], ir.Function] = {}
        self._directions: dict[ir.Function, set[tuple[int, ...]]] = {}

    def plain(
        self, kind: Kind, shapes: tuple[Shape, Shape], leaves: list[ir.Operand], at: Place
    ) -> tuple[ir.Function, Shape]:
        def body(values: Sequence[Value], context: Context) -> Value:
            return self.apply(values[0], values[1:], Place(None, context, tail=True))

        made = self.calls.outlined_and_finished(Routine("apply", name_of(kind), None, body), shapes)
        if made.result is None:
            self.emitter.code.call(made.function, leaves, at.trace())
            unreachable()
        return self.simplify(made.function), made.result

    def forward(self, procedure: Known, argument: Value, at: Place) -> Value:
        self.basis.require_forward(name_of(procedure.kind), argument, at)
        return self.forward_many(procedure, [argument], at)[0]

    def forward_many(self, procedure: Known, arguments: Sequence[Value], at: Place) -> list[Value]:
        """The result for each of several bundles of one primal, from one pass over that."""
        emitter, basis = self.emitter, self.basis
        f_shape, f_leaves, (f_shadow,) = self._perturbed(procedure.parts[0], procedure.parts[1:])
        tangents = [basis.half(argument, 1) for argument in arguments]
        x_shape, x_leaves, x_shadows = self._perturbed(basis.half(arguments[0], 0), tangents)
        leaves, shadows = f_leaves + x_leaves, [f_shadow + x_shadow for x_shadow in x_shadows]
        function, shape = self.plain(procedure.kind, (f_shape, x_shape), leaves, at)

        masks = tuple([bits(map(_varies, shadow)) for shadow in shadows])
        directions = Directions(may_fail=NOTHING_FAILS not in emitter.disabled, careful=emitter.careful)
        passes = self._directions.setdefault(function, set())
        if masks not in passes and len(passes) >= MOST_DIRECTIONS:
            masks = tuple([mask | bits(leaf.type != ir.INT for leaf in x_leaves) << len(f_leaves) for mask in masks])
        passes.add(masks)
        if emitter.careful:
            shadows = [f_shadow + with_zeros(emitter, x_shape, x_leaves, shadow, MINUS_ZERO) for shadow in x_shadows]
        changes = [change for shadow, mask in zip(shadows, masks, strict=True) for change in chosen(shadow, mask)]
        outs = directions.call(emitter.code, function, masks, leaves + changes, at.trace())
        y, following = outs[: shape.width], iter(outs[shape.width :])
        shadows = [_spread(y, varied_results(function, mask), following) for mask in masks]
        shadows = [handed_out(emitter, shape, y, shadow) for shadow in shadows]
        return [basis.zipped(assembled(shape, iter(y)), written_out(emitter, shape, y, shadow)) for shadow in shadows]

    def _perturbed(
        self, primal: Value, tangents: Sequence[Value]
    ) -> tuple[Shape, list[ir.Operand], list[list[ir.Operand]]]:
        """A value's constants become leaves only if it has a tangent."""
        emitter = self.emitter
        shape = bounded(opened(primal.shape))
        leaves = emitter.leaves(primal, shape)
        shadows = [shadow_of(emitter, shape, leaves, tangent, None) for tangent in tangents]
        if not any(_varies(change) for shadow in shadows for change in shadow):
            shape = bounded(primal.shape)
            leaves = emitter.leaves(primal, shape)
            shadows = [[ir.ZEROS[leaf.type] for leaf in leaves] for _ in tangents]
        return shape, leaves, shadows

    def reverse(self, procedure: Known, argument: Value, at: Place) -> Value:
        emitter, kind = self.emitter, procedure.kind.payload
        (f,) = procedure.parts
        x = self.basis.unreversed(name_of(kind), argument, at)
        # Most programs drop the sensitivity of f. Leaving it out keeps the constants that f captures.
        sensitive = kind in self.sensitive or opened(f.shape).width == 0
        f_shape, x_shape = bounded(opened(f.shape) if sensitive else f.shape), bounded(opened(x.shape))
        leaves = emitter.leaves(f, f_shape) + emitter.leaves(x, x_shape)
        function, shape = self.plain(kind, (f_shape, x_shape), leaves, at)

        first = 0 if sensitive else f_shape.width
        varied = bits(leaf.type != ir.INT for leaf in leaves) >> first << first
        seeded = varied_results(function, varied)
        mode = Mode(self.simplify, emitter.careful, may_fail=NOTHING_FAILS not in emitter.disabled)
        adjoint = reverse(function, varied, seeded, mode) if seeded else None
        outs = emitter.code.call(adjoint.save if adjoint else function, leaves, at.trace())
        known = [*leaves, *outs]
        # Only the structure of the inputs is needed to write out their sensitivities.
        held = [leaf for leaf in leaves[first:] if leaf.type != ir.REAL] + list(outs[: shape.width])
        inputs = [known[index] for index in adjoint.inputs] if adjoint else []
        held += inputs
        parts = self._hold(held)
        if (function, varied) not in self._pullbacks:
            withheld, types = None if sensitive else kind, ir.types_of(held)
            pullback = Pullback(adjoint, f_shape, withheld, x_shape, shape, seeded, types, emitter.careful)
            # An earlier expression may have made this one, and the backpropagators of both must have one shape.
            pullback = next(filter(pullback.does_as, emitter.kinds.payloads(Family.BACKPROPAGATOR)), pullback)
            self._pullbacks[function, varied] = emitter.kinds.get(Family.BACKPROPAGATOR, pullback, len(parts))
            if adjoint and not emitter.careful and gains_by_symmetry(function, varied, seeded):
                self._markers[function, varied] = gradient_marker(adjoint)
        back = self._pullbacks[function, varied]
        if marker := self._markers.get((function, varied)):
            emitter.code.remember(("gradient", back, *inputs), (marker, leaves))
        return pair(self.basis.reversed(assembled(shape, iter(outs))), Node(back, parts))

    def is_linear(self, f: Known, x: Value, at: Place) -> bool:
        shapes = bounded(f.shape), bounded(opened(x.shape))
        leaves = self.emitter.leaves(f, shapes[0]) + self.emitter.leaves(x, shapes[1])
        function, _ = self.plain(f.kind, shapes, leaves, at)
        return is_linear(function, ((1 << shapes[1].width) - 1) << shapes[0].width)

    def _hold(self, leaves: Sequence[ir.Operand]) -> tuple[Leaf, ...]:
        """Ints go in a box, where `zero` and `plus` leave them alone."""
        ints = [leaf for leaf in leaves if leaf.type == ir.INT]
        others = [leaf for leaf in leaves if leaf.type != ir.INT]
        return tuple([Leaf(leaf) for leaf in others + ([self.emitter.code.box(ints)] if ints else [])])

    def _held(self, back: Known, types: Sequence[ir.Type]) -> list[ir.Operand]:
        others = [part.operand for part in back.parts if isinstance(part, Leaf)]
        ints = iter(self.emitter.code.unbox(others.pop(), [ir.INT] * types.count(ir.INT)) if ir.INT in types else ())
        rest = iter(others)
        return [next(ints if type == ir.INT else rest) for type in types]

    def backpropagate(self, back: Known, sensitivity: Value, at: Place) -> Value:
        emitter = self.emitter
        pullback: Pullback = back.kind.payload
        if pullback.careful and not emitter.careful:
            raise CareWanted
        held = iter(self._held(back, pullback.types))
        shapes = [pullback.argument] if pullback.withheld else [pullback.procedure, pullback.argument]
        inputs = [ir.ZEROS[t] if t == ir.REAL else next(held) for shape in shapes for t in leaf_types(shape)]
        y = [next(held) for _ in range(pullback.result.width)]

        def fail() -> NoReturn:
            emitter.fail(at, messages.unlike_shapes, "backpropagator", assembled(pullback.result, iter(y)), sensitivity)

        given = shadow_of(emitter, pullback.result, y, sensitivity, fail)
        if emitter.careful:
            given = with_zeros(emitter, pullback.result, y, given, MINUS_ZERO)
        seeds = chosen(given, pullback.seeded)
        reached, totals = 0, list[ir.Operand]()
        if pullback.adjoint:
            reached = pullback.adjoint.reached >> (pullback.procedure.width if pullback.withheld else 0)
            so_far = [ir.NULL] * pullback.adjoint.threaded.bit_count()
            saved = list(held)
            totals += emitter.code.call(pullback.adjoint.back, [*saved, *seeds, *so_far], at.trace())
            if found := emitter.code.recall(("gradient", back.kind, *saved)):
                marker, leaves = found
                totals = list(emitter.code.call(marker, [*leaves, *seeds, *totals], at.trace()))
        shadow = _spread(inputs, reached, totals)
        split = len(inputs) - pullback.argument.width

        def value(shape: Shape, part: slice) -> Value:
            return written_out(emitter, shape, inputs[part], handed_out(emitter, shape, inputs[part], shadow[part]))

        dx = value(pullback.argument, slice(split, None))
        if pullback.withheld:
            return pair(emitter.withheld(pullback.withheld), dx)
        return pair(value(pullback.procedure, slice(split)), dx)


def _varies(change: ir.Operand) -> bool:
    return change.type != ir.INT and change is not ir.NULL and not is_zero(change)


def _spread(leaves: Sequence[ir.Operand], mask: int, changes: Iterable[ir.Operand]) -> list[ir.Operand]:
    """The shadow of `leaves`, which has `changes` in the places of `mask` and zeros elsewhere."""
    given = iter(changes)
    return [next(given) if mask >> index & 1 else ir.ZEROS[leaf.type] for index, leaf in enumerate(leaves)]
