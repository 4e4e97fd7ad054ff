"""Rough costs of code, in cycles, with and without lanes. They choose among loops; they promise nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.analysis.uniformity import diverges
from vlad.ir.attributes import Lanes
from vlad.ir.ops import OPS, STORES, Work
from vlad.ir.target import Target

UNKNOWN_ITERATIONS = 64
STARTING_A_LOOP = 6.0
# Of a sum that must wait for the previous iteration's.
LATENCY = 4.0
_CALL = 100.0
_ADDING_UP_A_ROW = 2.0
# Lanes that have finished a loop wait for the slowest.
_DIVERGENCE = 1.3

# An instruction, by the type of its result. One that gives a ref mostly allocates.
_INSTRUCTION = {ir.INT: 0.25, ir.REAL: 0.5, ir.REF: 4.0}
# The cycles of one scalar, where that is no mere instruction; and in lanes, those of each register and of each lane.
_CYCLES: dict[Work, tuple[float | None, float, float]] = {
    Work.INSTRUCTION: (None, 0.5, 0),
    Work.ACCUMULATION: (2, 0.5, 0),
    Work.DIVISION: (4, 0, 1.25),
    Work.ROUND_TRIP: (None, 1, 0),
    Work.VECTOR_MATH: (25, 15, 0),
    Work.LIBM: (25, 0, 28),
    Work.SCALAR_ROUTINE: (None, 0.5, 0),
}
# For each lane, where the elements are evenly spaced. It is half a cycle more where they are anywhere.
_STRIDED = {"load": 0.7, "store": 1.2, "store_add": 1.6}
# What a mask adds for each register, on a processor that has no registers for masks.
_MASKED = {"load": 1.0, "store": 8.0, "store_add": 9.0, "reduce_add": 0.5}
_NEGLIGIBLE = 0.06


def iterations_of(loop: ir.Loop) -> int:
    return loop.count.value if type(loop) is ir.Parallel and type(loop.count) is ir.Const else UNKNOWN_ITERATIONS


def iteration_cost(loop: ir.Loop, of_inner: Callable[[ir.Loop], float]) -> float:
    return _INSTRUCTION[ir.INT] + scalar_cost(loop.iteration, of_inner)


def scalar_cost(statements: Sequence[ir.Statement], of_loop: Callable[[ir.Loop], float]) -> float:
    return _cost(statements, of_loop, _alone, lambda branch: False)


def inner_loop_in_lanes(inner: ir.Loop, lanes: Lanes, target: Target, masked: bool = False) -> float:
    """All of a loop that is inside the one in lanes."""
    if type(inner) is ir.Parallel and (tile := lanes.tiles.get(inner.index)):
        fixed = sum(map(len, tile.inputs)) + _ADDING_UP_A_ROW * (len(tile.loop.outs) - 1)
        steps = -(-iterations_of(inner) // tile.lanes.width)
        return 2 * STARTING_A_LOOP + fixed + steps * iteration_in_lanes(tile.loop, tile.lanes, target)
    is_divergent, registers = diverges(inner, lanes), -(-lanes.width // target.register_width)
    each = iteration_in_lanes(inner, lanes, target, masked or is_divergent)
    each = (each + registers * len(inner.outs) + 2) * _DIVERGENCE if is_divergent else each
    return STARTING_A_LOOP + iterations_of(inner) * each


def iteration_in_lanes(loop: ir.Loop, lanes: Lanes, target: Target, masked: bool = False) -> float:
    registers = -(-lanes.width // target.register_width)

    def of_inner(inner: ir.Loop) -> float:
        return inner_loop_in_lanes(inner, lanes, target, masked)

    def of_op(op: ir.Op) -> float:
        is_dear = masked and not target.has_masks and op.name in _MASKED and not lanes.uniform(op.args[1])
        return _in_lanes(op, lanes, registers) + (registers * _MASKED[op.name] if is_dear else 0)

    cycles = _INSTRUCTION[ir.INT] + _cost(loop.iteration, of_inner, of_op, lambda s: not lanes.uniform(*s.args))
    return max(cycles, LATENCY) if len(loop.outs) > 1 else cycles


def masks_cost_little(loop: ir.Parallel, lanes: Lanes, target: Target) -> bool:
    """Whether a second copy of the body, with no mask, would gain too little to be worth compiling."""
    whole, masked = [iteration_in_lanes(loop, lanes, target, flag) for flag in (False, True)]
    return masked + LATENCY <= whole * (1 + _NEGLIGIBLE)


def _cost(
    statements: Sequence[ir.Statement],
    of_loop: Callable[[ir.Loop], float],
    of_op: Callable[[ir.Op], float],
    runs_both_arms: Callable[[ir.If], bool],
) -> float:
    total = 0.0
    for s in statements:
        match s:
            case ir.Op():
                total += of_op(s)
            case ir.If():
                ending = [arm for arm in s.blocks if arm.results is not None]
                arms = [_cost(arm.statements, of_loop, of_op, runs_both_arms) for arm in ending]
                total += 1 + (sum(arms) if runs_both_arms(s) else max(arms, default=0))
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


def _in_lanes(op: ir.Op, lanes: Lanes, registers: int) -> float:
    if op.name in _STRIDED:
        array, index = op.args[:2]
        is_wide = array in lanes.wide
        if index in lanes.varying or (is_wide and not lanes.uniform(index)):
            return lanes.width * (_STRIDED[op.name] + 0.5)
        if index in lanes.strided:
            return lanes.width * _STRIDED[op.name]
        if is_wide or index in lanes.linear:
            return registers * (1.0 if op.name in STORES else 0.5)
        if op.name != "store_add":
            return _alone(op)
        return 1 + registers / 2 if array in lanes.private or op in lanes.promoted else 8 + registers
    if op.outs[0] not in lanes.varying:
        return _alone(op)
    _, each_register, each_lane = _CYCLES[OPS[op.name].work]
    return each_register * registers + each_lane * lanes.width
