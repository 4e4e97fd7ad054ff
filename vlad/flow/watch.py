"""`%watch`: the procedure is specialised, and its IR is watched. See `primitives.switches`."""

from __future__ import annotations

from vlad.flow.array_view import ArrayView, with_arrays
from vlad.flow.derivatives import Derivatives
from vlad.flow.lattice import bounded
from vlad.flow.places import Place
from vlad.flow.shapes import Shape, opened, skeleton
from vlad.flow.values import Known, Value, assembled, boolean, packed, tag_of
from vlad.ir import nodes as ir
from vlad.ir.ad.watch import Held, Log, Watcher, columns


class Watch:
    def __init__(self, derivatives: Derivatives) -> None:
        self.derivatives = derivatives
        self.emitter = derivatives.emitter
        self.watcher = Watcher()
        self._functions: dict[tuple[Shape, Shape], tuple[ir.Function, Shape]] = {}

    def may_switch(self, at: Place, procedure: Value, x: Value) -> Value:
        def test(f: Known) -> Value:
            shapes = bounded(f.shape), bounded(opened(x.shape))
            function, _ = self._specialised(f, shapes, self._leaves(f, x, shapes), at)
            return boolean(ir.TRUE if self.watcher.has_switch(function, _second(shapes)) else ir.FALSE)

        return self.emitter.dispatch(procedure, test)

    def call(self, at: Place, procedure: Value, x: Value, sites: Value, decisions: Value, others: Value) -> Value:
        def holding(sites: ArrayView, decisions: ArrayView) -> Value:
            code = self.emitter.code
            arrays = [code.op("stop_gradient", array.content) for array in (sites, decisions)]
            held = Held(arrays[0], arrays[1], sites.lengths[0], code.op("ine", tag_of(others), ir.FALSE))
            return self.emitter.dispatch(procedure, lambda f: self._call(f, x, held, at))

        return with_arrays(self.emitter, [sites, decisions], holding)

    def _call(self, f: Known, x: Value, held: Held, at: Place) -> Value:
        # Sites belong to one function. So every call must come to the same one, whichever constants it knows.
        shapes = bounded(skeleton(f.shape)), bounded(skeleton(x.shape))
        leaves = self._leaves(f, x, shapes)
        function, shape = self._specialised(f, shapes, leaves, at)
        outs = self.emitter.code.call(
            self.watcher.watched(function, _second(shapes)), [*leaves, *held, *Log()], at.trace()
        )
        log = Log(*outs[shape.width :])
        margins, sites, decisions = [self.emitter.array(a, [log.length]) for a in columns(self.emitter.code, log)]
        return packed([assembled(shape, iter(outs)), sites, decisions, margins])

    def _leaves(self, f: Known, x: Value, shapes: tuple[Shape, Shape]) -> list[ir.Operand]:
        return self.emitter.leaves(f, shapes[0]) + self.emitter.leaves(x, shapes[1])

    def _specialised(
        self, f: Known, shapes: tuple[Shape, Shape], leaves: list[ir.Operand], at: Place
    ) -> tuple[ir.Function, Shape]:
        if shapes not in self._functions:
            self._functions[shapes] = self.derivatives.plain(f.kind, shapes, leaves, at)
        return self._functions[shapes]


def _second(shapes: tuple[Shape, Shape]) -> int:
    """The mask of the parameters that x has."""
    return ((1 << shapes[1].width) - 1) << shapes[0].width
