"""Vector forward mode: carries several directions in SIMD lanes, as the iterations of a parallel loop.

    f'(x, d0, d1, d2, d3)      becomes      parallel i < 4: f'(x, d[i])

The primal is the same in every iteration, so `uniformity` finds it uniform, and it is computed once for all of them.
A function that does not suit this gets code for each direction, and each call inside it is judged likewise.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.ad.inlining import can_inline_whole, inlined_whole
from vlad.ir.analysis.activity import chosen, varied, varied_results
from vlad.ir.attributes import Attributes
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.caches import Cache
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.parallel import for_each, may_be_parallel
from vlad.ir.traversal import has_loop

_FEWEST_DIRECTIONS = 4

_IN_LANES = Cache[ir.Function | None]()


class Directions(NamedTuple):
    """`may_fail` says whether a parallel loop may hold a check."""

    may_fail: bool
    careful: bool = False

    def suit_lanes(self, function: ir.Function, masks: Sequence[int]) -> bool:
        """It must loop, to repay filling the lanes."""
        if len(masks) < _FEWEST_DIRECTIONS or not (active := _active_parameters(function, masks)):
            return False
        if {*(function.result_types or ()), *ir.types_of(chosen(function.parameters, active))} != {ir.REAL}:
            return False
        # No call can take lanes.
        if not can_inline_whole(function):
            return False
        return has_loop(function) and may_be_parallel(function.body.statements, self.may_fail)

    def call(
        self, code: Builder, function: ir.Function, masks: Sequence[int], args: Sequence[ir.Operand], trace: ir.Trace
    ) -> Sequence[ir.Operand]:
        """Emit what does as a call of `forward` with these masks."""
        in_lanes = _in_lanes_once(function, masks, args, self.careful) if self.suit_lanes(function, masks) else None
        return code.call(in_lanes or forward(function, *masks, careful=self.careful, caller=self), args, trace)


def _active_parameters(function: ir.Function, masks: Sequence[int]) -> int:
    """The parameters that some direction varies, and whose tangents reach a result."""
    reaching = [varied(function).get(result, 0) for result in function.body.results or ()]
    return reduce(or_, masks) & reduce(or_, reaching, 0)


def _in_lanes_once(
    function: ir.Function, masks: Sequence[int], like: Sequence[ir.Operand], careful: bool
) -> ir.Function | None:
    """None if, with its calls inlined, it turns out never to return."""
    made, key = _IN_LANES.of(function), (careful, *masks)
    if key not in made:
        try:
            made[key] = _in_lanes(function, masks, like, careful)
        except Unreachable:
            made[key] = None
    return made[key]


def _in_lanes(function: ir.Function, masks: Sequence[int], like: Sequence[ir.Operand], careful: bool) -> ir.Function:
    """The tangents go in as a matrix with a column for each direction, and the results come out as another."""
    code, parameters, active = Builder(), ir.fresh(ir.types_of(like)), _active_parameters(function, masks)
    args, tangents = parameters[: len(function.parameters)], iter(parameters[len(function.parameters) :])
    single = forward(function, active, careful=careful)
    count, primal = ir.constant(ir.INT, len(masks)), len(function.result_types or ())
    inputs, outputs = chosen(range(len(args)), active), chosen(range(primal), varied_results(function, active))
    given_size, found_size = [ir.constant(ir.INT, rows * len(masks)) for rows in (len(inputs), primal + len(outputs))]
    directions = [ir.constant(ir.INT, direction) for direction in range(len(masks))]

    def position(row: int, direction: ir.Operand) -> ir.Operand:
        return code.op("index", ir.constant(ir.INT, row), count, direction)

    def iteration(direction: ir.Operand, found: ir.Operand) -> list[ir.Operand]:
        changes = [code.op("load", given, position(row, direction), given_size) for row in range(len(inputs))]
        for row, out in enumerate(inlined_whole(code, single, [*args, *changes])):
            found = code.op("init", found, position(row, direction), found_size, out)
        return [found]

    given, zero = code.op("alloc", given_size), MINUS_ZERO if careful else ir.ZERO
    for direction, mask in zip(directions, masks, strict=True):
        changes = dict(zip(chosen(range(len(args)), mask), tangents, strict=False))
        for row, place in enumerate(inputs):
            given = code.op("init", given, position(row, direction), given_size, changes.get(place, zero))
    (found,) = for_each(code, count, [code.op("alloc", found_size)], iteration)
    wanted = [position(row, ir.FALSE) for row in range(primal)]
    for direction, mask in zip(directions, masks, strict=True):
        with_tangent = varied_results(function, mask)
        wanted += [position(primal + row, direction) for row, place in enumerate(outputs) if with_tangent >> place & 1]
    results = tuple([code.op("load", found, index, found_size) for index in wanted])
    in_lanes = ir.Function(f"{function.name}.directions", parameters, ir.types_of(results), Attributes(noinline=True))
    return in_lanes.finish(ir.Block(code.statements, results))
