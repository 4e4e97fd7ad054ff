"""Into boxes and out of them. A boxed value is a tag, a real, and a ref to the box of its boxed parts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from vlad.flow import shapes
from vlad.flow.kinds import LENGTH_KIND, PAIR_KIND, Family, Kind, check_computed
from vlad.flow.shapes import Boxed, Shape, Single
from vlad.flow.values import Choice, InBox, Known, Leaf, Node, Value, in_box, without_parts
from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.heap_layout import FIRST_LENGTH_TAG, Pool

_FIRST_LENGTH_TAG = ir.constant(ir.INT, FIRST_LENGTH_TAG)


def boxed_leaves(code: Builder, pool: Pool, value: Value) -> Sequence[ir.Operand]:
    """The tag, real and ref of a value. What is constant goes in the pool."""
    if isinstance(value, InBox):
        return value.tag, value.real, value.ref
    if isinstance(value, Leaf):
        leaf = value.operand
        if value.kind is LENGTH_KIND:
            return code.op("iadd", leaf, _FIRST_LENGTH_TAG), ir.ZERO, ir.NULL
        return value.kind.tag, leaf if leaf.type == ir.REAL else ir.ZERO, leaf if leaf.type == ir.REF else ir.NULL
    leaves: Sequence[ir.Operand] | None = code.recall(("boxed", value))
    if leaves is None:
        leaves = _boxed_choice(code, pool, value) if isinstance(value, Choice) else _boxed_node(code, pool, value)
        code.remember(("boxed", value), leaves)
    return leaves


def _boxed_node(code: Builder, pool: Pool, node: Node) -> Sequence[ir.Operand]:
    check_computed(node.kind)
    if not node.parts:
        return node.kind.tag, ir.ZERO, ir.NULL
    parts = [boxed_leaves(code, pool, part) for part in node.parts]
    # A box holds the reals first, then the refs, then the tags.
    fields = [part[column] for column in (1, 2, 0) for part in parts]
    constants = [field for field in fields if isinstance(field, ir.Const)]
    return node.kind.tag, ir.ZERO, pool.box(constants) if len(constants) == len(fields) else code.box(fields)


def _boxed_choice(code: Builder, pool: Pool, value: Choice) -> Sequence[ir.Operand]:
    def contents_of(alternative: Known) -> Sequence[ir.Operand]:
        return boxed_leaves(code, pool, alternative)[1:]

    contents: Sequence[ir.Operand] = ir.ZERO, ir.NULL
    for kind, alternative in value.alternatives.items():
        check_computed(kind)
        if alternative.parts or isinstance(alternative, Leaf):
            contents = code.provided(code.op("ieq", value.tag, kind.tag), partial(contents_of, alternative), contents)
    return value.tag, *contents


def unboxed(code: Builder, value: InBox, kind: Kind) -> Known:
    """A value that is known to be of this kind. Its parts stay boxed, except for the item of a uniform list."""
    count = kind.arity
    if not count:
        return without_parts(kind, value.real, value.ref)
    if kind.family is Family.ARRAY:
        return _unboxed_array(code, kind, value.ref)
    fields = _fields(code, kind, value.ref)
    parts = [
        in_box(shapes.part_of(value.shape, kind, index), fields[2 * count + index], *fields[index : 2 * count : count])
        for index in range(count)
    ]
    if kind is PAIR_KIND and isinstance(value.shape.item_shape, Boxed):
        parts[0] = in_box(value.shape.item_shape, fields[4], *fields[0:4:2])
    elif kind is PAIR_KIND and value.shape.item_shape:
        parts[0] = _unboxed_item(code, value.shape.item_shape, *fields[0:4:2])
    node = Node(kind, tuple(parts))
    # Boxing it again then reuses the box that it came from.
    code.remember(("boxed", node), (kind.tag, ir.ZERO, value.ref))
    return node


def _fields(code: Builder, kind: Kind, ref: ir.Operand) -> Sequence[ir.Operand]:
    """The reals, then the refs, then the tags of its parts."""
    return code.unbox(ref, [type for type in ir.FIELD_ORDER for _ in range(kind.arity)])


def _unboxed_array(code: Builder, kind: Kind, ref: ir.Operand) -> Known:
    fields = _fields(code, kind, ref)
    lengths = [code.op("isub", tag, _FIRST_LENGTH_TAG) for tag in fields[2 * kind.arity + 1 :]]
    return Node(kind, tuple([Leaf(operand) for operand in (fields[kind.arity], *lengths)]))


def _unboxed_item(code: Builder, shape: Shape, real: ir.Operand, ref: ir.Operand) -> Known:
    """An item of a uniform list. Its shape has only reals, (), arrays and structures, so no tag need be read."""
    assert isinstance(shape, Single)
    kind, count = shape.kind, shape.kind.arity
    if not count:
        return without_parts(kind, real, ref)
    if kind.family is Family.ARRAY:
        return _unboxed_array(code, kind, ref)
    fields = _fields(code, kind, ref)
    parts = [_unboxed_item(code, part, fields[i], fields[count + i]) for i, part in enumerate(shape.parts)]
    node = Node(kind, tuple(parts))
    code.remember(("boxed", node), (kind.tag, ir.ZERO, ref))
    return node
