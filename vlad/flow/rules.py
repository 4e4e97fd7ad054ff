"""`%with-rules`: a call whose derivatives are given, and are not those of its steps.

A rule is specialised only when a transform asks for it. So it may call the procedure that it is the rule of.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

from vlad.flow.calls import Calls, Routine
from vlad.flow.comprehensions import Apply
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.places import Context, Place
from vlad.flow.shadows import shadow_of, written_out
from vlad.flow.shapes import LEAVES, Shape, leaf_types, skeleton
from vlad.flow.values import Leaf, Value, assembled, packed
from vlad.ir.builder import Builder
from vlad.ir.nodes import FALSE, INT, Block, Function, Rules, fresh


class RuleMaker:
    """The three procedures capture nothing, and `x` and `y` are static structures."""

    def __init__(self, emitter: Emitter, calls: Calls, apply: Apply) -> None:
        self.emitter = emitter
        self.calls = calls
        self.apply = apply
        self._made: dict[tuple[Shape, Shape], tuple[Function, Shape]] = {}

    def call(self, at: Place, procedure: Value, forward: Value, backward: Value, x: Value) -> Value:
        x_shape = skeleton(x.shape)
        if (procedure.shape, x_shape) not in self._made:
            self._made[procedure.shape, x_shape] = self._function(procedure, forward, backward, x_shape)
        function, y_shape = self._made[procedure.shape, x_shape]
        return assembled(y_shape, iter(self.emitter.code.call(function, self.emitter.leaves(x, x_shape), at.trace())))

    def _function(self, procedure: Value, forward: Value, backward: Value, x: Shape) -> tuple[Function, Shape]:
        def body(values: Sequence[Value], context: Context) -> Value:
            return self.apply(procedure, values, Place(None, context))

        made = self.calls.apart(Routine(procedure.shape, "by-rules", None, body), (x,))
        y, code, parameters = made.result or unreachable(), Builder(), fresh(leaf_types(x))
        results = tuple(code.call(made.function, parameters))
        function = Function("by-rules", parameters, leaf_types(y)).finish(Block(code.statements, results))
        function.rules = Rules(
            *[cache(partial(self._rule, rule, (x, y), side)) for side, rule in enumerate((forward, backward))]
        )
        return function, y

    def _rule(self, rule: Value, shapes: tuple[Shape, Shape], side: int) -> Function:
        """It is given a change of `shapes[side]`, and gives one of the other."""
        emitter, given, wanted = self.emitter, shapes[side], shapes[1 - side]

        def body(values: Sequence[Value], context: Context) -> Value:
            operands = iter([value.operand for value in values[2:] if isinstance(value, Leaf)])
            shadow = [FALSE if type == INT else next(operands) for type in leaf_types(given)]
            change = written_out(emitter, given, emitter.leaves(values[side], given), shadow)
            result = self.apply(rule, [*values[:2], change], Place(None, context))
            shadow = shadow_of(emitter, wanted, emitter.leaves(values[1 - side], wanted), result, None)
            # A constant would be kept in the shape, and be no result of the function.
            kept = [
                emitter.code.op("hide", leaf) if Leaf(leaf).shape.value else leaf for leaf in shadow if leaf.type != INT
            ]
            return packed([Leaf(leaf) for leaf in kept])

        changes = [LEAVES[type] for type in leaf_types(given) if type != INT]
        return self.calls.apart(Routine(rule.shape, "rule", None, body), (*shapes, *changes)).function
