"""An abstract array as its buffer and its lengths, and the parallel loops that fill an array or reduce one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import REAL_KIND, Family, Kind
from vlad.flow.values import NIL, Known, Leaf, Value, kinds_of, operands_of, packed
from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.ops import REDUCTIONS
from vlad.ir.parallel import for_each, volume

Indices: TypeAlias = tuple[ir.Operand, ...]
Element: TypeAlias = Callable[[Indices], ir.Operand]


class ArrayView(NamedTuple):
    """`content` is the array's buffer. With no lengths it is a real instead, so that one loop nest serves both."""

    content: ir.Operand
    lengths: Indices

    def at(self, code: Builder, indices: Indices) -> ir.Operand:
        if not self.lengths:
            return self.content
        return code.op("load", self.content, flat_index(code, self.lengths, indices), volume(code, self.lengths))

    def value(self, emitter: Emitter) -> Value:
        return emitter.array(self.content, self.lengths) if self.lengths else Leaf(self.content)

    def shape(self, code: Builder) -> Value:
        return packed([*[Leaf(code.op("to_real", length)) for length in self.lengths], NIL])


def is_numeric(kind: Kind) -> bool:
    return kind is REAL_KIND or kind.family is Family.ARRAY


def as_array(known: Known) -> ArrayView:
    content, *lengths = [known.operand] if isinstance(known, Leaf) else operands_of(known)
    return ArrayView(content, tuple(lengths))


def with_arrays(emitter: Emitter, values: Sequence[Value], then: Callable[..., Value]) -> Value:
    """Go on once for each rank that the values may have. They are known to be reals or arrays."""
    if not values:
        return then()

    def first_known(known: Known) -> Value:
        return with_arrays(emitter, values[1:], lambda *others: then(as_array(known), *others))

    kinds = [kind for kind in emitter.possible(values[0]) if is_numeric(kind)] or unreachable()
    return emitter.dispatch(values[0], first_known, kinds)


def real_of(emitter: Emitter, value: Value) -> ir.Operand:
    """The operand of a value that is known to be a real."""
    return as_array(emitter.view(value, REAL_KIND)).content if REAL_KIND in kinds_of(value) else unreachable()


def flat_index(code: Builder, lengths: Indices, indices: Indices) -> ir.Operand:
    place = indices[0]
    for length, index in zip(lengths[1:], indices[1:], strict=True):
        place = code.op("index", place, length, index)
    return place


def written(code: Builder, update: str, target: ArrayView, first: Indices, element: Element) -> ir.Operand:
    """The target's buffer, after the operation `update` has written each element whose indices start with `first`."""

    def nest(content: ir.Operand, indices: Indices) -> ir.Operand:
        if len(indices) < len(target.lengths):
            count = target.lengths[len(indices)]
            return for_each(code, count, [content], lambda i, a: [nest(a, (*indices, i))])[0]
        x = element(indices[len(first) :])
        return code.op(update, content, flat_index(code, target.lengths, indices), volume(code, target.lengths), x)

    return nest(target.content, first)


def generated(code: Builder, lengths: Indices, element: Element) -> ArrayView:
    if not lengths:
        return ArrayView(element(()), ())
    return ArrayView(
        written(code, "init", ArrayView(code.op("alloc", volume(code, lengths)), lengths), (), element), lengths
    )


def reduced(code: Builder, how: str, lengths: Indices, element: Element, indices: Indices = ()) -> ir.Operand:
    if len(indices) == len(lengths):
        return element(indices)

    def body(index: ir.Operand, total: ir.Operand) -> list[ir.Operand]:
        return [code.op(how, total, reduced(code, how, lengths, element, (*indices, index)))]

    # The sum of nothing is +0.0.
    return for_each(code, lengths[len(indices)], [ir.constant(ir.REAL, REDUCTIONS[how] + 0.0)], body)[0]
