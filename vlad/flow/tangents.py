"""Converts a tangent or sensitivity between the form that a program sees and the form that the IR has.

A program sees a whole value with the primal's structure, which the analysis may have given another shape. The
IR has a *shadow*: one operand for each of the primal's own leaves, in which a null ref stands for zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from vlad.flow.boxes import boxed_leaves
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import NIL_KIND, Family
from vlad.flow.shapes import Boxed, Shape, Single, Union, leaf_types, zeroed
from vlad.flow.values import Leaf, Value, assembled, operands_of
from vlad.ir import nodes as ir
from vlad.ir.indices import same_int


def shadow_of(
    emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], change: Value, fail: Callable[[], NoReturn] | None
) -> list[ir.Operand]:
    """`change` as a shadow. The code calls `fail` if it has not the primal's structure; None means that it has."""
    shadow: list[ir.Operand] = []
    _Aligner(emitter, fail).align(shape, iter(primal), change, shadow)
    return shadow


def written_out(emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], shadow: Sequence[ir.Operand]) -> Value:
    """The value that `shadow` stands for."""
    arrays = dict(arrays_in(shape, 0)) if ir.REF in leaf_types(shape) else {}
    leaves = []
    for place, (leaf, change) in enumerate(zip(primal, shadow, strict=True)):
        if array := arrays.get(place):
            change = emitter.instantiated(change, lengths_of(array, iter(primal[place + 1 : place + array.width])))
        elif leaf.type == ir.REF:
            change = emitter.densified(leaf, change)
        leaves.append(leaf if leaf.type == ir.INT else change)
    return assembled(zeroed(shape), iter(leaves))


def arrays_in(shape: Shape, place: int) -> Iterator[tuple[int, Shape]]:
    """Each array that is not boxed, with the place of its first leaf."""
    if isinstance(shape, Single) and shape.kind.family is Family.ARRAY:
        yield place, shape
    elif shape.width:
        place += isinstance(shape, Union)
        for part in shape.parts:
            yield from arrays_in(part, place)
            place += part.width


def lengths_of(array: Shape, leaves: Iterator[ir.Operand]) -> list[ir.Operand]:
    return [part.value or next(leaves) for part in array.parts[1:] if isinstance(part, Single)]


class _Aligner:
    """Walks a primal's shape and a tangent together, and adds to the shadow an operand for each leaf."""

    def __init__(self, emitter: Emitter, fail: Callable[[], NoReturn] | None) -> None:
        self.emitter = emitter
        self.trusted = fail is None
        self.fail = fail or unreachable

    def align(self, shape: Shape, primal: Iterator[ir.Operand], change: Value, shadow: list[ir.Operand]) -> None:
        emitter = self.emitter
        if shape.width == 0 and (self.trusted or zeroed(shape) is zeroed(change.shape)):
            emitter.check_computed(shape)
        elif isinstance(shape, Boxed):
            tag, _, ref = next(primal), next(primal), next(primal)
            other_tag, real, other_ref = boxed_leaves(emitter.code, emitter.pool, change)
            if not self.trusted:
                emitter.require(emitter.code.op("conforms", tag, ref, other_tag, other_ref), self.fail)
            shadow += ir.FALSE, real, self.null_if_zero(other_ref)
        elif isinstance(shape, Union):
            tag = next(primal)
            shadow.append(ir.FALSE)
            for alternative in shape.alternatives:
                shadow += self.alternative(tag, alternative, [next(primal) for _ in range(alternative.width)], change)
        else:
            self.single(shape, primal, change, shadow)

    def alternative(
        self, tag: ir.Operand, shape: Single, primal: list[ir.Operand], change: Value
    ) -> Sequence[ir.Operand]:
        def chosen() -> list[ir.Operand]:
            shadow: list[ir.Operand] = []
            self.align(shape, iter(primal), change, shadow)
            return shadow

        zeros = [ir.ZEROS[type] for type in leaf_types(shape)]
        return self.emitter.code.provided(self.emitter.code.op("ieq", tag, shape.kind.tag), chosen, zeros)

    def single(self, shape: Single, primal: Iterator[ir.Operand], change: Value, shadow: list[ir.Operand]) -> None:
        emitter = self.emitter
        if shape.kind.family is Family.DISCRETE:
            emitter.require(emitter.test(change, lambda kind: kind in (shape.kind, NIL_KIND)), self.fail)
            return
        emitter.check_computed(shape)
        known = emitter.expect(change, shape.kind, self.fail)
        if shape.kind.family is Family.ARRAY:
            next(primal)
            buffer, *lengths = operands_of(known)
            for wanted, given in zip(lengths_of(shape, primal), () if self.trusted else lengths, strict=False):
                emitter.require(same_int(emitter.code, wanted, given), self.fail)
            shadow += [self.null_if_zero(buffer), *[ir.FALSE] * (shape.width - 1)]
            return
        if isinstance(known, Leaf) and shape.width:
            leaf = next(primal)
            if leaf.type != ir.REF:
                shadow.append(known.operand)
            else:
                # Two tapes need not have one layout, and `densify` drops what does not fit.
                ref = known.operand if self.trusted else emitter.densified(leaf, known.operand)
                shadow.append(self.null_if_zero(ref))
        for part_shape, part in zip(shape.parts, known.parts, strict=True):
            self.align(part_shape, primal, part, shadow)

    def null_if_zero(self, ref: ir.Operand) -> ir.Operand:
        return ir.NULL if ref in self.emitter.zeros else ref
