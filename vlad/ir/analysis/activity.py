"""Activity analysis and liveness: what depends on what, as bit masks over a function's parameters or results.

A variable is *varied* if the tangent of a parameter can reach it, *useful* if the sensitivity of a result can, and
*active* if both (Hascoët and Pascual, "The Tapenade automatic differentiation tool"). It is *live* if the value of a
result, or an effect, depends on it: that includes tests and indices, which no derivative passes.

Each analysis runs once for a function, whoever calls it. A question about some of its parameters or results is then a
test of bits. A recursion starts from "nothing depends on anything", and iterates to a fixed point.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, TypeAlias, assert_never

from vlad.ir import nodes as ir
from vlad.ir.caches import Cache
from vlad.ir.partials import differentiable_arguments
from vlad.ir.traversal import callees, reachable

# Keyed by variable. `live` has statements as keys too.
Masks: TypeAlias = dict[Any, int]

# In `live` and `useful`, bit 0 stands for the function's effects, and bit i + 1 for result i.
EFFECT = 1

# Each is keyed by the analysis that gave it.
_MASKS = Cache[Masks]()


def bits(flags: Iterable[object]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


def chosen(items: Iterable[Any], mask: int) -> list[Any]:
    return [item for index, item in enumerate(items) if mask >> index & 1]


def varied(function: ir.Function) -> Masks:
    """For each variable, the parameters whose tangents can reach it."""
    return _solve(function, _varied)


def varied_results(function: ir.Function, parameters: int) -> int:
    masks = varied(function)
    return bits(masks.get(result, 0) & parameters for result in function.body.results or ())


def varied_variables(function: ir.Function, parameters: int) -> set[ir.Operand]:
    return {variable for variable, mask in varied(function).items() if mask & parameters}


def active_variables(function: ir.Function, parameters: int, results: int) -> set[ir.Operand]:
    useful = _solve(function, _useful)
    return {variable for variable in varied_variables(function, parameters) if useful.get(variable, 0) & results << 1}


def live(function: ir.Function) -> Masks:
    """For each variable and statement, the results that need it. The function's own key has its effects."""
    return _solve(function, _live)


def _gather(masks: Sequence[int], selection: int) -> int:
    """The union of the masks whose places are the bits of `selection`."""
    total = 0
    while selection:
        lowest = selection & -selection
        total |= masks[lowest.bit_length() - 1]
        selection ^= lowest
    return total


def _solve(function: ir.Function, analyse: Callable[[ir.Function], Masks]) -> Masks:
    """Analyse callees first. Where they recurse, go on until no function's parameters or results change."""
    if analyse not in _MASKS.of(function):
        group = reachable(function, skipping=lambda callee: analyse in _MASKS.of(callee))
        for member in group:
            _MASKS.of(member)[analyse] = {}
        cyclic = any(member.recursive for member in group)
        stale = set(group)
        called = {member: callees(member) for member in group} if cyclic else {}
        while stale:
            for member in group:
                if member in stale:
                    stale.remove(member)
                    before = _MASKS.of(member)[analyse]
                    after = _MASKS.of(member)[analyse] = analyse(member)
                    interface = (member, *member.parameters, *(member.body.results or ()))
                    if cyclic and any(before.get(name, 0) != after.get(name, 0) for name in interface):
                        stale.update(caller for caller in group if member in called[caller])
    return _MASKS.of(function)[analyse]


def _varied(function: ir.Function) -> Masks:
    masks: Masks = {p: 1 << index for index, p in enumerate(function.parameters) if p.type != ir.INT}
    if function.attributes.rules:
        # A rule may give any result a tangent from any argument, whatever the body does.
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
        for s in statements:
            if type(s) is ir.Op or type(s) is ir.Box or type(s) is ir.Unbox:
                mask = 0
                for arg in differentiable_arguments(s) if type(s) is ir.Op else s.args:
                    mask |= masks.get(arg, 0)
                for out in s.outs:
                    if mask and out.type != ir.INT:
                        masks[out] = mask
            elif type(s) is ir.If:
                for arm in s.blocks:
                    sweep(arm.statements)
                    flow(s.outs, arm.results)
            elif type(s) is ir.Call:
                inner = _MASKS.of(s.function)[_varied]
                given = [masks.get(arg, 0) for arg in s.args]
                for out, result in zip(s.outs, s.function.body.results or (), strict=False):
                    masks[out] = _gather(given, inner.get(result, 0))
            elif isinstance(s, ir.Loop):
                flow(s.outs, s.starts)
                sweep(s.iteration)
                while flow(s.outs, s.body.results):
                    sweep(s.iteration)
            elif type(s) is not ir.Host:
                assert_never(s)

    sweep(function.body.statements)
    return masks


def _live(function: ir.Function) -> Masks:
    return _Backward(function, _live).masks


def _useful(function: ir.Function) -> Masks:
    return _Backward(function, _useful).masks


class _Backward:
    """Liveness follows every argument, test and effect. Usefulness follows only what a derivative passes."""

    def __init__(self, function: ir.Function, analysis: Callable[[ir.Function], Masks]) -> None:
        self.analysis = analysis
        self.by_value = analysis is _live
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
        """Gives the union of its statements' masks."""
        masks = self.masks
        # A last statement that does not end must stay, since nothing was emitted to run after it.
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

    def compound(self, s: ir.Box | ir.Unbox | ir.If | ir.Loop | ir.Call | ir.Host, mask: int) -> int:
        masks = self.masks
        wanted = [masks.get(out, 0) for out in s.outs]
        mask = reduce(or_, wanted, mask)
        if type(s) is ir.If:
            for arm in s.blocks:
                self.flow(arm.results, wanted)
                mask |= self.sweep(arm)
            if self.by_value:
                self.flow(s.args, [mask])
        elif type(s) is ir.Call:
            inner = _MASKS.of(s.function)[self.analysis]
            wanted.insert(0, EFFECT)
            mask |= inner.get(s.function, 0)
            through = [_gather(wanted, inner.get(p, 0)) for p in s.function.parameters]
            attributes = s.function.attributes
            needs_all = attributes.rules or attributes.gradient or (attributes.sealed and self.by_value)
            self.flow(s.args, [mask] * len(through) if needs_all else through)
        elif type(s) is ir.Host:
            mask = mask | EFFECT if self.by_value else 0
            self.flow(s.args, [mask] * len(s.args))
        elif type(s) is ir.Box or type(s) is ir.Unbox:
            self.flow(s.args, [mask] * len(s.args))
        elif isinstance(s, ir.Loop):
            mask = self.loop(s.sequential(), mask)
        else:
            assert_never(s)
        return mask

    def loop(self, loop: ir.While, mask: int) -> int:
        test = loop.header.results or ()
        if self.by_value and type(test[0]) is ir.Const and test[0].value:
            mask |= EFFECT
        swept = False
        while True:
            # The header goes first, since it is short, and what it needs of the body is then known before that is
            # swept.
            mask |= reduce(or_, [self.masks.get(out, 0) for out in loop.outs], 0)
            self.flow(test if self.by_value else (), [mask])
            tested, mask = mask, mask | self.sweep(loop.header)
            wanted = [self.masks.get(out, 0) for out in loop.outs]
            if self.flow(loop.body.results, wanted) or not swept:
                mask, swept = mask | self.sweep(loop.body), True
            elif tested == reduce(or_, wanted, mask):
                self.flow(loop.args, wanted)
                return mask
