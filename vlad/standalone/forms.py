"""The top-level forms of a program, as the units of an executable.

A define that is pure, quick and small is evaluated now, as `auto` would evaluate it, and later forms are compiled for
its value. Any other runs when the executable does, and later forms are compiled for its shape (see
`runtime_defines`).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from typing import Any, NoReturn

from vlad.compiler.fingerprint import Fingerprint
from vlad.driver.advice import Adviser
from vlad.driver.library import Library, declared
from vlad.driver.loader import Form
from vlad.driver.tiering import Settings
from vlad.evaluator.machine import FUEL_PER_MILLISECOND, Machine, OutOfFuel
from vlad.ir.target import Target
from vlad.recursion import UNLIMITED, with_limit
from vlad.standalone.runtime_defines import RuntimeDefine
from vlad.standalone.units import Units
from vlad.syntax.core import Expr, Fail, Global, Literal
from vlad.syntax.source import Span, VladError
from vlad.syntax.toplevel import Define, Expression
from vlad.values.environment import Definition, Environment
from vlad.values.replay import Replay

_FUEL = 30 * FUEL_PER_MILLISECOND
_MOST_BYTES = 32 << 20


class _NoConsole:
    def write_line(self, line: str) -> NoReturn:
        raise OutOfFuel

    def read_token(self) -> NoReturn:
        raise OutOfFuel


class _NoEffects(Replay):
    def write_file(self, write: Callable[[], None]) -> NoReturn:
        raise OutOfFuel


class _KnownNow(Environment):
    """For the evaluator, a name whose value comes only at run time is not defined."""

    def lookup(self, reference: Global) -> Definition | None:
        definition = super().lookup(reference)
        late = definition and any(isinstance(part, RuntimeDefine) for part in (definition.value, definition.listed))
        return None if late else definition


class _NeverEnds(Exception):
    """Nothing after this form can run."""


def compile_forms(
    forms: Sequence[Form], defined: Set[str], settings: Settings, target: Target, print_values: bool
) -> Units:
    """`defined` are all the names that the forms define."""
    top_level = _TopLevel(defined, settings, target)
    with suppress(_NeverEnds):
        for form in forms:
            top_level.add(form, print_values)
    return top_level.units


class _TopLevel:
    def __init__(self, defined: Set[str], settings: Settings, target: Target) -> None:
        library = Library(lambda expr: library_machine.evaluate(expr)).lookup
        self._now, self._all = _KnownNow(library), Environment(library)
        library_machine: Machine = Machine(self._now, _NoConsole(), Settings().max_depth)
        most_bytes = min(settings.max_memory or _MOST_BYTES, _MOST_BYTES)
        self._machine = Machine(self._now, _NoConsole(), settings.max_depth, most_bytes)
        self._defines: dict[str, Expr] = {}
        self.units = Units(self._all, target, settings.fast_math, Adviser(self._all, self._defines, defined))

    def add(self, form: Form, print_values: bool) -> None:
        if isinstance(form, Expression):
            unit = self.units.compile(form.value, form.span)
            self.units.linked.append(unit._replace(printed=print_values))
            if not any(version.result for version in unit.versions):
                raise _NeverEnds
        elif isinstance(form, Define):
            self._define(form.name, Definition(self._value(form.value, form.span)))
            self._defines[form.name] = form.value
        elif definition := self._all.lookup(Global(form.name, form.span)):
            self._define(form.name, declared(definition, form, lambda expr: self._value(expr, form.span)))
        else:
            self._value(Fail(f"declare-arguments must come after the define of {form.name}", form.span), form.span)

    def _define(self, name: str, definition: Definition) -> None:
        for environment in self._now, self._all:
            environment.define(name, definition)

    def _value(self, expr: Expr, span: Span) -> Any:
        try:
            value = self._machine.evaluate(expr, _FUEL, _NoEffects(_NoConsole()))
            # Compiled code cannot call a backpropagator that the evaluator made.
            if Fingerprint(Literal(value), Environment(self._all.library)).repeatable:
                return value
        except (OutOfFuel, VladError):
            pass
        unit = self.units.compile(expr, span, is_define=True)
        if not any(version.result for version in unit.versions):
            self.units.linked.append(unit)
            raise _NeverEnds
        late = with_limit(UNLIMITED, lambda: RuntimeDefine(unit, self.units.pool))
        self.units.linked.append(late.unit)
        return late
