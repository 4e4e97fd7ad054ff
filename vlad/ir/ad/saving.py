"""Saves what is costly in a parallel loop, so that its adjoint need not compute that again.

    primal    parallel i: y[i] = exp (w · x[i])             adjoint    parallel i: ... exp (w · x[i]) × ȳ[i] ...
    becomes   the same                                                 parallel i: ... y[i] × ȳ[i] ...

Value numbering finds what the adjoint computes that the primal has already. What is cheap is still computed again, and
the rest goes in an array with an element for each iteration, unless the primal writes such an array anyway. Nothing is
saved for more iterations than the loop has data for, so memory grows by a constant factor at most.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.costs import iterations_of, scalar_cost
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, volume
from vlad.ir.traversal import free_variables, walk

# In cycles, without lanes. A division is cheaper than this, and `exp` is dearer.
_WORTH_SAVING = 20
# So many values may be saved whatever the loop's data.
_ALWAYS_ROOM = 512

# The loops around a place, outermost first.
_Nest: TypeAlias = tuple[ir.Parallel, ...]


class Demand:
    """The primal's values that must be computed, as far back as the backward sweep has come."""

    def __init__(self, wanted: Iterable[ir.Operand], slopes: Sequence[ir.Statement]) -> None:
        self._slopes: dict[ir.Operand, ir.Statement] = {out: s for s in slopes for out in s.outs}
        self._wanted: set[ir.Operand] = set()
        self._seen = 0
        self._add(wanted)

    def _add(self, operands: Iterable[ir.Operand]) -> None:
        pending = list(operands)
        while pending:
            if (x := pending.pop()) not in self._wanted:
                self._wanted.add(x)
                pending += self._slopes[x].args if x in self._slopes else ()

    def reaches(self, s: ir.Statement, backward: Sequence[ir.Statement]) -> bool:
        """Whether the next statement of the sweep must run, given all the backward code so far."""
        self._add(free_variables(backward[self._seen :]))
        self._seen = len(backward)
        if is_wanted := not self._wanted.isdisjoint(s.outs):
            self._add(free_variables([s]))
        return is_wanted


class _Numbering:
    """Values have one number if they are the same function of the indices around them, and of what is outside."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of(self, statements: Sequence[ir.Statement]) -> dict[ir.Operand, Hashable]:
        found: dict[ir.Operand, Hashable] = {}
        self._block(statements, found, 0)
        return found

    def _block(self, statements: Sequence[ir.Statement], found: dict[ir.Operand, Hashable], depth: int) -> None:
        def number(*parts: Hashable) -> int:
            key = tuple([found.get(x, x) if isinstance(x, ir.Var) else x for x in parts])
            return self._numbers.setdefault(key, len(self._numbers))

        for s in statements:
            if type(s) is ir.Op:
                found[s.outs[0]] = number(s.name, *s.args)
            elif type(s) is ir.If:
                for arm in s.blocks:
                    self._block(arm.statements, found, depth)
                for out, yes, no in zip(s.outs, s.yes.results or (), s.no.results or (), strict=False):
                    found[out] = number("if", *s.args, yes, no)
            elif type(s) is ir.Parallel:
                # No iteration reads what its loop carries, so each result depends on its own updates alone.
                found |= {out: number("carried", depth, s.count) for out in s.outs[1:]}
                found[s.index] = number("index", depth, s.count)
                self._block(s.body.statements, found, depth + 1)
                for out, start, new in list(zip(s.outs, s.starts, s.body.results or (), strict=False))[1:]:
                    found[out] = number("loop", depth, s.count, start, new)


def _spine(statements: Sequence[ir.Statement], nest: _Nest = ()) -> Iterator[tuple[ir.Statement, _Nest]]:
    """The statements that are inside nothing but parallel loops, each after those inside it."""
    for s in statements:
        if type(s) is ir.Parallel:
            yield from _spine(s.body.statements, (*nest, s))
        yield s, nest


class _Saved(NamedTuple):
    value: ir.Var
    nest: _Nest
    array: ir.Var  # as it is after the loop
    size: ir.Operand


def with_saving(
    primal: ir.Parallel, adjoint: list[ir.Statement], repeats: bool
) -> tuple[list[ir.Statement], list[ir.Statement]]:
    """The new code of both. If a sequential loop `repeats` them, all that is saved stays on its tape."""
    numbering = _Numbering()
    ours, theirs = numbering.of([primal]), numbering.of(adjoint)
    known = {ours[value]: (value, nest) for value, nest in _savable(primal, repeats) if value in ours}
    outputs = _outputs(primal)
    code, saved = Builder(), dict[Hashable, _Saved]()
    for value in _worth_saving(adjoint, {x for x, number in theirs.items() if number in known}):
        original, nest = known[theirs[value]]
        array, size = outputs.get(original) or (ir.Var(ir.REF), volume(code, [loop.count for loop in nest]))
        saved.setdefault(theirs[value], _Saved(original, nest, array, size))
    if not saved:
        return [primal], adjoint
    new = [each for each in saved.values() if each.value not in outputs]
    starts = [code.op("alloc", each.size) for each in new]
    code.append(_storing(primal, (), new, starts, [each.array for each in new]))
    loads: dict[ir.Operand, _Saved] = {}
    for s, nest in _spine(adjoint):
        for out in s.outs:
            # The loops around it must begin with those that it was saved in.
            each, indices = saved.get(theirs.get(out)), [theirs[loop.index] for loop in nest]
            if each and indices[: len(each.nest)] == [ours[loop.index] for loop in each.nest]:
                loads[out] = each
    return code.statements, _loading(adjoint, (), loads)


def _position(code: Builder, nest: _Nest) -> ir.Operand:
    """That of this iteration among all."""
    position: ir.Operand = nest[0].index
    for loop in nest[1:]:
        position = code.op("index", position, loop.count, loop.index)
    return position


def _indices(position: ir.Operand, makers: dict[ir.Operand, ir.Op]) -> list[ir.Operand]:
    """Those of each axis."""
    op = makers.get(position)
    return [*_indices(op.args[0], makers), op.args[2]] if op and op.name == "index" else [position]


def _savable(primal: ir.Parallel, repeats: bool) -> Iterator[tuple[ir.Var, _Nest]]:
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
    axes = [set(_indices(op.args[1], makers)) for op in accesses]
    for s, nest in _spine([primal]):
        constant = 1
        for loop in nest:
            constant *= loop.count.value if type(loop.count) is ir.Const else _ALWAYS_ROOM + 1
        has_room = constant <= _ALWAYS_ROOM or any(each.issuperset([loop.index for loop in nest]) for each in axes)
        # A total so far depends on the order of the iterations.
        is_total = bool(nest) and any(x in nest[-1].outs[1:] for x in s.args if x.type == ir.REAL)
        if nest and has_room and not is_total and inside.isdisjoint([loop.count for loop in nest]):
            yield from [(out, nest) for out in s.outs if out.type == ir.REAL]


def _outputs(primal: ir.Parallel) -> dict[ir.Operand, tuple[ir.Var, ir.Operand]]:
    """The arrays that the loop gives, each with its size, by the value that fills it just as a saved one would."""
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in walk([primal]) if type(op) is ir.Op}
    origins, found = Origins(primal.body.statements), dict[ir.Operand, tuple[ir.Var, ir.Operand]]()
    updates = defaultdict[ir.Operand, list[ir.Op]](list)
    for update in makers.values():
        if update.name in ops.UPDATES:
            updates[origins.of(update.args[0])].append(update)
    for op, nest in _spine([primal]):
        if type(op) is ir.Op and op.name == "init" and updates[array := origins.of(op.args[0])] == [op]:
            lengths, position = list[ir.Operand](), op.args[1]
            while (step := makers.get(position)) and step.name == "index":
                position, length, _ = step.args
                lengths.insert(0, length)
            is_whole = _indices(op.args[1], makers) == [loop.index for loop in nest]
            is_own = any(op.args[3] in s.outs for s in nest[-1].body.statements) and op.args[2] not in makers
            if is_whole and is_own and lengths == [loop.count for loop in nest[1:]] and array in primal.outs:
                found[op.args[3]] = primal.outs[primal.outs.index(array)], op.args[2]
    return found


def _worth_saving(adjoint: Sequence[ir.Statement], available: set[ir.Operand]) -> list[ir.Operand]:
    """Those of the `available` values that the rest of the adjoint reads, and that take long to compute."""
    spine = [s for s, nest in _spine(adjoint) if nest]
    makers: dict[ir.Operand, ir.Statement] = {out: s for s in spine for out in s.outs}
    # Back from the results, as far as the first available value.
    read: set[ir.Operand] = set()
    pending: list[ir.Operand] = [x for s in adjoint for block in s.blocks for x in block.results or ()]
    while pending:
        if (x := pending.pop()) not in read:
            read.add(x)
            if x not in available and (s := makers.get(x)):
                pending += _sources(s, x) if type(s) is ir.Parallel else free_variables([s])
    costs: dict[ir.Operand, float] = {}
    chosen: list[ir.Operand] = []
    for s in spine:
        if outs := available.intersection(s.outs):
            cost = _cost(s) + max([costs.get(x, 0) for x in free_variables([s])], default=0)
            worth = [out for out in s.outs if out in outs and out in read and cost >= _WORTH_SAVING]
            costs |= dict.fromkeys(outs.difference(worth), cost)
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


def _storing(
    loop: ir.Parallel, around: _Nest, saved: Sequence[_Saved], starts: Sequence[ir.Operand], outs: Sequence[ir.Var]
) -> ir.Parallel:
    """The loop, also carrying an array for each of these."""
    code, nest, arrays = Builder(), (*around, loop), list[ir.Operand](outs)
    for s in loop.body.statements:
        places = [place for place, each in enumerate(saved) if s in each.nest]
        if type(s) is ir.Parallel and places:
            inner = ir.fresh([ir.REF] * len(places))
            s = _storing(s, nest, [saved[place] for place in places], [arrays[place] for place in places], inner)
            for place, array in zip(places, inner, strict=True):
                arrays[place] = array
        code.statements.append(s)
    for place, each in enumerate(saved):
        if each.nest == nest:
            arrays[place] = code.op("init", arrays[place], _position(code, nest), each.size, each.value)
    body = ir.Block(code.statements, (*(loop.body.results or ()), *arrays))
    return ir.Parallel((*loop.outs, *outs), (*loop.starts, *starts, loop.count), body)


def _loading(statements: Sequence[ir.Statement], nest: _Nest, loads: dict[ir.Operand, _Saved]) -> list[ir.Statement]:
    """Each of these values is defined a second time, which hides the first. That is then dead."""
    code = Builder()
    for s in statements:
        if type(s) is ir.Parallel:
            s = ir.Parallel(s.outs, s.args, ir.Block(_loading(s.body.statements, (*nest, s), loads), s.body.results))
        code.statements.append(s)
        for out in s.outs:
            if each := loads.get(out):
                position = _position(code, nest[: len(each.nest)])
                code.statements.append(ir.Op((out,), (each.array, position, each.size), "load"))
    return code.statements
