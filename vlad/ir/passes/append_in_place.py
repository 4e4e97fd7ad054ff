"""Makes an array with room for what will be appended to it, so that it need not be copied.

    a = alloc m; fill a;  b = alloc n; copy a to b      becomes      a = alloc (max m n); fill a;  b = trim a n

It works only outside parallel loops, where no array is wide.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.parallel import uses_arrays
from vlad.ir.traversal import needed_for, reachable, use_counts, walk


def append_in_place(root: ir.Function) -> ir.Function:
    for function in reachable(root) if uses_arrays(root) else ():
        _improve(function.body, function.body)
    return root


def _improve(block: ir.Block, whole: ir.Block) -> None:
    for s in list(block.statements):
        if type(s) is ir.Parallel:
            if copy := _copy_in(s):
                _drop_copy(block, whole, s, *copy)
        else:
            for inner in s.blocks:
                _improve(inner, whole)


def _copy_in(loop: ir.Parallel) -> tuple[ir.Operand, ir.Operand] | None:
    """The source and the target, if all that the loop does is copy each element to the same index."""
    match [s for s in loop.body.statements if not (type(s) is ir.Op and s.name == "iadd")]:
        case [ir.Op(name="load", outs=(x,), args=(source, i, _)), ir.Op(name="store", args=(target, j, _, y))]:
            return (source, target) if x is y and i is j is loop.index and len(loop.outs) == 1 else None
    return None


def _drop_copy(block: ir.Block, whole: ir.Block, copy: ir.Parallel, source: ir.Operand, target: ir.Operand) -> None:
    statements = block.statements
    allocations: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in statements if type(s) is ir.Op and s.name == "alloc"}
    end = statements.index(copy) - 1
    if source not in allocations or statements[end] is not allocations.get(target) or source is target:
        return
    old, new = allocations[source], allocations[target]
    start = statements.index(old)
    filling = statements[start + 1 : end]
    accesses = [
        s for s in walk(filling) if type(s) is ir.Op and s.name in ("load", *ops.STORES) and s.args[0] is source
    ]
    sizing = needed_for(filling, new.args)
    if use_counts(whole)[source] != len(accesses) + 1 or not all(map(_touches_no_memory, sizing)):
        return
    grows, room = ir.Var(ir.INT), ir.Var(ir.INT)
    statements[start : end + 2] = [
        *sizing,
        ir.Op((grows,), (*old.args, *new.args), "ult"),
        ir.Op((room,), (grows, *new.args, *old.args), "select"),
        ir.Op(old.outs, (room,), "alloc"),
        *[s for s in filling if s not in sizing],
        ir.Op(new.outs, (source, *new.args), "trim"),
    ]


def _touches_no_memory(s: ir.Statement) -> bool:
    return type(s) is ir.Op and ir.REF not in [operand.type for operand in (*s.args, *s.outs)]
