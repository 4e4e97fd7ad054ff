"""`%with-rules` and `%checkpoint`: calls that are differentiated in a way of their own.

Each becomes a call of a wrapper around the procedure's function, whose attributes tell the transforms what to do.
A rule is specialised only when a transform asks for it. So it may call the procedure that it is the rule of.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

from vlad.flow.calls import Calls, Routine, Specialised
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, Family
from vlad.flow.lattice import bounded
from vlad.flow.marks import handed_out, with_opaque_arrays, with_zeros, zero_like
from vlad.flow.places import Context, Place
from vlad.flow.shapes import Shape, Single, leaf_types, opened, skeleton
from vlad.flow.tangents import arrays_in, lengths_of, shadow_of, written_out
from vlad.flow.values import FALSE, NIL, TRUE, Known, Leaf, Value, assembled, kinds_of, operands_of, packed
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import NeedsItself
from vlad.ir.analysis.activity import bits, chosen
from vlad.ir.attributes import Attributes, CustomRules, SeriesRule
from vlad.ir.builder import Builder
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.parallel import volume
from vlad.ir.traversal import reads_input
from vlad.values import messages


class RuleMaker:
    def __init__(self, emitter: Emitter, calls: Calls, apply: Apply) -> None:
        self.emitter = emitter
        self.calls = calls
        self.apply = apply
        self.met_pullback = False
        self._wrappers: dict[ir.Function, ir.Function] = {}

    def meet_pullback(self) -> Value:
        self.met_pullback = True
        return TRUE

    def call(self, at: Place, procedure: Value, forward: Value, backward: Value, series: Value, x: Value) -> Value:
        """The procedure and its rules capture nothing. Any that does is a part of `x`."""
        # Data of all sizes share one function, while a closure keeps its constants.
        x_shape = bounded(x.shape if x.shape.procedures else skeleton(x.shape))
        made = self._outlined(at, ("by-rules", forward.shape, backward.shape), (procedure, x), x_shape)
        y_shape = bounded(opened(made.result or unreachable()))
        if made.function not in self._wrappers:
            many = None
            if isinstance(forward, Known) and forward.kind is PAIR_KIND:
                forward, for_many = forward.parts
                many = cache(partial(self._rule_for_many, for_many, x_shape, y_shape))
            sides = enumerate((forward, backward))
            push, pull = [cache(partial(self._rule, rule, x_shape, y_shape, side)) for side, rule in sides]
            rules = CustomRules(push, pull, cache(partial(self._series_rule, series, x_shape, y_shape)), many)
            self._wrap(made, y_shape, Attributes(rules=rules))
        return self._call_wrapper(at, made, (procedure, x), y_shape)

    def checkpoint(self, at: Place, procedure: Value, x: Value) -> Value:
        made = self._outlined(at, ("checkpoint",), (procedure, x), bounded(x.shape))
        y_shape = made.result or unreachable()
        if made.function not in self._wrappers:
            self._wrap(made, y_shape, Attributes(checkpointed=True))
        return self._call_wrapper(at, made, (procedure, x), y_shape)

    def again(self, at: Place, procedure: Value, x: Value) -> Value:
        """A call that has been made before, so its output is muted."""
        made = self._outlined(at, ("again",), (procedure, x), bounded(x.shape))
        y_shape = made.result or unreachable()
        if made.function not in self._wrappers:
            if made.function.finished and reads_input(made.function):
                self.emitter.refuse("a procedure that calls read-real is run again, as for each direction of jvp-many")
            self._wrap(made, y_shape, Attributes(muted=True))
        return self._call_wrapper(at, made, (procedure, x), y_shape)

    def _outlined(self, at: Place, key: tuple[object, ...], values: tuple[Value, Value], x: Shape) -> Specialised:
        def body(values: Sequence[Value], context: Context) -> Value:
            return self.apply(values[0], values[1:], Place(None, context, tail=True))

        made = self.calls.outlined(Routine(key, str(key[0]), None, body), (bounded(values[0].shape), x))
        if made.result is None:
            self.emitter.code.call(made.function, self._leaves(values, made), at.trace())
        return made

    def _leaves(self, values: Sequence[Value], made: Specialised) -> list[ir.Operand]:
        return [leaf for pair in zip(values, made.shapes, strict=True) for leaf in self.emitter.leaves(*pair)]

    def _call_wrapper(self, at: Place, made: Specialised, values: Sequence[Value], y: Shape) -> Value:
        outs = self.emitter.code.call(self._wrappers[made.function], self._leaves(values, made), at.trace())
        return assembled(y, iter(outs))

    def _wrap(self, made: Specialised, y: Shape, attributes: Attributes) -> None:
        parameters = ir.fresh(ir.types_of(made.function.parameters))

        def emit() -> list[ir.Operand]:
            code = self.emitter.code
            leaves = self.emitter.leaves(
                assembled(made.result or unreachable(), iter(code.call(made.function, parameters))), y
            )
            # A rule may give a derivative to what the procedure holds constant.
            return [leaf if type(leaf) is ir.Var or leaf.type == ir.INT else code.op("opaque", leaf) for leaf in leaves]

        self._wrappers[made.function] = self._function(made.function.name, parameters, leaf_types(y), attributes, emit)

    def _rule(self, rule: Value, x: Shape, y: Shape, side: int, varied: int = -1) -> ir.Function:
        """It is given a change of x (side 0) or of y (side 1), and gives one of the other."""
        emitter, shapes = self.emitter, (x, y)
        marks_zeros = isinstance(rule, Known) and rule.kind is PAIR_KIND
        rule = rule.parts[0] if marks_zeros and isinstance(rule, Known) else rule
        leaves = ir.fresh(leaf_types(x)), ir.fresh(leaf_types(y))
        real = [bits(leaf.type != ir.INT for leaf in group) for group in leaves]
        wanted = varied & real[0], real[1]
        changes = ir.fresh(ir.types_of(chosen(leaves[side], real[side])))
        types = ir.types_of(chosen(leaves[1 - side], wanted[1 - side]))

        def by_rule() -> list[ir.Operand]:
            given = dict(zip(chosen(leaves[side], real[side]), changes, strict=True))
            used = set(chosen(leaves[side], wanted[side]))
            shadow = [given[leaf] if leaf in used else ir.ZEROS[leaf.type] for leaf in leaves[side]]
            values = [assembled(shape, iter(group)) for shape, group in zip(shapes, leaves, strict=True)]
            if side and not emitter.careful and not marks_zeros:
                # A pullback need not be linear, so it might hide a NaN.
                shadow = handed_out(emitter, y, leaves[1], shadow)
            if side and emitter.careful and marks_zeros:
                shadow = with_opaque_arrays(emitter, y, leaves[1], shadow)
            change = written_out(emitter, shapes[side], leaves[side], shadow)
            first = x.parts[0] if isinstance(x, Single) and x.kind is PAIR_KIND else x
            first_is_varied = TRUE if wanted[0] & (1 << first.width) - 1 else FALSE
            result = self.apply(rule, [*values, change, first_is_varied], Place(None, Context(tail=False)))
            found = shadow_of(emitter, shapes[1 - side], leaves[1 - side], result, None)
            if emitter.careful and not side:
                found = with_zeros(emitter, y, leaves[1], found, MINUS_ZERO)
            elif emitter.careful and not marks_zeros:
                found = with_zeros(emitter, x, leaves[0], found, zero_like(emitter, y, leaves[1], shadow))
            return chosen(found, wanted[1 - side])

        return self._muted((*leaves[0], *leaves[1], *changes), types, by_rule)

    def _rule_for_many(self, rule: Value, x: Shape, y: Shape, *masks: int) -> ir.Function:
        """It is given a list of changes of x, and gives a list of those of y."""
        emitter, xs, ys = self.emitter, ir.fresh(leaf_types(x)), ir.fresh(leaf_types(y))
        changes = [{leaf: ir.Var(leaf.type) for leaf in xs if leaf.type != ir.INT} for _ in masks]
        real = bits(leaf.type != ir.INT for leaf in ys)

        def written(given: dict[ir.Var, ir.Var], mask: int) -> Value:
            used = {leaf: given[leaf] for leaf in chosen(xs, mask) if leaf in given}
            return written_out(emitter, x, xs, [used.get(leaf, ir.ZEROS[leaf.type]) for leaf in xs])

        def by_rule() -> list[ir.Operand]:
            listed = packed([*map(written, changes, masks), NIL])
            rest = self.apply(rule, [assembled(x, iter(xs)), listed], Place(None, Context(tail=False)))
            tangents: list[ir.Operand] = []
            for _ in masks:
                assert isinstance(rest, Known)
                found, rest = shadow_of(emitter, y, ys, rest.parts[0], None), rest.parts[1]
                tangents += chosen(with_zeros(emitter, y, ys, found, MINUS_ZERO) if emitter.careful else found, real)
            return tangents

        given = [change for direction in changes for change in direction.values()]
        return self._muted((*xs, *ys, *given), ir.types_of(chosen(ys, real)) * len(masks), by_rule)

    def _series_rule(self, rule: Value, x: Shape, y: Shape) -> SeriesRule:
        arrays = dict([*arrays_in(x, 0), *arrays_in(y, x.width)])

        def size(code: Builder, leaves: Sequence[ir.Operand], place: int) -> ir.Operand | None:
            return volume(code, lengths_of(arrays[place], iter(leaves[place + 1 :]))) if place in arrays else None

        if isinstance(rule, Known) and rule.kind is PAIR_KIND:
            if kinds_of(rule.parts[1])[0] is NIL_KIND:
                return SeriesRule(self._for_order(rule.parts[0], x, y), None, size, self.emitter.refuse, by_order=True)
            if isinstance(others := rule.parts[1], Known) and others.kind is PAIR_KIND:
                reals, along = self._at_once(rule.parts[0], others.parts[0], x, y)
                return SeriesRule(reals, along, size, self.emitter.refuse, at_once=True)
            residual, correction = [self._like_result(part, x, y, changed) for changed, part in enumerate(rule.parts)]
            return SeriesRule(residual, correction, size, self.emitter.refuse)
        steps = None if rule.shape is FALSE.shape else self._like_result(rule, x, y, False)
        return SeriesRule(steps, None, size, self.emitter.refuse)

    def _at_once(self, reals: Value, along: Value, x: Shape, y: Shape) -> tuple[ir.Function, ir.Function]:
        emitter, at = self.emitter, Place(None, Context(tail=False))
        given = [(ir.fresh(leaf_types(x)), ir.fresh(leaf_types(y))) for _ in range(2)]
        series, order = ir.Var(ir.REF), ir.Var(ir.INT)

        def result_of(procedure: Value, *arguments: Value) -> Sequence[ir.Operand]:
            array = self.apply(procedure, arguments, at)
            assert isinstance(array, Known) and array.kind.family is Family.ARRAY
            return operands_of(array)

        def vector() -> Sequence[ir.Operand]:
            return result_of(reals, assembled(x, iter(given[0][0])))[:1]

        def coefficients() -> Sequence[ir.Operand]:
            value = assembled(x, iter(given[1][0]))
            lengths = (order, *result_of(reals, value)[1:])
            return result_of(along, value, emitter.array(emitter.instantiated(series, lengths), lengths))[:1]

        first = self._muted((*given[0][0], *given[0][1]), (ir.REF,), vector)
        return first, self._muted((*given[1][0], *given[1][1], series, order), (ir.REF,), coefficients)

    def _for_order(self, steps: Value, x: Shape, y: Shape) -> ir.Function:
        xs, ys, order = ir.fresh(leaf_types(x)), ir.fresh(leaf_types(y)), ir.Var(ir.REAL)
        firsts = {leaf: ir.Var(leaf.type) for leaf in xs if leaf.type != ir.INT}

        def by_rule() -> list[ir.Operand]:
            first = written_out(self.emitter, x, xs, [firsts.get(leaf, ir.FALSE) for leaf in xs])
            result = self.apply(steps, [assembled(x, iter(xs)), first, Leaf(order)], Place(None, Context(tail=False)))
            return [leaf for leaf in shadow_of(self.emitter, y, ys, result, None) if leaf.type != ir.INT]

        types = ir.types_of([leaf for leaf in ys if leaf.type != ir.INT])
        return self._muted((*xs, *ys, *firsts.values(), order), types, by_rule)

    def _like_result(self, rule: Value, x: Shape, y: Shape, changed: int) -> ir.Function:
        """It is given x and y and, if `changed`, a change of y. It gives what has the shape of y."""
        xs, ys = ir.fresh(leaf_types(x)), ir.fresh(leaf_types(y))
        changes = {leaf: ir.Var(leaf.type) for leaf in ys if leaf.type != ir.INT}

        def by_rule() -> list[ir.Operand]:
            values = [assembled(x, iter(xs)), assembled(y, iter(ys))]
            if changed:
                values.append(written_out(self.emitter, y, ys, [changes.get(leaf, ir.FALSE) for leaf in ys]))
            result = self.apply(rule, values, Place(None, Context(tail=False)))
            found = shadow_of(self.emitter, y, ys, result, None)
            if changed and self.emitter.careful:
                found = with_zeros(self.emitter, y, ys, found, MINUS_ZERO)
            return [leaf for leaf in found if leaf.type != ir.INT]

        return self._muted((*xs, *ys, *(changes.values() if changed else ())), ir.types_of(changes), by_rule)

    def _muted(
        self, parameters: tuple[ir.Var, ...], types: tuple[ir.Type, ...], by_rule: Callable[[], Sequence[ir.Operand]]
    ) -> ir.Function:
        emitter = self.emitter

        def emit() -> Sequence[ir.Operand]:
            # A rule that always fails must still have results, for the code after it.
            code = emitter.code
            code.open()
            block = code.attempt(by_rule)
            if block.results is None:
                zeros = ir.Block([], tuple([ir.ZEROS[type] for type in types]))
                return code.branch(code.op("opaque", ir.TRUE), block, zeros)
            for statement in block.statements:
                code.append(statement)
            return block.results

        try:
            with self.calls.isolated():
                function = self._function("rule", parameters, types, Attributes(muted=True), emit)
        except NeedsItself:
            emitter.refuse(str(messages.rule_needs_itself()))
        if reads_input(function):
            emitter.refuse(str(messages.read_in_a_rule()))
        return function

    def _function(
        self,
        name: str,
        parameters: tuple[ir.Var, ...],
        types: tuple[ir.Type, ...],
        attributes: Attributes,
        emit: Callable[[], Sequence[ir.Operand]],
    ) -> ir.Function:
        emitter = self.emitter
        outer, emitter.code = emitter.code, Builder()
        try:
            emitter.code.open()
            return ir.Function(name, parameters, types, attributes).finish(emitter.code.close(emit()))
        finally:
            emitter.code = outer
