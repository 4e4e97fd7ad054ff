"""Shapes that hold other shapes: `join` where two arms meet, `widen` where a recursion must come to rest.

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
from vlad.flow.shapes import Boxed, Edge, Shape, Single, Union, as_row, boxed, rebuilt, single, union

# A value with more leaves than this is boxed where it crosses a branch or a call.
MOST_LEAVES = 1200


def alternatives(shape: Shape) -> tuple[Single, ...]:
    assert isinstance(shape, Single | Union)
    return shape.alternatives if isinstance(shape, Union) else (shape,)


def as_boxed(shape: Shape) -> Boxed:
    if isinstance(shape, Boxed):
        return shape
    if "boxed" not in shape.memo:
        edges: set[Edge] = set()
        roots, row = [], None
        for alternative in alternatives(shape):
            grammars = [as_boxed(part) for part in alternative.parts]
            root = alternative.kind, alternative.kind.around(reduce(or_, [part.nesting for part in grammars], 0))
            roots.append(root)
            if alternative.kind is PAIR_KIND:
                row = as_row(alternative.parts[0])
                row = row if PAIR_KIND not in grammars[1].kinds or grammars[1].row is row else None
            for index, grammar in enumerate(grammars):
                edges |= grammar.edges
                edges.update([(root, index, child) for child in grammar.roots])
        shape.memo["boxed"] = boxed(roots, frozenset(edges), row)
    result: Boxed = shape.memo["boxed"]
    return result


def any_tree(shape: Shape) -> Boxed:
    """Holds whatever pairs can make of the parts of a pair, so a loop that starts with it need not widen it."""
    grammar = as_boxed(shape)
    items = grammar.roots | {child for (kind, _), _, child in grammar.edges if kind is PAIR_KIND}
    edges = {
        (parent, index, child) for parent in items if parent[0] is PAIR_KIND for index in (0, 1) for child in items
    }
    return boxed(items, grammar.edges | edges, None)


def join(a: Shape, b: Shape, done: dict[tuple[Shape, Shape], Shape] | None = None) -> Shape:
    if a is b:
        return a
    if isinstance(a, Boxed) or isinstance(b, Boxed):
        a, b = as_boxed(a), as_boxed(b)
        rows = {shape.row for shape in (a, b) if PAIR_KIND in shape.kinds}
        return boxed(a.roots | b.roots, a.edges | b.edges, rows.pop() if len(rows) == 1 else None)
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
    return shape is into or (not shape.codes & ~into.codes and join(into, shape) is into)


def widen(old: Shape, new: Shape) -> Shape:
    """Like `join`, but a union is boxed when it gets deeper, so that every chain of these ends."""
    if old is new:
        return old
    if isinstance(old, Single) and isinstance(new, Single) and old.kind is new.kind and old.parts:
        key = ("widened", new)
        if key not in old.memo:
            old.memo[key] = rebuilt(old, [widen(p, q) for p, q in zip(old.parts, new.parts, strict=True)])
        result: Shape = old.memo[key]
        return result
    joined = join(old, new)
    return as_boxed(joined) if isinstance(old, Union) and old.depth > 1 and joined.depth > old.depth else joined


def trimmed(shape: Shape) -> Shape:
    """Boxes the parts that are oversize. A closure stays as it is around them."""
    if not shape.oversize:
        return shape
    if "trimmed" not in shape.memo:
        whole = not isinstance(shape, Single) or shape.is_too_long()
        smaller = shape if whole else rebuilt(shape, [trimmed(part) for part in shape.parts])
        shape.memo["trimmed"] = as_boxed(smaller) if smaller.oversize else smaller
    result: Shape = shape.memo["trimmed"]
    return result


def bounded(shape: Shape) -> Shape:
    """The shape in which a value crosses a branch or a call."""
    shape = trimmed(shape)
    return as_boxed(shape) if shape.width > MOST_LEAVES else shape
