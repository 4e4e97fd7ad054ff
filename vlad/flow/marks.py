"""What is done to a tangent or a sensitivity as it passes between a transform and the program.

Plain derivatives are assumed to be finite as they come out. Careful ones have their zeros marked as they go in, and
unmarked as they come out. `ir.partials` and `primitives.chain_rule` say why.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from vlad.flow.array_view import ArrayView, generated, reduced
from vlad.flow.emitter import Emitter
from vlad.flow.shapes import Boxed, Shape, Single, Union
from vlad.flow.tangents import arrays_in, lengths_of
from vlad.ir import nodes as ir
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.parallel import volume


def handed_out(
    emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], shadow: Sequence[ir.Operand]
) -> list[ir.Operand]:
    """The shadow of a derivative that the program is about to see."""
    if emitter.careful:
        return with_zeros(emitter, shape, primal, shadow, ir.ZERO)
    code, sizes = emitter.code, dict(_array_sizes(emitter, shape, primal))

    def assumed(place: int, change: ir.Operand) -> ir.Operand:
        if place in sizes and change is not ir.NULL:
            return code.op("assume_all_finite", code.op("instantiate", change, sizes[place]), sizes[place])
        return change if change.type == ir.INT else code.op("assume_finite", change)

    return [assumed(place, change) for place, change in enumerate(shadow)]


def with_zeros(
    emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], shadow: Sequence[ir.Operand], zero: ir.Operand
) -> list[ir.Operand]:
    """The shadow with this in the place of each zero. What may be in a procedure stays as it is."""
    code, sizes, closed = emitter.code, dict(_array_sizes(emitter, shape, primal)), set(_in_procedures(shape, 0))
    boxed = set(_boxed_data(shape, 0))

    def marked(place: int, change: ir.Operand) -> ir.Operand:
        if place in boxed and not (change is ir.NULL and zero is MINUS_ZERO):
            return code.op("densify_marked", primal[place], change, zero)
        if place in sizes and not (change is ir.NULL and zero is MINUS_ZERO):
            element = _elements(emitter, change, sizes[place])
            return generated(code, (sizes[place],), lambda at: code.op("%with-zero", element(at), zero)).content
        return code.op("%with-zero", change, zero) if change.type == ir.REAL and place not in closed else change

    return [marked(place, change) for place, change in enumerate(shadow)]


def with_opaque_arrays(
    emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], shadow: Sequence[ir.Operand]
) -> list[ir.Operand]:
    """For a rule that reads marks. An array that was never used is −0.0 at run time, but would be folded to +0.0."""
    sizes = dict(_array_sizes(emitter, shape, primal))
    return [emitter.code.op("opaque", change) if place in sizes else change for place, change in enumerate(shadow)]


def zero_like(emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand], shadow: Sequence[ir.Operand]) -> ir.Operand:
    """The mark for the zeros that a rule makes of this sensitivity: they are absent only if all of it is."""
    code, sizes = emitter.code, dict(_array_sizes(emitter, shape, primal))

    def uses(change: ir.Operand, size: ir.Operand | None = None) -> ir.Operand:
        if size:
            element = _elements(emitter, change, size)
            return reduced(code, "reduce_add", (size,), lambda at: uses(element(at)))
        if change.type == ir.REF:
            return code.op("to_real", code.op("ine", change, ir.NULL))
        # The reciprocal tells the two zeros apart.
        is_negative = code.op("<", code.op("%reciprocal", change), ir.ZERO)
        is_absent = code.op("select", code.op("=", change, ir.ZERO), is_negative, ir.FALSE)
        return code.op("select", is_absent, ir.ZERO, ir.ONE)

    counts = [uses(change, sizes.get(place)) for place, change in enumerate(shadow) if change.type != ir.INT]
    total = reduce(partial(code.op, "+"), counts) if counts else ir.ZERO
    return code.op("select", code.op("=", total, ir.ZERO), MINUS_ZERO, ir.ZERO)


def _elements(emitter: Emitter, array: ir.Operand, size: ir.Operand) -> Callable[[tuple[ir.Operand, ...]], ir.Operand]:
    if array is ir.NULL:
        return lambda at: MINUS_ZERO
    view = ArrayView(emitter.code.op("instantiate", array, size), (size,))
    return lambda at: view.at(emitter.code, at)


def _array_sizes(emitter: Emitter, shape: Shape, primal: Sequence[ir.Operand]) -> Iterator[tuple[int, ir.Operand]]:
    """By the place of its buffer. A procedure's are left out, since their sensitivities are seldom written out."""
    closed = set(_in_procedures(shape, 0))
    for place, array in arrays_in(shape, 0):
        if place not in closed:
            yield place, volume(emitter.code, lengths_of(array, iter(primal[place + 1 : place + array.width])))


def _in_procedures(shape: Shape, place: int) -> Iterator[int]:
    if isinstance(shape, Single) and shape.kind.is_procedure:
        yield from range(place, place + shape.width)
    elif shape.width and shape.procedures:
        place += isinstance(shape, Union)
        for part in shape.parts:
            yield from _in_procedures(part, place)
            place += part.width


def _boxed_data(shape: Shape, place: int) -> Iterator[int]:
    """The place of the ref of each boxed value that is in no procedure, and holds none."""
    if isinstance(shape, Boxed):
        yield from () if shape.procedures else (place + 2,)
    elif shape.width and not (isinstance(shape, Single) and shape.kind.is_procedure):
        place += isinstance(shape, Union)
        for part in shape.parts:
            yield from _boxed_data(part, place)
            place += part.width
