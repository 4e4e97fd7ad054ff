"""Writes an elementwise result over an operand that is not wanted again, so that the loop touches half the memory.

    b = alloc n;  parallel i < n: b[i] = 2 a[i]      becomes      b = trim a n;  parallel i < n: b[i] = 2 a[i]

It works only outside parallel loops, where no array is wide.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.parallel import uses_arrays
from vlad.ir.traversal import reachable, use_counts, walk

_ACCESSES = ("load", *ops.STORES)


def reuse_buffers(root: ir.Function) -> ir.Function:
    for function in reachable(root) if uses_arrays(root) else ():
        _reuse_within(function.body, function.body)
    return root


def _reuse_within(block: ir.Block, whole: ir.Block) -> None:
    allocations: dict[ir.Operand, ir.Op] = {}
    for s in list(block.statements):
        if type(s) is ir.Op and s.name == "alloc":
            allocations[s.outs[0]] = s
        elif type(s) is ir.Parallel:
            _overwrite_an_operand(s, block, whole, allocations)
        else:
            for inner in s.blocks:
                _reuse_within(inner, whole)


def _overwrite_an_operand(
    loop: ir.Parallel, block: ir.Block, whole: ir.Block, allocations: dict[ir.Operand, ir.Op]
) -> None:
    if any(type(s) is not ir.Op for s in loop.iteration):
        return
    accesses = _accesses(loop.iteration)
    stores = [op for op in accesses if op.name != "load"]
    if len(stores) != 1 or (store := stores[0]).name != "store" or store.args[1] is not loop.index:
        return
    if not (new := allocations.get(store.args[0])) or store is not accesses[-1]:
        return
    place = block.statements.index(loop)
    before = block.statements[:place]
    if any(new.outs[0] in s.args for s in walk(before)):
        return
    for source in dict.fromkeys(op.args[0] for op in accesses[:-1]):
        old, reads = allocations.get(source), [op for op in accesses if op.args[0] is source]
        if not old or old is new or old.args != new.args or any(op.args[1] is not loop.index for op in reads):
            continue
        # Any other use is a later one, or may have given the array another name.
        earlier = [op for op in _accesses(walk(before)) if op.args[0] is source]
        if use_counts(whole)[source] == len(earlier) + len(reads):
            reused = allocations[new.outs[0]] = ir.Op(new.outs, (source, *new.args), "trim")
            block.statements[: place + 1] = [*[s for s in before if s is not new], reused, loop]
            return


def _accesses(statements: Sequence[ir.Statement]) -> list[ir.Op]:
    return [s for s in statements if type(s) is ir.Op and s.name in _ACCESSES]
