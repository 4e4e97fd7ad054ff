"""Reverse mode through a sequential loop that only counts and adds up, as a sum written with a named `let` does.

    loop k = 0, s = 0:  while k < n:  next k + 1, s + f a[k]

The program's own sum keeps its order. But no term depends on the total, so the total's sensitivity is the same in every
iteration, just as in a parallel loop. So the adjoint is that of a parallel loop, and all that is saved is the count.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.parallel import may_be_parallel
from vlad.ir.traversal import reachable, walk

_SUMS = ("+", "add_term", "reduce_add")


def as_parallel(loop: ir.While, changed: Sequence[ir.Var]) -> tuple[ir.While, ir.Parallel] | None:
    """The loop with a count of its iterations, and a parallel loop of that count, which is fit only to be reversed.

    None unless each of the variables that have sensitivities, which are `changed`, is a total.
    """
    statements, following = walk([loop]), dict(zip(loop.outs, loop.body.results or (), strict=False))
    if ir.REF in ir.types_of(loop.outs) or not any(type(s) is ir.Op and s.name == "load" for s in statements):
        return None
    steps = {out: step for out, new in following.items() if (step := _counting(loop, out, new))}
    totals = [out for out in following if out not in steps]
    if not set(changed).issubset(totals) or not all(_is_total(loop, total) for total in totals):
        return None
    rules = any(f.attributes.has_ad_marker for s in statements if type(s) is ir.Call for f in reachable(s.function))
    if rules or not may_be_parallel(loop.iteration, may_fail=True):
        return None

    code, (index, count, more) = Builder(), ir.fresh([ir.INT] * 3)
    for counter, step in steps.items():
        start, stride = loop.starts[loop.outs.index(counter)], step.args[1]
        moved = (
            code.op("imul", index, stride)
            if counter.type == ir.INT
            else code.op("*", code.op("to_real", index), stride)
        )
        code.append(ir.Op((counter,), (start, moved), step.name))
    results = (code.op("iadd", index, ir.TRUE), *[following[total] for total in totals])
    starts = [loop.starts[loop.outs.index(total)] for total in totals]
    parallel = ir.Parallel(
        (index, *totals), (ir.FALSE, *starts, count), ir.Block(code.statements + loop.iteration, results)
    )
    body = ir.Block([*loop.body.statements, ir.Op((more,), (count, ir.TRUE), "iadd")], (*following.values(), more))
    return ir.While((*loop.outs, count), (*loop.starts, ir.FALSE), loop.header, body), parallel


def has_fixed_reads(loop: ir.Parallel) -> bool:
    """Whether it may read some element in the same place in every iteration."""
    moving: set[ir.Operand] = {loop.index}
    for s in walk(loop.iteration):
        if type(s) is ir.Op and not moving.isdisjoint(s.args):
            moving.update(s.outs)
        elif (type(s) is ir.Op and s.name == "load") or (type(s) is ir.Call and ir.REF in ir.types_of(s.args)):
            return True
    return False


def _counting(loop: ir.While, carried: ir.Var, following: ir.Operand) -> ir.Op | None:
    """The step of a counter. A real one must be whole, or else its steps would round."""
    operations = [op for op in loop.iteration if type(op) is ir.Op]
    step = next((op for op in operations if op.outs[0] is following and op.name in ("iadd", "+", "-")), None)
    if not step or step.args[0] is not carried or type(stride := step.args[1]) is not ir.Const:
        return None
    start = loop.starts[loop.outs.index(carried)]
    is_index = any(op.name == "is_whole" and op.args[0] is carried for op in operations)
    is_whole = carried.type == ir.INT or is_index or (type(start) is ir.Const and start.value.is_integer())
    return step if is_whole and float(stride.value).is_integer() and abs(stride.value) < 1 << 16 else None


def _is_total(loop: ir.While, total: ir.Var) -> bool:
    """Whether each iteration hands it on with something added, and does nothing else with it."""
    partial: set[ir.Operand] = {total}

    def passes(statements: Sequence[ir.Statement]) -> bool:
        return all(map(passes_through, statements))

    def joins(outs: Sequence[ir.Var], *sources: Sequence[ir.Operand] | None) -> bool:
        for out, *each in zip(outs, *[source for source in sources if source is not None], strict=True):
            if partial.issuperset(each):
                partial.add(out)
            elif not partial.isdisjoint(each):
                return False
        return True

    def passes_through(s: ir.Statement) -> bool:
        if type(s) is ir.If:
            return all(passes(arm.statements) for arm in s.blocks) and joins(s.outs, s.yes.results, s.no.results)
        if isinstance(s, ir.Loop):
            return joins(s.outs, s.starts) and passes(s.iteration) and joins(s.outs, s.starts, s.body.results)
        places = [place for place, arg in enumerate(s.args) if arg in partial]
        if not places:
            return True
        partial.update(s.outs)
        name = s.name if type(s) is ir.Op else None
        return (name in _SUMS and len(places) == 1) or (name, places) in (("-", [0]), ("select", [1, 2]))

    pairs = list(zip(loop.outs, loop.body.results or (), strict=True))
    return (
        total.type == ir.REAL
        and passes(loop.iteration)
        and all((old is total) == (new in partial) for old, new in pairs)
    )
