"""Carries several directions of forward mode in SIMD lanes, as the turns of a parallel loop.

    f'(x, d0, d1, d2, d3)      becomes      parallel i < 4: f'(x, d[i])

No turn differs in its primal, so `lanes` finds that uniform and computes it once for all of them. A function that
does not suit this gets code for each direction, and the calls inside it are judged in their turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.analysis.activity import chosen, sources, varied_results
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.parallel import for_each, may_be_parallel
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import has_loop, reachable, walk

_FEWEST_DIRECTIONS = 4
# In statements. Its derivative, about three times as long, must still be small enough to be tuned.
_LARGEST_UNFOLDED = 1000


class Directions(NamedTuple):
    """`may_fail` says whether a parallel loop may hold a check."""

    may_fail: bool

    def suit_lanes(self, function: ir.Function, masks: Sequence[int]) -> bool:
        """It must loop, to repay filling the lanes."""
        varied = _varied(function, masks)
        types = [*(function.result_types or ()), *ir.types_of(chosen(function.parameters, varied))]
        if len(masks) < _FEWEST_DIRECTIONS or not varied or set(types) != {ir.REAL}:
            return False
        functions = reachable(function)
        if any(each.recursive or each.rules for each in functions) or _unfolded_size(functions) > _LARGEST_UNFOLDED:
            return False
        return has_loop(function) and may_be_parallel(function.body.statements, self.may_fail)

    def call(
        self, code: Builder, function: ir.Function, masks: Sequence[int], args: Sequence[ir.Operand], trace: ir.Trace
    ) -> Sequence[ir.Operand]:
        """Emit what does as a call of `forward` with these masks."""
        spread = _spread(function, masks, args) if self.suit_lanes(function, masks) else None
        return code.call(spread or forward(function, *masks, caller=self), args, trace)


def _varied(function: ir.Function, masks: Sequence[int]) -> int:
    """The parameters that some direction moves, and whose tangents reach a result."""
    reaching = [sources(function).get(result, 0) for result in function.body.results or ()]
    return reduce(or_, masks) & reduce(or_, reaching, 0)


def _unfolded_size(functions: Sequence[ir.Function]) -> int:
    """That of the last, with every call inlined. Callees come first."""
    sizes: dict[ir.Function, int] = {}
    for function in functions:
        sizes[function] = sum([sizes[s.function] if type(s) is ir.Call else 1 for s in walk(function.body.statements)])
    return sizes[functions[-1]]


class _Unfolding(Rewriter):
    """Inlines every call, since no call can take lanes."""

    def call(self, call: ir.Call) -> None:
        self.bind(call.outs, _unfolded(self.code, call.function, self.get(call.args), call.trace + self.trace))


def _unfolded(
    code: Builder, function: ir.Function, args: Sequence[ir.Operand], trace: ir.Trace = ()
) -> list[ir.Operand]:
    copy = _Unfolding(code, trace)
    copy.bind(function.parameters, args)
    return copy.splice(function.body, ())


def _spread(function: ir.Function, masks: Sequence[int], like: Sequence[ir.Operand]) -> ir.Function | None:
    """None if, with its calls inlined, it turns out never to return."""
    key = ("lanes", *masks)
    if key not in function.memo:
        try:
            function.memo[key] = _in_lanes(function, masks, like)
        except Unreachable:
            function.memo[key] = None
    found: ir.Function | None = function.memo[key]
    return found


def _in_lanes(function: ir.Function, masks: Sequence[int], like: Sequence[ir.Operand]) -> ir.Function:
    code, parameters, varied = Builder(), ir.fresh(ir.types_of(like)), _varied(function, masks)
    args, tangents = parameters[: len(function.parameters)], iter(parameters[len(function.parameters) :])
    single, count, primal = forward(function, varied), ir.constant(ir.INT, len(masks)), len(function.result_types or ())
    inputs, outputs = chosen(range(len(args)), varied), chosen(range(primal), varied_results(function, varied))
    given_size, found_size = [ir.constant(ir.INT, rows * len(masks)) for rows in (len(inputs), primal + len(outputs))]
    directions = [ir.constant(ir.INT, direction) for direction in range(len(masks))]

    def cell(row: int, direction: ir.Operand) -> ir.Operand:
        return code.op("index", ir.constant(ir.INT, row), count, direction)

    def turn(direction: ir.Operand, found: ir.Operand) -> list[ir.Operand]:
        changes = [code.op("load", given, cell(row, direction), given_size) for row in range(len(inputs))]
        for row, out in enumerate(_unfolded(code, single, [*args, *changes])):
            found = code.op("init", found, cell(row, direction), found_size, out)
        return [found]

    given = code.op("alloc", given_size)
    for direction, mask in zip(directions, masks, strict=True):
        changes = dict(zip(chosen(range(len(args)), mask), tangents, strict=False))
        for row, place in enumerate(inputs):
            given = code.op("init", given, cell(row, direction), given_size, changes.get(place, ir.ZERO))
    (found,) = for_each(code, count, [code.op("alloc", found_size)], turn)
    wanted = [cell(row, ir.FALSE) for row in range(primal)]
    for direction, mask in zip(directions, masks, strict=True):
        moved = varied_results(function, mask)
        wanted += [cell(primal + row, direction) for row, place in enumerate(outputs) if moved >> place & 1]
    results = tuple([code.op("load", found, index, found_size) for index in wanted])
    spread = ir.Function(f"{function.name}.directions", parameters, ir.types_of(results), never_inlined=True)
    return spread.finish(ir.Block(code.statements, results))
