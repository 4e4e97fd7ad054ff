"""Calls of the kernels of `primitives.kernels`, and of the routines of `primitives.routines`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import partial

from vlad.flow.array_view import ArrayView, as_array, generated, real_of, with_arrays
from vlad.flow.calls import Calls, Routine
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.kinds import PAIR_KIND
from vlad.flow.places import Context, Place
from vlad.flow.shapes import opened, skeleton
from vlad.flow.values import NIL, Leaf, Value, assembled, items_of, kinds_of, packed
from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.parallel import volume
from vlad.primitives.kernels import LARGEST_SMALL, KernelRow
from vlad.primitives.routines import MOST_ARRAYS_READ, ROUTINES, Role

# The places that a call's vector of numbers starts with: see `native/runtime/foreign.ll`.
_ZERO, _WORK, _SCRATCH = range(3)


class Kernels:
    """`prelude` gives the procedure that has a name. `has_library` says whether the code will have LAPACK."""

    def __init__(
        self, emitter: Emitter, calls: Calls, apply: Apply, prelude: Callable[[str], Value], has_library: bool
    ) -> None:
        self.emitter = emitter
        self.calls = calls
        self.apply = apply
        self.prelude = prelude
        self.has_library = has_library

    def call(self, row: KernelRow, at: Place, operands: Sequence[Value]) -> Value:
        emitter = self.emitter

        def known(*given: ArrayView) -> Value:
            code = emitter.code
            views = [
                view if row.switches else view._replace(content=code.op("stop_gradient", view.content))
                for view in given
            ]
            own = partial(self._by, row, row.own, views, at)
            if other := row.library if self.has_library else row.blocked:
                return emitter.branch(_is_large(code, views), partial(self._by, row, other, views, at), own)
            return own()

        return with_arrays(emitter, operands, known)

    def _by(self, row: KernelRow, name: str, views: Sequence[ArrayView], at: Place) -> Value:
        """Operands of all sizes share one function, unless they are known to be small: that spares it all of LAPACK."""
        emitter = self.emitter

        def body(values: Sequence[Value], context: Context) -> Value:
            return self.apply(self.prelude(name), values, Place(None, context, tail=True))

        values = [view.value(emitter) for view in views]
        general = opened if _is_large(emitter.code, views) is ir.FALSE else skeleton
        made = self.calls.outlined(Routine(name, name, None, body), tuple([general(v.shape) for v in values]))
        made.function.attributes = made.function.attributes._replace(noinline=True)
        leaves = [leaf for pair in zip(values, made.shapes, strict=True) for leaf in emitter.leaves(*pair)]
        outs = emitter.code.call(made.function, leaves, at.trace())
        result = assembled(made.result or unreachable(), iter(outs))
        wanted = row.result_lengths([view.lengths for view in views])

        def shaped(*found: ArrayView) -> Value:
            if [len(view.lengths) for view in found] != list(map(len, wanted)):
                unreachable()
            return self._listed(
                [
                    ArrayView(view.content, tuple([a or b for a, b in zip(lengths, view.lengths, strict=True)]))
                    for view, lengths in zip(found, wanted, strict=True)
                ]
            )

        return with_arrays(emitter, items_of(result) if len(wanted) > 1 else [result], shaped)

    def _listed(self, results: Sequence[ArrayView]) -> Value:
        values = [view.value(self.emitter) for view in results]
        return packed([*values, NIL]) if len(values) > 1 else values[0]

    def foreign(self, name: Value, work: Value, run: Value) -> Value:
        """`%foreign`. The routine writes all its results into one array, from which several are copied out."""
        emitter, code = self.emitter, self.emitter.code
        row = ROUTINES[kinds_of(name)[0].payload.name]
        operands = [run]
        while len(operands) < len(row.arguments):
            operands[-1:] = emitter.view(operands[-1], PAIR_KIND).parts
        plan: list[int] = [list(ROUTINES).index(row.name), len(operands)]
        numbers: list[ir.Operand] = [ir.ZERO, real_of(emitter, work), ir.ZERO]
        read: list[ir.Operand] = []
        results: list[tuple[ir.Operand, tuple[ir.Operand, ...]]] = []
        size: ir.Operand = ir.FALSE

        def place_of(number: ir.Operand) -> int:
            if number not in numbers[_SCRATCH + 1 :]:
                numbers.append(number)
            return numbers.index(number, _SCRATCH + 1)

        for (role, has_step), operand in zip(row.arguments, operands, strict=True):
            which, step = len(read), _ZERO
            if has_step:
                operand, given = emitter.view(operand, PAIR_KIND).parts
                step = place_of(real_of(emitter, given))
            if role in (Role.IN, Role.INOUT, Role.SPOILT):
                content, lengths = as_array(emitter.view(operand, *kinds_of(operand)))
                read.append(content)
                number = code.op("to_real", volume(code, lengths))
            else:
                number = real_of(emitter, self._code_of(operand) if role is Role.LETTER else operand)
            if role in (Role.INOUT, Role.OUT, Role.INTS):
                results.append((size, lengths if role is Role.INOUT else (code.op("to_length", number),)))
                size = code.op("iadd", size, volume(code, results[-1][1]))
            elif role in (Role.SPOILT, Role.WORK):
                numbers[_SCRATCH] = code.op("+", numbers[_SCRATCH], number)
            plan += [role, which, place_of(number), step]

        count = ir.constant(ir.INT, len(numbers))
        vector = code.op("alloc", count)
        for place, number in enumerate(numbers):
            vector = code.op("init", vector, ir.constant(ir.INT, place), count, number)
        constant = ir.constant(ir.REF, emitter.pool.add_array(struct.pack(f"={len(plan)}d", *plan)))
        whole = code.op("foreign", constant, vector, size, *read, *[ir.NULL] * (MOST_ARRAYS_READ - len(read)))
        if len(results) == 1:
            return emitter.array(whole, results[0][1])

        def part(start: ir.Operand, lengths: tuple[ir.Operand, ...]) -> ArrayView:
            flat = generated(
                code, (volume(code, lengths),), lambda at: code.op("load", whole, code.op("iadd", at[0], start), size)
            )
            return ArrayView(flat.content, lengths)

        return self._listed([part(*result) for result in results])

    def _code_of(self, letter: Value) -> Value:
        return self.emitter.dispatch(letter, lambda known: Leaf(ir.constant(ir.REAL, float(ord(known.kind.payload)))))


def _is_large(code: Builder, operands: Sequence[ArrayView]) -> ir.Operand:
    sizes = [volume(code, view.lengths) for view in operands if view.lengths]
    large: ir.Operand = ir.FALSE
    for size in sizes:
        large = code.op("or", large, code.op("ult", ir.constant(ir.INT, LARGEST_SMALL), size))
    for size in sizes:
        large = code.op("select", large, code.op("ult", ir.FALSE, size), ir.FALSE)
    return large
