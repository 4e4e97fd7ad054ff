"""Carries several directions of forward mode in SIMD lanes, as the turns of a parallel loop.

    f'(x, d0, d1, d2, d3)      becomes      parallel i < 4: f'(x, d[i])

No turn differs in its primal, so `lanes` finds that uniform and computes it once for all of them.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir.builder import Builder
from vlad.ir.dependence import chosen
from vlad.ir.forward import forward
from vlad.ir.nodes import FALSE, INT, REAL, Function, Loop, Operand, Trace, constant, reachable, walk
from vlad.ir.optimise import ARRAYS_INLINED
from vlad.ir.parallel import for_each, may_be_parallel

_FEWEST_DIRECTIONS = 4


def suits_lanes(function: Function, varied: int, directions: int, may_fail: bool) -> bool:
    """It must loop, to repay filling the lanes, and must all be inlined, since no call can take them."""
    types = [*(function.result_types or ()), *[parameter.type for parameter in chosen(function.parameters, varied)]]
    if directions < _FEWEST_DIRECTIONS or not varied or set(types) != {REAL}:
        return False
    functions = reachable(function)
    kinds = [type(statement) for each in functions for statement in walk(each.body.statements)]
    is_inlined = 3 * len(kinds) <= ARRAYS_INLINED and not any(each.recursive or each.rules for each in functions)
    return is_inlined and Loop in kinds and may_be_parallel(function.body.statements, may_fail)


def forward_in_lanes(
    code: Builder,
    function: Function,
    varied: int,
    args: Sequence[Operand],
    tangents: Sequence[Sequence[Operand]],
    trace: Trace,
) -> list[Operand]:
    """What a call of `forward` with this mask for each direction would give."""
    single, count = forward(function, varied), constant(INT, len(tangents))
    inputs, outputs = len(tangents[0]), len(single.result_types or ())
    given_size, found_size = constant(INT, inputs * count.value), constant(INT, outputs * count.value)

    def cell(row: int, direction: Operand) -> Operand:
        return code.op("cell", constant(INT, row), count, direction)

    def turn(direction: Operand, found: Operand) -> list[Operand]:
        changes = [code.op("load", given, cell(row, direction), given_size) for row in range(inputs)]
        for row, out in enumerate(code.call(single, [*args, *changes], trace)):
            found = code.op("place", found, cell(row, direction), found_size, out)
        return [found]

    given = code.op("blank", given_size)
    directions = [constant(INT, direction) for direction in range(count.value)]
    for direction, changes in zip(directions, tangents, strict=True):
        for row, change in enumerate(changes):
            given = code.op("place", given, cell(row, direction), given_size, change)
    (found,) = for_each(code, count, [code.op("blank", found_size)], turn)
    primal = len(function.result_types or ())
    wanted = [cell(row, FALSE) for row in range(primal)]
    wanted += [cell(row, direction) for direction in directions for row in range(primal, outputs)]
    return [code.op("load", found, index, found_size) for index in wanted]
