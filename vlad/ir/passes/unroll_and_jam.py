"""Unroll-and-jam, inside a loop that has lanes: does the inner sums of several iterations of a middle loop at once.

    for j: s = Σₖ (x[k] − c[j,k])²;  B      becomes      for each four j: t[0…3] = Σₖ (x[k] − c[j…j+3, k])²
                                                                          for each of them: s = t[·];  B

Each term of one sum must wait for the last, while those of four keep the processor busy, and share their loads. Every
sum keeps its order, and so its bits. The last four overlap those before, so no remainder needs a copy of B.
"""

from __future__ import annotations

from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.uniformity import lanes_for
from vlad.ir.attributes import Lanes
from vlad.ir.ordered import copied, emit, has_effect, pruned
from vlad.ir.parallel import reductions
from vlad.ir.target import Target
from vlad.ir.traversal import needed_for, walk, with_blocks

_QUICK = ops.having(ops.Memory.NONE, ops.Memory.LOAD) & ops.having(ops.Work.INSTRUCTION, ops.Work.ACCUMULATION)
_SLOW = ops.having(ops.Work.VECTOR_MATH, ops.Work.LIBM)
# Two units that each take four cycles need this many sums in flight.
_REGISTERS_OF_SUMS = 8
_MOST_COPIES = 4
# With more operations on reals, an iteration takes as long as the wait anyway.
_MOST_ARITHMETIC = 4


def unroll_and_jam(loop: ir.Parallel, lanes: Lanes, target: Target) -> tuple[ir.Parallel, Lanes]:
    """The new loop and its lanes, or these if there is nothing to do."""
    registers, jammed = -(-lanes.width // target.register_width), list[ir.Parallel]()

    def block(old: ir.Block) -> ir.Block:
        statements: list[ir.Statement] = []
        for s in old.statements:
            if type(s) is ir.Parallel and (new := _jammed(s, lanes, registers)):
                jammed.append(s)
                statements += new
            else:
                statements.append(with_blocks(s, block))
        return ir.Block(statements, old.results)

    new = replace(loop, body=block(loop.body))
    found = lanes_for(new, lanes.width) if jammed else None
    return (new, found) if found else (loop, lanes)


def _jammed(middle: ir.Parallel, lanes: Lanes, registers: int) -> list[ir.Statement] | None:
    statements = middle.body.statements
    inner = next((s for s in statements if type(s) is not ir.Op), None)
    if type(inner) is not ir.Parallel or not reductions(inner) or lanes.uniform(*inner.outs[1:]):
        return None
    copies = min(_REGISTERS_OF_SUMS // (registers * (len(inner.outs) - 1)), _MOST_COPIES)
    steps = needed_for(statements[: statements.index(inner) + 1], inner.outs)[:-1]
    if copies < 2 or not _suits(middle, steps, inner, lanes):
        return None

    first, lane, size = ir.Var(ir.INT), ir.Var(ir.INT), ir.constant(ir.INT, copies)
    before, body = list[ir.Statement](), list[ir.Statement]()
    arrays = [emit(before, "alloc", size) for _ in inner.outs[1:]]
    # With too few iterations for one group, all the copies do the same one.
    step = emit(before, "slt", ir.constant(ir.INT, copies - 1), emit(before, "isub", middle.count, middle.starts[0]))
    group = emit(before, "select", step, size, ir.TRUE)
    offsets = [emit(before, "imul", step, ir.constant(ir.INT, copy)) for copy in range(1, copies)]
    last = emit(before, "isub", middle.count, group)
    base = emit(body, "select", emit(body, "slt", first, last), first, last)
    indices: list[ir.Operand] = [base, *[emit(body, "iadd", base, offset) for offset in offsets]]
    for copy, totals in enumerate(_side_by_side(middle, steps, inner, indices, body)):
        for array, total in zip(arrays, totals, strict=True):
            emit(body, "store", array, ir.constant(ir.INT, copy), size, total)

    rest: list[ir.Statement] = [ir.Op((middle.index,), (base, lane), "iadd")]
    rest += [ir.Op((total,), (array, lane, size), "load") for total, array in zip(inner.outs[1:], arrays, strict=True)]
    rest += [s for s in statements if s is not inner]
    results = (emit(rest, "iadd", lane, ir.TRUE), *(middle.body.results or ())[1:])
    args = (emit(body, "isub", first, base), *middle.outs[1:], group)
    each = ir.Parallel((lane, *middle.outs[1:]), args, ir.Block(pruned(rest, results), results))
    body += copied([each], {})
    carried, header = body[-1].outs[1:], list[ir.Statement]()
    more = ir.Block(header, (emit(header, "slt", first, middle.count),))
    following = (emit(body, "iadd", first, group), *carried)
    return [*before, ir.While((first, *middle.outs[1:]), middle.starts, more, ir.Block(body, following))]


def _suits(middle: ir.Parallel, steps: list[ir.Statement], inner: ir.Parallel, lanes: Lanes) -> bool:
    """Whether the inner loop, with the `steps` that it needs, is quick, and can run before earlier iterations end."""
    if not lanes.uniform(middle.starts[0], middle.count, inner.starts[0], inner.count):
        return False
    operations = [s for s in (*steps, *inner.body.statements) if type(s) is ir.Op and s.name in _QUICK]
    arithmetic = [op for op in operations[len(steps) :] if op.outs[0].type == ir.REAL and op.name != "load"]
    if len(operations) < len(steps) + len(inner.body.statements) or len(arithmetic) > _MOST_ARITHMETIC:
        return False
    inside = walk([middle])
    # The processor does a function such as `exp` of one sum while it waits for the terms of the next.
    if any(type(s) is ir.Op and s.name in _SLOW for s in inside):
        return False
    changing = {arg for s in inside if not s.blocks and has_effect(s) for arg in s.args if arg.type == ir.REF}
    needed = {arg for op in operations for arg in op.args}.union(inner.starts)
    own = {out for s in inside for out in s.outs}
    return needed.isdisjoint([*changing, *middle.outs[1:]]) and own.isdisjoint((inner.starts[0], inner.count))


def _side_by_side(
    middle: ir.Parallel,
    steps: list[ir.Statement],
    inner: ir.Parallel,
    indices: list[ir.Operand],
    code: list[ir.Statement],
) -> list[tuple[ir.Var, ...]]:
    """Emit one inner loop for these values of the middle index, and give the totals for each."""
    differing: set[ir.Operand] = {middle.index, *inner.outs[1:]}
    for s in (*steps, *inner.body.statements):
        differing.update(() if differing.isdisjoint(s.args) else s.outs)

    def sorted_out(statements: list[ir.Statement], differs: bool) -> list[ir.Statement]:
        return [s for s in statements if (s.outs[0] in differing) is differs]

    index, results = ir.Var(ir.INT), inner.body.results or ()
    common: dict[ir.Operand, ir.Operand] = {inner.index: index}
    code += copied(sorted_out(steps, False), common)
    body = copied(sorted_out(inner.body.statements, False), common)
    totals, starts, following = [], list[ir.Operand](), list[ir.Operand]()
    for value in indices:
        totals.append(ir.fresh(ir.types_of(inner.outs[1:])))
        renamed = common | {middle.index: value} | dict(zip(inner.outs[1:], totals[-1], strict=True))
        code += copied(sorted_out(steps, True), renamed)
        body += copied(sorted_out(inner.body.statements, True), renamed)
        starts += [renamed.get(start, start) for start in inner.starts[1:]]
        following += [renamed[result] for result in results[1:]]
    outs, args = (index, *[total for some in totals for total in some]), (inner.starts[0], *starts, inner.count)
    code.append(ir.Parallel(outs, args, ir.Block(body, (common[results[0]], *following))))
    return totals
