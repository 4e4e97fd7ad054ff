"""The mechanism of the specialiser's calls: unfolding one, or making a residual function and emitting a call of that.

A call is unfolded, which runs the callee's body in the caller's code, until the policy in `generalisation` raises
`Generalise`. The code of that call is then discarded, and an IR function is made for the wider shapes. Specialisation
is polyvariant: there is one function for each routine and each tuple of shapes.

A recursive call needs the function's result shape before the body has given it, so that shape is found as a least
fixed point. The first attempt supposes that the function never returns. Each later one supposes what the last one
found, widened, until the body gives nothing wider. A function that was finished during an attempt, and calls the one
being attempted, is *provisional*: it is discarded if the attempt is.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, TypeAlias

from vlad.flow import generalisation as policy
from vlad.flow.emitter import Boxing, Emitter
from vlad.flow.generalisation import Frame, Generalise, Shapes
from vlad.flow.kinds import Family
from vlad.flow.lattice import bounded, trimmed, widen
from vlad.flow.places import Context, OutOfSteps, Refusal
from vlad.flow.shapes import Shape, Single, leaf_types
from vlad.flow.values import Value, assembled
from vlad.ir import nodes as ir
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.passes.scalar_replacement import MOST_ELEMENTS
from vlad.ir.passes.tail_calls import tie_loops
from vlad.ir.traversal import reachable
from vlad.syntax.source import Span

# The most transforms and custom rules that may be under way, one inside another.
DEEPEST_NESTING = 40

# A routine's key, and the shapes that it is specialised to.
_Variant: TypeAlias = tuple[Hashable, Shapes]


class Routine(NamedTuple):
    """Something to call: a lambda's body, or one of the compiler's own recursions over a value."""

    key: Hashable
    name: str
    span: Span | None
    body: Callable[[Sequence[Value], Context], Value]


@dataclass(slots=True, eq=False)
class Specialised:
    """A residual function. Its `result` is None if it never returns."""

    function: ir.Function
    shapes: Shapes
    result: Shape | None
    # While it is being made, or is provisional: the place in `Calls._making` of the outermost function that it needs.
    relies_on: int | None = None
    called: bool = False  # before it is finished, this means that it is recursive
    dynamic: bool = False  # whether it, or anything that it calls, takes or gives a dynamic shape
    loops: bool = False  # whether it, or anything that it calls, repeats at run time
    boxings: Sequence[Boxing] = ()


class _TrialFailed(Exception):
    pass


class Calls:
    def __init__(self, emitter: Emitter, most_steps: int) -> None:
        self.emitter = emitter
        self.steps = 0
        self._most_steps = most_steps
        self._whistle = policy.Whistle()
        self._loops = self._dynamic = 0  # see `Frame`
        self._must_stay_static = False  # true during a trial of code that had no dynamic call while it was unrolled
        self._frames: dict[Hashable, list[Frame]] = {}  # the calls under way of each routine, outermost first
        self._made: dict[_Variant, Specialised] = {}
        self._making: list[Specialised] = []  # the attempts under way, outermost first
        self._provisional: list[_Variant] = []
        self._barriers: list[int] = []  # the length of `_making` at each `isolated` that is under way
        # These outlive a discarded attempt, so that an inner loop is not worked out again for each outer attempt.
        self._as_function: dict[_Variant, Shapes] = {}  # the shapes of the function to call, instead of unfolding
        self._results: dict[_Variant, Shape | None] = {}  # the result shape to start from

    def call(self, routine: Routine, values: Sequence[Value], context: Context) -> Value:
        """Unfold the call, or emit a call of a residual function."""
        self.steps += 1
        if self.steps > self._most_steps:
            raise OutOfSteps("cannot compile this: its analysis takes too many steps", self.emitter.latest)
        values = [self._trimmed(value) for value in values]
        key, shapes = routine.key, tuple([value.shape for value in values])
        frames = self._frames.setdefault(key, [])
        frame = Frame(shapes, self.emitter.branches, self.steps, self._loops, self._dynamic)
        if frames and (ancestor := self._whistle.check(key, frames, frame)):
            return self._emit_call(self._made[key, ancestor.shapes], values, context)
        general = self._as_function.get((key, shapes))
        made = None if general is None else self._function(routine, general)
        # This goes round again only after a failed trial.
        while made is None:
            mark, latest, noted = self.emitter.code.mark(), self.emitter.latest, len(self.emitter.boxings)
            frames.append(frame)
            try:
                result = routine.body(values, context)
            except Generalise as request:
                if request.frame is not frame:
                    raise
                general, on_trial = request.shapes, request.on_trial
            else:
                if policy.is_worth_sharing(frame, self.steps - frame.steps):
                    self._as_function[key, shapes] = tuple([bounded(shape) for shape in shapes])
                return self._trimmed(result)
            finally:
                frames.pop()
                self.emitter.latest = latest
            self.emitter.code.rewind(mark)
            del self.emitter.boxings[noted:]
            made = self._on_trial(routine, general, frame) if on_trial else self._function(routine, general)
            if made:
                self._as_function[key, shapes] = made.shapes
            frame.steps = self.steps
        if frames and made.called:
            policy.avoid_peeling(frames[-1], made.function, made.shapes)
        return self._emit_call(made, values, context)

    def _trimmed(self, value: Value) -> Value:
        if not value.shape.oversize:
            return value
        self.emitter.note_boxing(self.emitter.latest, "a value here is too large to unroll over:", trimmed(value.shape))
        return self.emitter.converted(value, trimmed(value.shape))

    def outlined(self, routine: Routine, shapes: Shapes) -> Specialised:
        """The function for a call that must not be unfolded."""
        made = self._function(routine, shapes)
        self._note_call(made)
        return made

    def outlined_and_finished(self, routine: Routine, shapes: Shapes) -> Specialised:
        """The same, for a transform, which needs the bodies of the function and of all that it calls."""
        with self.isolated():
            made = self.outlined(routine, shapes)
        # A custom rule is specialised in the middle of a transform, so it can reach that transform's unfinished work.
        if self._barriers and not all(function.finished for function in reachable(made.function)):
            self.emitter.refuse_nesting()
        return made

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """The calls made inside have no ancestors outside, and may not need an unfinished function there."""
        if len(self._barriers) >= DEEPEST_NESTING:
            self.emitter.refuse_nesting(f", or more than {DEEPEST_NESTING} deep")
        frames, self._frames = self._frames, {}
        self._barriers.append(len(self._making))
        try:
            yield
        finally:
            self._barriers.pop()
            self._frames = frames

    def _on_trial(self, routine: Routine, shapes: Shapes, unrolled: Frame) -> Specialised | None:
        """The function, or None if unrolling should go on."""
        must_stay_static = self._must_stay_static
        self._must_stay_static = self._dynamic == unrolled.dynamic
        try:
            return self._function(routine, shapes, on_trial=True)
        except OutOfSteps:
            raise
        except (_TrialFailed, Refusal):
            self._whistle.note_failed_trial(routine.key, shapes)
            return None
        finally:
            self._must_stay_static = must_stay_static

    def _emit_call(self, made: Specialised, values: Sequence[Value], context: Context) -> Value:
        self._note_call(made)
        leaves: list[ir.Operand] = []
        for value, shape in zip(values, made.shapes, strict=True):
            self.emitter.put(value, shape, leaves)
        if made.function.finished and ir.REF in ir.types_of(leaves):
            # If the call turns out to be a loop, `scalar_replacement` needs the size of what that starts with.
            for place, size in _small_arrays(made.shapes):
                leaves[place] = self.emitter.code.op("instantiate", leaves[place], ir.constant(ir.INT, size))
        outs = self.emitter.code.call(made.function, leaves, context.trace(), context.tail)
        assert made.result is not None
        return assembled(made.result, iter(outs))

    def _note_call(self, made: Specialised) -> None:
        """The caller inherits the callee's boxings, its counts, and its need of unfinished functions."""
        self.emitter.boxings += made.boxings
        self._dynamic += made.dynamic
        self._loops += made.loops or not made.function.finished
        if made.relies_on is not None:
            if self._barriers and made.relies_on < self._barriers[-1]:
                self.emitter.refuse_nesting()
            caller = self._making[-1]
            assert caller.relies_on is not None
            caller.relies_on = min(caller.relies_on, made.relies_on)
        made.called = True

    def _function(self, routine: Routine, shapes: Shapes, on_trial: bool = False) -> Specialised:
        """The function for these shapes, or wider ones. Each attempt finishes it, or widens them or its result."""
        key = routine.key
        result = self._results.get((key, shapes))
        attempts = 0
        while (made := self._made.get((key, shapes))) is None:
            frame = Frame(shapes, self.emitter.branches, self.steps, self._loops, self._dynamic, residual=True)
            try:
                found = self._attempt(routine, frame, result)
            except Generalise as request:
                if request.frame is not frame:
                    raise
                shapes = request.shapes
                if on_trial and policy.skeletons(shapes) != policy.skeletons(frame.shapes):
                    raise _TrialFailed from None
                continue
            attempts += 1
            tried, result = result, policy.next_result(result, found, attempts)
            if not on_trial:
                self._results[key, shapes] = result
            elif (key, shapes) not in self._made and policy.is_growing(tried, result):
                raise _TrialFailed
        return made

    def _attempt(self, routine: Routine, frame: Frame, supposed: Shape | None) -> Shape | None:
        """Make the function, supposing that it returns `supposed`. If that was too narrow, give a wider shape."""
        emitter, key, depth = self.emitter, (routine.key, frame.shapes), len(self._making)
        dynamic = self._whistle.is_dynamic(routine.key, frame.shapes, supposed)
        if dynamic and self._must_stay_static:
            raise _TrialFailed
        parameters = ir.fresh([type for shape in frame.shapes for type in leaf_types(shape)])
        function = ir.Function(routine.name, parameters, None if supposed is None else leaf_types(supposed))
        made = self._made[key] = Specialised(function, frame.shapes, supposed, depth)
        frames = self._frames.setdefault(routine.key, [])
        outer_code, emitter.code = emitter.code, Builder()
        outer_boxings, emitter.boxings = emitter.boxings, []
        start, latest = len(self._provisional), emitter.latest
        frames.append(frame)
        self._making.append(made)
        try:
            leaves = iter(parameters)
            emitter.code.open()
            try:
                value: Value | None = routine.body([assembled(shape, leaves) for shape in frame.shapes], Context())
            except Unreachable:
                value = None
            result = bounded(value.shape) if value else None
            if made.called:
                result = bounded(widen(supposed, result)) if supposed and result else supposed or result
                if result is not supposed:
                    return result
            made.result, made.loops = result, self._loops > frame.loops
            made.dynamic = dynamic or self._dynamic > frame.dynamic
            function.result_types = None if result is None else leaf_types(result)
            function.finish(emitter.code.close(emitter.leaves(value, result) if value and result else None))
            if made.called:
                who = routine.name if routine.span else "this call"
                for what, shape in [("gives", result), *[("is given", shape) for shape in frame.shapes]]:
                    if shape:
                        emitter.note_boxing(routine.span or latest, f"{who} recurses, and {what}", shape)
            made.boxings = list(dict.fromkeys(emitter.boxings))
        finally:
            frames.pop()
            self._making.pop()
            emitter.code, emitter.latest, emitter.boxings = outer_code, latest, outer_boxings
            if not function.finished:
                for stale in [key, *self._provisional[start:]]:
                    del self._made[stale]
                del self._provisional[start:]
        self._note_finished(key, made, depth, start)
        return result

    def _note_finished(self, key: _Variant, made: Specialised, depth: int, start: int) -> None:
        """`made` and the provisional functions inside it become final, unless it needs a function further out.

        A group that becomes final is a whole cycle of calls, so its tail calls can then be turned into loops.
        """
        self._provisional.append(key)
        group = [self._made[member] for member in self._provisional[start:]]
        relies_on = None if made.relies_on == depth else made.relies_on
        for member in group:
            member.relies_on = relies_on
        if relies_on is None:
            del self._provisional[start:]
            if made.called:
                tie_loops([member.function for member in group])


def _small_arrays(shapes: Sequence[Shape], first: int = 0) -> Iterator[tuple[int, int]]:
    """The place among the leaves, and the size, of each array that is known to be there and to be small."""
    for shape in shapes:
        if isinstance(shape, Single) and shape.kind.family is Family.ARRAY:
            lengths = [part.value.value for part in shape.parts[1:] if isinstance(part, Single) and part.value]
            if shape.width == 1 and 0 < prod(lengths) <= MOST_ELEMENTS:
                yield first, prod(lengths)
        elif isinstance(shape, Single) and ir.REF in leaf_types(shape):
            yield from _small_arrays(shape.parts, first)
        first += shape.width
