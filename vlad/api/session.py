"""A program that Python has loaded, and all that has been compiled for calls of its procedures."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

from vlad.api import turn
from vlad.api.options import with_this_machines_threads
from vlad.api.signatures import Signature
from vlad.driver.loader import Form
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.flow.call_pattern import Application
from vlad.syntax.core import Lambda
from vlad.syntax.data import VOID
from vlad.syntax.source import Source, VladError
from vlad.syntax.toplevel import Define, Expression, expression
from vlad.values import reflect
from vlad.values.consoles import Console
from vlad.values.environment import Definition
from vlad.values.linker import linker_of
from vlad.values.representation import Value

if TYPE_CHECKING:
    from vlad.api.compiled import Compiled
    from vlad.compiler.engine import Prepared

_MOST_COMPILED = 1000


class _PythonConsole:
    """Whatever `sys.stdout` and `sys.stdin` are at the moment: a notebook swaps them."""

    def __init__(self) -> None:
        self._unread: list[str] = []

    def write_line(self, line: str) -> None:
        print(line + "\n", end="")

    def read_token(self) -> str | None:
        while not self._unread:
            print(end="", flush=True)
            try:
                line = sys.stdin.readline() if sys.stdin else ""
            except (OSError, ValueError):
                line = ""
            if not line:
                return None
            self._unread = line.removeprefix("\ufeff").split()[::-1]
        return self._unread.pop()


CONSOLE = _PythonConsole()


class _Switch:
    """The evaluator's console. When it takes over from compiled code, it must not repeat that code's effects."""

    def __init__(self) -> None:
        self.to: Console = CONSOLE

    def write_line(self, line: str) -> None:
        self.to.write_line(line)

    def read_token(self) -> str | None:
        return self.to.read_token()


class Step(NamedTuple):
    """A define that has run, with its value, or a declaration."""

    form: Form
    value: Value


class Session:
    def __init__(self, settings: Settings, include_folders: Sequence[str] = ()) -> None:
        self.settings = settings
        self._switch = _Switch()
        self.program = Program(self._switch, with_this_machines_threads(settings), include_folders)
        self.environment = self.program.environment
        self.steps: list[Step] = []
        self.sources: set[Source] = set()
        # What holds on to the present definitions or their code. Each has a method `_forget`.
        self.dependents: WeakSet[Any] = WeakSet()
        self.memo: dict[Hashable, Any] = {}
        self._compiled: dict[Application, Compiled] = {}
        self._templates: dict[str, Lambda] = {}

    def perform(self, forms: Iterable[Form], on_value: Callable[[Value], object] = id) -> Value:
        """Gives the value of the last form."""
        value = VOID
        with turn.lock:
            version = self.environment.version
            try:
                for form in forms:
                    self.sources.add(form.span.source)
                    on_value(value := self.program.perform(form))
                    if not isinstance(form, Expression):
                        defined = self.environment.user[form.name].value if isinstance(form, Define) else VOID
                        self.steps.append(Step(form, defined))
            finally:
                if self.environment.version != version:
                    self._forget()
        return value

    def define(self, form: Define, value: Value) -> None:
        """With the value that it had in another process, and before anything is compiled."""
        self.sources.add(form.span.source)
        self.environment.define(form.name, Definition(value))
        self.steps.append(Step(form, value))

    def _forget(self) -> None:
        """A definition has changed, and must reach all that was compiled with the old one."""
        linker_of(self.environment).discard_stale_code()
        self._compiled, self.memo = {}, {}
        dependents, self.dependents = list(self.dependents), WeakSet()
        for dependent in dependents:
            dependent._forget()

    def admit(self, other: Session) -> None:
        """Let the procedures of another program run in this one."""
        if other is not self:
            other.dependents.add(self)
            guests = {**other.environment.guests, **dict.fromkeys(other.sources, other.environment)}
            self.environment.guests |= {source: home for source, home in guests.items() if source not in self.sources}

    def closure(self, template: str, procedure: Value) -> Value:
        """The closure of a lambda, given as library text, in which `f` is `procedure`."""
        with turn.lock:
            if template not in self._templates:
                maker = expression(f"(lambda (f) {template})", "<python>", library=True)
                assert isinstance(maker, Lambda) and isinstance(maker.body, Lambda)
                self._templates[template] = maker.body
            return reflect.build(reflect.Plain(self._templates[template], (procedure,)))

    def evaluate(self, procedure: Value, argument: Value, console: Console) -> Value:
        with turn.lock, self._writing_to(console):
            return self.program.engine.evaluate_call(procedure, argument)

    @contextmanager
    def _writing_to(self, console: Console) -> Iterator[None]:
        usual, self._switch.to = self._switch.to, console
        try:
            yield
        finally:
            self._switch.to = usual

    def compiled(self, signature: Signature) -> Compiled:
        application = signature.application
        if (found := self._compiled.get(application)) is not None:
            return found
        with turn.lock:
            from vlad.api.compiled import Compiled
            from vlad.native.host.workspace import Limits

            settings = self.program.engine.settings
            limits = Limits(settings.max_depth, settings.max_memory, settings.threads)
            if len(self._compiled) >= _MOST_COMPILED:
                del self._compiled[next(iter(self._compiled))]
            made = Compiled(lambda disabled: self._prepare(application, disabled), signature.leaves, limits)
            return self._compiled.setdefault(application, made)

    def _prepare(self, application: Application, disabled: frozenset[Hashable]) -> Prepared | None:
        try:
            prepared = self.program.engine.compile_call(application, disabled)
        except Exception as error:  # whatever stops the compiler, a fault of its own too, the evaluator can answer
            if self.settings.engine == "auto":
                return None
            raise error if isinstance(error, VladError) else VladError(f"cannot compile this: {error!r}") from None
        # Each compiled backpropagator would be a constant of the code that calls it, and so compile again.
        return None if prepared.returns_backpropagator and self.settings.engine == "auto" else prepared
