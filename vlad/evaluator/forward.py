"""The forward transform: a routine that also takes a tangent for each parameter, and gives one for each result.

    (f, x):  y = sin x;  tail call g (y)
    (f, x, df, dx):  y = sin x;  dy = dx · cos x;  tail call g[F] (y, dg, dy)

The original steps stay as they were, on plain values. So transformed code sees the same program, fails in
the same words, has each effect once, and keeps its tail calls.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.arrays.partials import pushed
from vlad.evaluator.builder import Builder
from vlad.evaluator.liveness import prune
from vlad.evaluator.partials import across_broadcast, active_atoms, times_partial
from vlad.evaluator.steps import ZERO, Atom, Block, Return, Routine, Step, fresh
from vlad.values import basis


class Forward:
    letter = "F"

    @classmethod
    def of(cls, routine: Routine) -> Routine:
        tangents = fresh(len(routine.parameters))
        transform = cls(active_atoms(routine), dict(zip(routine.parameters, tangents, strict=True)))
        return Routine(routine.parameters + tangents, prune(transform.block(routine.body)))

    def __init__(self, active: set[Atom], tangents: dict[Atom, Atom]) -> None:
        self.builder = Builder()
        self._active = active
        self._tangents = tangents

    def block(self, block: Block) -> Block:
        ends: list[st.End] = []

        def write() -> list[Atom]:
            for step in block.steps:
                if self._active.isdisjoint(step.results):
                    self.builder.steps.append(step)
                else:
                    self._tangents.update(zip(step.results, self.step(step), strict=True))
            ends.append(self._end(block.end))
            return []

        return Block(self.builder.arm(write).steps, ends[0])

    def shadows_of(self, atoms: Sequence[Atom]) -> tuple[Atom, ...]:
        return tuple([self._tangents.get(atom, ZERO) for atom in atoms])

    def _end(self, end: st.End) -> st.End:
        if isinstance(end, st.If):
            return end._replace(yes=self.block(end.yes), no=self.block(end.no))
        operands = end.operands + self.shadows_of(end.operands)
        if isinstance(end, Return):
            return Return(operands)
        return end._replace(operands=operands, path=end.path + self.letter)

    def step(self, step: Step) -> Sequence[Atom]:
        """Write the step and its derivative. Gives the tangents of its results."""
        builder, given = self.builder, self.shadows_of(step.operands)
        made = fresh(len(step.results))
        if not isinstance(step, st.Call | st.If):
            builder.steps.append(step)
        match step:
            case st.Arithmetic():
                total: Atom = ZERO
                for index, tangent in enumerate(given):
                    total = builder.add(total, times_partial(builder, step, index, tangent, False), real=True)
                return [total]
            case st.Elementwise():
                terms = [across_broadcast(builder, step, i, tangent, False) for i, tangent in enumerate(given)]
                return [reduce(builder.add, terms)]
            case st.Operation():
                return [pushed(builder, step, given)]
            case st.Apply() if step.transpose and given[0] is not ZERO:
                builder.steps.append(moved := step.on_shadow(given[0]))
                return moved.results
            case st.Apply():
                return [ZERO if step.carries is None else given[step.carries]]
            case st.Make():
                return [builder.shadow(given)]
            case st.Unpack():
                return builder.split(given[0], len(step.results))
            case st.Add():
                return [builder.add(given[0], given[1])]
            case st.Zip():
                builder.steps.append(st.Zip(made, (step.operands[0], *given[1:]), basis.zip_shadows))
            case st.Unzip():
                builder.steps.append(st.Unzip(made, (step.template, given[1]), basis.unzip_shadow))
            case st.Call():
                call = step._replace(results=step.results + made, operands=step.operands + given)
                builder.steps.append(call._replace(path=step.path + self.letter))
            case st.If():
                builder.steps.append(
                    st.If(step.results + made, step.operands, self.block(step.yes), self.block(step.no))
                )
            case st.NanCheck():
                return [builder.check_shadow(step, given[0], "F")]
            case st.Check():
                pass
            case _:
                assert_never(step)
        return made
