"""The array primitives, as parallel loops over cells. Fusion later removes the copies that they make."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NoReturn

from vlad.flow.array_view import Cells, Element, Indices, generated, real_of, reduced, with_cells, written
from vlad.flow.comprehensions import Comprehensions
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, REAL_KIND
from vlad.flow.places import Place
from vlad.flow.primitives import unpacked
from vlad.flow.values import NIL, InBox, Known, Leaf, Value, items_of, kinds_of, packed, tag_of
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.assumptions import guard
from vlad.ir.parallel import for_each, volume
from vlad.syntax.data import MOST_AXES
from vlad.values import messages

_IN_VLAD = {"%solve": 2, "%cholesky": 1, "%det": 1, "%log-det": 1}
# Below this many multiplications a call of BLAS gains nothing on a loop that can be fused.
_LEAST_FOR_BLAS = ir.constant(ir.INT, 40**3)


class Arrays:
    def __init__(self, emitter: Emitter, comprehensions: Comprehensions) -> None:
        self.emitter = emitter
        self.comprehensions = comprehensions
        self.call_library = comprehensions.call_library
        self.replacements = 0

    def call(self, name: str, argument: Value, at: Place) -> Value:
        emitter, code = self.emitter, self.emitter.code

        def take(count: int) -> list[Value]:
            return unpacked(emitter, name, count, argument, at)

        def on(values: list[Value], then: Callable[..., Cells]) -> Value:
            """For primitives that need arrays. A real among the kinds of a value has been ruled out."""
            return with_cells(
                emitter, values, lambda *a: then(*a).value(emitter) if all(x.lengths for x in a) else unreachable()
            )

        if name in _IN_VLAD:
            return self.call_library(f"{name}-by-rules", take(_IN_VLAD[name]), at)
        match name:
            case "%shape":
                return with_cells(emitter, [argument], lambda a: a.shape(code))
            case "%index":
                return self.index(at, *take(3))
            case "%item":
                a, i = take(2)
                return on([a], lambda a: self.item(a, self.whole(i)))
            case "%replace":
                a, indices, x = take(3)
                return self.with_items(
                    indices, lambda at: with_cells(emitter, [a, x], lambda a, x: self.replace(a, at, x))
                )
            case "%build" | "%sum":
                return self.comprehensions.over(at, name == "%sum", *take(3))
            case "%stack":
                return self.stack(argument, at)
            case "%zeros":
                return self.with_shape(
                    argument, lambda lengths: emitter.array(code.op("zeros", volume(code, lengths)), lengths)
                )
            case "%slice":
                a, start, end = take(3)
                return on([a], lambda a: self.slice(a, start, end))
            case "%append":
                return on(take(2), self.append)
            case "%reshape":
                a, shape = take(2)
                return self.with_shape(shape, lambda lengths: on([a], lambda a: Cells(a.content, lengths)), at)
            case "%transpose":
                return on([argument], lambda m: generated(code, m.lengths[::-1], lambda at: m.at(code, at[::-1])))
            case "%total" | "%greatest":
                return on([argument], lambda a: Cells(self.fold(name, a.lengths, lambda at: a.at(code, at)), ()))
            case "%total-along" | "%greatest-along":
                axis, a = take(2)
                return with_cells(emitter, [a], lambda a: self.along(name.removesuffix("-along"), self.whole(axis), a))
            case "%matmul":
                return with_cells(emitter, take(2), lambda a, b: self.matmul(a, b, at))
            case "%blas":
                return on(take(2), self.blas)
        path, column = take(2)
        return emitter.branch(
            tag_of(column), lambda: self.table(path, column, 1, at), lambda: self.table(path, column, 2, at)
        )

    def whole(self, value: Value) -> ir.Operand:
        return self.emitter.code.op("to_int", real_of(self.emitter, value))

    def with_items(self, items: Value, then: Callable[[list[Value]], Value], before: tuple[Value, ...] = ()) -> Value:
        if isinstance(items, InBox):
            self.emitter.refuse("the number of an array's axes is known only at run time")

        def known(rest: Known) -> Value:
            if rest.kind is PAIR_KIND:
                return self.with_items(rest.parts[1], then, (*before, rest.parts[0]))
            return then(list(before)) if rest.kind is NIL_KIND else unreachable()

        return self.emitter.dispatch(items, known)

    def with_shape(self, shape: Value, then: Callable[[Indices], Value], at: Place | None = None) -> Value:
        def known(lengths: list[Value]) -> Value:
            if at and len(lengths) > MOST_AXES:
                self.emitter.fail(at, messages.too_many_axes, len(lengths))
            return then(
                tuple([self.emitter.code.op("to_length", real_of(self.emitter, n)) for n in lengths]) or unreachable()
            )

        return self.with_items(shape, known)

    def index(self, at: Place, name: Value, i: Value, n: Value) -> Value:
        emitter, code = self.emitter, self.emitter.code

        def fail() -> NoReturn:
            emitter.fail(at, messages.bad_index, name, i, n)

        x = real_of(emitter, emitter.expect(i, REAL_KIND, fail))
        emitter.require(code.op("is_whole", x), fail)
        index = code.op("to_int", x)
        emitter.require(code.op("ult", index, code.op("to_length", real_of(emitter, n))), fail)
        return Leaf(code.op("to_real", index))

    def item(self, a: Cells, index: ir.Operand) -> Cells:
        """An item of an item is read from the whole, unless an update since then may want to be in place."""
        code = self.emitter.code
        whole, first = code.recall(("item", a, self.replacements)) or (a, ())
        item = generated(code, a.lengths[1:], lambda at: whole.at(code, (*first, index, *at)))
        code.remember(("item", item, self.replacements), (whole, (*first, index)))
        return item

    def replace(self, a: Cells, indices: list[Value], x: Cells) -> Value:
        if len(indices) + len(x.lengths) != len(a.lengths):
            unreachable()
        code, first = self.emitter.code, tuple(map(self.whole, indices))
        self.replacements += 1
        return self.emitter.array(written(code, "update", a, first, lambda at: x.at(code, at)), a.lengths)

    def stack(self, items: Value, at: Place) -> Value:
        emitter, code = self.emitter, self.emitter.code
        if items.shape.dynamic:
            some = emitter.test(items, lambda kind: kind is PAIR_KIND)
            return self.comprehensions.unless_empty(
                False, some, lambda: self.call_library("%stack-in-order", [items], at), at
            )

        def stacked(*rows: Cells) -> Value:
            if not rows:
                return self.comprehensions.nothing(False)
            if any(len(row.lengths) != len(rows[0].lengths) for row in rows):
                unreachable()
            lengths = (ir.constant(ir.INT, len(rows)), *rows[0].lengths)
            known = [row.content.value for row in rows if type(row.content) is ir.Const and row.content.type == ir.REAL]
            if len(known) == len(rows):
                return emitter.array(
                    ir.constant(ir.REF, emitter.pool.add_array(struct.pack(f"={len(rows)}d", *known))), lengths
                )
            content = code.op("alloc", volume(code, lengths))
            for place, row in enumerate(rows):
                first = (ir.constant(ir.INT, place),)
                content = written(code, "init", Cells(content, lengths), first, lambda at, row=row: row.at(code, at))  # type: ignore[misc]
            return emitter.array(content, lengths)

        if any(len(kinds_of(item)) > 1 for item in items_of(items)):
            return self.call_library("%stack-in-order", [items], at)
        return self.with_items(items, lambda rows: with_cells(emitter, rows, stacked))

    def slice(self, a: Cells, start: Value, end: Value) -> Cells:
        code, first = self.emitter.code, self.whole(start)
        count = code.op("to_length", code.op("-", real_of(self.emitter, end), real_of(self.emitter, start)))
        return generated(code, (count, *a.lengths[1:]), lambda at: a.at(code, (code.op("iadd", at[0], first), *at[1:])))

    def append(self, a: Cells, b: Cells) -> Cells:
        if len(a.lengths) != len(b.lengths):
            unreachable()
        if b.lengths == (ir.FALSE,):
            return a
        code = self.emitter.code
        lengths = (code.op("iadd", a.lengths[0], b.lengths[0]), *a.lengths[1:])
        size = volume(code, lengths)
        content = code.op("alloc", size)
        for part, offset in (a, ir.FALSE), (b, volume(code, a.lengths)):
            count = volume(code, part.lengths)

            def turn(
                i: ir.Operand,
                whole: ir.Operand,
                part: Cells = part,
                offset: ir.Operand = offset,
                count: ir.Operand = count,
            ) -> list[ir.Operand]:
                return [
                    code.op("init", whole, code.op("iadd", i, offset), size, code.op("load", part.content, i, count))
                ]

            (content,) = for_each(code, count, [content], turn)
        return Cells(content, lengths)

    def fold(self, name: str, lengths: Indices, element: Element) -> ir.Operand:
        code = self.emitter.code
        if name == "%total":
            return reduced(code, "reduce_add", lengths, element)
        # The greatest has the derivatives of the mean of those that tie for it.
        best = reduced(code, "reduce_max", lengths, element)
        ties = reduced(code, "reduce_add", lengths, lambda at: code.op("%tie", element(at), best))
        tied = reduced(
            code, "reduce_add", lengths, lambda at: code.op("%scale", code.op("%tie", element(at), best), element(at))
        )
        return code.op("%stand-in", best, code.op("%scale", code.op("%reciprocal", ties), tied))

    def along(self, name: str, axis: ir.Operand, a: Cells, place: int = 0) -> Value:
        code = self.emitter.code

        def folded() -> Value:
            def element(at: Indices) -> ir.Operand:
                return self.fold(
                    name, a.lengths[place : place + 1], lambda k: a.at(code, (*at[:place], *k, *at[place:]))
                )

            return generated(code, a.lengths[:place] + a.lengths[place + 1 :], element).value(self.emitter)

        if place >= len(a.lengths) - 1:
            return folded() if a.lengths else unreachable()
        return self.emitter.branch(
            code.op("ieq", axis, ir.constant(ir.INT, place)), folded, lambda: self.along(name, axis, a, place + 1)
        )

    def matmul(self, a: Cells, b: Cells, at: Place) -> Value:
        emitter, code = self.emitter, self.emitter.code
        if len(a.lengths) != 2 or len(b.lengths) not in (1, 2):
            unreachable()

        def element(at: Indices) -> ir.Operand:
            return self.fold(
                "%total", a.lengths[1:], lambda k: code.op("*", a.at(code, (at[0], *k)), b.at(code, (*k, *at[1:])))
            )

        def by_loops() -> Value:
            return generated(code, (a.lengths[0], *b.lengths[1:]), element).value(emitter)

        large = code.op("ult", _LEAST_FOR_BLAS, volume(code, (*a.lengths, b.lengths[-1])))
        if len(b.lengths) == 1 or large is ir.FALSE:
            return by_loops()
        if self.comprehensions.depth and (
            assumption := emitter.assumption("a product inside a parallel loop is small", at)
        ):
            # A call of BLAS would keep that loop out of lanes.
            guard(code, code.op("ieq", large, ir.FALSE), assumption)
            return by_loops()
        test = code.op("select", large, code.op("has_blas", ir.FALSE), ir.FALSE)
        return emitter.branch(
            test, lambda: self.call_library("%matmul-by-rules", [a.value(emitter), b.value(emitter)], at), by_loops
        )

    def blas(self, a: Cells, b: Cells) -> Cells:
        product = self.emitter.code.op("gemm", a.content, b.content, *a.lengths, b.lengths[1])
        return Cells(product, (a.lengths[0], b.lengths[1]))

    def table(self, path: Value, column: Value, rank: int, at: Place) -> Value:
        cells, *lengths = self.emitter.effect(
            at, Action.TABLE, packed([path, column, NIL]), results=ir.array_types(rank)
        )
        return self.emitter.array(cells, lengths)
