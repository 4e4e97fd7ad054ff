"""`%attempt`: the one call whose entry is written by hand, for every path of transforms.

    ATTEMPT[path] (thunk . fallback)  =  try THUNK[path] (thunk . fallback), and else FALLBACK[path] (thunk . fallback)

Those two are routines like any other, and take the same operands. So the fallback starts from the shadows and the
backpropagator that the thunk was given, and nothing is left of the failed work.

A transformed thunk also runs the rules of derivatives that are taken outside the attempt, and a failure of one of those
is not the thunk's. So after a failure the plain thunk is run, and only if that fails too is the fallback taken.
"""

from __future__ import annotations

from typing import Any, Final

from vlad.evaluator.builder import Builder
from vlad.evaluator.run import Progress, Run
from vlad.evaluator.steps import CALLER, Block, Call, Const, Return, Routine, fresh
from vlad.syntax.data import NIL
from vlad.values.messages import Fault, is_numerical
from vlad.values.representation import Code, DerivedCode, Entry


def _calling(half: int, tail: bool) -> Code:
    builder = Builder()
    _, argument = parameters = fresh(2)
    operands = builder.halves(argument)[half], Const(NIL)
    end = Call((), operands, caller=CALLER) if tail else Return((builder.call(operands, None, None, (CALLER,)),))
    return DerivedCode("attempt", Routine(parameters, Block(tuple(builder.steps), end)))


_THUNK: Final = _calling(0, tail=False)
_FALLBACK: Final = _calling(1, tail=True)


class _Attempt(Code):
    def __missing__(self, path: str) -> Entry:
        def entry(run: Run, first: Any, rest: Any, caller: Any) -> Any:
            before = run.progress()
            try:
                return run.call(_THUNK[path], first, rest, caller)
            except Fault as fault:
                if not is_numerical(fault.failure.kind):
                    raise
                if path != run.path and not _fails_as_written(run, before, first, rest[0], caller):
                    raise
            run.unwind_to(before)
            run.tail = _FALLBACK[path], first, rest, caller
            return None

        self[path] = entry
        return entry


ATTEMPT: Final = _Attempt("attempt")


def _fails_as_written(run: Run, before: Progress, first: Any, argument: Any, caller: Any) -> bool:
    run.go_back_to(before)
    try:
        run.call(_THUNK[run.path], first, argument, caller)
    except Fault as fault:
        if is_numerical(fault.failure.kind):
            return True
        raise
    return False
