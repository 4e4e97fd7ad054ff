"""A compiled expression, and how to run one."""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, assert_never

from vlad.ir.actions import Action
from vlad.ir.assumptions import NOTHING_FAILS, Schema
from vlad.native.abi import ENTRY, LIBRARY_SITE, Trap, Word
from vlad.native.host.blas import library_table
from vlad.native.host.unmarshal import Layout, Reader, Tag
from vlad.native.host.workspace import Limits, Workspace
from vlad.native.llvm import Library
from vlad.recursion import deeply
from vlad.syntax.data import items_of
from vlad.syntax.source import Span, VladError
from vlad.values import messages
from vlad.values.blas_threads import one_blas_thread
from vlad.values.printer import display_line, show
from vlad.values.replay import Replay

_Host = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)


class Deoptimised(Exception):
    """The run was given up because an assumption does not hold (see `ir.assumptions`)."""

    def __init__(self, assumption: Hashable) -> None:
        self.assumption = assumption


class Effect(NamedTuple):
    """What the host does at one site. Among `arguments`, a layout stands for a value that compiled code supplies."""

    action: Action
    arguments: tuple[Any, ...]


class Executable(NamedTuple):
    """`objects` is empty when the result is a constant, and there is nothing to run."""

    objects: list[bytes]
    pool: bytes
    effects: list[Effect]
    traces: list[tuple[Span, ...]]
    tags: dict[int, Tag]
    result: Layout | None
    exchange_words: int
    may_deoptimise: bool = False
    loops: bool = False

    @property
    def may_start_again(self) -> bool:
        return self.may_deoptimise or any(effect.action is Action.FIELDS for effect in self.effects)


class Loaded:
    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        if executable.objects:
            self.library = Library(executable.objects, ENTRY)

    def run(
        self, replay: Replay, limits: Limits, given: Sequence[Any] = (), again: Callable[[int], bool] | None = None
    ) -> Any:
        """`given` are the reals and arrays of an application. `again` is told the nanoseconds of each run, and
        says whether to make another."""
        space = Workspace(self.executable.pool, self.executable.exchange_words, limits)
        try:
            arguments = [word for value in given for word in space.words_of(value)]
            run = Run(self.executable, space, replay)
            run.complete(lambda: self._enter(space, arguments, again))
            return run.read((self.executable.result,))[0]
        finally:
            space.close()

    def _enter(self, space: Workspace, arguments: list[int], again: Callable[[int], bool] | None) -> bool:
        context, entry, top = space.context, _Entry(self.library.address), space.context[Word.TOP]
        while not context[Word.INTERRUPTED]:
            context[Word.TOP], context[Word.NEXT_COLLECTION] = top, 0
            context[Word.EXCHANGE : Word.EXCHANGE + len(arguments)] = [*arguments]
            start = time.perf_counter_ns()
            if entry(context, space.address):
                return True
            if not (again and again(time.perf_counter_ns() - start)):
                break
        return False


class Run:
    """The host's side of one run: its effects and its error."""

    def __init__(self, executable: Executable, space: Workspace, replay: Replay) -> None:
        self.executable = executable
        self.space = space
        self.context = space.context
        self.replay = replay
        self.raised: BaseException | None = None
        self.failed = False
        self.used_library = False
        self._held = contextlib.ExitStack()

    def complete(self, enter: Callable[[], bool]) -> None:
        """`enter` calls the compiled code, and gives whether it failed."""

        def work() -> None:
            with self._held:
                self.failed = enter()

        if self.executable.objects:
            self.space.host = _Host(self.host)
            self.space.run(work)
        if self.failed:
            raise self.error()

    def read(self, arguments: tuple[Any, ...]) -> list[Any]:
        return deeply(lambda: self._read(arguments))

    def _read(self, arguments: tuple[Any, ...]) -> list[Any]:
        reader = Reader(self.executable.tags, self.space.heap, self.space.borrowed())
        width = sum([argument.width for argument in arguments if isinstance(argument, Layout)])
        words = iter(self.context[Word.EXCHANGE : Word.EXCHANGE + width])
        return [reader.value(argument, words) if isinstance(argument, Layout) else argument for argument in arguments]

    def host(self, site: int, context: int, heap: int) -> int:
        try:
            if site == LIBRARY_SITE:
                self.lend_library()
                return 0
            action, arguments = self.executable.effects[site]
            if action is not Action.DEOPTIMISE and context != ctypes.addressof(self.context):
                # A worker thread cannot tell whether another would have failed first.
                raise Deoptimised(NOTHING_FAILS)
            self.perform(action, arguments if action is Action.DEOPTIMISE else self.read(arguments))
        except BaseException as error:  # It cannot pass through compiled code, so it is raised afterwards.
            self.raised = VladError(error.failure) if isinstance(error, messages.Fault) else error
            return 1
        return 0

    def lend_library(self) -> None:
        """Until the run ends."""
        table = deeply(lambda: library_table(fast_path=False))
        self._held.enter_context(one_blas_thread())
        self._held.callback(self.space.set_all, Word.LIBRARY, 0)
        self.space.set_all(Word.LIBRARY, table)
        self.used_library = True

    def perform(self, action: Action, values: Sequence[Any]) -> None:
        match action:
            case Action.WRITE:
                self.replay.write_line(show(values[0]))
            case Action.PRINT:
                self.replay.write_line(display_line(items_of(values[0])))
            case Action.READ:
                self.context[Word.EXCHANGE] = self.space.words_of(self.replay.read_real())[0]
            case Action.SEEK:
                self.context[Word.EXCHANGE] = self.replay.seek(self.context[Word.EXCHANGE])
            case Action.TABLE:
                path, (column, _) = values[0]
                reals = self.replay.read_file(path).reals(None if column is False else column)
                self._give(self.space.words_for_reading(reals))
            case Action.FIELDS:
                (path, _), schemas = values
                fields = self.replay.read_file(path).fields()
                if (schema := Schema(path, fields.fields)) not in schemas:
                    raise Deoptimised(schema)
                self._give([*self.space.words_for_reading(fields.matrix), schemas.index(schema)])
            case Action.WRITE_CSV:
                from vlad.values.csv.writing import write_csv

                path, (table, _) = values[0]
                self.replay.write_file(lambda: write_csv(path, table, lambda: bool(self.context[Word.INTERRUPTED])))
            case Action.ERROR:
                raise messages.located(messages.RAISED[values[0]](items_of(values[1])), ())
            case Action.FAIL:
                raise messages.located(values[0](*values[1:]), ())
            case Action.DEOPTIMISE:
                raise Deoptimised(values[0])
            case _:
                assert_never(action)

    def _give(self, words: list[int]) -> None:
        self.context[Word.EXCHANGE : Word.EXCHANGE + len(words)] = [*words]

    def error(self) -> BaseException:
        error = self.raised
        if error is None:
            fault = self.context[Word.TRAP]
            if fault == Trap.WORKER:
                return Deoptimised(NOTHING_FAILS)
            too_deep = messages.too_deep(self.context[Word.MAX_DEPTH])
            error = VladError(too_deep if fault == Trap.DEPTH else messages.out_of_memory(self.space.limit))
        if isinstance(error, VladError):
            numbers = self.context[Word.TRACES : Word.TRACES + self.context[Word.TRACE_COUNT]]
            spans = [span for number in numbers for span in self.executable.traces[number]]
            error.span, error.calls = spans[0] if spans else None, tuple(spans[1:])
        return error
