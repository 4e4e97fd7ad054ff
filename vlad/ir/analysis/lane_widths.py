"""Chooses how many lanes a loop gets, and which of its inner loops become tiles."""

from __future__ import annotations

from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.costs import inner_loop_in_lanes, iteration_in_lanes, iterations_of
from vlad.ir.analysis.tiles import tile_of
from vlad.ir.attributes import Lanes
from vlad.ir.target import Target
from vlad.ir.traversal import statement_count

# In cycles.
_STARTING_LANES = 14.0
_ADDING_UP_LANES = 8.0
# In statements, for a vector of two registers and for one of four. Each register takes time to compile.
_LARGEST_FOR_TWO, _LARGEST_FOR_FOUR = 250, 60
# Four registers, or tiles, must promise this share of the time or less.
_WORTH_MORE_CODE = 0.8
_FEWEST_ROWS = 4
_VECTOR_MATH = ops.having(ops.Work.VECTOR_MATH)


def best_lanes(loop: ir.Parallel, lanes: Lanes, target: Target) -> tuple[float, Lanes]:
    """With the loop's cycles in them. A second register hides the latency of the first, and two more that of a sum."""
    count, register, size = iterations_of(loop), target.register_width, statement_count([loop])

    def cycles(way: Lanes) -> float:
        fixed = _STARTING_LANES + _ADDING_UP_LANES * (len(loop.outs) - 1)
        return fixed + -(-count // way.width) * iteration_in_lanes(loop, way, target)

    best = replace(lanes, width=register * (2 if size <= _LARGEST_FOR_TWO and count >= 2 * register else 1))
    least = cycles(best)
    others = [replace(lanes, width=4 * register)] if size <= _LARGEST_FOR_FOUR and count >= 4 * register else []
    others += _with_tiles(loop, replace(lanes, width=max(register, _FEWEST_ROWS)), target)
    for other in others:
        if (cost := cycles(other)) < _WORTH_MORE_CODE * least:
            least, best = cost, other
    return least, best


def _with_tiles(loop: ir.Parallel, plain: Lanes, target: Target) -> list[Lanes]:
    """None, if no inner loop gains by a tile."""
    tiles, tiled = {}, set[ir.Statement]()
    has_math = any(type(s) is ir.Op and s.name in _VECTOR_MATH for s in loop.iteration)
    for inner in plain.inner_loops:
        # Several rows at once take more registers and more of the cache, so they must have something to gain.
        if (tile := tile_of(inner, plain, target.register_width)) and (tile.shares or has_math):
            trial = replace(plain, tiles={inner.index: tile})
            if inner_loop_in_lanes(inner, trial, target) < inner_loop_in_lanes(inner, plain, target):
                tiles[inner.index] = tile
                tiled.update(inner.body.statements)
    private = {array: additions for array, additions in plain.private.items() if not tiled.issuperset(additions)}
    return [replace(plain, tiles=tiles, private=private)] if tiles else []
