"""Reverse mode through a sequential loop that few reals go into: it carries slopes forward, and keeps no tape.

    y = loop(p)      becomes      save: y, s = loop(p), with s = ∂y/∂p by forward mode;      back: p̄ += s · ȳ

The loop's Jacobian is all that is saved, so there is no backward loop, and SIMD lanes may leave at different times.
Only plain derivatives do this, since it changes the order of the products, and only where no custom rule is passed.

A slope that overflows is not finite, so the code deoptimises. One that underflows is lost in silence, which matters if
something vast multiplies it later. So a sensitivity is made NaN where it is so small, beside the greatest factor that
can have come after an underflow, that it may have lost digits. Within the loop, one more direction measures that
factor: it gains 1 at each iteration. It is left out where every input is read afresh by each iteration.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.ad.inlining import can_inline_whole, inlined_whole
from vlad.ir.ad.vector_forward import Directions
from vlad.ir.analysis.activity import active_variables, bits, chosen, varied_results, varied_variables
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.ops import Trait, Work, having
from vlad.ir.partials import as_operand, differentiable_arguments
from vlad.ir.rewriter import inline
from vlad.ir.traversal import defined, free_variables, needed_for, reachable, walk

_BOOLEAN = having(Trait.BOOLEAN)

_MOST_INPUTS = 8
# Work is counted in steps of the chain rule, each a product and a sum. All the directions together may take so many
# times the steps of a backward loop, which also has its tape to write and read. In a parallel loop a tape is a vector
# for each real or, if the iterations' loops end at different times, keeps them out of the lanes.
_ALONE, _IN_PARALLEL, _IN_PARALLEL_UNEVENLY = 2, 3, 8
# While an iteration waits for one of these, so many steps are free.
_FREE_STEPS = dict.fromkeys(having(Work.DIVISION), 8) | dict.fromkeys(having(Work.VECTOR_MATH, Work.LIBM), 40)
_LEAST_FOR_LANES = 64
_INNER_ITERATIONS = 16
_MOST_STEPS_WRITTEN = 3000

# An underflow is an error of 1e-323, which a slope of 1e-305 or more does not feel.
_UNDERFLOW_MARGIN = 1e305
# With no greater factor after it, all that can be lost is below 1e-293. Each slope that decays to 0 is such a loss.
_HARMLESS_FACTOR = 1e30


class LoopSlopes(NamedTuple):
    """`statements` stand for the loop. `slopes` has, for each input, the slope of each variable that depends on it."""

    statements: list[ir.Statement]
    slopes: dict[ir.Var, dict[ir.Var, ir.Operand]]
    growth: dict[ir.Var, ir.Operand]

    def pulled_back(self, code: Builder, changes: dict[ir.Var, ir.Operand]) -> Iterator[tuple[ir.Var, ir.Operand]]:
        """Each input, with its share of the sensitivities of the loop's variables."""

        def op(name: str, *args: ir.Operand | float) -> ir.Operand:
            return code.op(name, *map(as_operand, args))

        def total(terms: Iterable[ir.Operand]) -> ir.Operand:
            return reduce(partial(code.op, "d+"), terms, as_operand(0.0))

        def one_more(x: ir.Operand) -> ir.Operand:
            return op("+", op("abs", x), 1.0)

        factor = total(
            [op("*", op("abs", change), one_more(self.growth.get(y, ir.ZERO))) for y, change in changes.items()]
        )
        for x, slopes in self.slopes.items():
            share = total([op("d*", slopes[y], change) for y, change in changes.items() if y in slopes])
            is_clear = op(">=", op("*", op("abs", share), _UNDERFLOW_MARGIN), factor)
            # What made a vast input may have a slope as vast.
            is_harmless = op("<=", op("*", factor, one_more(x)), _HARMLESS_FACTOR)
            yield x, op("d*", share, op("select", op("or", is_clear, is_harmless), 1.0, math.nan))


def loop_slopes(
    loop: ir.While, active: Collection[ir.Operand], wanted: Collection[ir.Var], in_parallel: bool, may_fail: bool
) -> LoopSlopes | None:
    """None if a tape is better, or is needed. `wanted` are the loop's variables that have a sensitivity."""
    free, visible = list(free_variables([loop])), defined([loop])
    inputs = [x for x in free if x in active]
    if not 0 < len(inputs) <= _MOST_INPUTS or ir.REF in ir.types_of((*inputs, *wanted)):
        return None
    # Its last parameter is for `_add_to_each_iteration`.
    function = _alone(loop, (*free, ir.Var(ir.REAL)), visible)
    if function is None:
        return None
    seeded, masks = bits(y in wanted for y in visible), {x: 1 << free.index(x) for x in inputs}
    masks = {x: mask for x, mask in masks.items() if varied_results(function, mask) & seeded}
    every = sum(masks.values())
    if not every or ir.REF in ir.types_of(varied_variables(function, every)):
        return None
    moving = active_variables(function, every, seeded)
    directions = [active_variables(function, mask, seeded) for mask in masks.values()]
    may_decay = not masks.keys().isdisjoint(loop.starts)
    work = _work_if_it_pays(function, moving, directions + [moving] * may_decay, in_parallel)
    if work is None:
        return None

    function = _add_to_each_iteration(function, moving) if may_decay else function
    passed, code = [*masks.values(), *[1 << len(free)] * may_decay], Builder()
    args: list[ir.Operand] = [*free, MINUS_ZERO, *[ir.ONE] * len(passed)]
    in_lanes = not in_parallel and work >= _LEAST_FOR_LANES and _in_lanes(code, function, passed, args, may_fail)
    found = iter(in_lanes or inline(code, ir.Call((), (), forward(function, *passed)), args))
    code.statements += [ir.Op((y,), (next(found),), "copy") for y in visible]
    slopes = [{y: next(found) for y in chosen(visible, varied_results(function, mask))} for mask in passed]
    return LoopSlopes(code.statements, dict(zip(masks, slopes, strict=False)), slopes[-1] if may_decay else {})


def _alone(loop: ir.While, parameters: tuple[ir.Var, ...], results: Sequence[ir.Var]) -> ir.Function | None:
    """A function of a copy of the loop, with no calls, if that can be had."""
    function = ir.Function("slopes", parameters, ir.types_of(results)).finish(ir.Block([loop], tuple(results)))
    if not can_inline_whole(function) or any(f.attributes.steers_derivatives for f in reachable(function)):
        return None
    code = Builder()
    try:
        body = ir.Block(code.statements, tuple(inlined_whole(code, function, parameters)))
    except Unreachable:
        return None
    return ir.Function(function.name, parameters, function.result_types).finish(body)


def _in_lanes(
    code: Builder, function: ir.Function, masks: Sequence[int], args: Sequence[ir.Operand], may_fail: bool
) -> list[ir.Operand] | None:
    """Emit what does as `forward` does, with a direction in each lane, if that suits. Only reals come out of lanes."""
    results, inner = function.body.results or (), Builder()
    # Counters, tags and truth values are exact as reals. What else a header computes may not be.
    wide = [s.outs[0] for s in walk(function.body.statements) if type(s) is ir.Op and s.name not in _BOOLEAN]
    if ir.REF in ir.types_of(results) or ir.INT in ir.types_of(set(results).intersection(wide)):
        return None
    reals = tuple([inner.op("signed_to_real", y) if y.type == ir.INT else y for y in results])
    of_reals = ir.Function(function.name, function.parameters, ir.types_of(reals))
    of_reals.finish(ir.Block([*function.body.statements, *inner.statements], reals))
    if not (directions := Directions(may_fail)).suit_lanes(of_reals, masks):
        return None
    found = list(directions.call(code, of_reals, masks, args, ()))
    for place, y in enumerate(results):
        found[place] = code.op("to_int", found[place]) if y.type == ir.INT else found[place]
    return found


def _work_if_it_pays(
    function: ir.Function, moving: set[ir.Operand], directions: Sequence[set[ir.Operand]], in_parallel: bool
) -> float | None:
    """That of all the directions, in one iteration."""
    weighted = list(_weighted_ops(function.body.statements, 1 / _INNER_ITERATIONS))

    def steps(active: set[ir.Operand]) -> list[int]:
        return [sum(x in active for x in differentiable_arguments(op)) * (op.outs[0] in active) for op, _ in weighted]

    def work(counts: Iterable[int]) -> float:
        return sum(count * weight for count, (_, weight) in zip(counts, weighted, strict=True))

    ahead = [sum(counts) for counts in zip(*map(steps, directions), strict=True)]
    free = work([_FREE_STEPS.get(op.name, 0) for op, _ in weighted])
    times = _ALONE if not in_parallel else _IN_PARALLEL_UNEVENLY if _ends_by(function, moving) else _IN_PARALLEL
    pays = sum(ahead) <= _MOST_STEPS_WRITTEN and work(ahead) <= times * work(steps(moving)) + free
    return work(ahead) if pays else None


def _weighted_ops(statements: Sequence[ir.Statement], weight: float) -> Iterator[tuple[ir.Op, float]]:
    for s in statements:
        if type(s) is ir.Op:
            yield s, weight
        for block in s.blocks:
            yield from _weighted_ops(block.statements, weight * (_INNER_ITERATIONS if isinstance(s, ir.Loop) else 1))


def _ends_by(function: ir.Function, moving: set[ir.Operand]) -> bool:
    """Whether the test of some loop reads one of these reals, and so is no mere count."""
    headers = [s.header for s in walk(function.body.statements) if type(s) is ir.While]
    tests = [s for header in headers for s in walk(needed_for(header.statements, header.results or ()))]
    return any(type(s) is ir.Op and s.outs[0].type == ir.INT and not moving.isdisjoint(s.args) for s in tests)


def _add_to_each_iteration(function: ir.Function, moving: set[ir.Operand]) -> ir.Function:
    """Add the last parameter to these carried reals. It will be −0.0, so only its tangent is left. This spoils the old
    function."""
    for loop in walk(function.body.statements):
        if type(loop) is ir.While and loop.body.results is not None:
            following = list(loop.body.results)
            for place in [place for place, carried in enumerate(loop.outs) if carried in moving]:
                total = ir.Var(ir.REAL)
                loop.body.statements.append(ir.Op((total,), (following[place], function.parameters[-1]), "+"))
                following[place] = total
            loop.body.results = tuple(following)
    return ir.Function(function.name, function.parameters, function.result_types).finish(function.body)
