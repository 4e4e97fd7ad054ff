"""`%series`: the procedure is specialised to a plain vector, and its IR is put in Taylor mode."""

from __future__ import annotations

from vlad.flow.array_view import ArrayView, generated, with_arrays
from vlad.flow.derivatives import Derivatives
from vlad.flow.lattice import bounded
from vlad.flow.places import Place
from vlad.flow.shapes import opened
from vlad.flow.values import Known, Value, assembled, pair
from vlad.ir import nodes as ir
from vlad.ir.ad.taylor import taylor
from vlad.ir.ad.taylor_arithmetic import SeriesArithmetic
from vlad.ir.analysis.activity import varied_results
from vlad.ir.parallel import volume


class Series:
    def __init__(self, derivatives: Derivatives) -> None:
        self.derivatives = derivatives
        self.emitter = derivatives.emitter
        self.arithmetic = SeriesArithmetic(self.emitter.careful)

    def call(self, at: Place, procedure: Value, x: Value, coefficients: Value) -> Value:
        def along(f: Known) -> Value:
            return with_arrays(
                self.emitter, [x, coefficients], lambda x, coefficients: self._along(f, x, coefficients, at)
            )

        return self.emitter.dispatch(procedure, along)

    def _along(self, f: Known, point: ArrayView, coefficients: ArrayView, at: Place) -> Value:
        emitter, code, order = self.emitter, self.emitter.code, coefficients.lengths[0]
        x = point.value(emitter)
        f_shape, x_shape = bounded(f.shape), opened(x.shape)
        leaves = emitter.leaves(f, f_shape) + emitter.leaves(x, x_shape)
        function, shape = self.derivatives.plain(f.kind, (f_shape, x_shape), leaves, at)
        varied = 1 << f_shape.width
        outs = code.call(taylor(function, varied, self.arithmetic), [*leaves, coefficients.content, order], at.trace())
        # The result starts with a vector, and a vector with its buffer.
        series = outs[shape.width] if varied_results(function, varied) & 1 else ir.NULL
        result = assembled(shape, iter(outs))
        assert isinstance(result, Known) and isinstance(result.parts[0], Known)

        def with_coefficients(y: ArrayView) -> Value:
            lengths = (order, *y.lengths)
            found = ArrayView(emitter.instantiated(series, lengths), lengths)
            if emitter.careful:
                buffer = generated(code, lengths, lambda at: code.op("+", found.at(code, at), ir.ZERO)).content
            else:
                buffer = code.op("assume_all_finite", found.content, volume(code, lengths))
            return pair(result, emitter.array(buffer, lengths))

        return with_arrays(emitter, result.parts[:1], with_coefficients)
