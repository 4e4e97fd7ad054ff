"""Gets the primal's values to the backward code: as results, in a box, on a tape, or by computing them again.

The backward block names the primal's own variables. Each function here puts statements in front of it that define
those names anew; `rewriter.renamed_body` then tells the two definitions apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import defined, free_variables, needed_for

# More residuals than this travel in a box, so that each level of calls or branches copies one pointer.
MOST_UNBOXED = 32

# A box with this many wanted fields is saved by its ref, and read again.
_FEWEST_REREAD = 2

_CHEAPER_THAN_SAVING = ops.having(ops.Trait.RECOMPUTED)
_ON_INDICES = ops.having(ops.Trait.INDEX_ARITHMETIC)


def _to_save(
    forward: Sequence[ir.Statement], local: Sequence[ir.Var], backward: ir.Block, recompute: bool
) -> tuple[ir.Var, ...]:
    """Those of `local` that must be saved for `backward`, once it recomputes what it cheaply can."""
    free = free_variables(backward.statements, backward.results)
    needed = {variable: None for variable in local if variable in free}
    indices = _indices_again(forward, local, needed)
    backward.statements[:0] = indices
    if recompute:
        reread = [s for s in forward if type(s) is ir.Unbox and sum(out in needed for out in s.outs) >= _FEWEST_REREAD]
        inner = set(local)
        for unbox in reversed(reread):
            for out in unbox.outs:
                needed.pop(out, None)
            needed |= {ref: None for ref in unbox.args if type(ref) is ir.Var and ref in inner}
        read = {out for unbox in reread for out in unbox.outs}
        missing = inner - set(needed) - read
        again: list[ir.Statement] = [
            statement
            for statement in forward
            if type(statement) is ir.Op
            and statement.name in _CHEAPER_THAN_SAVING
            and statement.outs[0] in needed
            and missing.isdisjoint(statement.args)
        ]
        for statement in again:
            del needed[statement.outs[0]]
        backward.statements[:0] = [*reread, *again]
    return tuple(needed)


def _indices_again(
    forward: Sequence[ir.Statement], local: Sequence[ir.Var], needed: dict[ir.Var, None]
) -> list[ir.Statement]:
    """Index arithmetic on what is at hand anyway. Its results are taken out of `needed`."""
    missing = set(local).difference(needed)
    steps: list[ir.Statement] = []
    for op in forward:
        if type(op) is ir.Op and op.name in _ON_INDICES and missing.isdisjoint(op.args):
            steps.append(op)
            missing.discard(op.outs[0])
    steps = needed_for(steps, needed)
    for step in steps:
        needed.pop(step.outs[0], None)
    return steps


def hand_over(
    forward: list[ir.Statement],
    local: Sequence[ir.Var],
    backward: ir.Block,
    boxed: bool = False,
    recompute: bool = False,
) -> tuple[ir.Var, ...]:
    """The variables that `forward` must pass on for `backward` to have what it needs of `local`."""
    saved = _to_save(forward, local, backward, recompute)
    if not boxed and len(saved) <= MOST_UNBOXED:
        return saved
    box, fields = ir.Var(ir.REF), ir.in_field_order(saved)
    forward.append(ir.Box((box,), fields))
    backward.statements.insert(0, ir.Unbox(fields, (box,)))
    return (box,)


def through_branch(forward: Sequence[ir.Block], backward: Sequence[ir.Block]) -> tuple[ir.Var, ...]:
    """Extra results of the forward `If`, which its arms share, that carry each arm's residuals out."""
    handed = [
        hand_over(arm.statements, defined(arm.statements), back) for arm, back in zip(forward, backward, strict=True)
    ]
    types, places = ir.shared_slots(handed)
    slots = ir.fresh(types)
    for arm, back, variables, taken in zip(forward, backward, handed, places, strict=True):
        if arm.results is not None:
            arm.results += ir.in_slots(types, taken, variables)
        back.statements[:0] = [ir.Op((v,), (slots[place],), "copy") for v, place in zip(variables, taken, strict=True)]
    return slots


def _counters(loop: ir.While) -> dict[ir.Var, ir.Operand]:
    """The ints that it moves by a constant stride, each with that."""
    steps = {(*s.outs, s.args[0]): s.args[1] for s in loop.iteration if type(s) is ir.Op and s.name == "iadd"}
    pairs = zip(loop.body.results or (), loop.outs, strict=False)
    return {old: stride for new, old in pairs if type(stride := steps.get((new, old))) is ir.Const}


def _undone(forward: ir.While, backward: ir.While) -> list[ir.Var]:
    """Make the backward loop undo the updates of each array that it reads. Gives all the states of those.

    Then an iteration saves only the elements that it replaces, and not the array as it was. An inner loop that undoes
    its own updates counts as one.
    """
    makers: dict[ir.Operand, ir.Statement] = {out: s for s in forward.body.statements for out in s.outs}
    read, undone = free_variables(backward.body.statements, backward.body.results), list[ir.Var]()
    for array, last in zip(forward.outs, forward.body.results or (), strict=False):
        states = _states(array, last, makers) if array.type == ir.REF else []
        if len(states) < 2 or read.keys().isdisjoint(states):
            continue
        later = ir.Var(ir.REF)
        done: list[ir.Statement] = [ir.Op((states[0],), (later,), "copy")]
        rest, loads = backward.body.statements, dict[ir.Statement, ir.Op]()
        for count, (state, earlier) in enumerate(pairwise(states), 1):
            if type(update := makers[state]) is ir.Op:
                load = loads[update] = ir.Op((ir.Var(ir.REAL),), update.args[:3], "load")
                done.append(ir.Op((earlier,), (state, *update.args[1:3], *load.outs), "update"))
                continue
            end, restored = _undoing(rest, state)
            if not restored or not free_variables(rest[:end], ()).keys().isdisjoint(states[count:]):
                break
            done, rest = [*done, *rest[:end], ir.Op((earlier,), (restored,), "copy")], rest[end:]
        else:
            forward.body.statements = [s for old in forward.body.statements for s in (loads.get(old), old) if s]
            backward.outs += (later,)
            backward.args += (array,)
            backward.body = ir.Block(done + rest, (*(backward.body.results or ()), array))
            undone += states
    return undone


def _states(array: ir.Var, last: ir.Operand, makers: dict[ir.Operand, ir.Statement]) -> list[ir.Var]:
    """Those of a carried array, from the last to the first. Empty unless only updates and loops lie between."""
    states: list[ir.Var] = []
    while type(last) is ir.Var and (maker := makers.get(last)):
        states.append(last)
        if type(maker) is ir.While:
            last = maker.starts[maker.outs.index(last)]
        elif type(maker) is ir.Op and maker.name == "update":
            last = maker.args[0]
        else:
            return []
    return [*states, array] if last is array else []


def _undoing(backward: Sequence[ir.Statement], array: ir.Var) -> tuple[int, ir.Var | None]:
    """The end of the loop that `_undone` made undo this array's updates, and the first state, which it gives."""
    for end, s in enumerate(backward, 1):
        if type(s) is ir.While:
            for out, start, following in zip(s.outs, s.starts, s.body.results or (), strict=False):
                if start is array is following and out is not array:
                    return end, out
    return 0, None


def through_loop(forward: ir.While, backward: ir.While) -> None:
    """Make each forward iteration push its residuals on a tape, and the backward loop pop them until it is empty.

    The tape is a linked list of boxes. With no residuals it is only a count.
    """
    visible = [*forward.outs, *defined(forward.header.statements)]
    for_header = _to_save(forward.header.statements, visible, backward.header, recompute=True)
    # The last header's residuals are still in scope after the loop. Those of each earlier one are on the tape with
    # those of its body, so the backward body pops them and hands them on to the backward header.
    backward.outs += for_header
    backward.args += for_header
    backward.body.results = (*(backward.body.results or ()), *for_header)
    strides = _counters(forward)
    at_hand = {*strides, *_undone(forward, backward)}
    local = [variable for variable in (*visible, *defined(forward.body.statements)) if variable not in at_hand]
    saved = _to_save(forward.iteration, local, backward.body, recompute=True)
    # A counter is counted back down, and not saved.
    for counter in filter(free_variables(backward.body.statements, backward.body.results).__contains__, strides):
        later = ir.Var(ir.INT)
        backward.outs += (later,)
        backward.args += (counter,)
        backward.body.statements.insert(0, ir.Op((counter,), (later, strides[counter]), "isub"))
        backward.body.results = (*(backward.body.results or ()), counter)

    tape_type: ir.Type = ir.REF if saved else ir.INT
    tape, pushed, left, popped, more = ir.fresh((tape_type, tape_type, tape_type, tape_type, ir.INT))
    if saved:
        fields = ir.in_field_order((*saved, tape))
        push: ir.Statement = ir.Box((pushed,), fields)
        pop: ir.Statement = ir.Unbox(tuple([popped if field is tape else field for field in fields]), (left,))
    else:
        push = ir.Op((pushed,), (tape, ir.TRUE), "iadd")
        pop = ir.Op((popped,), (left, ir.constant(ir.INT, -1)), "iadd")
    empty = ir.ZEROS[tape_type]
    forward.outs += (tape,)
    forward.args += (empty,)
    if forward.body.results is not None:
        forward.body.statements.append(push)
        forward.body.results += (pushed,)
    backward.outs += (left,)
    backward.args += (tape,)
    backward.header = ir.Block([*backward.header.statements, ir.Op((more,), (left, empty), "ine")], (more,))
    backward.body = ir.Block([pop, *backward.body.statements], (*(backward.body.results or ()), popped))
