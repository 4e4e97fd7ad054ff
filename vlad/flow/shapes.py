"""What the compiler knows of a value. The rest of it is its leaves, which are operands of the IR.

    shape                     leaves
    a constant real or length none
    REAL, TAPE, LENGTH        one real; one ref; one int
    a kind with its parts     those of the parts
    a union of such shapes    a tag, then those of every alternative
    boxed, with a grammar     a tag, a real and a ref

Shapes are hash-consed, so `is` compares two, and a tree of 2^100 leaves may be 100 objects.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Final, TypeAlias
from weakref import WeakValueDictionary

from vlad.flow.kinds import FALSE_KIND, LENGTH_KIND, NIL_KIND, PAIR_KIND, REAL_KIND, TAPE_KIND, TRUE_KIND, Family, Kind
from vlad.ir import nodes as ir

if TYPE_CHECKING:
    from vlad.flow.values import Node

# Past any of these a shape is `oversize`: code unrolled over it would take too long to compile.
LONGEST_LIST = 100
LONGEST_BEFORE_A_BOX = 16  # of a list whose tail is boxed, so that a walk down it must loop in any case
MOST_PAIRS = 1000
DEEPEST_UNIONS = 3

# The most pairs in an item shape: see `Boxed`.
MOST_PAIRS_IN_AN_ITEM = 32

# A state of a grammar: a kind and a nesting, which `kinds` explains.
State: TypeAlias = tuple[Kind, int]
# (parent, index, child): part `index` of a value in the state `parent` may be in the state `child`.
Edge: TypeAlias = tuple[State, int, State]


class _Shape:
    """The measures of a shape, which are found when it is made, and the caches of the functions on shapes."""

    __slots__ = (
        "__weakref__",
        "depth",
        "dynamic",
        "exposed",
        "grammar",
        "length",
        "mixed",
        "oversize",
        "pairs",
        "parts",
        "procedures",
        "replaced",
        "size",
        "trimmed",
        "types",
        "unions",
        "width",
    )

    def __init__(self, parts: tuple[Shape, ...], width: int, procedures: int, dynamic: bool) -> None:
        self.parts = parts
        size, depth, unions, mixed, oversize = 1, 0, 0, False, False
        for part in parts:
            width += part.width
            size += part.size
            procedures |= part.procedures
            dynamic = dynamic or part.dynamic
            mixed = mixed or part.mixed
            oversize = oversize or part.oversize
            depth = max(depth, part.depth)
            unions = max(unions, part.unions)
        self.width: int = width  # the number of leaves
        self.size: int = size  # the number of shapes in it, as a tree
        self.depth: int = depth + 1
        self.unions: int = unions  # how deep unions with parts nest in it
        self.procedures: int = procedures  # the `procedure_bit` of each kind inside
        self.dynamic: bool = dynamic  # whether run time chooses any of its structure
        self.mixed: bool = dynamic or mixed  # whether run time chooses any kind in it, other than between #t and #f
        self.length = self.pairs = 0  # the items of the list that it starts, and the pairs of the tree
        self.oversize: bool = oversize
        self.grammar: Boxed | None = None  # caches `lattice.as_boxed`
        self.trimmed: Shape | None = None  # caches `lattice.trimmed`
        self.types: tuple[ir.Type, ...] | None = None  # caches `leaf_types`
        self.exposed: frozenset[Kind] | None = None  # caches `exposed_kinds`
        self.replaced: dict[Single, Shape] = {}  # caches `_with_constants`


class Single(_Shape):
    """One kind. A real or a length is a constant if it has a `value`."""

    __slots__ = ("ends_boxed", "kind", "only_value", "value", "widened")

    def __init__(self, kind: Kind, parts: tuple[Shape, ...], value: ir.Const | None = None) -> None:
        is_leaf = kind is TAPE_KIND or (kind in (REAL_KIND, LENGTH_KIND) and value is None)
        super().__init__(parts, int(is_leaf), kind.procedure_bit, False)
        self.kind = kind
        self.value = value
        self.only_value: Node | None = None  # caches `values.assembled`, for a shape with no leaves
        self.widened: dict[Single, Shape] = {}  # caches `lattice.widen`
        self.ends_boxed: bool = False  # whether it is a list whose tail is boxed
        if kind is PAIR_KIND:
            self.ends_boxed = parts[1].ends_boxed if isinstance(parts[1], Single) else isinstance(parts[1], Boxed)
            self.length, self.pairs = 1 + parts[1].length, 1 + parts[0].pairs + parts[1].pairs
            self.oversize |= self.is_too_long() or self.pairs > MOST_PAIRS
        elif kind.family is Family.RECORD:
            # It measures more than the list of its fields, so that a walk that goes on into that list is seen to end.
            self.size += len(parts) + 1
            self.pairs = sum([1 + part.pairs for part in parts])
            self.oversize |= self.pairs > MOST_PAIRS

    def is_too_long(self) -> bool:
        return self.length > (LONGEST_BEFORE_A_BOX if self.ends_boxed else LONGEST_LIST)


class Union(_Shape):
    """Two or more alternatives, of different kinds, in the order of their tags."""

    __slots__ = ("alternatives",)

    def __init__(self, alternatives: tuple[Single, ...]) -> None:
        super().__init__(alternatives, 1, 0, any(shape.parts for shape in alternatives))
        self.depth -= 1
        self.unions += self.depth > 1
        self.oversize |= self.unions > DEEPEST_UNIONS
        self.mixed = any([shape.kind not in (FALSE_KIND, TRUE_KIND) for shape in alternatives])
        self.alternatives = alternatives


class Boxed(_Shape):
    """A tree grammar: any tree that starts with one of `roots` and goes on by `edges`.

    A *uniform list* is one whose items are all the same small tree of reals and arrays, which is its `item_shape`.
    An item is then unboxed whole, with no test of its tags, so the code that uses it is static.

    The item shape may also be a boxed list of reals, or a uniform list. The edges alone cannot tell a row of a matrix
    from the list of rows, since both are pairs, so `list->array` would not know its rank.
    """

    __slots__ = ("edges", "item_shape", "kinds", "nesting", "part_shapes", "roots")

    def __init__(self, roots: frozenset[State], edges: frozenset[Edge], item_shape: Shape | None) -> None:
        procedures = self.nesting = 0
        for kind, nesting in (*roots, *[child for _, _, child in edges]):
            procedures |= kind.procedure_bit
            self.nesting |= nesting
        super().__init__((), 3, procedures, True)
        self.kinds = tuple(sorted({kind for kind, _ in roots}, key=lambda kind: kind.tag.value))
        self.roots = roots
        self.edges = edges
        self.item_shape = item_shape
        self.part_shapes: dict[tuple[Kind, int], Boxed] = {}  # caches `part_of`


Shape: TypeAlias = Single | Union | Boxed

REAL: Final = Single(REAL_KIND, ())
TAPE: Final = Single(TAPE_KIND, ())
LENGTH: Final = Single(LENGTH_KIND, ())
LEAVES: Final[dict[ir.Type, Single]] = {ir.REAL: REAL, ir.REF: TAPE, ir.INT: LENGTH}

_made: WeakValueDictionary[Hashable, Any] = WeakValueDictionary({(shape.kind, ()): shape for shape in LEAVES.values()})


def single(kind: Kind, parts: tuple[Shape, ...] = ()) -> Single:
    shape: Single | None = _made.get((kind, parts))
    if shape is None:
        shape = _made[kind, parts] = Single(kind, parts)
    return shape


def constant_leaf(value: ir.Const) -> Single:
    shape: Single | None = _made.get(value)
    if shape is None:
        shape = _made[value] = Single(LEAVES[value.type].kind, (), value)
    return shape


def union(alternatives: Iterable[Single]) -> Shape:
    ordered = tuple(sorted(alternatives, key=lambda shape: shape.kind.tag.value))
    if len(ordered) == 1:
        return ordered[0]
    shape: Union | None = _made.get(ordered)
    if shape is None:
        shape = _made[ordered] = Union(ordered)
    return shape


def boxed(states: Iterable[State], edges: frozenset[Edge], item_shape: Shape | None = None) -> Boxed:
    """The grammar, less the edges that `states` cannot reach."""
    roots = frozenset(states)
    item_shape = item_shape if item_shape and any(kind is PAIR_KIND for kind, _ in roots) else None
    shape: Boxed | None = _made.get((roots, edges, item_shape))
    if shape is None:
        reached = _reached(roots, edges)
        reachable = frozenset([edge for edge in edges if edge[0] in reached])
        shape = _made.get((roots, reachable, item_shape)) or Boxed(roots, reachable, item_shape)
        _made[roots, edges, item_shape] = _made[roots, reachable, item_shape] = shape
    return shape


def _reached(roots: Iterable[State], edges: Iterable[Edge]) -> set[State]:
    children: dict[State, list[State]] = {}
    for parent, _, child in edges:
        children.setdefault(parent, []).append(child)
    reached, pending = set[State](), list(roots)
    while pending:
        reached.add(state := pending.pop())
        pending += children.pop(state, ())
    return reached


def forget_grammars() -> None:
    """Clear the caches that depend on the limit of the kinds' counters. Shapes outlive the analysis that made them."""
    for shape in list(_made.values()):
        shape.grammar = shape.trimmed = None
        if isinstance(shape, Single):
            shape.widened.clear()


def part_of(shape: Boxed, kind: Kind, index: int) -> Boxed:
    """The shape of one part of a boxed value that is known to be of this kind."""
    part = shape.part_shapes.get((kind, index))
    if part is None:
        parents = {root for root in shape.roots if root[0] is kind}
        children = [child for parent, place, child in shape.edges if place == index and parent in parents]
        item_shape = shape.item_shape if kind is PAIR_KIND and index else None
        part = shape.part_shapes[kind, index] = boxed(children, shape.edges, item_shape)
    return part


def rebuilt(shape: Shape, parts: list[Any]) -> Shape:
    """A `Single` with other parts, or a `Union` with other alternatives."""
    return single(shape.kind, tuple(parts)) if isinstance(shape, Single) else union(parts)


def _with_constants(shape: Shape, replacement: Single) -> Shape:
    """Each constant that has the kind of `replacement` is replaced by it."""
    if not shape.parts:
        return replacement if isinstance(shape, Single) and shape.kind is replacement.kind and shape.value else shape
    if replacement not in shape.replaced:
        shape.replaced[replacement] = rebuilt(shape, [_with_constants(part, replacement) for part in shape.parts])
    return shape.replaced[replacement]


def opened(shape: Shape) -> Shape:
    """The same structure, with every real unknown."""
    return _with_constants(shape, REAL)


def skeleton(shape: Shape) -> Shape:
    """The same structure, with every real and every length of an array unknown."""
    return _with_constants(opened(shape), LENGTH)


def as_item_shape(item: Shape) -> Shape | None:
    """The `item_shape` of a uniform list that holds this item, if one can."""
    if isinstance(item, Boxed):
        return item if list_depth(item) else None
    is_small_tree = 0 < item.pairs <= MOST_PAIRS_IN_AN_ITEM and not item.mixed
    others = exposed_kinds(item) - {REAL_KIND, NIL_KIND} if is_small_tree else ()
    is_numeric = all(kind.is_structure or kind.family is Family.ARRAY for kind in others)
    return skeleton(item) if is_small_tree and is_numeric else None


def list_depth(shape: Shape | None) -> int:
    """How deep boxed lists of numbers are known to nest. It is 1 for a list of small trees, and 0 for no such list."""
    if not isinstance(shape, Boxed) or PAIR_KIND not in shape.kinds:
        return 0
    if not {*shape.kinds, *part_of(shape, PAIR_KIND, 1).kinds} <= {PAIR_KIND, NIL_KIND}:
        return 0
    return 1 + list_depth(shape.item_shape) if shape.item_shape else is_number(part_of(shape, PAIR_KIND, 0))


def is_number(shape: Boxed) -> bool:
    """Whether it is a real, or a bundle that is no procedure."""
    return all(kind is REAL_KIND or (kind.family is Family.BUNDLE and not kind.is_procedure) for kind in shape.kinds)


def zeroed(shape: Shape) -> Shape:
    """The shape of a tangent: the same leaves, and 0 for each constant."""
    return _with_constants(shape, constant_leaf(ir.ZERO))


def leaf_types(shape: Shape) -> tuple[ir.Type, ...]:
    if shape.width == 0:
        return ()
    if isinstance(shape, Single) and not shape.parts:
        return tuple([type for type, leaf in LEAVES.items() if leaf is shape])
    if isinstance(shape, Boxed):
        return ir.INT, ir.REAL, ir.REF
    if shape.types is None:
        types: list[ir.Type] = [ir.INT] if isinstance(shape, Union) else []
        for part in shape.parts:
            types += leaf_types(part)
        shape.types = tuple(types)
    return shape.types


def exposed_kinds(shape: Shape) -> frozenset[Kind]:
    """The kinds that can be reached through pairs and records alone."""
    if shape.exposed is None:
        if isinstance(shape, Boxed):
            kinds = {kind for kind, _ in _reached(shape.roots, [e for e in shape.edges if e[0][0].is_structure])}
        else:
            kinds = {shape.kind} if isinstance(shape, Single) else set()
            for part in shape.parts if all(kind.is_structure for kind in kinds) else ():
                kinds |= exposed_kinds(part)
        shape.exposed = frozenset(kinds)
    return shape.exposed
