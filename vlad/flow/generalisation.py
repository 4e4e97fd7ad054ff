"""The policy of the specialiser: when to stop unfolding calls, and which shapes to generalise to.

In online partial evaluation, the *whistle* is the test that a chain of unfolded calls may never end. Here it
compares a call with its *ancestors*, the calls of the same code that are still under way. The call *repeats* an
ancestor when both have the same kinds of procedure in their variables, and none of its variables has a smaller shape.
Every endless chain of calls has such a pair (Dickson's lemma), while a walk down a static list or tree has none.

    (f 1 '())  calls  (f 2 '(x))      a repeat: no shape is smaller
    (f '(x y)) calls  (f '(y))        not a repeat

When the whistle blows it raises `Generalise`, and `calls` makes the ancestor again as a residual function, with
shapes widened to hold both calls. That happens at once if a run-time branch lies between the two. Otherwise
constants may yet end the recursion, so it is unrolled for a while, and then a function is made *on trial*. The trial
fails, and unrolling goes on, if the function needs unions or boxes that the unrolled code did not.

This file emits no code. docs/internals/flow-analysis.md follows a program through both files.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from vlad.flow.kinds import PAIR_KIND, REAL_KIND
from vlad.flow.lattice import as_boxed, bounded, fits, widen
from vlad.flow.shapes import LONGEST_LIST, Boxed, Shape, is_number, list_depth, part_of, skeleton
from vlad.flow.values import NIL
from vlad.ir import nodes as ir
from vlad.ir.traversal import walk

# After this many repeats, or steps, with no run-time branch, a function is made on trial.
REPEATS_BEFORE_TRYING = 12
STEPS_BEFORE_TRYING = 1500
# Past these, the function is made whatever must be boxed.
MOST_REPEATS = LONGEST_LIST
MOST_LOOPING_REPEATS = 17  # where each iteration has a loop of its own, beside which a box costs little
MOST_UNROLLED_STEPS = 20_000
# A static list that is shorter than this is always unrolled over.
SHORTEST_LIST_TO_LOOP_OVER = 6
# A result that still changes size after this many attempts is a long list, of which each attempt widens one more item.
ATTEMPTS_BEFORE_WIDENING_ALL = 5

Shapes: TypeAlias = tuple[Shape, ...]


@dataclass(slots=True, eq=False)
class Frame:
    """A call that is under way, with what the counts were when it began. It is all that the policy sees of one."""

    shapes: Shapes  # of its variables: those that it captures, then its parameters
    branches: int  # the run-time branches around it
    steps: int  # the steps that the analysis had taken
    loops: int  # the calls that had been emitted of functions that loop
    dynamic: int  # and of functions that take or give dynamic shapes
    residual: bool = False  # whether it is being made into a function, rather than unfolded
    procedures: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        for shape in self.shapes:
            self.procedures |= shape.procedures


class Generalise(Exception):
    """Abandon this frame and all inside it, and make a function with these shapes in its place."""

    def __init__(self, frame: Frame, shapes: Shapes, on_trial: bool = False) -> None:
        self.frame = frame
        self.shapes = shapes
        self.on_trial = on_trial


class Whistle:
    """A `key` names some code. What is learnt about a key holds for all shapes that differ only in constants."""

    def __init__(self) -> None:
        self._failed_trials: set[tuple[Hashable, Shapes]] = set()
        self._list_loops: set[tuple[Hashable, Shapes]] = set()

    def check(self, key: Hashable, ancestors: Sequence[Frame], new: Frame) -> Frame | None:
        """The residual ancestor that the new call fits, or None to go on with it. Or else it raises `Generalise`."""
        repeated = []  # innermost first
        for old in reversed(ancestors):
            if old.residual and all(map(fits, new.shapes, old.shapes)):
                return old
            if old.procedures == new.procedures and not any(map(_is_smaller, new.shapes, old.shapes)):
                if old.branches != new.branches or old.shapes == new.shapes:
                    raise Generalise(old, _widened(old.shapes, [new]))
                repeated.append(old)
        related = [old for old in ancestors if old.procedures == new.procedures]
        if len(related) > 1 and new.steps - related[0].steps > MOST_UNROLLED_STEPS:
            _limit_steps(related, new)
        if repeated:
            self._limit_repeats(key, repeated, new)
        elif related and not related[-1].residual and new.loops > related[-1].loops:
            self._try_list_loop(key, related[-1], new)
        return None

    def note_failed_trial(self, key: Hashable, shapes: Shapes) -> None:
        self._failed_trials.add((key, skeletons(shapes)))

    def is_dynamic(self, key: Hashable, shapes: Shapes, result: Shape | None) -> bool:
        """Whether such a function counts against a trial. A uniform list that was boxed to loop over it does not."""
        given = () if self._list_loops and (key, skeletons(shapes)) in self._list_loops else shapes
        return any(shape and shape.dynamic for shape in (*given, result))

    def _limit_repeats(self, key: Hashable, repeated: list[Frame], new: Frame) -> None:
        """No run-time branch lies between the new call and the ancestors that it repeats."""
        first = repeated[-1]
        if len(repeated) >= (MOST_LOOPING_REPEATS if new.loops - first.loops >= len(repeated) else MOST_REPEATS):
            raise Generalise(first, _widened(first.shapes, [*reversed(repeated), new]))
        structure = skeletons(new.shapes)
        if (key, structure) not in self._failed_trials:
            alike = [old for old in repeated if not old.residual and skeletons(old.shapes) == structure]
            # Unrolling around a loop gains nothing, and compiles that loop again for each iteration's constants.
            if alike and (
                len(alike) >= REPEATS_BEFORE_TRYING
                or new.steps - alike[-1].steps > STEPS_BEFORE_TRYING
                or new.loops > alike[0].loops
            ):
                raise Generalise(alike[-1], _widened(alike[-1].shapes, [*alike, new]), on_trial=True)

    def _try_list_loop(self, key: Hashable, old: Frame, new: Frame) -> None:
        """A walk down a static list would end, but if each iteration has a loop, unrolling it only copies that loop."""
        changed = [(a, b) for a, b in zip(old.shapes, new.shapes, strict=True) if skeleton(a) is not skeleton(b)]
        # Just one variable must have changed its structure, from a list to that list's tail.
        if len(changed) == 1 and changed[0][0].parts[1:] == changed[0][1:] and _is_uniform(walked := changed[0][0]):
            general = widen(as_boxed(walked), NIL.shape)
            shapes = _widened(tuple([general if shape is walked else shape for shape in old.shapes]), [new])
            if (key, skeletons(shapes)) not in self._failed_trials:
                self._list_loops.add((key, skeletons(shapes)))
                raise Generalise(old, shapes, on_trial=True)


def _is_smaller(new: Shape, old: Shape) -> bool:
    """All boxed shapes have one size, but a step from a boxed list into its items also cannot go on for ever."""
    if new.size < old.size:
        return True
    if not new.dynamic or (isinstance(new, Boxed) and is_number(new)):
        return list_depth(old) > 0
    return 0 < list_depth(new) < list_depth(old)


def _limit_steps(related: list[Frame], new: Frame) -> None:
    """The analysis is running the program, as in a search on constants. Whatever changes its structure is boxed."""
    first = related[0]
    pairs = zip(first.shapes, _widened(first.shapes, [*related, new]), strict=True)
    shapes = tuple([wide if skeleton(wide) is skeleton(shape) else as_boxed(wide) for shape, wide in pairs])
    if shapes != first.shapes:
        raise Generalise(first, shapes)


def avoid_peeling(parent: Frame, function: ir.Function, shapes: Shapes) -> None:
    """Generalise `parent` if it is only the first iteration of the recursive `function`, which it is about to call.

    That happens with a boxed list that is known not to be empty. Its tail may be, so the second call has a wider
    shape, and the first would stay unfolded as a copy of the loop's body. A body that calls another function, or
    itself in several places, is taken to be too large to copy.
    """
    if function.finished and not parent.residual:
        pairs = list(zip(parent.shapes, shapes, strict=True))
        if any(old.dynamic for old, _ in pairs) and all(new.dynamic or fits(old, new) for old, new in pairs):
            callees = [s.function for s in walk(function.body.statements) if type(s) is ir.Call]
            is_on_an_item = any(0 < list_depth(new) < list_depth(as_boxed(old)) for old, new in pairs)
            if parent.shapes != shapes and callees not in ([], [function]) and not is_on_an_item:
                raise Generalise(parent, _widened(shapes, [parent]))


def is_worth_sharing(frame: Frame, steps: int) -> bool:
    """Whether a call that was unfolded in this many steps should be a function the next time that it has these shapes.

    A call costs something for each leaf that it passes.
    """
    return steps > 40 and steps > 40 + 8 * sum([shape.width for shape in frame.shapes])


def next_result(tried: Shape | None, found: Shape | None, attempts: int) -> Shape | None:
    """The result shape for a function's next attempt, after one that supposed `tried` and gave `found`."""
    is_slow = attempts >= ATTEMPTS_BEFORE_WIDENING_ALL
    if is_slow and tried and found and (found.size, found.width) != (tried.size, tried.width):
        return as_boxed(found) if found.dynamic else bounded(skeleton(found))
    return found


def is_growing(tried: Shape | None, found: Shape | None) -> bool:
    """Whether a result is getting deeper from attempt to attempt. It would end up boxed, so a trial fails."""
    return tried is not None and found is not None and found.dynamic and found.depth > tried.depth


def skeletons(shapes: Shapes) -> Shapes:
    return tuple([skeleton(shape) for shape in shapes])


def _is_uniform(shape: Shape) -> bool:
    """Whether it is a static list, long enough to loop over, whose items are reals or have one item shape."""
    if shape.dynamic or shape.procedures or shape.length < SHORTEST_LIST_TO_LOOP_OVER:
        return False
    grammar = as_boxed(shape)
    return bool(grammar.item_shape) or part_of(grammar, PAIR_KIND, 0).kinds == (REAL_KIND,)


def _widened(shapes: Shapes, frames: Sequence[Frame]) -> Shapes:
    for frame in frames:
        shapes = tuple([bounded(widen(old, new)) for old, new in zip(shapes, frame.shapes, strict=True)])
    return shapes
