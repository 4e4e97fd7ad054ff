"""Runs the cases of one test file. Each is expanded only as it is run, so a syntax error can be what it expects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vlad.driver.program import Program
from vlad.driver.report import clip, render
from vlad.driver.tiering import Settings
from vlad.syntax.data import VOID
from vlad.syntax.reader import Syntax, bad_syntax, read
from vlad.syntax.source import Source, Span, VladError
from vlad.syntax.toplevel import is_defining, with_expectations
from vlad.testing.expectations import Outcome, Tolerance, alternatives, is_met
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

_SHOWN_WIDTH = 400


class Result(NamedTuple):
    """`failure` is the whole report, with its position, or None for a pass."""

    span: Span | None
    failure: str | None


class Runner:
    def __init__(self, settings: Settings, tolerance: Tolerance, include_folders: Sequence[str] = ()) -> None:
        self._console = MemoryConsole()
        self._tolerance = tolerance
        self.program = Program(self._console, settings, include_folders)

    def check(self, path: str) -> Iterator[Result]:
        """A result for each case, and for each define or include that fails. May raise OSError."""
        try:
            forms = with_expectations(read(source := self.program.loader.open(path)))
        except VladError as error:
            yield Result(error.span, render(error))
            return
        self.program.loader.foresee([form for form, expected in forms if expected is None], source)
        for form, expected in forms:
            if expected is None and is_defining(form, self.program.loader.defined):
                if fault := self._run(form).error:
                    yield Result(form.span, _failure(form, "this definition failed", render(fault)))
            else:
                yield Result(form.span, self._check_case(form, expected))

    def _check_case(self, case: Syntax, expected: Syntax | None) -> str | None:
        try:
            expectations = alternatives(expected, self._tolerance)
        except VladError as error:
            return render(error)
        outcomes: dict[tuple[str, ...], Outcome] = {}
        for expectation in expectations:
            if expectation.inputs not in outcomes:
                with self.program.forgetting():
                    outcomes[expectation.inputs] = self._run(case, expectation.inputs)
            if is_met(expectation, outcomes[expectation.inputs]):
                return None
        wanted = "#t" if expected is None else " ".join(expected.source.text[expected.start : expected.end].split())
        return _failure(case, f"expected {clip(wanted, _SHOWN_WIDTH)}", _describe(outcomes[expectations[0].inputs]))

    def _run(self, case: Syntax, inputs: tuple[str, ...] = ()) -> Outcome:
        self._console.reset(inputs)
        value = VOID
        try:
            for form in self.program.loader.expand(_forms_of(case), case.source):
                value = self.program.perform(form)
        except VladError as error:
            return Outcome(self._console.lines, error=error)
        return Outcome(self._console.lines, value)


def _forms_of(case: Syntax) -> list[Syntax]:
    match case.head, case.items[1:]:
        case "multiform", parts:
            return [form for part in parts for form in _raw_forms(part)]
        case _:
            return _raw_forms(case)


def _raw_forms(case: Syntax) -> list[Syntax]:
    match case.head, case.items[1:]:
        case "exact-string", [Syntax(value=str(text))]:
            return [form for form, _ in with_expectations(read(Source("<exact-string>", text)))]
        case "exact-string", _:
            raise bad_syntax('exact-string is written (exact-string "text")', case.span)
        case _:
            return [case]


def _describe(outcome: Outcome) -> str:
    lines = ["printed " + clip(" | ".join(outcome.lines), _SHOWN_WIDTH)] if outcome.lines else []
    lines.append("got " + (render(outcome.error) if outcome.error else clip(show(outcome.value), _SHOWN_WIDTH)))
    return "\n".join(lines)


def _failure(form: Syntax, headline: str, detail: str) -> str:
    return f"{form.span}: failed: {headline}\n  " + detail.replace("\n", "\n  ")
