"""Tabulation: keeps a value from inside a parallel nest in an array, for another nest to read and not compute again.

`ad.saving` does that for the adjoint of a loop, and `passes.tabulate_invariants` for a loop around it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.analysis.costs import iterations_of, scalar_cost
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins
from vlad.ir.traversal import free_variables, walk

# In cycles, without lanes. A division is cheaper than this, and `exp` is dearer.
_WORTH_SAVING = 20
# So many values may be saved whatever the loop's data.
_ALWAYS_ROOM = 512

# The loops around a place, outermost first.
Nest: TypeAlias = tuple[ir.Parallel, ...]


def spine(statements: Sequence[ir.Statement], nest: Nest = ()) -> Iterator[tuple[ir.Statement, Nest]]:
    """The statements that are inside nothing but parallel loops, each after those inside it."""
    for s in statements:
        if type(s) is ir.Parallel:
            yield from spine(s.body.statements, (*nest, s))
        yield s, nest


class Table(NamedTuple):
    """The array that holds a value for each iteration of its nest."""

    value: ir.Var
    nest: Nest
    array: ir.Var  # as it is after the loop
    size: ir.Operand


def _position(code: Builder, nest: Nest) -> ir.Operand:
    """That of this iteration among all."""
    position: ir.Operand = nest[0].index
    for loop in nest[1:]:
        position = code.op("index", position, loop.count, loop.index)
    return position


def indices_of(position: ir.Operand, makers: dict[ir.Operand, ir.Op]) -> list[ir.Operand]:
    """Those of each axis."""
    op = makers.get(position)
    return [*indices_of(op.args[0], makers), op.args[2]] if op and op.name == "index" else [position]


def tabulable(primal: ir.Parallel, repeats: bool) -> Iterator[tuple[ir.Var, Nest]]:
    """The reals that there is room for, since the nest has data for each of their iterations."""
    statements = walk([primal])
    inside: set[ir.Operand] = {out for s in statements for out in s.outs}
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in statements if type(op) is ir.Op}
    origins = Origins(primal.body.statements)
    # An array from outside shows that there is room only if it is not to be kept again for each step of a loop.
    accesses = [
        op
        for op in makers.values()
        if (op.name == "init" and origins.of(op.args[0]) in primal.outs)
        or (op.name == "load" and not repeats and op.args[0] not in inside)
    ]
    axes = [set(indices_of(op.args[1], makers)) for op in accesses]
    for s, nest in spine([primal]):
        constant = 1
        for loop in nest:
            constant *= loop.count.value if type(loop.count) is ir.Const else _ALWAYS_ROOM + 1
        has_room = constant <= _ALWAYS_ROOM or any(each.issuperset([loop.index for loop in nest]) for each in axes)
        # A total so far depends on the order of the iterations.
        is_total = bool(nest) and any(x in nest[-1].outs[1:] for x in s.args if x.type == ir.REAL)
        if nest and has_room and not is_total and inside.isdisjoint([loop.count for loop in nest]):
            yield from [(out, nest) for out in s.outs if out.type == ir.REAL]


def worth_tabulating(reader: Sequence[ir.Statement], available: set[ir.Operand]) -> list[ir.Operand]:
    """Those of the `available` values that the rest of the `reader` reads, and that take long to compute."""
    inside = [s for s, nest in spine(reader) if nest]
    makers: dict[ir.Operand, ir.Statement] = {out: s for s in inside for out in s.outs}
    # Back from the results, as far as the first available value.
    read: set[ir.Operand] = set()
    pending: list[ir.Operand] = [x for s in reader for block in s.blocks for x in block.results or ()]
    while pending:
        if (x := pending.pop()) not in read:
            read.add(x)
            if x not in available and (s := makers.get(x)):
                pending += _sources(s, x) if type(s) is ir.Parallel else free_variables([s])
    costs: dict[ir.Operand, float] = {}
    chosen: list[ir.Operand] = []
    for s in inside:
        cost = _cost(s) + max([costs.get(x, 0) for x in free_variables([s])], default=0)
        worth = [out for out in s.outs if out in available and out in read and cost >= _WORTH_SAVING]
        costs |= dict.fromkeys(set(s.outs).difference(worth, s.outs[:1] if type(s) is ir.Parallel else ()), cost)
        chosen += worth
    return chosen


def _sources(loop: ir.Parallel, out: ir.Operand) -> list[ir.Operand]:
    each = zip(loop.outs, loop.starts, loop.body.results or (), strict=False)
    return [x for own, *sources in each if own is out for x in sources]


def is_costly(loop: ir.Parallel) -> bool:
    """Whether an iteration takes too long to be worth running twice."""
    return sum(map(_cost, loop.iteration)) >= _WORTH_SAVING


def _cost(s: ir.Statement) -> float:
    return scalar_cost([s], lambda loop: iterations_of(loop) * sum(map(_cost, loop.iteration)))


def storing(
    loop: ir.Parallel, around: Nest | None, saved: Sequence[Table], starts: Sequence[ir.Operand], outs: Sequence[ir.Var]
) -> ir.Parallel:
    """The loop, also carrying an array for each of these. With no `around`, it is outside their nests."""
    code, nest, arrays = Builder(), () if around is None else (*around, loop), list[ir.Operand](outs)
    for s in loop.body.statements:
        places = [place for place, each in enumerate(saved) if s in each.nest]
        if type(s) is ir.Parallel and places:
            inner = ir.fresh([ir.REF] * len(places))
            s = storing(s, nest, [saved[place] for place in places], [arrays[place] for place in places], inner)
            for place, array in zip(places, inner, strict=True):
                arrays[place] = array
        code.statements.append(s)
    for place, each in enumerate(saved):
        if each.nest == nest:
            arrays[place] = code.op("init", arrays[place], _position(code, nest), each.size, each.value)
    body = ir.Block(code.statements, (*(loop.body.results or ()), *arrays))
    return ir.Parallel((*loop.outs, *outs), (*loop.starts, *starts, loop.count), body)


def loading(statements: Sequence[ir.Statement], nest: Nest, loads: dict[ir.Operand, Table]) -> list[ir.Statement]:
    """Each of these values is defined a second time, which hides the first. That is then dead."""
    code = Builder()
    for s in statements:
        if type(s) is ir.Parallel:
            s = ir.Parallel(s.outs, s.args, ir.Block(loading(s.body.statements, (*nest, s), loads), s.body.results))
        code.statements.append(s)
        for out in s.outs:
            if each := loads.get(out):
                position = _position(code, nest[: len(each.nest)])
                code.statements.append(ir.Op((out,), (each.array, position, each.size), "load"))
    return code.statements
