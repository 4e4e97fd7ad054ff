"""Decides, for each call, whether to unfold it or to call an IR function, so that analysis ends.

A call is unfolded unless it repeats one that is still being unfolded. It repeats an ancestor when both
run the same code on the same procedures and none of its variables has a smaller shape. Every endless
chain of calls has such a pair (Dickson's lemma), while a walk down a static list or tree has none. The
ancestor is then thrown away and made again as a function, with shapes wide enough for both: at once if
a run-time branch lies between them, and otherwise only after some repeats, since constants may yet end it.

A function's result shape starts as "never returns", and grows until it holds still.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from vlad.flow.emitter import Boxing, Emitter
from vlad.flow.kinds import PAIR_KIND, REAL_KIND
from vlad.flow.lattice import as_boxed, bounded, fits, trimmed, widen
from vlad.flow.places import Context, OutOfSteps, Refusal
from vlad.flow.shapes import LONGEST_LIST, Shape, leaf_types, part_of, skeleton
from vlad.flow.values import NIL, Value, assembled
from vlad.ir import nodes as ir
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.passes.tail_calls import tie_loops
from vlad.ir.traversal import reachable, walk
from vlad.syntax.source import Span

# After this many repeats, or steps, with no run-time branch, a loop is tried; it is kept if its shapes stay static.
REPEATS_BEFORE_TRYING = 12
STEPS_BEFORE_TRYING = 1500
# Past these, the loop is made whatever it costs.
MOST_REPEATS = LONGEST_LIST
MOST_LOOPING_REPEATS = 17  # where each turn has a loop of its own, beside which a box costs little
MOST_UNROLLED_STEPS = 20_000
DEEPEST_NESTING = 40
SHORTEST_TABLE = 6
# A result that still changes its outline after this many attempts is a long list that gives way one item each time.
ATTEMPTS_BEFORE_HASTE = 5

Shapes: TypeAlias = tuple[Shape, ...]


class Routine(NamedTuple):
    """Something to call: a lambda's body, or one of the compiler's own recursions over a value."""

    key: Hashable
    name: str
    span: Span | None
    body: Callable[[Sequence[Value], Context], Value]


@dataclass(slots=True, eq=False)
class Specialised:
    function: ir.Function
    shapes: Shapes
    result: Shape | None
    # While it is being made, or relies on one that is: the depth of the outermost such function.
    relies_on: int | None = None
    called: bool = False
    dynamic: bool = False
    loops: bool = False  # whether it, or anything that it calls, repeats at run time
    boxings: Sequence[Boxing] = ()


@dataclass(slots=True, eq=False)
class _Frame:
    shapes: Shapes
    branches: int
    steps: int
    loops: int
    dynamic: int
    made: Specialised | None = None
    codes: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        for shape in self.shapes:
            self.codes |= shape.codes


class _Generalise(Exception):
    def __init__(self, frame: _Frame, shapes: Shapes, on_trial: bool = False) -> None:
        self.frame = frame
        self.shapes = shapes
        self.on_trial = on_trial


class _TrialFailed(Exception):
    pass


class Calls:
    def __init__(self, emitter: Emitter, most_steps: int) -> None:
        self.emitter = emitter
        self.steps = 0
        self._most_steps = most_steps
        self._loops = 0  # calls so far of functions that loop
        self._dynamic = 0  # and of those that take or give dynamic shapes
        self._must_stay_static = False
        self._frames: dict[Hashable, list[_Frame]] = {}
        self._made: dict[tuple[Hashable, Shapes], Specialised] = {}
        self._making: list[Specialised] = []
        self._provisional: list[tuple[Hashable, Specialised]] = []
        self._barriers: list[int] = []
        # What earlier attempts learnt, so that nested loops are not worked out once for each outer attempt.
        self._as_function: dict[tuple[Hashable, Shapes], Shapes] = {}
        self._results: dict[tuple[Hashable, Shapes], Shape | None] = {}
        self._unrolled: set[tuple[Hashable, Shapes]] = set()
        self._tables: set[tuple[Hashable, Shapes]] = set()  # loops that are static but for the list that they go down

    def call(self, routine: Routine, values: Sequence[Value], context: Context) -> Value:
        self.steps += 1
        if self.steps > self._most_steps:
            raise OutOfSteps("cannot compile this: its analysis takes too many steps", self.emitter.latest)
        values = [self._trimmed(value) for value in values]
        key, shapes = routine.key, tuple([value.shape for value in values])
        frames = self._frames.setdefault(key, [])
        frame = _Frame(shapes, self.emitter.branches, self.steps, self._loops, self._dynamic)
        if frames and (made := self._look_back(key, frames, frame)):
            return self._emit_call(made, values, context)
        general = self._as_function.get((key, shapes))
        if general is not None:
            made = self._function(routine, general)
            _unpeel(frames, made)
            return self._emit_call(made, values, context)

        code = self.emitter.code
        mark, latest, noted = code.mark(), self.emitter.latest, len(self.emitter.boxings)
        while True:
            frames.append(frame)
            try:
                result = routine.body(values, context)
            except _Generalise as request:
                if request.frame is not frame:
                    raise
                general, on_trial = request.shapes, request.on_trial
            else:
                if self.steps - frame.steps > 8 * sum([shape.width for shape in shapes]) + 40:
                    self._as_function[key, shapes] = tuple([bounded(shape) for shape in shapes])
                return self._trimmed(result)
            finally:
                frames.pop()
                self.emitter.latest = latest
            code.rewind(mark)
            del self.emitter.boxings[noted:]
            made = self._on_trial(routine, general, frame) if on_trial else self._function(routine, general)
            if made:
                self._as_function[key, shapes] = made.shapes
                _unpeel(frames, made)
                return self._emit_call(made, values, context)
            frame.steps = self.steps

    def _trimmed(self, value: Value) -> Value:
        if not value.shape.oversize:
            return value
        self.emitter.note_boxing(self.emitter.latest, "a value here is too large to unroll over:", trimmed(value.shape))
        return self.emitter.converted(value, trimmed(value.shape))

    def outlined(self, routine: Routine, shapes: Shapes) -> Specialised:
        """The function for a call that must not be unfolded."""
        made = self._function(routine, shapes)
        self._rely_on(made)
        made.called = True
        return made

    def apart(self, routine: Routine, shapes: Shapes) -> Specialised:
        """A finished function, which calls none that is unfinished: what a transform needs."""
        with self.isolated():
            made = self.outlined(routine, shapes)
        # Inside a rule, the transform that asked for it is still under way.
        if self._barriers and not all(function.finished for function in reachable(made.function)):
            self.emitter.refuse_nesting()
        return made

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """The calls made inside neither repeat nor rely on those that are pending."""
        if len(self._barriers) >= DEEPEST_NESTING:
            self.emitter.refuse_nesting(f", or more than {DEEPEST_NESTING} deep")
        frames, self._frames = self._frames, {}
        self._barriers.append(len(self._making))
        try:
            yield
        finally:
            self._barriers.pop()
            self._frames = frames

    def _look_back(self, key: Hashable, frames: list[_Frame], new: _Frame) -> Specialised | None:
        """The unfinished function that can take this call, if any. Raises if an ancestor must become one."""
        repeated = []
        for old in reversed(frames):
            if old.made and all(map(fits, new.shapes, old.shapes)):
                return old.made
            if old.codes == new.codes and all([a.size <= b.size for a, b in zip(old.shapes, new.shapes, strict=True)]):
                if old.branches != new.branches or old.shapes == new.shapes:
                    raise _Generalise(old, _widened(old.shapes, [new]))
                repeated.append(old)
        related = [old for old in frames if old.codes == new.codes]
        if len(related) > 1 and self.steps - related[0].steps > MOST_UNROLLED_STEPS:
            self._give_up_unrolling(related, new)
        if repeated:
            self._stop_unrolling(key, repeated, new)
        elif related and not related[-1].made and new.loops > related[-1].loops:
            self._loop_down_table(key, related[-1], new)
        return None

    def _loop_down_table(self, key: Hashable, old: _Frame, new: _Frame) -> None:
        """A walk down a static list, with a loop in each turn, gains as little from unrolling."""
        changed = [(a, b) for a, b in zip(old.shapes, new.shapes, strict=True) if skeleton(a) is not skeleton(b)]
        if len(changed) == 1 and changed[0][0].parts[1:] == changed[0][1:] and _is_table(table := changed[0][0]):
            general = widen(as_boxed(table), NIL.shape)
            shapes = _widened(tuple([general if shape is table else shape for shape in old.shapes]), [new])
            if (key, _skeleton(shapes)) not in self._unrolled:
                self._tables.add((key, _skeleton(shapes)))
                raise _Generalise(old, shapes, on_trial=True)

    def _give_up_unrolling(self, related: list[_Frame], new: _Frame) -> None:
        """The analysis is running the program, as in a search on constants. Whatever changes shape is boxed."""
        first = related[0]
        shapes = tuple(
            [
                wide if skeleton(wide) is skeleton(shape) else as_boxed(wide)
                for shape, wide in zip(first.shapes, _widened(first.shapes, [*related, new]), strict=True)
            ]
        )
        if shapes != first.shapes:
            raise _Generalise(first, shapes)

    def _stop_unrolling(self, key: Hashable, repeated: list[_Frame], new: _Frame) -> None:
        first = repeated[-1]
        if len(repeated) >= (MOST_LOOPING_REPEATS if new.loops - first.loops >= len(repeated) else MOST_REPEATS):
            raise _Generalise(first, _widened(first.shapes, [*reversed(repeated), new]))
        outline = _skeleton(new.shapes)
        if (key, outline) not in self._unrolled:
            alike = [old for old in repeated if not old.made and _skeleton(old.shapes) == outline]
            # Unrolling round a loop gains nothing, and compiles that loop again for each turn's constants.
            if alike and (
                len(alike) >= REPEATS_BEFORE_TRYING
                or new.steps - alike[-1].steps > STEPS_BEFORE_TRYING
                or new.loops > alike[0].loops
            ):
                raise _Generalise(alike[-1], _widened(alike[-1].shapes, [*alike, new]), on_trial=True)

    def _on_trial(self, routine: Routine, shapes: Shapes, unrolled: _Frame) -> Specialised | None:
        must_stay_static = self._must_stay_static
        self._must_stay_static = self._dynamic == unrolled.dynamic
        try:
            return self._function(routine, shapes, on_trial=True)
        except OutOfSteps:
            raise
        except (_TrialFailed, Refusal):
            self._unrolled.add((routine.key, _skeleton(shapes)))
            return None
        finally:
            self._must_stay_static = must_stay_static

    def _emit_call(self, made: Specialised, values: Sequence[Value], context: Context) -> Value:
        self._rely_on(made)
        made.called = True
        leaves: list[ir.Operand] = []
        for value, shape in zip(values, made.shapes, strict=True):
            self.emitter.put(value, shape, leaves)
        outs = self.emitter.code.call(made.function, leaves, context.trace(), context.tail)
        assert made.result is not None
        return assembled(made.result, iter(outs))

    def _rely_on(self, made: Specialised) -> None:
        self.emitter.boxings += made.boxings
        self._dynamic += made.dynamic
        self._loops += made.loops or not made.function.finished
        if made.relies_on is not None:
            if self._barriers and made.relies_on < self._barriers[-1]:
                self.emitter.refuse_nesting()
            caller = self._making[-1]
            assert caller.relies_on is not None
            caller.relies_on = min(caller.relies_on, made.relies_on)

    def _function(self, routine: Routine, shapes: Shapes, on_trial: bool = False) -> Specialised:
        key = routine.key
        result = self._results.get((key, shapes))
        attempts = 0
        while (made := self._made.get((key, shapes))) is None:
            frame = _Frame(shapes, self.emitter.branches, self.steps, self._loops, self._dynamic)
            try:
                assumed, result = result, self._attempt(routine, frame, result)
                attempts += 1
                if attempts >= ATTEMPTS_BEFORE_HASTE and assumed and result and _outline(result) != _outline(assumed):
                    result = as_boxed(result) if result.dynamic else bounded(skeleton(result))
                if not on_trial:
                    self._results[key, shapes] = result
            except _Generalise as request:
                if request.frame is not frame:
                    raise
                shapes = request.shapes
                if on_trial and _skeleton(shapes) != _skeleton(frame.shapes):
                    raise _TrialFailed from None
            if on_trial and result and result.dynamic and (key, shapes) not in self._made and self._grew(frame, result):
                raise _TrialFailed
        return made

    @staticmethod
    def _grew(frame: _Frame, result: Shape) -> bool:
        assumed = frame.made.result if frame.made else None
        return assumed is not None and result.depth > assumed.depth

    def _attempt(self, routine: Routine, frame: _Frame, assumed: Shape | None) -> Shape | None:
        """Make the function, supposing that it returns `assumed`. If that was too narrow, give a wider shape."""
        emitter, key, depth = self.emitter, (routine.key, frame.shapes), len(self._making)
        given = () if self._tables and (routine.key, _skeleton(frame.shapes)) in self._tables else frame.shapes
        dynamic = any(shape and shape.dynamic for shape in (*given, assumed))
        if dynamic and self._must_stay_static:
            raise _TrialFailed
        parameters = ir.fresh([type for shape in frame.shapes for type in leaf_types(shape)])
        function = ir.Function(routine.name, parameters, None if assumed is None else leaf_types(assumed))
        made = frame.made = self._made[key] = Specialised(function, frame.shapes, assumed, depth)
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
                result = bounded(widen(assumed, result)) if assumed and result else assumed or result
                if result is not assumed:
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
                for stale, _ in [(key, made), *self._provisional[start:]]:
                    del self._made[stale]  # type: ignore[arg-type]
                del self._provisional[start:]
        self._settle(key, made, depth, start)
        return result

    def _settle(self, key: Hashable, made: Specialised, depth: int, start: int) -> None:
        self._provisional.append((key, made))
        group = [member for _, member in self._provisional[start:]]
        relies_on = None if made.relies_on == depth else made.relies_on
        for member in group:
            member.relies_on = relies_on
        if relies_on is None:
            del self._provisional[start:]
            if made.called:
                tie_loops([member.function for member in group])


def _unpeel(frames: Sequence[_Frame], made: Specialised) -> None:
    """The first turn down a list that is known not to be empty would be a second copy of a large loop's body."""
    if frames and made.called and made.function.finished and not (first := frames[-1]).made:
        pairs = list(zip(first.shapes, made.shapes, strict=True))
        if any(old.dynamic for old, _ in pairs) and all(new.dynamic or fits(old, new) for old, new in pairs):
            calls = (s for s in walk(made.function.body.statements) if type(s) is ir.Call)
            if first.shapes != made.shapes and any(call.function is not made.function for call in calls):
                raise _Generalise(first, _widened(made.shapes, [first]))


def _skeleton(shapes: Shapes) -> Shapes:
    return tuple([skeleton(shape) for shape in shapes])


def _is_table(shape: Shape) -> bool:
    """Whether it is a static list, long enough to loop down, whose items are reals or have one `row`."""
    if shape.dynamic or shape.codes or shape.length < SHORTEST_TABLE:
        return False
    grammar = as_boxed(shape)
    return bool(grammar.row) or part_of(grammar, PAIR_KIND, 0).kinds == (REAL_KIND,)


def _outline(shape: Shape) -> tuple[int, int]:
    return shape.size, shape.width


def _widened(shapes: Shapes, frames: Sequence[_Frame]) -> Shapes:
    for frame in frames:
        shapes = tuple([bounded(widen(old, new)) for old, new in zip(shapes, frame.shapes, strict=True)])
    return shapes
