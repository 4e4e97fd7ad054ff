"""The compiler's handlers of the array primitives: parallel loops over elements. Fusion removes their copies."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import NoReturn, TypeAlias

from vlad.flow import files
from vlad.flow.array_view import (
    ArrayView,
    Element,
    Indices,
    flat_index,
    generated,
    real_of,
    reduced,
    with_arrays,
    written,
)
from vlad.flow.comprehensions import Comprehensions
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, REAL_KIND
from vlad.flow.places import Place
from vlad.flow.values import NIL, InBox, Known, Leaf, Value, boolean, items_of, kinds_of, packed
from vlad.ir import nodes as ir
from vlad.ir.assumptions import guard
from vlad.ir.builder import Builder
from vlad.ir.indices import LARGEST_OFFSET, unknown_terms
from vlad.ir.parallel import for_each, volume
from vlad.syntax.data import MOST_AXES
from vlad.values import messages

# It is passed the `Arrays`, the place of the call, and as many operands as the primitive's row says.
Handler: TypeAlias = Callable[..., Value]
Reduction: TypeAlias = Callable[[Builder, Indices, Element], ir.Operand]

# Below this many multiplications a call of BLAS gains nothing on a loop that can be fused.
_LEAST_FOR_BLAS = ir.constant(ir.INT, 40**3)


class Arrays:
    def __init__(self, emitter: Emitter, comprehensions: Comprehensions) -> None:
        self.emitter = emitter
        self.comprehensions = comprehensions
        self.call_lowering = comprehensions.call_lowering
        self.replacements = 0

    def on(self, values: list[Value], then: Callable[..., ArrayView]) -> Value:
        """Go on with values that the prelude has checked to be arrays, so that a real among their kinds never comes."""

        def known(*arrays: ArrayView) -> Value:
            return then(*arrays).value(self.emitter) if all(a.lengths for a in arrays) else unreachable()

        return with_arrays(self.emitter, values, known)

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
        offsets = unknown_terms(code, x) if self.comprehensions.depth else []
        if offsets and (assumption := emitter.assumption("an index is a sum of whole numbers", at)):
            # The index of a[start + k] is then worked out in ints, and is seen to rise with k.
            for offset in offsets:
                guard(code, code.op("<", code.op("abs", offset), LARGEST_OFFSET), assumption)
                guard(code, code.op("is_whole", offset), assumption)
        emitter.require(code.op("is_whole", x), fail)
        index = code.op("to_int", x)
        emitter.require(code.op("ult", index, code.op("to_length", real_of(emitter, n))), fail)
        return Leaf(code.op("to_real", index))

    def item(self, a: ArrayView, index: ir.Operand) -> ArrayView:
        """An item of an item is read from the outermost array, so that the inner copy dies.

        That stops at a `%replace`, since a later read of the outermost array would keep it from being done in place.
        """
        code = self.emitter.code
        whole, first = code.recall(("item", a, self.replacements)) or (a, ())
        item = generated(code, a.lengths[1:], lambda at: whole.at(code, (*first, index, *at)))
        code.remember(("item", item, self.replacements), (whole, (*first, index)))
        return item

    def replace(self, at: Place, array: Value, indices: Value, item: Value) -> Value:
        def known(indices: list[Value], a: ArrayView, x: ArrayView) -> Value:
            if len(indices) + len(x.lengths) != len(a.lengths):
                unreachable()
            code, first = self.emitter.code, tuple(map(self.whole, indices))
            self.replacements += 1
            return self.emitter.array(written(code, "update", a, first, lambda at: x.at(code, at)), a.lengths)

        return self.with_items(indices, lambda each: with_arrays(self.emitter, [array, item], partial(known, each)))

    def zeros(self, lengths: Indices) -> Value:
        return self.emitter.array(self.emitter.zeroed(volume(self.emitter.code, lengths)), lengths)

    def blank(self, lengths: Indices) -> Value:
        return self.emitter.array(self.emitter.code.op("alloc", volume(self.emitter.code, lengths)), lengths)

    def fill_rows(self, at: Place, matrices: Value, n: Value, width: Value, f: Value) -> Value:
        """One nest of loops, in which an iteration writes several elements. A `%build` can write only one."""
        emitter, code = self.emitter, self.emitter.code
        rows, columns = [code.op("to_length", real_of(emitter, count)) for count in (n, width)]

        def filled(*targets: ArrayView) -> Value:
            def iteration(i: ir.Operand, j: ir.Operand, *contents: ir.Operand) -> list[ir.Operand]:
                indices = packed([Leaf(code.op("to_real", index)) for index in (i, j)])
                writes = items_of(self.comprehensions.apply(f, [indices], at._replace(tail=False)))
                following = []
                for (_, lengths), content, own in zip(targets, contents, writes, strict=True):
                    for write in items_of(own):
                        row, x = emitter.view(write, PAIR_KIND).parts
                        place = flat_index(code, lengths, (self.whole(row), j))
                        content = code.op("init", content, place, volume(code, lengths), real_of(emitter, x))
                    following.append(content)
                return following

            starts = [target.content for target in targets]
            ends = for_each(
                code, rows, starts, lambda i, *so_far: for_each(code, columns, so_far, partial(iteration, i))
            )
            return packed([*[emitter.array(end, m.lengths) for end, m in zip(ends, targets, strict=True)], NIL])

        return with_arrays(emitter, items_of(matrices), filled)

    def reshape(self, at: Place, array: Value, shape: Value) -> Value:
        return self.with_shape(shape, lambda lengths: self.on([array], lambda a: ArrayView(a.content, lengths)), at)

    def transpose(self, m: ArrayView) -> ArrayView:
        code = self.emitter.code
        transposed = generated(code, m.lengths[::-1], lambda at: m.at(code, at[::-1]))
        code.remember(("transposed", transposed, self.replacements), m)
        return transposed

    def as_stored(self, m: ArrayView) -> tuple[ArrayView, bool]:
        """What m is the transpose of, if anything, so that the copy dies. As for `item`, a `%replace` ends that."""
        original = self.emitter.code.recall(("transposed", m, self.replacements))
        return (original, True) if original else (m, False)

    def stack(self, at: Place, items: Value) -> Value:
        emitter, code = self.emitter, self.emitter.code
        if items.shape.dynamic:
            some = emitter.test(items, lambda kind: kind is PAIR_KIND)
            return self.comprehensions.unless_empty(False, some, lambda: self.call_lowering("%stack", [items], at), at)

        def stacked(*arrays: ArrayView) -> Value:
            if not arrays:
                return self.comprehensions.nothing(False)
            if any(len(item.lengths) != len(arrays[0].lengths) for item in arrays):
                unreachable()
            lengths = (ir.constant(ir.INT, len(arrays)), *arrays[0].lengths)
            known = [
                item.content.value for item in arrays if type(item.content) is ir.Const and item.content.type == ir.REAL
            ]
            if len(known) == len(arrays):
                return emitter.array(
                    ir.constant(ir.REF, emitter.pool.add_array(struct.pack(f"={len(arrays)}d", *known))), lengths
                )
            content = code.op("alloc", volume(code, lengths))
            for place, item in enumerate(arrays):
                first = (ir.constant(ir.INT, place),)
                content = written(code, "init", ArrayView(content, lengths), first, partial(item.at, code))
            return emitter.array(content, lengths)

        if any(len(kinds_of(item)) > 1 for item in items_of(items)):
            return self.call_lowering("%stack", [items], at)
        return self.with_items(items, lambda arrays: with_arrays(emitter, arrays, stacked))

    def slice(self, a: ArrayView, start: Value, end: Value) -> ArrayView:
        code, first = self.emitter.code, self.whole(start)
        count = code.op("to_length", code.op("-", real_of(self.emitter, end), real_of(self.emitter, start)))
        return generated(code, (count, *a.lengths[1:]), lambda at: a.at(code, (code.op("iadd", at[0], first), *at[1:])))

    def append(self, a: ArrayView, b: ArrayView) -> ArrayView:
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

            def copy(
                i: ir.Operand,
                whole: ir.Operand,
                part: ArrayView = part,
                offset: ir.Operand = offset,
                count: ir.Operand = count,
            ) -> list[ir.Operand]:
                return [
                    code.op("init", whole, code.op("iadd", i, offset), size, code.op("load", part.content, i, count))
                ]

            (content,) = for_each(code, count, [content], copy)
        return ArrayView(content, lengths)

    def along(self, reduce: Reduction, axis: ir.Operand, a: ArrayView, place: int = 0) -> Value:
        code = self.emitter.code

        def folded() -> Value:
            def element(at: Indices) -> ir.Operand:
                return reduce(code, a.lengths[place : place + 1], lambda k: a.at(code, (*at[:place], *k, *at[place:])))

            return generated(code, a.lengths[:place] + a.lengths[place + 1 :], element).value(self.emitter)

        if place >= len(a.lengths) - 1:
            return folded() if a.lengths else unreachable()
        return self.emitter.branch(
            code.op("ieq", axis, ir.constant(ir.INT, place)), folded, lambda: self.along(reduce, axis, a, place + 1)
        )

    def matmul(self, at: Place, a: ArrayView, b: ArrayView) -> Value:
        emitter, code = self.emitter, self.emitter.code
        if len(a.lengths) != 2 or len(b.lengths) not in (1, 2):
            unreachable()

        (left, left_flipped), (right, right_flipped) = self.as_stored(a), self.as_stored(b)

        def term(i: Indices, k: Indices, j: Indices) -> ir.Operand:
            x = left.at(code, (*k, *i) if left_flipped else (*i, *k))
            return code.op("*", x, right.at(code, (*j, *k) if right_flipped else (*k, *j)))

        def element(at: Indices) -> ir.Operand:
            return _total(code, a.lengths[1:], lambda k: term(at[:1], k, at[1:]))

        def by_loops() -> Value:
            return generated(code, (a.lengths[0], *b.lengths[1:]), element).value(emitter)

        large = code.op("ult", _LEAST_FOR_BLAS, volume(code, (*a.lengths, b.lengths[-1])))
        # Inside a parallel loop, a call of BLAS would keep that loop out of SIMD lanes. `passes.products` serves there.
        if len(b.lengths) == 1 or large is ir.FALSE or self.comprehensions.depth:
            return by_loops()
        flags = [boolean(ir.TRUE if flipped else ir.FALSE) for flipped in (left_flipped, right_flipped)]
        operands = [left.value(emitter), right.value(emitter), *flags]
        return emitter.branch(large, lambda: self.call_lowering("%matmul", operands, at), by_loops)


def _total(code: Builder, lengths: Indices, element: Element) -> ir.Operand:
    return reduced(code, "reduce_add", lengths, element)


def _greatest(code: Builder, lengths: Indices, element: Element, watched: bool = True) -> ir.Operand:
    """The greatest element has the derivatives of the mean of the elements that equal it, or NaN if it is NaN."""
    best = reduced(
        code, "reduce_max", lengths, element if watched else lambda at: code.op("stop_gradient", element(at))
    )
    ties = _total(code, lengths, lambda at: code.op("%wins", element(at), best))
    tied = _total(code, lengths, lambda at: code.op("%scale", code.op("%wins", element(at), best), element(at)))
    return code.op("%stand-in", best, code.op("%scale", code.op("%reciprocal", ties), tied))


def _over_all(reduce: Reduction) -> Handler:
    def handler(p: Arrays, at: Place, array: Value) -> Value:
        code = p.emitter.code
        return p.on([array], lambda a: ArrayView(reduce(code, a.lengths, partial(a.at, code)), ()))

    return handler


def _along(reduce: Reduction) -> Handler:
    return lambda p, at, axis, array: with_arrays(p.emitter, [array], lambda a: p.along(reduce, p.whole(axis), a))


def _in_prelude(primitive: str) -> Handler:
    return lambda p, at, *operands: p.call_lowering(primitive, operands, at)


ARRAY_HANDLERS: dict[str, Handler] = {
    "%shape": lambda p, at, array: with_arrays(p.emitter, [array], lambda a: a.shape(p.emitter.code)),
    "%take": _in_prelude("%take"),
    "%add-at": _in_prelude("%add-at"),
    "%index": Arrays.index,
    "%item": lambda p, at, array, i: p.on([array], lambda a: p.item(a, p.whole(i))),
    "%replace": Arrays.replace,
    "%build": lambda p, at, name, n, f: p.comprehensions.over(at, False, name, n, f),
    "%sum": lambda p, at, name, n, f: p.comprehensions.over(at, True, name, n, f),
    "%stack": Arrays.stack,
    "%zeros": lambda p, at, shape: p.with_shape(shape, p.zeros),
    "%blank": lambda p, at, shape: p.with_shape(shape, p.blank),
    "%fill-rows": Arrays.fill_rows,
    "%slice": lambda p, at, array, start, end: p.on([array], lambda a: p.slice(a, start, end)),
    "%append": lambda p, at, a, b: p.on([a, b], p.append),
    "%reshape": Arrays.reshape,
    "%transpose": lambda p, at, m: p.on([m], p.transpose),
    "%total": _over_all(_total),
    "%greatest": _over_all(_greatest),
    "%shift": _over_all(partial(_greatest, watched=False)),
    "%total-along": _along(_total),
    "%greatest-along": _along(_greatest),
    "%csv": lambda p, at, path, column: files.read_csv(p.emitter, at, path, column),
    "%table": lambda p, at, path: files.read_table(p.emitter, at, path),
    "%write-csv": lambda p, at, path, table: files.write_csv(p.emitter, at, path, table),
    "%matmul": lambda p, at, m, b: with_arrays(p.emitter, [m, b], partial(p.matmul, at)),
    **{name: _in_prelude(name) for name in ("%factorise", "%solve-factored", "%cholesky", "%det", "%log-det")},
}
