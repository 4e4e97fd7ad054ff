"""Finds the additions to neighbouring elements that the adjoint of a stencil makes.

    parallel i:  g[i − 1] += a;  g[i] += b;  g[i + 1] += c

In lanes, each would load a vector that overlaps one just stored, and wait until that store has left the processor. So
such a group is merged into a gather, g[i] += a[i + 1] + b[i] + c[i − 1], which takes its terms from neighbouring lanes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.analysis.affine import Forms
from vlad.ir.analysis.uniformity import diverges
from vlad.ir.attributes import Lanes
from vlad.ir.builder import Builder
from vlad.ir.traversal import walk


class Overlap(NamedTuple):
    offsets: dict[ir.Op, int]  # each addition of the group, in order, with its element's distance from the lowest
    is_steady: bool  # whether the next iteration goes on just where this one leaves off


def overlaps(loop: ir.Parallel, lanes: Lanes) -> list[Overlap]:
    """Those that no varying branch masks."""
    statements = walk(loop.body.statements)
    inside: set[ir.Operand] = {out for s in statements for out in s.outs}
    # The order of the additions changes, so nothing else in the loop may touch the array.
    unfit = inside.union(*[s.args for s in statements if not (type(s) is ir.Op and s.name == "store_add")])
    forms, found = Forms(loop.body.statements), list[Overlap]()
    for block, is_steady in _unmasked(loop.body, lanes, inside, True):
        groups: dict[Hashable, dict[ir.Op, int]] = {}
        for op in _additions(block, lanes):
            if op.args[0] not in unfit and (form := forms.of(op.args[1])):
                groups.setdefault((op.args[0], form.unknown), {})[op] = form.constant
        for offsets in [near for group in groups.values() for near in _clusters(group, lanes.width)]:
            found.append(Overlap(offsets, is_steady and all(_moves_steadily(op, forms, inside) for op in offsets)))
    return found


def slides(inner: ir.Parallel, lanes: Lanes) -> bool:
    """Whether an inner loop adds to a vector that is one element on from the last, as a convolution's adjoint does."""
    forms = Forms(inner.body.statements)
    places = [forms.of(op.args[1]) for op in _additions(inner.body, lanes)]
    return any(place and abs(place.terms.get(inner.index, 0)) == 1 for place in places)


def in_strides(inner: ir.Parallel, width: int) -> ir.Parallel:
    """The loop in the order 0, width, 2 width, ..., 1, width + 1, ..., so that each vector is beside the last."""
    code, (done, first) = Builder(), ir.fresh([ir.INT, ir.INT])
    later, again = code.op("iadd", inner.index, ir.constant(ir.INT, width)), code.op("iadd", first, ir.TRUE)
    goes_on = code.op("ult", later, inner.count)
    following = code.op("iadd", done, ir.TRUE), *[code.op("select", goes_on, x, again) for x in (first, later)]
    body = ir.Block([*inner.body.statements, *code.statements], (*following, *(inner.body.results or ())[1:]))
    return ir.Parallel((done, first, *inner.outs), (ir.FALSE, ir.FALSE, *inner.args), body)


def _additions(block: ir.Block, lanes: Lanes) -> list[ir.Op]:
    return [s for s in block.statements if type(s) is ir.Op and s.name == "store_add" and s.args[1] in lanes.linear]


def _unmasked(
    block: ir.Block, lanes: Lanes, inside: set[ir.Operand], is_steady: bool
) -> Iterator[tuple[ir.Block, bool]]:
    """Each with whether it runs once in every iteration, or else in none."""
    yield block, is_steady
    for s in block.statements:
        if type(s) is ir.If and lanes.uniform(*s.args):
            for arm in s.blocks:
                yield from _unmasked(arm, lanes, inside, is_steady and s.args[0] not in inside)
        elif type(s) is ir.Parallel and not diverges(s, lanes) and s.index not in lanes.tiles:
            yield from _unmasked(s.body, lanes, inside, False)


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


def _clusters(group: dict[ir.Op, int], width: int) -> Iterator[dict[ir.Op, int]]:
    """Those that are at most a vector apart."""
    while group:
        lowest = min(group.values())
        near = {op: place - lowest for op, place in group.items() if place - lowest <= width}
        group = {op: place for op, place in group.items() if op not in near}
        if any(near.values()):
            yield near
