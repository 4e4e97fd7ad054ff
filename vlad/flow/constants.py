"""Brings literals and top-level values into the analysis. Large data is boxed, in the constant pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any, assert_never

from vlad.flow.boxes import boxed_leaves
from vlad.flow.call_pattern import Given, Unknown, UnknownClosure, UnknownElements, UnknownList
from vlad.flow.emitter import Emitter
from vlad.flow.kinds import PAIR_KIND, REAL_KIND, Family, Kind
from vlad.flow.lattice import as_boxed, bounded, join
from vlad.flow.shapes import LONGEST_LIST, MOST_PAIRS, MOST_PAIRS_IN_AN_ITEM, Edge, Shape, State, as_item_shape, boxed
from vlad.flow.values import NIL, InBox, Leaf, Node, Value, packed, pair
from vlad.ir import heap_layout
from vlad.ir import nodes as ir
from vlad.ir.heap_layout import SavedPullback
from vlad.syntax.data import Marker, Symbol, is_array, items_of
from vlad.values import reflect
from vlad.values.records import Record

# A short list this near the top stays static though its items are large, so that settings beside data stay constants.
_STATIC_LEVELS = 2
_LONGEST_CHAIN_OF_CLOSURES = 200


class Late:
    """A top-level value that only run time knows, in a program that is built whole."""

    def load(self, emitter: Emitter) -> Value:
        raise NotImplementedError


class Constants:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        # The keys are ids. Each original is stored too, since the id of a freed object may be used again.
        self._known: dict[int, tuple[Any, Value]] = {}

    def value(self, original: Any, level: int = 0) -> Value:
        if type(original) is float:
            return Leaf(ir.constant(ir.REAL, original))
        if isinstance(original, Late):
            return original.load(self.emitter)
        if id(original) not in self._known:
            value: Value
            if type(original) is Record:
                value = self._record(original, level)
            else:
                value = self._list(original, level) if type(original) is tuple else self._single(original)
            if bounded(value.shape) is not value.shape:
                value = self.emitter.converted(value, bounded(value.shape))
            elif value.shape.procedures and value.shape.depth > _LONGEST_CHAIN_OF_CLOSURES:
                value = self.emitter.converted(value, as_boxed(value.shape))
            self._known[id(original)] = original, value
        value = self._known[id(original)][1]
        self.emitter.note_boxing(self.emitter.latest, "a constant here is too large to unroll over:", value.shape)
        return value

    def unknown(self, pattern: Any, parameters: list[ir.Var], known: Iterator[int | None]) -> Value:
        """The argument of an `Application`, whose leaves are added to `parameters`. `known` gives its lengths."""
        if type(pattern) is tuple:
            return pair(self.unknown(pattern[0], parameters, known), self.unknown(pattern[1], parameters, known))
        if type(pattern) is Record:
            fields = tuple([self.unknown(field, parameters, known) for field in items_of(pattern.values)])
            return Node(self.emitter.kinds.record(pattern.names), fields)
        if isinstance(pattern, UnknownClosure):
            parts = tuple([self.unknown(part, parameters, known) for part in pattern.captured])
            return Node(self.emitter.kinds.get(Family.CLOSURE, pattern.code, len(parts)), parts)
        if isinstance(pattern, UnknownList):
            items = [self.unknown(item, [], iter(())) for item in pattern.items]
            lists: list[Shape] = [as_boxed(packed([item, item, NIL]).shape) for item in items]
            parameters.append(ref := ir.Var(ir.REF))
            return InBox(as_boxed(reduce(join, lists)), PAIR_KIND.tag, ir.ZERO, ref)
        if isinstance(pattern, UnknownElements):
            parameters.append(content := ir.Var(ir.REF if pattern.lengths else ir.REAL))
            fixed = [ir.constant(ir.INT, length) for length in pattern.lengths]
            return self.emitter.array(content, fixed) if fixed else Leaf(content)
        if not isinstance(pattern, Unknown):
            return self.value(pattern.value if isinstance(pattern, Given) else pattern)
        first, *lengths = leaves = ir.fresh(ir.array_types(pattern.rank) if pattern.rank else [ir.REAL])
        parameters += leaves
        axes = [ir.constant(ir.INT, short) if (short := next(known, None)) else length for length in lengths]
        return self.emitter.array(first, axes) if axes else Leaf(first)

    def _single(self, original: Any) -> Leaf | Node:
        emitter, kinds = self.emitter, self.emitter.kinds
        if type(original) is float:
            return Leaf(ir.constant(ir.REAL, original))
        if isinstance(original, bool | str | Symbol | Marker):
            return Node(kinds.get(Family.DISCRETE, original))
        if is_array(original):
            buffer = ir.constant(ir.REF, emitter.pool.add_array(original.tobytes()))
            return emitter.array(buffer, [ir.constant(ir.INT, length) for length in original.shape])
        match description := reflect.describe(original):
            case reflect.Plain(code, captured):
                parts = tuple([self.value(part) for part in captured])
                return Node(kinds.get(Family.CLOSURE, code, len(parts)), parts)
            case reflect.Builtin(name):
                return Node(kinds.get(Family.PRIMITIVE, name))
            case reflect.Forward(primal, tangent):
                return emitter.wrapped(Family.BUNDLE, self._single(primal), self._single(tangent))
            case reflect.Reverse(procedure):
                return emitter.wrapped(Family.REVERSED, self._single(procedure))
            case reflect.Foreign(SavedPullback(_, kind, residuals)):
                return Node(kind, tuple([self._residual(residual) for residual in residuals]))
            case reflect.Foreign() | reflect.Opaque():
                emitter.refuse("it uses a backpropagator that the evaluator made")
            case _:
                assert_never(description)

    def _residual(self, residual: float | heap_layout.DetachedBox | bytes | None) -> Leaf:
        if isinstance(residual, float):
            return Leaf(ir.constant(ir.REAL, residual))
        return Leaf(ir.constant(ir.REF, self.emitter.pool.add_tree(residual, {})))

    def _record(self, original: Record, level: int) -> Value:
        if level == _STATIC_LEVELS and _has_more_pairs(original, MOST_PAIRS):
            return _Pooler(self).boxed(original)
        fields = tuple([self.value(field, level + 1) for field in items_of(original.values)])
        return Node(self.emitter.kinds.record(original.names), fields)

    def _list(self, original: Any, level: int) -> Value:
        items: list[Any] = []
        end = original
        while type(end) is tuple and len(items) <= LONGEST_LIST:
            items.append(end[0])
            end = end[1]
        if len(items) > LONGEST_LIST or (level == _STATIC_LEVELS and _has_more_pairs(original, MOST_PAIRS)):
            return _Pooler(self).boxed(original)
        value = self.value(end)
        for item in reversed(items):
            value = pair(self.value(item, level + 1), value)
        return value


def _has_more_pairs(tree: Any, count: int) -> bool:
    pending = [tree]
    while pending and count >= 0:
        if type(part := pending.pop()) is tuple:
            count -= 1
            pending += part
        elif type(part) is Record:
            pending.append(part.values)
    return count < 0


def _are_alike(a: Any, b: Any) -> bool:
    if type(a) is tuple:
        return type(b) is tuple and _are_alike(a[0], b[0]) and _are_alike(a[1], b[1])
    if type(a) is Record:
        return type(b) is Record and a.names == b.names and _are_alike(a.values, b.values)
    return a is b or type(a) is type(b) is float


class _Pooler:
    """Writes a tree of pairs and records into the pool, without making a shape for each, and finds its grammar."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self.pool = constants.emitter.pool
        self.edges: set[Edge] = set()
        self.nesting = 0
        # The states that occur in each part of each kind of structure.
        self.states: defaultdict[tuple[Kind, int], set[State]] = defaultdict(set)
        self.placed: dict[int, tuple[int, float, int]] = {}  # the tag, real and ref of each object, by id

    def boxed(self, tree: Any) -> InBox:
        kind = self.kind_of(tree)
        ref = self.place(tree, kind)
        for (parent, index), states in self.states.items():
            children = [(state[0], self.nesting) if state[0].is_structure else state for state in states]
            self.edges.update([((parent, self.nesting), index, child) for child in children])
        item_shape = self.item_shape(tree) if kind is PAIR_KIND else None
        shape = boxed([(kind, self.nesting)], frozenset(self.edges), item_shape)
        return InBox(shape, kind.tag, ir.ZERO, ir.constant(ir.REF, ref))

    def kind_of(self, tree: Any) -> Kind:
        return PAIR_KIND if type(tree) is tuple else self.constants.emitter.kinds.record(tree.names)

    def item_shape(self, tree: Any) -> Shape | None:
        first, rest = tree
        if type(first) not in (tuple, Record) or _has_more_pairs(first, MOST_PAIRS_IN_AN_ITEM):
            return None
        while type(rest) is tuple:
            if not _are_alike(first, rest[0]):
                return None
            rest = rest[1]
        return as_item_shape(self.constants.value(first).shape)

    def place(self, tree: Any, kind: Kind) -> int:
        if kind is PAIR_KIND:
            return self.pool.add_pair(self.part(tree[0], (kind, 0)), self.part(tree[1], (kind, 1)))
        return self.pool.add_parts([self.part(field, (kind, i)) for i, field in enumerate(items_of(tree.values))])

    def part(self, original: Any, slot: tuple[Kind, int]) -> tuple[int, float, int]:
        if type(original) is float:
            self.states[slot].add((REAL_KIND, 0))
            return REAL_KIND.tag.value, original, 0
        if type(original) is tuple or type(original) is Record:
            self.states[slot].add((kind := self.kind_of(original), 0))
            if id(original) not in self.placed:
                self.placed[id(original)] = kind.tag.value, 0.0, self.place(original, kind)
            return self.placed[id(original)]
        value = self.constants.value(original)
        grammar = as_boxed(value.shape)
        self.states[slot].update(grammar.roots)
        if id(original) not in self.placed:
            self.edges |= grammar.edges
            self.nesting |= grammar.nesting
            leaves = boxed_leaves(self.constants.emitter.code, self.pool, value)
            tag, real, ref = [leaf.value for leaf in leaves if isinstance(leaf, ir.Const)]
            self.placed[id(original)] = tag, real, ref
        return self.placed[id(original)]
