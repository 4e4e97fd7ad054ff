"""The transform behind `--debug-nan`: a `Watch` on each side of every step that could make a NaN.

    y = sqrt x    =>    o = origin of this step;  a = watch x, o;  b = sqrt a;  y = watch b, o

It comes first in a path, so the derivative transforms see the watches, and put others on the tangents and
sensitivities that pass there. A backpropagator saves an origin as it saves any value, which is how the
backward pass knows the line and the calls that it is reversing. `nans` is what runs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from vlad.evaluator.liveness import prune
from vlad.evaluator.nan_checks import BACKWARD_PASS, PATH, Origin, WatchedRun
from vlad.evaluator.steps import (
    CALLER,
    RUN,
    Add,
    Apply,
    Arithmetic,
    Atom,
    Block,
    Call,
    Const,
    Elementwise,
    End,
    If,
    Operation,
    Routine,
    Site,
    Step,
    Var,
    Watch,
    fresh,
)
from vlad.values.representation import BACKPROPAGATOR, PULLBACK, Code, DerivedCode

_INTERNAL_ROWS: Final = {"%negate": "-", "%reciprocal": "/", "%atan2": "atan", "%length": "sqrt", "%scale": "*"}
# The other operations only move elements.
_COMPUTING_KERNELS: Final = {
    "layout.conform": "a sum",
    "layout.greatest": "an extreme",
    "linalg.product": "a matrix product",
    "linalg.solve": "a linear solve",
    "linalg.cholesky": "cholesky",
    "linalg.det": "det",
    "linalg.log_det": "log-det",
}


def watched(routine: Routine, code: Code) -> Routine:
    if isinstance(code, DerivedCode) and code.name == BACKPROPAGATOR:
        # It was made from watched code, and calls only others like it.
        return routine
    context = Var()
    body = _Watching(context, code).block(routine.body)
    steps = (Apply((context,), (RUN,), "caller, {0}.pending"), *body.steps)
    return Routine(routine.parameters, prune(Block(steps, body.end)))


class _Watching:
    def __init__(self, context: Var, code: Code) -> None:
        self._context = context
        self._code = code

    def block(self, block: Block) -> Block:
        steps = [made for step in block.steps for made in self._step(step)]
        end: End = block.end
        if isinstance(end, If):
            end = self._branch(end)
        elif isinstance(end, Call):
            steps.append(Apply(fresh(1), (RUN, self._context), WatchedRun.before_tail_call, site=()))
            end = end._replace(path=PATH + end.path)
        return Block(tuple(steps), end)

    def _branch(self, step: If) -> If:
        return step._replace(yes=self.block(step.yes), no=self.block(step.no))

    def _step(self, step: Step) -> Iterator[Step]:
        match step:
            case If():
                yield self._branch(step)
            case Call():
                yield from self._call(step)
            case Arithmetic() | Elementwise() if step.row in _INTERNAL_ROWS or not step.row.startswith("%"):
                # The compiler takes x·x for a square, whose rule is guarded.
                unchecked = step.row == "*" and step.operands[0] is not step.operands[1]
                yield from self._between_watches(
                    step._replace(unchecked=unchecked), _INTERNAL_ROWS.get(step.row, step.row)
                )
            case Operation() if step.kernel in _COMPUTING_KERNELS:
                yield from self._between_watches(step, _COMPUTING_KERNELS[step.kernel])
            case Add():
                yield from self._between_watches(step, "plus")
            case _:
                yield step

    def _origin(self, name: str, site: Site, shown: tuple[Atom, ...], elementwise: bool = False) -> Apply:
        return Apply(fresh(1), (Const(name), Const(elementwise), Const(site), self._context, *shown), Origin)

    def _between_watches(self, step: Arithmetic | Elementwise | Operation | Add, name: str) -> Iterator[Step]:
        if isinstance(step, Add):
            shown: tuple[Atom, ...] = ()
        else:
            shown = step.operands[:1] if isinstance(step, Operation) and "layout" in step.kernel else step.operands
        yield (origin := self._origin(name, step.origin, shown, isinstance(step, Elementwise)))
        operands = tuple([atom if isinstance(atom, Const) else Var(atom.real) for atom in step.operands])
        for inner, outer in zip(operands, step.operands, strict=True):
            if isinstance(inner, Var):
                yield Watch((inner,), (outer, *origin.results), leaving=False)
        result = Var(step.results[0].real)
        yield step._replace(results=(result,), operands=operands)
        yield Watch(step.results, (result, *origin.results), leaving=True)

    def _call(self, call: Call) -> Iterator[Step]:
        yield Apply(fresh(1), (RUN, Const(call.site), self._context), WatchedRun.before_call, site=())
        call = call._replace(path=PATH + call.path)
        if self._code is not PULLBACK:
            yield call
            return
        (df, dx), unchecked = call.results, Var()
        yield Apply(fresh(1), (RUN,), WatchedRun.before_backward_pass, site=())
        yield call._replace(results=(df, unchecked))
        yield (origin := self._origin(BACKWARD_PASS, (CALLER,), ()))
        yield Watch((dx,), (unchecked, *origin.results), leaving=True)
