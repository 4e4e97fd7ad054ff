"""Brings literals and top-level values into the analysis. Large ones are boxed, in the constant pool."""

from __future__ import annotations

from typing import Any

from vlad.evaluator import reflect
from vlad.flow.emitter import Emitter
from vlad.flow.kinds import PAIR_KIND, REAL_KIND, Family
from vlad.flow.lattice import as_boxed
from vlad.flow.shapes import Edge, boxed
from vlad.flow.values import InBox, Leaf, Node, Value, pair
from vlad.ir.nodes import REAL, REF, Const, constant
from vlad.ir.records import Kept, Record
from vlad.syntax.data import Marker, Symbol

# Past these, code that is unrolled over a value would take longer to compile than it could save.
LONGEST_STATIC_LIST = 64
LARGEST_STATIC_VALUE = 4000


class Constants:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        # By id, so each original is kept alive beside what was made of it.
        self._known: dict[int, tuple[Any, Value]] = {}

    def value(self, original: Any) -> Value:
        if type(original) is float:
            return Leaf(constant(REAL, original))
        if id(original) not in self._known:
            value = self._make(original)
            if value.shape.size > LARGEST_STATIC_VALUE:
                value = self.emitter.boxed_value(value)
            self.emitter.note_boxing(self.emitter.latest, "a constant here is too large to unroll over:", value.shape)
            self._known[id(original)] = original, value
        return self._known[id(original)][1]

    def _make(self, original: Any) -> Value:
        emitter, kinds = self.emitter, self.emitter.kinds
        if isinstance(original, bool | str | Symbol | Marker):
            return Node(kinds.get(Family.DISCRETE, original))
        if type(original) is tuple:
            return self._list(original)
        match reflect.describe(original):
            case reflect.Plain(code, captured):
                parts = tuple([self.value(part) for part in captured])
                return Node(kinds.get(Family.CLOSURE, code, len(parts)), parts)
            case reflect.Builtin(name):
                return Node(kinds.get(Family.PRIMITIVE, name))
            case reflect.Forward(primal, tangent):
                return emitter.wrapped(Family.BUNDLE, self._top(primal), self._top(tangent))
            case reflect.Reverse(procedure):
                return emitter.wrapped(Family.REVERSED, self._top(procedure))
            case reflect.Foreign(Kept(kind, residuals)):
                return Node(kind, tuple([self._residual(residual) for residual in residuals]))
        emitter.refuse("it uses a backpropagator that the evaluator made")

    def _top(self, original: Any) -> Leaf | Node:
        value = self._make(original) if type(original) is not float else self.value(original)
        assert isinstance(value, Leaf | Node)
        return value

    def _residual(self, residual: float | Record | None) -> Leaf:
        if isinstance(residual, float):
            return Leaf(constant(REAL, residual))
        return Leaf(constant(REF, self.emitter.pool.add_tree(residual, {})))

    def _list(self, original: Any) -> Value:
        items = []
        while type(original) is tuple and id(original) not in self._known:
            items.append(original)
            original = original[1]
        value = self.value(original)
        if len(items) > LONGEST_STATIC_LIST:
            return self._long_list([car for car, _ in items], value)
        for cell in reversed(items):
            value = pair(self.value(cell[0]), value)
            if value.shape.size > LARGEST_STATIC_VALUE:
                value = self.emitter.boxed_value(value)
            self._known[id(cell)] = cell, value
        return value

    def _long_list(self, items: list[Any], end: Value) -> Value:
        edges: set[Edge] = {(PAIR_KIND, 1, PAIR_KIND)}

        def boxed_part(value: Value, index: int) -> list[Any]:
            grammar = as_boxed(value.shape)
            edges.update(grammar.edges, [(PAIR_KIND, index, kind) for kind in grammar.kinds])
            return [leaf.value for leaf in self.emitter.box(value) if isinstance(leaf, Const)]

        tag, real, ref = boxed_part(end, 1)
        for item in reversed(items):
            if type(item) is float:
                edges.add((PAIR_KIND, 0, REAL_KIND))
                car: list[Any] = [REAL_KIND.tag.value, item, 0]
            else:
                car = boxed_part(self.value(item), 0)
            ref = self.emitter.pool.add((car[1], real), (car[2], ref), (car[0], tag))
            tag, real = PAIR_KIND.tag.value, 0.0
        return InBox(boxed([PAIR_KIND], frozenset(edges)), PAIR_KIND.tag, constant(REAL, 0.0), constant(REF, ref))
