"""Rough costs of code, in cycles, with and without lanes. They choose among loops; they promise nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.attributes import Lanes
from vlad.ir.ops import OPS, STORES, Work

UNKNOWN_ITERATIONS = 64
STARTING_A_LOOP = 6.0
_CALL = 100.0

# An instruction, by the type of its result. One that gives a ref mostly allocates.
_INSTRUCTION = {ir.INT: 0.25, ir.REAL: 0.5, ir.REF: 4.0}
# The cycles of one scalar, where that is no mere instruction, and of one vector.
_CYCLES: dict[Work, tuple[float | None, float]] = {
    Work.INSTRUCTION: (None, 1),
    Work.ACCUMULATION: (2, 1),
    Work.DIVISION: (4, 10),
    Work.ROUND_TRIP: (None, 4),
    Work.VECTOR_MATH: (25, 30),
    Work.LIBM: (25, 30),  # for each lane
    Work.SCALAR_ROUTINE: (None, 1),
}
# For each lane, where the elements are not side by side.
_GATHERED = {"load": 2, "store": 3, "store_add": 5}


def iterations_of(loop: ir.Loop) -> int:
    return loop.count.value if type(loop) is ir.Parallel and type(loop.count) is ir.Const else UNKNOWN_ITERATIONS


def iteration_cost(loop: ir.Loop, of_inner: Callable[[ir.Loop], float], lanes: Lanes | None = None) -> float:
    test = _INSTRUCTION[ir.INT] if type(loop) is ir.Parallel else 0.0
    return test + _cost(loop.iteration, of_inner, lanes)


def iteration_in_lanes(loop: ir.Loop, lanes: Lanes) -> float:
    def of_inner(inner: ir.Loop) -> float:
        return STARTING_A_LOOP + iterations_of(inner) * iteration_in_lanes(inner, lanes)

    return iteration_cost(loop, of_inner, lanes)


def _cost(statements: Sequence[ir.Statement], of_loop: Callable[[ir.Loop], float], lanes: Lanes | None) -> float:
    total = 0.0
    for s in statements:
        match s:
            case ir.Op():
                total += _in_lanes(s, lanes) if lanes else _alone(s)
            case ir.If():
                arms = [_cost(arm.statements, of_loop, lanes) for arm in s.blocks if arm.results is not None]
                total += 1 + (sum(arms) if lanes and not lanes.uniform(*s.args) else max(arms, default=0))
            case ir.While() | ir.Parallel():
                total += of_loop(s)
            case ir.Call():
                total += _CALL
            case ir.Box() | ir.Unbox() | ir.Host():
                total += len(s.args) + len(s.outs)
            case _:
                assert_never(s)
    return total


def _alone(op: ir.Op) -> float:
    return _CYCLES[OPS[op.name].work][0] or _INSTRUCTION[op.outs[0].type]


def _in_lanes(op: ir.Op, lanes: Lanes) -> float:
    if op.name in _GATHERED:
        array, index = op.args[:2]
        if index in lanes.varying or (index in lanes.linear and array in lanes.wide):
            return lanes.width * _GATHERED[op.name]
        across_lanes = op.name == "store_add" and lanes.uniform(index) and array not in lanes.wide
        return 12 if across_lanes and array not in lanes.private else 2 if op.name in STORES else 1
    if op.outs[0] not in lanes.varying:
        return _alone(op)
    work = OPS[op.name].work
    return _CYCLES[work][1] * (lanes.width if work is Work.LIBM else 1)
