"""Collapses a nest that goes through whole arrays element by element into one loop.

    parallel i < n: parallel j < 3: c[i, j] = a[i, j] + b[i, j]      becomes      parallel k < 3 n: c[k] = a[k] + b[k]

Its elements then lie side by side in the lanes, however short the rows are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.builder import Builder
from vlad.ir.parallel import for_each
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import use_counts, walk


class PerfectNest(NamedTuple):
    inner: ir.Parallel
    position: ir.Op  # the only use of either index
    places: list[int]  # for each variable that the outer loop carries, its place among those of the inner one


def perfect_nest(outer: ir.Parallel) -> PerfectNest | None:
    """None unless the outer loop does nothing but count, run the inner one, and take over what that carries."""
    loops = [s for s in outer.body.statements if type(s) is not ir.Op]
    if len(loops) != 1 or type(inner := loops[0]) is not ir.Parallel or len(inner.outs) != len(outer.outs):
        return None
    makers: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in outer.body.statements if type(s) is ir.Op}
    wanted = outer.index, inner.count, inner.index
    position = next((s for s in inner.iteration if type(s) is ir.Op and s.name == "index" and s.args == wanted), None)
    uses, results = use_counts(outer.body), outer.body.results or ()
    if not position or inner.count in makers or not uses[outer.index] == uses[inner.index] == 2:
        return None
    if uses[results[0]] != 1 or uses[(inner.body.results or ())[0]] != 1:
        return None
    places, others = [], set(makers).difference(results[:1])
    for carried, following in zip(outer.outs[1:], results[1:], strict=True):
        start: ir.Operand = carried
        if (total := makers.get(following)) and total.name in ops.REDUCTIONS and total.args[0] is carried:
            others.discard(following)
            following, start = total.args[1], ir.constant(ir.REAL, ops.REDUCTIONS[total.name] + 0.0)
        if type(following) is not ir.Var or following not in inner.outs:
            return None
        places.append(inner.outs.index(following))
        # Each kind of reduction has its own start, so this also shows that both loops reduce alike.
        if inner.starts[places[-1]] is not start:
            return None
    return None if others or len(set(places)) < len(places) else PerfectNest(inner, position, places)


def collapse(body: ir.Block, ad_done: bool) -> ir.Block:
    """It waits until AD is done, since fusion matches loops axis by axis."""
    while ad_done:
        loops = [s for s in walk(body.statements) if type(s) is ir.Parallel]
        nests: dict[ir.Statement, PerfectNest] = {loop: nest for loop in loops if (nest := perfect_nest(loop))}
        if not nests:
            break
        body = _Collapser(nests).copy(body)
    return body


class _Collapser(Rewriter):
    def __init__(self, nests: dict[ir.Statement, PerfectNest]) -> None:
        super().__init__(Builder())
        self.nests = nests

    def loop(self, loop: ir.Loop) -> None:
        if type(loop) is not ir.Parallel or not (nest := self.nests.get(loop)):
            super().loop(loop)
            return
        inner, results = nest.inner, nest.inner.body.results or ()
        steps = [s for s in inner.body.statements if s is not nest.position and results[0] not in s.outs]
        body = ir.Block(steps, tuple([results[place] for place in nest.places]))

        def iteration(index: ir.Operand, *carried: ir.Operand) -> Sequence[ir.Operand]:
            self.bind([*nest.position.outs, *[inner.outs[place] for place in nest.places]], [index, *carried])
            return self.splice(body, ())

        count = self.code.op("size_mul", *self.get([loop.count, inner.count]))
        self.bind(loop.outs[1:], for_each(self.code, count, self.get(loop.starts[1:]), iteration))
