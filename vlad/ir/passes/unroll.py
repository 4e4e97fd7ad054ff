"""Unrolls short parallel loops, such as those over a row of 3, or over a 4 × 4 matrix.

    s = sum k < 3: a[k] * b[k]      becomes      s = 0 + a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

The lanes then go to a long axis around it, and `scalar_replacement` can do away with the small arrays.

A short loop around whole matrix products, such as one over the heads of an attention layer, becomes a sequential loop
instead. Its adjoint can then keep those matrices, and the lanes and threads go to the loops inside.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vlad.ir import nodes as ir
from vlad.ir.analysis.costs import iterations_of
from vlad.ir.builder import Builder
from vlad.ir.parallel import is_short
from vlad.ir.passes.collapse import perfect_nest
from vlad.ir.rewriter import Rewriter

# For loops of up to each count, the most work that a nest may come to, in statements on reals.
_LARGEST = {4: 600, 9: 160}
# What one body may grow by. Its derivative, about three times as long, must still be small enough to be hot.
_ROOM = 1300
_AXES_OF_A_PRODUCT = 3
_LONGEST_SHORT = 16


def unroll(body: ir.Block) -> tuple[ir.Block, bool]:
    """Also gives whether any loop was unrolled."""
    plan = _Plan()
    plan.size(body.statements)
    in_order = set(_around_products(body.statements)) - plan.chosen
    return (_Unroller(plan.chosen, in_order).copy(body), True) if plan.chosen or in_order else (body, False)


def _around_products(statements: Sequence[ir.Statement]) -> Iterator[ir.Statement]:
    for s in statements:
        if type(s) is not ir.Parallel:
            for block in s.blocks:
                yield from _around_products(block.statements)
        elif is_short(s) and _long_axes(s.body.statements) >= _AXES_OF_A_PRODUCT:
            yield s


def _long_axes(statements: Sequence[ir.Statement]) -> int:
    """The most long parallel loops that are one inside another."""
    depths = [
        _long_axes(block.statements) + (type(s) is ir.Parallel and iterations_of(s) > _LONGEST_SHORT)
        for s in statements
        for block in s.blocks
    ]
    return max(depths, default=0)


class _Plan:
    """Inner loops come first. A loop around one that stays would gain nothing, unless it goes round only once."""

    def __init__(self) -> None:
        self.chosen: set[ir.Statement] = set()
        self.whole: set[ir.Statement] = set()  # these do better to `collapse` into the long loop around them
        self.room = float(_ROOM)

    def size(self, statements: Sequence[ir.Statement]) -> float:
        """Once unrolled. Arithmetic on ints is left out, since it folds."""
        total = 0.0
        for s in statements:
            if type(s) is ir.Op:
                total += s.outs[0].type != ir.INT
                continue
            if type(s) is ir.Parallel and not is_short(s) and (nest := perfect_nest(s)):
                self.whole.add(nest.inner)
            inner = sum([self.size(block.statements) for block in s.blocks if block.results is not None])
            if (
                type(s) is ir.Parallel
                and type(s.count) is ir.Const
                and s not in self.whole
                and self.fits(s.count.value, inner)
            ):
                self.chosen.add(s)
                total += s.count.value and s.count.value * inner
            else:
                total += float("inf") if isinstance(s, ir.Loop | ir.Call) else inner + 1
        return total

    def fits(self, count: int, size: float) -> bool:
        if count <= 1:
            return True
        growth = (count - 1) * size
        if not growth <= self.room or not any(count <= n and count * size <= most for n, most in _LARGEST.items()):
            return False
        self.room -= growth
        return True


class _Unroller(Rewriter):
    def __init__(self, chosen: set[ir.Statement], in_order: set[ir.Statement]) -> None:
        super().__init__(Builder())
        self.chosen, self.in_order = chosen, in_order
        self.totals: set[ir.Operand] = set()  # what the loops that are being unrolled carry

    def loop(self, loop: ir.Loop) -> None:
        if type(loop) is not ir.Parallel or type(loop.count) is not ir.Const or loop not in self.chosen:
            super().loop(loop.sequential() if loop in self.in_order else loop)
            return
        self.totals.update(loop.outs)
        self.bind(loop.outs, self.get(loop.starts))
        for _ in range(loop.count.value):
            self.bind(loop.outs, self.splice(loop.body, loop.outs))

    def op(self, op: ir.Op) -> None:
        if op.name == "reduce_add" and op.args[0] in self.totals:
            self.totals.update(op.outs)
            op = ir.Op(op.outs, op.args, "add_term")
        super().op(op)
