"""The Taylor transform: the forward transform, with a series (see `taylor_arithmetic`) for each real's tangent.

    (f, x):  y = sin x;  tail call g (y)
    (f, x, fs, xs):  y = sin x;  ys = sine (x, y, xs);  tail call g[T] (y, gs, ys)

Steps that only move values about treat a series as they would a tangent. No routine is told the order: it is the
length of any series that is not zero.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.evaluator.arrays.taylor_arithmetic import SERIES_RULES
from vlad.evaluator.forward import Forward
from vlad.evaluator.steps import ZERO, Arithmetic, Atom, Elementwise, NanCheck, Operation, Step
from vlad.evaluator.taylor_arithmetic import of_row
from vlad.primitives.scalar import partial_terms


class Taylor(Forward):
    letter = "T"

    def step(self, step: Step) -> Sequence[Atom]:
        if not isinstance(step, Arithmetic | Elementwise | Operation | NanCheck):
            return super().step(step)
        self.builder.steps.append(step)
        given = self.shadows_of(step.operands)
        if isinstance(step, NanCheck):
            return given[:1]
        if isinstance(step, Operation):
            return [SERIES_RULES[step.kernel](self.builder, step, given)]
        series = [ZERO if slope == 0.0 else each for slope, each in zip(partial_terms(step.row), given, strict=True)]
        return [of_row(self.builder, step.row, step.operands, step.results[0], series)]
