"""The reverse transform: a routine that also gives a backpropagator (Pearlmutter and Siskind, 2008).

The routine takes one more parameter, `earlier`: the backpropagator of what came before it. Its own is a
closure that runs its steps backwards, then hands the sensitivities of its parameters to `earlier`:

    (f, x):  y = sin x;  tail call g (y)
    (f, x, earlier):  y = sin x;  back = (dg, dy): tail call earlier (0, dy · cos x);  tail call g[R] (y, back)

So a tail call stays one in both passes, and a loop leaves a chain of closures. A call that is not in tail
position starts a new chain from `identity`. A backpropagator's code is a routine, and what it saves are its
captured values: there is no tape, and transforming it again needs nothing new.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple, TypeAlias, assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.arrays.partials import rules_of
from vlad.evaluator.builder import Builder
from vlad.evaluator.liveness import free_variables, prune
from vlad.evaluator.partials import across_broadcast, active_atoms, times_partial
from vlad.evaluator.steps import ZERO, Atom, Block, Const, Return, Routine, Step, Var, fresh
from vlad.values import basis
from vlad.values.representation import BACKPROPAGATOR, DerivedCode, Procedure

Sensitivities: TypeAlias = dict[Atom, Atom]

# Each arm of a final branch reverses the steps before the branch too, unless there are more than this.
_MOST_COPIED: Final = 24


@cache
def identity(count: int) -> Procedure:
    """The backpropagator of nothing: it returns its `count` sensitivities."""
    parameters = fresh(count + 1)
    return [DerivedCode(BACKPROPAGATOR, Routine(parameters, Block((), Return(parameters[1:]))))]


def reverse(routine: Routine) -> Routine:
    earlier = Var()
    body = _Reverse(active_atoms(routine)).block(routine.body, _Stretch(routine.parameters, (), earlier))
    return Routine((*routine.parameters, earlier), prune(body))


class _Stretch(NamedTuple):
    """The steps that no backpropagator reverses yet. The sensitivities of their `inputs` are to go to `earlier`."""

    inputs: tuple[Var, ...]
    steps: tuple[Step, ...]
    earlier: Var


class _Reverse:
    def __init__(self, active: set[Atom]) -> None:
        self._active = active
        # The residual that the backward pass needs from a step, by the step's id. For a call it is the callee's
        # backpropagator, and for a branch the tuple of what the arm that was taken saves.
        self._residuals: dict[int, Var] = {}
        self._saved: dict[int, list[tuple[Var, ...]]] = {}

    # The forward pass

    def block(self, block: Block, stretch: _Stretch) -> Block:
        active = [step for step in block.steps if not self._active.isdisjoint(step.results)]
        # The end comes first, since it is reversing the steps that says what they must save.
        made, end = self._end(block.end, stretch._replace(steps=(*stretch.steps, *active)))
        return Block((*self._saving(block.steps), *made), end)

    def _end(self, end: st.End, stretch: _Stretch) -> tuple[list[Step], st.End]:
        back = Var()
        if not isinstance(end, st.If):
            made: list[Step] = [self._backpropagator(back, stretch, end.operands)]
            if isinstance(end, Return):
                return made, Return((*end.operands, back))
            return made, end._replace(operands=(*end.operands, back), path=end.path + "R")
        made = []
        if len(stretch.steps) > _MOST_COPIED or any(isinstance(step, st.If) for step in stretch.steps):
            live = tuple([variable for variable in free_variables(Block((), end)) if variable in self._active])
            made.append(self._backpropagator(back, stretch, live))
            stretch = _Stretch(live, (), back)
        return made, end._replace(yes=self.block(end.yes, stretch), no=self.block(end.no, stretch))

    def _saving(self, steps: Sequence[Step]) -> list[Step]:
        return [
            self._with_residual(step, self._residuals[id(step)]) if id(step) in self._residuals else step
            for step in steps
        ]

    def _with_residual(self, step: Step, residual: Var) -> Step:
        results = (*step.results, residual)
        if isinstance(step, st.Call):
            operands = (*step.operands, Const(identity(len(step.operands))))
            return step._replace(results=results, operands=operands, path=step.path + "R")
        assert isinstance(step, st.If)
        arms = []
        for arm, saved in zip((step.yes, step.no), self._saved[id(step)], strict=True):
            record = Var()
            steps = (*self._saving(arm.steps), st.Make((record,), saved))
            arms.append(Block(steps, Return((*arm.end.operands, record if saved else ZERO))))
        return st.If(results, step.operands, *arms)

    # The backward pass

    def _backpropagator(self, back: Var, stretch: _Stretch, outputs: Sequence[Atom]) -> st.Make:
        builder, closure, seeds = Builder(), Var(), fresh(len(outputs))
        found = self._backwards(builder, stretch.steps, outputs, seeds)
        handed = [found.get(variable, ZERO) for variable in stretch.inputs]
        end = st.Call((), (stretch.earlier, *handed), likely=identity(len(handed)) if handed else None)
        body = prune(Block(tuple(builder.steps), end))
        given = set(seeds)
        saved = tuple([variable for variable in free_variables(body) if variable not in given])
        routine = Routine((closure, *seeds), Block((st.Unpack(saved, (closure,), "procedure"), *body.steps), end))
        return st.Make((back,), saved, DerivedCode(BACKPROPAGATOR, routine))

    def _backwards(
        self, builder: Builder, steps: Sequence[Step], outputs: Sequence[Atom], seeds: Sequence[Atom]
    ) -> Sensitivities:
        """Given those of `outputs`, the sensitivities of the variables that the steps use but do not make."""
        found: Sensitivities = {}

        def accumulate(atoms: Sequence[Atom], shares: Sequence[Atom]) -> None:
            for atom, share in zip(atoms, shares, strict=True):
                if share is not ZERO and atom in self._active:
                    found[atom] = builder.add(found.get(atom, ZERO), share, atom.real)

        accumulate(outputs, seeds)
        for step in reversed(steps):
            given = [found.pop(result, ZERO) for result in step.results]
            if any(sensitivity is not ZERO for sensitivity in given):
                accumulate(*self._adjoint(builder, step, given))
        return found

    def _adjoint(self, builder: Builder, step: Step, given: Sequence[Atom]) -> tuple[Sequence[Atom], Sequence[Atom]]:
        """The atoms that the step passes a sensitivity back to, and the share of each."""
        operands = step.operands
        match step:
            case st.Arithmetic():
                return operands, [times_partial(builder, step, i, given[0], True) for i in range(len(operands))]
            case st.Elementwise():
                return operands, [across_broadcast(builder, step, i, given[0], True) for i in range(len(operands))]
            case st.Operation():
                rules = rules_of(step)
                return operands[: len(rules)], [rule.pull(builder, step, given[0]) for rule in rules]
            case st.Apply() if step.transpose:
                builder.steps.append(moved := step.on_shadow(given[0], transposed=True))
                return operands[:1], moved.results
            case st.Apply() if step.carries is not None:
                return [operands[step.carries]], given
            case st.Make():
                return operands, builder.split(given[0], len(operands))
            case st.Unpack():
                return operands, [builder.shadow(given)]
            case st.Add():
                return operands, [given[0], given[0]]
            case st.Zip():
                shares = fresh(2)
                builder.steps.append(st.Unzip(shares, (operands[0], given[0]), basis.unzip_shadow))
                return operands[1:], shares
            case st.Unzip():
                shares = fresh(1)
                builder.steps.append(st.Zip(shares, (step.template, *given), basis.zip_shadows))
                return operands[1:], shares
            case st.Call():
                shares = fresh(len(operands))
                builder.steps.append(st.Call(shares, (self._residuals.setdefault(id(step), Var()), *given)))
                return operands, shares
            case st.If():
                return self._branch_backwards(builder, step, given)
            case st.NanCheck():
                return operands[:1], [builder.check_shadow(step, given[0], "R")]
            case st.Apply() | st.Check():
                return (), ()
            case _:
                assert_never(step)

    def _branch_backwards(
        self, builder: Builder, step: st.If, given: Sequence[Atom]
    ) -> tuple[Sequence[Atom], Sequence[Atom]]:
        """Take the same arm again, backwards."""
        record = self._residuals[id(step)] = Var()
        self._saved[id(step)] = []
        found: list[Sensitivities] = []

        def backwards(arm: Block) -> tuple[Step, ...]:
            def write() -> list[Atom]:
                found.append(self._backwards(builder, arm.steps, arm.end.operands, given))
                return list(found[-1].values())

            body = prune(builder.arm(write))
            own = {result for made in arm.steps for result in made.results}
            own.update([self._residuals[id(made)] for made in arm.steps if id(made) in self._residuals])
            saved = tuple([variable for variable in free_variables(body) if variable in own])
            self._saved[id(step)].append(saved)
            return st.Unpack(saved, (record,), "tuple"), *body.steps

        arms = backwards(step.yes), backwards(step.no)
        reached = list(found[0] | found[1])
        yes, no = [
            Block(steps, Return(tuple([shares.get(atom, ZERO) for atom in reached])))
            for steps, shares in zip(arms, found, strict=True)
        ]
        return reached, builder.join(step.operands[0], yes, no)
