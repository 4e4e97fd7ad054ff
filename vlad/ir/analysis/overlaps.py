"""Finds the additions to neighbouring elements that the adjoint of a stencil makes.

    parallel i:  g[i − 1] += a;  g[i] += b;  g[i + 1] += c

In lanes, each would load a vector that overlaps one just stored, and wait until that store has left the processor. So
such a group is merged into a gather, g[i] += a[i + 1] + b[i] + c[i − 1], which takes its terms from neighbouring lanes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.analysis.affine import Forms
from vlad.ir.attributes import Lanes
from vlad.ir.traversal import walk

# Each addition of a group, in order, with the distance of its element from the lowest.
Overlap: TypeAlias = dict[ir.Op, int]


def overlaps(loop: ir.Parallel, lanes: Lanes) -> list[Overlap]:
    statements = walk(loop.body.statements)
    inside: set[ir.Operand] = {out for s in statements for out in s.outs}
    # The order of the additions changes, so nothing else in the loop may touch the array.
    unfit = inside.union(*[s.args for s in statements if not (type(s) is ir.Op and s.name == "store_add")])
    forms, found = Forms(loop.body.statements), list[Overlap]()
    for block in _always_or_never(loop.body, inside | {loop.index}):
        groups: dict[Hashable, Overlap] = {}
        for op in block.statements:
            if type(op) is not ir.Op or op.name != "store_add" or op.args[0] in unfit or op.args[1] not in lanes.linear:
                continue
            if _moves_steadily(op, forms, inside) and (form := forms.of(op.args[1])):
                groups.setdefault((op.args[0], form.unknown), {})[op] = form.constant
        for group in groups.values():
            found += _clusters(group, lanes.width)
    return found


def _always_or_never(block: ir.Block, changing: set[ir.Operand]) -> Iterator[ir.Block]:
    """The blocks that run once in every iteration, or else in none."""
    yield block
    for s in block.statements:
        if type(s) is ir.If and s.args[0] not in changing:
            for arm in s.blocks:
                yield from _always_or_never(arm, changing)


def _moves_steadily(op: ir.Op, forms: Forms, inside: set[ir.Operand]) -> bool:
    """Whether the index is arithmetic on the loop's own index and on what is outside the loop."""
    pending = [op.args[1]]
    while pending:
        if (x := pending.pop()) in inside:
            maker = forms.makers.get(x)
            if maker is None or maker.name not in ("index", "iadd", "isub", "imul"):
                return False
            pending += maker.args
    return True


def _clusters(group: Overlap, width: int) -> Iterator[Overlap]:
    """Those that are at most a vector apart."""
    while group:
        lowest = min(group.values())
        near = {op: place - lowest for op, place in group.items() if place - lowest <= width}
        group = {op: place for op, place in group.items() if op not in near}
        if any(near.values()):
            yield near
