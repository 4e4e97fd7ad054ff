"""One row of the scalar table, applied to each element of reals and arrays.

An axis that is known to have length 1 is stretched. The code assumes that any other two are equally long:
the loop then reads both in step, and later checks of them fold away.
"""

from __future__ import annotations

from itertools import zip_longest
from typing import NoReturn

from vlad.flow.array_view import ArrayView, Indices, generated, with_arrays
from vlad.flow.emitter import Emitter
from vlad.flow.places import Place
from vlad.flow.values import Leaf, Value
from vlad.ir import nodes as ir
from vlad.ir.assumptions import guard
from vlad.ir.indices import same_int
from vlad.values import messages


def elementwise(emitter: Emitter, at: Place, row: str, *operands: Value | float) -> Value:
    code = emitter.code

    def apply(*arrays: ArrayView) -> Value:
        lengths, dynamic = _broadcast(emitter, at, arrays[0], arrays[-1])

        def read(array: ArrayView, indices: Indices) -> ir.Operand:
            own = []
            for axis in range(-len(array.lengths), 0):
                length = array.lengths[axis]
                stretched = (
                    code.op("ieq", length, ir.TRUE)
                    if axis in dynamic or code.canonical(length) is ir.TRUE
                    else ir.FALSE
                )
                own.append(code.op("select", stretched, ir.FALSE, indices[axis]))
            return array.at(code, tuple(own))

        return generated(code, lengths, lambda at: code.op(row, *[read(a, at) for a in arrays])).value(emitter)

    return with_arrays(emitter, [Leaf(ir.constant(ir.REAL, x)) if isinstance(x, float) else x for x in operands], apply)


def _broadcast(emitter: Emitter, at: Place, a: ArrayView, b: ArrayView) -> tuple[Indices, set[int]]:
    """The lengths of the result, and the axes, counted from the end, on which run time decides what is stretched."""
    code = emitter.code

    def fail() -> NoReturn:
        emitter.fail(at, messages.no_broadcast, a.shape(code), b.shape(code))

    lengths: list[ir.Operand] = []
    dynamic = set()
    for m, n in zip_longest(*[map(code.canonical, reversed(array.lengths)) for array in (a, b)], fillvalue=ir.TRUE):
        equal = ir.TRUE if ir.TRUE in (m, n) else same_int(code, m, n)
        if equal is ir.FALSE:
            fail()
        if equal is not ir.TRUE and (assumption := emitter.assumption("no axis is stretched", at)):
            guard(code, equal, assumption)
        elif equal is not ir.TRUE:
            stretches = code.op("or", code.op("ieq", m, ir.TRUE), code.op("ieq", n, ir.TRUE))
            emitter.require(code.op("or", equal, stretches), fail)
            m = code.op("select", code.op("ieq", m, ir.TRUE), n, m)
            dynamic.add(-1 - len(lengths))
        lengths.append(code.canonical(n if m is ir.TRUE else m))
    return tuple(reversed(lengths)), dynamic
