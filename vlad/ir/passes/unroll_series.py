"""Writes out the recurrences of Taylor mode in full, where they are hot and the order is a small constant.

    series(n, a, b): for k < n: for i < k: ...      becomes      series(_, a, b): c[0] = ...;  c[1] = ...;  ...

Their loops are so short that they spend more on counting than on arithmetic. This waits until no derivative will be
taken, which would multiply the code, and it stops at a budget, since that grows as the square of the order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import reachable, walk

_HIGHEST_ORDER = 24
# In statements, for the whole program.
_BUDGET = 5000


class _StaysALoop(Exception):
    pass


def unroll_series(root: ir.Function) -> ir.Function:
    functions, left = reachable(root), _BUDGET
    wanted = [f for f in functions if f.attributes.recurrence and f.attributes.hot and f.attributes.loop_depth]
    known = _small_constants(functions) if wanted else {}
    for function in sorted(wanted, key=lambda f: -f.attributes.loop_depth):
        unroller = _Unroller(left)
        unroller.renamed |= {p: known[p] for p in function.parameters if p in known}
        with suppress(_StaysALoop):
            function.body = unroller.copy(function.body)
        left -= unroller.code.emitted
    return root


def _small_constants(functions: Sequence[ir.Function]) -> dict[ir.Operand, ir.Operand]:
    """The int parameters that every call gives the same small constant. Callers come last in `functions`."""
    given: defaultdict[ir.Operand, set[ir.Operand]] = defaultdict(set)
    known: dict[ir.Operand, ir.Operand] = {}
    calls = {f: [s for s in walk(f.body.statements) if type(s) is ir.Call] for f in functions}
    place = {function: index for index, function in enumerate(functions)}
    # A call that closes a cycle would be met too late.
    on_cycles = {call.function for f in functions for call in calls[f] if place[call.function] >= place[f]}
    for function in reversed(functions):
        for parameter in () if function in on_cycles else function.parameters:
            first, *others = given[parameter] or [parameter]
            if not others and type(first) is ir.Const and first.type == ir.INT and first.value <= _HIGHEST_ORDER:
                known[parameter] = first
        for call in calls[function]:
            for parameter, arg in zip(call.function.parameters, call.args, strict=True):
                given[parameter].add(known.get(arg, arg))
    return known


class _Unroller(Rewriter):
    def __init__(self, room: int) -> None:
        super().__init__(Builder(), tail=True)
        self.room = room

    def loop(self, loop: ir.Loop) -> None:
        loop = loop.sequential()
        self.bind(loop.outs, self.get(loop.starts))
        for _ in range(_HIGHEST_ORDER + 1):
            goes_on = self.code.truth(self.splice(loop.header, ())[0])
            if goes_on is None or self.code.emitted > self.room:
                break
            if not goes_on:
                return
            self.bind(loop.outs, self.splice(loop.body, loop.outs))
        raise _StaysALoop
