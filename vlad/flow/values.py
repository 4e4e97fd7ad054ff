"""Abstract values: trees with the structure of their shapes, and IR operands at the leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, TypeAlias

from vlad.flow import kinds, shapes
from vlad.flow.kinds import LENGTH_KIND, PAIR_KIND, REAL_KIND, TAPE_KIND, Kind
from vlad.flow.shapes import Boxed, Shape, Single, Union
from vlad.ir import nodes as ir


class Leaf:
    """A real, a tape or a length."""

    __slots__ = ("kind", "operand", "shape")
    parts: Final = ()

    def __init__(self, operand: ir.Operand) -> None:
        self.operand = operand
        known = type(operand) is ir.Const and operand.type != ir.REF
        self.shape: Single = shapes.constant_leaf(operand) if known else shapes.LEAVES[operand.type]  # type: ignore[arg-type]
        self.kind = self.shape.kind


class Node:
    """A value whose kind is static, and is not that of a `Leaf`."""

    __slots__ = ("kind", "parts", "shape")

    def __init__(self, kind: Kind, parts: tuple[Value, ...] = ()) -> None:
        self.kind = kind
        self.parts = parts
        self.shape: Single = shapes.single(kind, tuple([part.shape for part in parts]))


class Choice:
    """The one of `alternatives` whose kind has this tag. The leaves of the others mean nothing."""

    __slots__ = ("alternatives", "shape", "tag")

    def __init__(self, tag: ir.Operand, alternatives: Sequence[Known]) -> None:
        self.tag = tag
        self.alternatives = {alternative.kind: alternative for alternative in alternatives}
        self.shape: Shape = shapes.union([alternative.shape for alternative in alternatives])


class InBox:
    """A boxed value. `real` is the value if it is a real, and `ref` is the box of its parts if it has any."""

    __slots__ = ("real", "ref", "shape", "tag")

    def __init__(self, shape: Boxed, tag: ir.Operand, real: ir.Operand, ref: ir.Operand) -> None:
        self.shape = shape
        self.tag = tag
        self.real = real
        self.ref = ref


Known: TypeAlias = Leaf | Node  # its kind is static
Value: TypeAlias = Leaf | Node | Choice | InBox

FALSE: Final = Node(kinds.FALSE_KIND)
TRUE: Final = Node(kinds.TRUE_KIND)
NIL: Final = Node(kinds.NIL_KIND)
VOID: Final = Node(kinds.VOID_KIND)


def pair(car: Value, cdr: Value) -> Node:
    return Node(PAIR_KIND, (car, cdr))


def packed(items: Sequence[Value]) -> Value:
    """`cons*` of the items, which is how several arguments are passed as one."""
    result = items[-1] if items else NIL
    for item in reversed(items[:-1]):
        result = pair(item, result)
    return result


def items_of(proper_list: Value) -> list[Value]:
    """The items of a list whose length is static."""
    items = []
    while isinstance(proper_list, Node) and proper_list.kind is PAIR_KIND:
        item, proper_list = proper_list.parts
        items.append(item)
    return items


def operands_of(array: Known) -> list[ir.Operand]:
    """The buffer of an array, and then its lengths."""
    return [part.operand for part in array.parts if isinstance(part, Leaf)]


def boolean(test: ir.Operand) -> Value:
    return choice(test, (FALSE, TRUE))


def choice(tag: ir.Operand, alternatives: Sequence[Known]) -> Value:
    if type(tag) is ir.Const:
        # A tag that fits no alternative is filler, in an alternative of an outer union that was not chosen.
        return next((alternative for alternative in alternatives if alternative.kind.tag is tag), alternatives[0])
    return alternatives[0] if len(alternatives) == 1 else Choice(tag, alternatives)


def in_box(shape: Boxed, tag: ir.Operand, real: ir.Operand, ref: ir.Operand) -> Value:
    """The value of these three leaves. It comes out of its box at once if it can have no parts."""
    if any(kind.arity for kind in shape.kinds):
        return InBox(shape, tag, real, ref)
    return choice(tag, [without_parts(kind, real, ref) for kind in shape.kinds])


def without_parts(kind: Kind, real: ir.Operand, ref: ir.Operand) -> Known:
    return Leaf(real) if kind is REAL_KIND else Leaf(ref) if kind is TAPE_KIND else Node(kind)


def kinds_of(value: Value) -> Sequence[Kind]:
    if type(value) is InBox:
        return value.shape.kinds
    return list(value.alternatives) if isinstance(value, Choice) else (value.kind,)  # type: ignore[union-attr]


def tag_of(value: Value) -> ir.Operand:
    return value.tag if isinstance(value, Choice | InBox) else value.kind.tag


def assembled(shape: Shape, leaves: Iterator[ir.Operand]) -> Value:
    """The value of this shape that the next leaves make."""
    if isinstance(shape, Boxed):
        return in_box(shape, next(leaves), next(leaves), next(leaves))
    if isinstance(shape, Union):
        return choice(next(leaves), [_known(alternative, leaves) for alternative in shape.alternatives])
    return _known(shape, leaves)


def _known(shape: Single, leaves: Iterator[ir.Operand]) -> Known:
    if shape.kind in (REAL_KIND, TAPE_KIND, LENGTH_KIND):
        return Leaf(shape.value or next(leaves))
    value = shape.only_value
    if value is None:
        value = Node(shape.kind, tuple([assembled(part, leaves) for part in shape.parts]))
        if shape.width == 0:
            shape.only_value = value
    return value
