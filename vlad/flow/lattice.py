"""The lattice of shapes: `join` is for the arms of a branch, and `widen` for a recursion, whose shapes must converge.

    join  (1 . x) with (2 . y)          is  (real . real)
    join  #f with (real . real)         is  their union, still unboxed
    widen (() | (real)) by (real real)  is  boxed: a list of reals

Only the part that grows is boxed. A boxed shape keeps which kinds can stand in each part of each kind,
so a call of a boxed closure dispatches among the few that can get there.
"""

from __future__ import annotations

from functools import reduce
from operator import or_

from vlad.flow.kinds import PAIR_KIND, Kind
from vlad.flow.shapes import Boxed, Edge, Shape, Single, Union, as_item_shape, boxed, rebuilt, single, union

# A value with more leaves than this is boxed where it crosses a branch or a call.
MOST_LEAVES = 1200


def alternatives(shape: Single | Union) -> tuple[Single, ...]:
    return shape.alternatives if isinstance(shape, Union) else (shape,)


def as_boxed(shape: Shape) -> Boxed:
    """The smallest grammar that holds the shape."""
    if isinstance(shape, Boxed):
        return shape
    if shape.grammar is None:
        edges: set[Edge] = set()
        roots, item_shape = [], None
        for alternative in alternatives(shape):
            kind, grammars = alternative.kind, [as_boxed(part) for part in alternative.parts]
            root = kind, kind.nesting_around(reduce(or_, [part.nesting for part in grammars], 0))
            roots.append(root)
            if kind is PAIR_KIND:
                # The list is uniform if it has no more items, or if they have the first one's shape.
                item, rest = alternative.parts[0], grammars[1]
                first = as_item_shape(grammars[0] if item.dynamic else item)
                item_shape = _joined_items(first, rest.item_shape) if PAIR_KIND in rest.kinds else first
            for index, grammar in enumerate(grammars):
                edges |= grammar.edges
                edges.update([(root, index, child) for child in grammar.roots])
        shape.grammar = boxed(roots, frozenset(edges), item_shape)
    return shape.grammar


def _joined_items(a: Shape | None, b: Shape | None) -> Shape | None:
    """The item shape of a list that has items of both."""
    if a is b:
        return a
    return as_item_shape(join(a, b)) if isinstance(a, Boxed) and isinstance(b, Boxed) else None


def any_tree(shape: Shape) -> Boxed:
    """The shape of any tree of pairs over this tree's items. A loop that rearranges them need not widen it."""
    grammar = as_boxed(shape)
    items = grammar.roots | {child for (kind, _), _, child in grammar.edges if kind is PAIR_KIND}
    edges = {
        (parent, index, child) for parent in items if parent[0] is PAIR_KIND for index in (0, 1) for child in items
    }
    return boxed(items, grammar.edges | edges, None)


def join(a: Shape, b: Shape, done: dict[tuple[Shape, Shape], Shape] | None = None) -> Shape:
    """The smallest shape that holds both. `done` keeps shared parts from being joined twice."""
    if a is b:
        return a
    if isinstance(a, Boxed) or isinstance(b, Boxed):
        a, b = as_boxed(a), as_boxed(b)
        item_shapes = [shape.item_shape for shape in (a, b) if PAIR_KIND in shape.kinds]
        return boxed(a.roots | b.roots, a.edges | b.edges, reduce(_joined_items, item_shapes or [None]))
    done = {} if done is None else done
    if (a, b) not in done:
        merged: dict[Kind, Single] = {shape.kind: shape for shape in alternatives(a)}
        for shape in alternatives(b):
            other = merged.setdefault(shape.kind, shape)
            if other is not shape:
                parts = tuple([join(p, q, done) for p, q in zip(other.parts, shape.parts, strict=True)])
                merged[shape.kind] = single(shape.kind, parts)
        done[a, b] = union(merged.values())
    return done[a, b]


def fits(shape: Shape, into: Shape) -> bool:
    """Whether every value of `shape` is one of `into`."""
    return shape is into or (not shape.procedures & ~into.procedures and join(into, shape) is into)


def widen(old: Shape, new: Shape) -> Shape:
    """Like `join`, but a union is boxed when it gets deeper, so that repeated widening reaches a fixed point."""
    if old is new:
        return old
    if isinstance(old, Single) and isinstance(new, Single) and old.kind is new.kind and old.parts:
        if new not in old.widened:
            old.widened[new] = rebuilt(old, [widen(p, q) for p, q in zip(old.parts, new.parts, strict=True)])
        return old.widened[new]
    joined = join(old, new)
    return as_boxed(joined) if isinstance(old, Union) and old.depth > 1 and joined.depth > old.depth else joined


def trimmed(shape: Shape) -> Shape:
    """The shape with its oversize parts boxed. A closure that holds one stays unboxed, so a call of it is static."""
    if not shape.oversize:
        return shape
    if shape.trimmed is None:
        whole = not isinstance(shape, Single) or shape.is_too_long()
        smaller = shape if whole else rebuilt(shape, [trimmed(part) for part in shape.parts])
        shape.trimmed = as_boxed(smaller) if smaller.oversize else smaller
    return shape.trimmed


def bounded(shape: Shape) -> Shape:
    """The shape in which a value crosses a branch or a call."""
    shape = trimmed(shape)
    return as_boxed(shape) if shape.width > MOST_LEAVES else shape
