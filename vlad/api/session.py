"""A program that Python has loaded, and all that has been compiled for calls of its procedures."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

from vlad.api import locking
from vlad.api.options import with_this_machines_cpu, with_this_machines_threads
from vlad.api.signatures import Signature
from vlad.api.warning import warn_caller
from vlad.driver.fallback import compiler_faults
from vlad.driver.loader import Form
from vlad.driver.program import Program
from vlad.driver.tiering import Settings, refuse_backpropagator
from vlad.flow.call_pattern import Application
from vlad.flow.short_axes import Lengths, Variants, short_lengths
from vlad.syntax.core import Lambda
from vlad.syntax.data import VOID
from vlad.syntax.source import Obstacle, Source, Span
from vlad.syntax.toplevel import Define, Expression, expression
from vlad.values import reflect
from vlad.values.consoles import LineConsole
from vlad.values.linker import linker_of
from vlad.values.replay import Replay
from vlad.values.representation import Value

if TYPE_CHECKING:
    from vlad.api.compiled import Compiled
    from vlad.compiler.engine import Disabled, Prepared

_MOST_COMPILED = 1000


class _PythonConsole(LineConsole):
    """Whatever `sys.stdout` and `sys.stdin` are at the moment: a notebook swaps them."""

    def write_line(self, line: str) -> None:
        print(line + "\n", end="")

    def _next_line(self) -> str:
        print(end="", flush=True)
        try:
            return sys.stdin.readline().removeprefix("\ufeff") if sys.stdin else ""
        except (OSError, ValueError):
            return ""


CONSOLE = _PythonConsole()


class Step(NamedTuple):
    """A define that has run, with its value, or a declaration."""

    form: Form
    value: Value


class Session:
    def __init__(self, settings: Settings, include_folders: Sequence[str] = ()) -> None:
        self.settings = settings
        here = with_this_machines_cpu(with_this_machines_threads(settings))
        self.program = Program(CONSOLE, here, include_folders, warn_caller)
        self.environment = self.program.environment
        self.steps: list[Step] = []
        self.sources: set[Source] = set()
        # These hold the present definitions or their code. Each has a method `_forget`, for when a definition changes.
        self.dependents: WeakSet[Any] = WeakSet()
        self.memo: dict[Hashable, Any] = {}
        self._compiled: dict[Application, Variants[Compiled]] = {}
        self._templates: dict[str, Lambda] = {}

    def perform(self, forms: Iterable[Form], on_value: Callable[[Value], object] = id) -> Value:
        """Gives the value of the last form."""
        value = VOID
        with locking.lock:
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
        """Give a name the value that it had in another process. Nothing may have been compiled yet."""
        self.sources.add(form.span.source)
        self.program.bind(form, value)
        self.steps.append(Step(form, value))

    def _forget(self) -> None:
        """A definition has changed, so drop all that was compiled with the old one."""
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
        with locking.lock:
            if template not in self._templates:
                maker = expression(f"(lambda (f) {template})", "<python>", library=True)
                assert isinstance(maker, Lambda) and isinstance(maker.body, Lambda)
                self._templates[template] = maker.body
            return reflect.build(reflect.Plain(self._templates[template], (procedure,)))

    def evaluate(
        self, procedure: Value, argument: Value, replay: Replay, met: Obstacle | None = None, place: Span | None = None
    ) -> Value:
        """`met` is why the procedure at `place` was not compiled, if that was tried."""
        with locking.lock:
            if met:
                return self.program.engine.fall_back(met, place, procedure, argument, replay)
            return self.program.engine.evaluate_call(procedure, argument, replay)

    def compiled(self, signature: Signature) -> Compiled:
        structure, lengths = signature.application, short_lengths(signature.leaves)
        if (variants := self._compiled.get(structure)) and (found := variants.exact(lengths)):
            return found
        with locking.lock:
            with compiler_faults():
                from vlad.api.compiled import Compiled
                from vlad.native.host.workspace import Limits

            settings = self.program.engine.settings
            limits = Limits(settings.max_depth, settings.max_memory, settings.threads)
            if len(self._compiled) >= _MOST_COMPILED:
                del self._compiled[next(iter(self._compiled))]

            def compile_for(chosen: Lengths) -> Compiled:
                return Compiled(replace(structure, lengths=chosen), self._prepare, signature.leaves, limits)

            return self._compiled.setdefault(structure, Variants()).made_for(lengths, compile_for)

    def _prepare(self, application: Application, disabled: Disabled) -> Prepared:
        prepared = self.program.engine.prepare(application, disabled=disabled)
        if self.settings.engine == "auto":
            # Each would also be a constant of the code that calls it, and so compile again.
            refuse_backpropagator(prepared)
        return prepared
