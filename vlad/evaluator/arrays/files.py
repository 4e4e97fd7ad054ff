"""The evaluator's side of the primitives that read and write CSV files."""

from __future__ import annotations

from collections.abc import Callable

from vlad.evaluator.run import Run
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.data import VOID
from vlad.syntax.source import VladError
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import Value


def read_csv(run: Run, path: str, column: str | bool) -> Value:
    reals = _performed(lambda: run.read_file(path).reals(column if isinstance(column, str) else None))
    # It spends no fuel for its size, since compiled code would read no faster.
    run.allot(reals.size, work=0)
    return reals


def read_table(run: Run, path: str) -> Value:
    fields = _performed(lambda: run.read_file(path).fields())
    run.allot(fields.matrix.size, work=0)
    return fields.value


def write_csv(run: Run, path: str, table: Value) -> Value:
    def write() -> None:
        from vlad.values.csv import writing

        writing.write_csv(path, table)

    _performed(lambda: run.write_file(write))
    return VOID


def _performed(effect: Callable[[], Value]) -> Value:
    try:
        return with_limit(UNLIMITED, effect)
    except VladError as error:
        raise Fault(messages.verbatim(error.message)) from None
