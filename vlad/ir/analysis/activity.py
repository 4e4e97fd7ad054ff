"""What depends on what, as bit masks over a function's parameters or results.

Each analysis runs once for a function, whoever calls it; a question about some of its parameters or
results is then a test of bits. Recursion starts from "nothing depends" and iterates until that holds still.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.partials import differentiable_arguments
from vlad.ir.traversal import callees, reachable

# Keyed by variable; `needs` has statements as keys too.
Masks: TypeAlias = dict[Any, int]

# In `needs`, bit 0 stands for the function's effects, and bit i + 1 for result i.
EFFECT = 1


def bits(flags: Iterable[object]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


def chosen(items: Iterable[Any], mask: int) -> list[Any]:
    return [item for index, item in enumerate(items) if mask >> index & 1]


def _gather(masks: Sequence[int], selection: int) -> int:
    total = 0
    while selection:
        lowest = selection & -selection
        total |= masks[lowest.bit_length() - 1]
        selection ^= lowest
    return total


def _solve(function: ir.Function, key: str, analyse: Callable[[ir.Function], Masks]) -> Masks:
    if key not in function.memo:
        group = reachable(function, skipping=key)
        for member in group:
            member.memo[key] = {}
        cyclic = any(member.recursive for member in group)
        stale = set(group)
        called = {member: callees(member) for member in group} if cyclic else {}
        while stale:
            for member in group:
                if member in stale:
                    stale.remove(member)
                    before = member.memo[key]
                    after = member.memo[key] = analyse(member)
                    interface = (member, *member.parameters, *(member.body.results or ()))
                    if cyclic and any(before.get(name, 0) != after.get(name, 0) for name in interface):
                        stale.update(caller for caller in group if member in called[caller])
    masks: Masks = function.memo[key]
    return masks


def sources(function: ir.Function) -> Masks:
    """For each variable, the parameters whose tangents can reach it."""
    return _solve(function, "sources", _sources)


def varied_results(function: ir.Function, parameters: int) -> int:
    masks = sources(function)
    return bits(masks.get(result, 0) & parameters for result in function.body.results or ())


def _sources(function: ir.Function) -> Masks:
    masks: Masks = {p: 1 << index for index, p in enumerate(function.parameters) if p.type != ir.INT}
    if function.rules:
        every = sum(masks.values())
        return masks | {result: every for result in function.body.results or () if result.type != ir.INT}

    def flow(targets: Sequence[ir.Var], operands: Sequence[ir.Operand] | None) -> bool:
        grew = False
        for target, operand in zip(targets, operands or (), strict=False):
            if masks.get(operand, 0) & ~masks.get(target, 0):
                masks[target] = masks.get(target, 0) | masks[operand]
                grew = True
        return grew

    def sweep(statements: Sequence[ir.Statement]) -> None:
        for statement in statements:
            if type(statement) is ir.If:
                for arm in statement.yes, statement.no:
                    sweep(arm.statements)
                    flow(statement.outs, arm.results)
            elif type(statement) is ir.Loop:
                flow(statement.outs, statement.args)
                while True:
                    sweep(statement.header.statements)
                    sweep(statement.body.statements)
                    if not flow(statement.outs, statement.body.results):
                        break
            elif type(statement) is ir.Call:
                inner = statement.function.memo["sources"]
                given = [masks.get(arg, 0) for arg in statement.args]
                for out, result in zip(statement.outs, statement.function.body.results or (), strict=False):
                    masks[out] = _gather(given, inner.get(result, 0))
            elif type(statement) is not ir.Host:
                mask = 0
                for arg in differentiable_arguments(statement) if type(statement) is ir.Op else statement.args:
                    mask |= masks.get(arg, 0)
                for out in statement.outs:
                    if mask and out.type != ir.INT:
                        masks[out] = mask

    sweep(function.body.statements)
    return masks


def needs(function: ir.Function) -> Masks:
    """For each variable and statement, the results that need it. The function's own key has its effects."""
    return _solve(function, "needs", lambda member: _Backward(member, "needs").masks)


def sinks(function: ir.Function) -> Masks:
    """For each variable, the results whose sensitivities can reach it, numbered as in `needs`."""
    return _solve(function, "sinks", lambda member: _Backward(member, "sinks").masks)


class _Backward:
    def __init__(self, function: ir.Function, key: str) -> None:
        self.key = key
        self.by_value = key == "needs"
        self.masks: Masks = {}
        results = function.body.results or ()
        self.flow(results, [2 << index for index in range(len(results))])
        self.masks[function] = self.sweep(function.body) & EFFECT

    def flow(self, operands: Sequence[ir.Operand] | None, wanted: Sequence[int]) -> bool:
        masks = self.masks
        grew = False
        for operand, mask in zip(operands or (), wanted, strict=False):
            if type(operand) is ir.Var and mask & ~masks.get(operand, 0):
                masks[operand] = masks.get(operand, 0) | mask
                grew = True
        return grew

    def sweep(self, block: ir.Block) -> int:
        masks = self.masks
        # What does not end must stay, since nothing was emitted to run after it.
        whole = endless = EFFECT if block.results is None and self.by_value else 0
        for statement in reversed(block.statements):
            if type(statement) is ir.Op:
                mask = masks.get(statement.outs[0], 0)
                if mask:
                    for arg in statement.args if self.by_value else differentiable_arguments(statement):
                        masks[arg] = masks.get(arg, 0) | mask
            else:
                mask = self.compound(statement, endless)
            endless = 0
            masks[statement] = mask
            whole |= mask
        return whole

    def compound(self, statement: ir.Statement, mask: int) -> int:
        masks = self.masks
        wanted = [masks.get(out, 0) for out in statement.outs]
        mask = reduce(or_, wanted, mask)
        if type(statement) is ir.If:
            for arm in statement.yes, statement.no:
                self.flow(arm.results, wanted)
                mask |= self.sweep(arm)
            if self.by_value:
                self.flow(statement.args, [mask])
        elif type(statement) is ir.Loop:
            mask = self.loop(statement, mask)
        elif type(statement) is ir.Call:
            inner = statement.function.memo[self.key]
            wanted.insert(0, EFFECT)
            mask |= inner.get(statement.function, 0)
            through = [_gather(wanted, inner.get(p, 0)) for p in statement.function.parameters]
            self.flow(statement.args, [mask] * len(through) if statement.function.rules else through)
        elif type(statement) is ir.Host:
            mask = mask | EFFECT if self.by_value else 0
            self.flow(statement.args, [mask] * len(statement.args))
        else:
            self.flow(statement.args, [mask] * len(statement.args))
        return mask

    def loop(self, loop: ir.Loop, mask: int) -> int:
        test = loop.header.results or ()
        if self.by_value and type(test[0]) is ir.Const and test[0].value:
            mask |= EFFECT
        swept = False
        while True:
            # The head is short, and what it needs of the step is known before that is swept.
            mask |= reduce(or_, [self.masks.get(out, 0) for out in loop.outs], 0)
            self.flow(test if self.by_value else (), [mask])
            tested, mask = mask, mask | self.sweep(loop.header)
            wanted = [self.masks.get(out, 0) for out in loop.outs]
            if self.flow(loop.body.results, wanted) or not swept:
                mask, swept = mask | self.sweep(loop.body), True
            elif tested == reduce(or_, wanted, mask):
                self.flow(loop.args, wanted)
                return mask
