"""Saves what is costly in a parallel loop, so that its adjoint need not compute that again.

    primal    parallel i: y[i] = exp (w · x[i])             adjoint    parallel i: ... exp (w · x[i]) × ȳ[i] ...
    becomes   the same                                                 parallel i: ... y[i] × ȳ[i] ...

Value numbering finds what the adjoint computes that the primal has already. What is cheap is still computed again, and
the rest goes in an array with an element for each iteration, unless the primal writes such an array anyway. Nothing is
saved for more iterations than the loop has data for, so memory grows by a constant factor at most.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, volume
from vlad.ir.tabulation import Table, indices_of, loading, spine, storing, tabulable, worth_tabulating
from vlad.ir.traversal import free_variables, walk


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


def with_saving(
    primal: ir.Parallel, adjoint: list[ir.Statement], repeats: bool
) -> tuple[list[ir.Statement], list[ir.Statement]]:
    """The new code of both. If a sequential loop `repeats` them, all that is saved stays on its tape."""
    numbering = _Numbering()
    ours, theirs = numbering.of([primal]), numbering.of(adjoint)
    known = {ours[value]: (value, nest) for value, nest in tabulable(primal, repeats) if value in ours}
    outputs = _outputs(primal)
    code, saved = Builder(), dict[Hashable, Table]()
    for value in worth_tabulating(adjoint, {x for x, number in theirs.items() if number in known}):
        original, nest = known[theirs[value]]
        array, size = outputs.get(original) or (ir.Var(ir.REF), volume(code, [loop.count for loop in nest]))
        saved.setdefault(theirs[value], Table(original, nest, array, size))
    if not saved:
        return [primal], adjoint
    new = [each for each in saved.values() if each.value not in outputs]
    starts = [code.op("alloc", each.size) for each in new]
    code.append(storing(primal, (), new, starts, [each.array for each in new]))
    loads: dict[ir.Operand, Table] = {}
    for s, nest in spine(adjoint):
        for out in s.outs:
            # The loops around it must begin with those that it was saved in.
            each, indices = saved.get(theirs.get(out)), [theirs[loop.index] for loop in nest]
            if each and indices[: len(each.nest)] == [ours[loop.index] for loop in each.nest]:
                loads[out] = each
    return code.statements, loading(adjoint, (), loads)


def _outputs(primal: ir.Parallel) -> dict[ir.Operand, tuple[ir.Var, ir.Operand]]:
    """The arrays that the loop gives, each with its size, by the value that fills it just as a saved one would."""
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in walk([primal]) if type(op) is ir.Op}
    origins, found = Origins(primal.body.statements), dict[ir.Operand, tuple[ir.Var, ir.Operand]]()
    updates = defaultdict[ir.Operand, list[ir.Op]](list)
    for update in makers.values():
        if update.name in ops.UPDATES:
            updates[origins.of(update.args[0])].append(update)
    for op, nest in spine([primal]):
        if type(op) is ir.Op and op.name == "init" and updates[array := origins.of(op.args[0])] == [op]:
            lengths, position = list[ir.Operand](), op.args[1]
            while (step := makers.get(position)) and step.name == "index":
                position, length, _ = step.args
                lengths.insert(0, length)
            is_whole = indices_of(op.args[1], makers) == [loop.index for loop in nest]
            is_own = any(op.args[3] in s.outs for s in nest[-1].body.statements) and op.args[2] not in makers
            if is_whole and is_own and lengths == [loop.count for loop in nest[1:]] and array in primal.outs:
                found[op.args[3]] = primal.outs[primal.outs.index(array)], op.args[2]
    return found
