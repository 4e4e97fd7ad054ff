"""A running program: its definitions, the files that it has loaded, and the engine that runs its forms.

program = Program(console, Settings())
for form in program.loader.load(program.loader.open("model.vlad")):
    value = program.perform(form)
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from vlad.driver.fallback import Warn, warn_on_standard_error
from vlad.driver.library import Library, declared
from vlad.driver.loader import Form, Loader
from vlad.driver.tiering import Settings, TieredEngine
from vlad.evaluator.machine import Machine
from vlad.syntax.core import Expr, Global
from vlad.syntax.data import VOID
from vlad.syntax.source import VladError
from vlad.syntax.toplevel import Declare, Define, Expression
from vlad.values.consoles import Console
from vlad.values.environment import Definition, Environment
from vlad.values.linker import linker_of
from vlad.values.memory_limit import Sweeper

if TYPE_CHECKING:
    from vlad.driver.advice import Adviser


class Program:
    def __init__(
        self,
        console: Console,
        settings: Settings,
        include_folders: Sequence[str] = (),
        warn: Warn = warn_on_standard_error,
    ) -> None:
        self.loader = Loader(include_folders)
        self.environment = Environment(Library(self._evaluate_in_library).lookup)
        self.engine = TieredEngine(self.environment, console, settings, warn=warn)
        # A prelude name is first looked up in the middle of a run, so it needs a machine of its own.
        self._library_machine = Machine(self.environment, console, Settings().max_depth)
        self._sweeper = Sweeper()
        self._defines: dict[str, Expr] = {}

    def perform(self, form: Form) -> Any:
        """Run one form. The value of a define or a declaration is void."""
        try:
            if isinstance(form, Expression):
                return self.engine.run(form.value, form.span)
            if isinstance(form, Define):
                self._define(form)
            else:
                self._declare(form)
        except VladError as error:
            error.span = error.span or form.span
            self.adviser().advise(error, form.listed if isinstance(form, Declare) else form.value)
            raise
        return VOID

    def adviser(self) -> Adviser:
        """It adds to an error what the engines cannot know, such as the name that was meant."""
        from vlad.driver.advice import Adviser

        return Adviser(self.environment, self._defines, self.loader.defined)

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Whatever is defined or included inside is gone afterwards."""
        loader, definitions, version = self.loader.copy(), dict(self.environment.user), self.environment.version
        defines = dict(self._defines)
        try:
            yield
        finally:
            self.loader, self._defines = loader, defines
            if self.environment.version != version:
                self.environment.restore(definitions)

    def bind(self, form: Define, value: Any) -> None:
        """Give the name of a define the value of its expression."""
        self.environment.define(form.name, Definition(value))
        self._defines[form.name] = form.value

    def _define(self, form: Define) -> None:
        replaces = form.name in self.environment.user
        self.bind(form, self.engine.define(form.value, form.span))
        if replaces:
            linker_of(self.environment).discard_stale_code()
            self._sweeper.sweep_if_grown()

    def _declare(self, form: Declare) -> None:
        definition = self.environment.lookup(Global(form.name, form.span))
        if definition is None:
            raise VladError(f"declare-arguments must come after the define of {form.name}", form.span)
        self.environment.define(form.name, declared(definition, form, partial(self.engine.define, span=form.span)))

    def _evaluate_in_library(self, expr: Expr) -> Any:
        return self._library_machine.evaluate(expr)
