"""`%with-rules` and `%checkpoint`: calls of which one transform is written by hand.

    RULED[F]       y = RULED (x);       dy = forward (x, y, dx)
    RULED[R]       y = RULED (x);       back = (dy): backward (x, y, dy)
    CHECKPOINT[R]  y = CHECKPOINT (x);  back = (dy): _, again = f[R] (x);  again (dy)

These are routines like any other, so each further transform goes through them, and meets the call for y anew.
A rule, and a call that is made again, runs with its output muted.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final

from vlad.evaluator.builder import Builder
from vlad.evaluator.expansions import fill, marked
from vlad.evaluator.liveness import prune
from vlad.evaluator.reverse import identity
from vlad.evaluator.run import Run
from vlad.evaluator.steps import CALLER, RUN, ZERO, Atom, Block, Call, Const, Make, Return, Routine, Var, fresh
from vlad.values import tangents
from vlad.values.representation import BACKPROPAGATOR, CHECKPOINT, RULED, Code, DerivedCode, Shadow, Value

# The call that a checkpoint makes again. It has the routine of CHECKPOINT, but the usual reverse transform.
_PLAIN_CALL: Final = Code("checkpoint")


def custom_routine(code: Code, path: str, base: str, routine_of: Callable[[Code, str], Routine]) -> Routine | None:
    """The routine for this path, if it is written here. `base` is the path of untransformed code."""
    if not path:
        return _plain(5 if code is RULED else 2)
    if code is RULED and path in (base + "F", base + "R"):
        return _by_forward_rule(base) if path[-1] == "F" else _by_backward_rule(base)
    if code is CHECKPOINT and path.find("R") == len(path) - 1 and "W" not in path:
        return _recomputing(path[:-1], len(routine_of(code, path[:-1]).parameters))
    return None


def parts_of(split: Callable[[Atom], Sequence[Atom]], whole: Atom, count: int) -> list[Atom]:
    parts = [whole]
    while len(parts) < count:
        parts[-1:] = split(parts[-1])
    return parts


def _plain(count: int) -> Routine:
    builder = Builder()
    _, argument = parameters = fresh(2)
    procedure, *_, x = parts_of(builder.halves, argument, count)
    return Routine(parameters, Block(tuple(builder.steps), Call((), (procedure, x), caller=CALLER)))


_PLAIN_CALL.routines[""] = _plain(2)


def car_may_vary(x: Value) -> bool:
    """The `varied` of a rule. Only a procedure that captures nothing is known to be constant."""
    car = x[0] if type(x) is tuple else x
    return type(car) is not list or len(car) > 1


def _by_rule(builder: Builder, base: str, rule: Atom, x: Atom, y: Atom, change: Atom) -> Atom:
    builder.apply(Run.mute, RUN, site=())
    (result,) = builder.call_for(1, (rule, builder.pack([x, y, change, builder.apply(car_may_vary, x)])), base)
    builder.apply(Run.unmute, RUN, site=())
    return result


def _by_forward_rule(base: str) -> Routine:
    builder = Builder()
    procedure, argument, _, tangent = parameters = fresh(4)
    _, rule, _, _, x = parts_of(builder.halves, argument, 5)
    dx = parts_of(lambda shadow: builder.split(shadow, 2), tangent, 5)[-1]
    (y,) = builder.call_for(1, (procedure, argument), base, RULED)
    dy = marked(builder, _by_rule(builder, base, rule, x, y, fill(builder, x, dx)), ZERO)
    return Routine(parameters, prune(Block(tuple(builder.steps), Return((y, dy)))))


def _unlisted(rule: Value) -> Value:
    return rule[0] if type(rule) is tuple else rule


def _with_marks(dx: Value, rule: Value, seed: Shadow) -> Shadow:
    """A backward rule that is given in a list has marked its own zeros."""
    return tangents.strip(dx) if type(rule) is tuple else tangents.marked(dx, tangents.zero_like(seed))


def _by_backward_rule(base: str) -> Routine:
    def backwards(builder: Builder, saved: Sequence[Atom], seeds: Sequence[Atom]) -> Sequence[Atom]:
        rule, x, y = saved
        dx = _by_rule(builder, base, builder.apply(_unlisted, rule), x, y, fill(builder, y, seeds[0], ZERO))
        shadow: Atom = builder.apply(_with_marks, dx, rule, seeds[0], carries=0)
        for _ in range(4):
            shadow = builder.shadow([ZERO, shadow])
        return ZERO, shadow

    builder = Builder()
    procedure, argument, earlier = parameters = fresh(3)
    *_, rule, _, x = parts_of(builder.halves, argument, 5)
    (y,) = builder.call_for(1, (procedure, argument), base, RULED)
    back = _backpropagator(builder, earlier, (rule, x, y), 1, backwards)
    return Routine(parameters, Block(tuple(builder.steps), Return((y, back))))


def _recomputing(path: str, count: int) -> Routine:
    """CHECKPOINT[path + R]. Each transform in `path` has doubled the two operands, to `count`, and the one result."""

    def backwards(builder: Builder, saved: Sequence[Atom], seeds: Sequence[Atom]) -> Sequence[Atom]:
        mark, *operands = saved
        builder.apply(Run.mute, RUN, mark, site=())
        *_, again = builder.call_for(len(seeds) + 1, (*operands, Const(identity(count))), path + "R", _PLAIN_CALL)
        builder.apply(Run.unmute, RUN, site=())
        return builder.call_for(count, (again, *seeds), "")

    builder = Builder()
    *operands, earlier = parameters = fresh(count + 1)
    mark = builder.apply(Run.mark, RUN, site=())
    results = builder.call_for(count // 2, operands, path, CHECKPOINT)
    back = _backpropagator(builder, earlier, (mark, *operands), len(results), backwards)
    return Routine(parameters, Block(tuple(builder.steps), Return((*results, back))))


def _backpropagator(
    outer: Builder,
    earlier: Atom,
    saved: Sequence[Atom],
    count: int,
    backwards: Callable[[Builder, Sequence[Atom], Sequence[Atom]], Sequence[Atom]],
) -> Var:
    """It takes `count` sensitivities, and hands those that `backwards` makes of them to `earlier`."""
    builder, back = Builder(), Var()
    closure, *seeds = parameters = fresh(count + 1)
    following, *held = builder.captured(closure, len(saved) + 1)
    end = Call((), (following, *backwards(builder, held, seeds)))
    code = DerivedCode(BACKPROPAGATOR, Routine(parameters, prune(Block(tuple(builder.steps), end))))
    outer.steps.append(Make((back,), (earlier, *saved), code))
    return back
