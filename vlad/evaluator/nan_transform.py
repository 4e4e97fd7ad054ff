"""The NaN transform, behind `--debug-nan`: a `NanCheck` on each side of every step that could make a NaN.

    y = sqrt x    =>    o = origin of this step;  a = check x, o;  b = sqrt a;  y = check b, o

It comes first in a path, so the derivative transforms see the checks, and put others on the tangents and
sensitivities that pass there. A backpropagator saves an origin as it saves any value, which is how the
backward pass knows the line and the calls that it is reversing. `nan_checks` is what runs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.arrays import Kernel
from vlad.evaluator.liveness import prune
from vlad.evaluator.nan_checks import BACKWARD_PASS, PATH, NanCheckedRun, Origin
from vlad.evaluator.steps import CALLER, RUN, Atom, Block, Const, Routine, Site, Step, Var, fresh
from vlad.values.representation import BACKPROPAGATOR, PULLBACK, Code, DerivedCode

# What an error calls the internal rows that a program's own arithmetic comes down to. No other gets checks.
_INTERNAL_ROWS: Final = {"%negate": "-", "%reciprocal": "/", "%atan2": "atan", "%length": "sqrt", "%scale": "*"}


def with_nan_checks(routine: Routine, code: Code) -> Routine:
    if isinstance(code, DerivedCode) and code.name == BACKPROPAGATOR:
        # It was made from code that has the checks, and it calls only other such code.
        return routine
    context = Var()
    body = _NanTransform(context, code).block(routine.body)
    steps = (st.Apply((context,), (RUN,), "caller, {0}.pending"), *body.steps)
    return Routine(routine.parameters, prune(Block(steps, body.end)))


class _NanTransform:
    def __init__(self, context: Var, code: Code) -> None:
        self._context = context
        self._code = code

    def block(self, block: Block) -> Block:
        steps = [made for step in block.steps for made in self._step(step)]
        end: st.End = block.end
        if isinstance(end, st.If):
            end = self._branch(end)
        elif isinstance(end, st.Call):
            steps.append(st.Apply(fresh(1), (RUN, self._context), NanCheckedRun.before_tail_call, site=()))
            end = end._replace(path=PATH + end.path)
        return Block(tuple(steps), end)

    def _branch(self, step: st.If) -> st.If:
        return step._replace(yes=self.block(step.yes), no=self.block(step.no))

    def _step(self, step: Step) -> Iterator[Step]:
        match step:
            case st.If():
                yield self._branch(step)
            case st.Call():
                yield from self._call(step)
            case st.Arithmetic() | st.Elementwise() if step.row in _INTERNAL_ROWS or not step.row.startswith("%"):
                yield from self._between_checks(step, _INTERNAL_ROWS.get(step.row, step.row))
            case st.Operation() if step.kernel.blamed_as:
                yield from self._between_checks(step, step.kernel.blamed_as)
            case st.Add():
                yield from self._between_checks(step, "plus")
            case st.Arithmetic() | st.Elementwise() | st.Operation():
                yield step
            case st.Apply() | st.Check() | st.Make() | st.Unpack() | st.Zip() | st.Unzip() | st.NanCheck():
                yield step
            case _:
                assert_never(step)

    def _origin(self, name: str, site: Site, shown: tuple[Atom, ...], elementwise: bool = False) -> st.Apply:
        return st.Apply(fresh(1), (Const(name), Const(elementwise), Const(site), self._context, *shown), Origin)

    def _between_checks(
        self, step: st.Arithmetic | st.Elementwise | st.Operation | st.Add, name: str
    ) -> Iterator[Step]:
        # An error shows the operands, except for shadows and for the shape or the axis of a reduction.
        reduces = isinstance(step, st.Operation) and step.kernel in (Kernel.CONFORM, Kernel.GREATEST)
        shown = () if isinstance(step, st.Add) else step.operands[:1] if reduces else step.operands
        yield (origin := self._origin(name, step.origin, shown, isinstance(step, st.Elementwise)))
        operands = tuple([atom if isinstance(atom, Const) else Var(atom.real) for atom in step.operands])
        for inner, outer in zip(operands, step.operands, strict=True):
            if isinstance(inner, Var):
                yield st.NanCheck((inner,), (outer, *origin.results), leaving=False)
        result = Var(step.results[0].real)
        yield step._replace(results=(result,), operands=operands)
        yield st.NanCheck(step.results, (result, *origin.results), leaving=True)

    def _call(self, call: st.Call) -> Iterator[Step]:
        yield st.Apply(fresh(1), (RUN, Const(call.site), self._context), NanCheckedRun.before_call, site=())
        call = call._replace(path=PATH + call.path)
        if self._code is not PULLBACK:
            yield call
            return
        (df, dx), unchecked = call.results, Var()
        yield st.Apply(fresh(1), (RUN,), NanCheckedRun.before_backward_pass, site=())
        yield call._replace(results=(df, unchecked))
        yield (origin := self._origin(BACKWARD_PASS, (CALLER,), ()))
        yield st.NanCheck((dx,), (unchecked, *origin.results), leaving=True)
