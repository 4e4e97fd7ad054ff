"""Rough costs of code, in cycles, with and without lanes. They choose among loops; they promise nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vlad.ir import nodes as ir
from vlad.ir.analysis.uniformity import Lanes
from vlad.ir.parallel import count_of
from vlad.primitives.scalar import SCALARS

UNKNOWN_TURNS = 64
STARTING_A_LOOP = 6.0
_CALL = 100.0

# What `native.codegen.vector_math` has. Other library functions are called once for each lane.
IN_LANES = frozenset({"exp", "log", "tanh", "sin", "cos", "%tanh-slope"})
_INSTRUCTIONS = frozenset({"abs", "sqrt", "%length", "floor", "ceiling", "round"})
_LIBRARY = IN_LANES | {name for name, row in SCALARS.items() if row.lowering.startswith("@")} - _INSTRUCTIONS
_DIVIDING = frozenset({"/", "d/", "%reciprocal", "%ratio", "sqrt", "%length", "modulo", "quotient"})


def turns_of(loop: ir.Loop) -> int:
    count = count_of(loop) if loop.parallel else None
    return count.value if type(count) is ir.Const else UNKNOWN_TURNS


def cost(statements: Sequence[ir.Statement], of_loop: Callable[[ir.Loop], float], lanes: Lanes | None = None) -> float:
    total = 0.0
    for s in statements:
        if type(s) is ir.Op:
            total += _in_lanes(s, lanes) if lanes else _alone(s)
        elif type(s) is ir.If:
            arms = [cost(arm.statements, of_loop, lanes) for arm in (s.yes, s.no) if arm.results is not None]
            total += 1 + (sum(arms) if lanes and not lanes.uniform(*s.args) else max(arms, default=0))
        elif type(s) is ir.Loop:
            total += of_loop(s)
        else:
            total += _CALL if type(s) is ir.Call else len(s.args) + len(s.outs)
    return total


def turn_in_lanes(loop: ir.Loop, lanes: Lanes) -> float:
    def of_loop(inner: ir.Loop) -> float:
        return STARTING_A_LOOP + turns_of(inner) * turn_in_lanes(inner, lanes)

    return cost(loop.header.statements + loop.body.statements, of_loop, lanes)


def _alone(op: ir.Op) -> float:
    if op.name in _LIBRARY:
        return 25
    if op.name in ("reduce_add", "reduce_max", "store_add"):
        return 2
    return 4 if op.name in _DIVIDING or op.outs[0].type == ir.REF else 0.25 if op.outs[0].type == ir.INT else 0.5


def _in_lanes(op: ir.Op, lanes: Lanes) -> float:
    if op.name == "load" or op.name in ir.WRITES:
        array, index = op.args[:2]
        if index in lanes.varying or (index in lanes.linear and array in lanes.wide):
            return lanes.width * {"load": 2, "store": 3, "store_add": 5}[op.name]
        across = op.name == "store_add" and lanes.uniform(index) and array not in lanes.wide
        return 12 if across and array not in lanes.private else 2 if op.name in ir.WRITES else 1
    if op.outs[0] not in lanes.varying:
        return _alone(op)
    if op.name in _LIBRARY:
        return 30 if op.name in IN_LANES else 30 * lanes.width
    return 10 if op.name in _DIVIDING else 4 if op.name == "is_whole" else 1
