"""What the compiler makes of a form or a call, in words or at a stage: `vlad explain`, `,explain`, `vlad.explain`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vlad.driver.fallback import compiler_faults, place_of
from vlad.driver.program import Program
from vlad.driver.tiering import needs_no_work, refuse_backpropagator
from vlad.flow.call_pattern import Application
from vlad.flow.printer import show_shape
from vlad.ir import nodes as ir
from vlad.ir.assumptions import NOTHING_FAILS
from vlad.ir.printer import show_program
from vlad.ir.traversal import code_size, reachable, walk
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.core import Expr
from vlad.syntax.printer import show_core
from vlad.syntax.source import Obstacle, Span
from vlad.syntax.toplevel import Define, Expression
from vlad.values.printer import show

if TYPE_CHECKING:
    from vlad.compiler.pipeline import Lowered


def _assembly(lowered: Lowered) -> str:
    from vlad.native import llvm

    return "\n".join(llvm.assembly(*module, lowered.compiler.target.cpu) for module in lowered.modules())


_STAGES = {
    "ir": lambda lowered: show_program(lowered.function),
    "llvm": lambda lowered: "\n".join(f"; module {n}\n{each.text}" for n, each in enumerate(lowered.modules(), 1)),
    "asm": _assembly,
}
STAGES = ("core", *_STAGES)


class _Work(NamedTuple):
    code: Expr | Application
    span: Span | None
    is_define: bool = False


def explanation(form: Define | Expression, program: Program, stage: str | None) -> list[str]:
    subject = f"{form.span}: the value of {form.name}" if isinstance(form, Define) else f"{form.span}: this expression"
    if stage == "core":
        return [f"; {subject}\n{with_limit(UNLIMITED, lambda: show_core(form.value, show))}"]
    if isinstance(form, Define) and needs_no_work(form.value):
        return []
    work = _Work(form.value, form.span, isinstance(form, Define))
    try:
        if not stage:
            return with_limit(UNLIMITED, lambda: list(_verdict(subject, work, program)))
        with compiler_faults():
            return [f"; {subject}", with_limit(UNLIMITED, lambda: _STAGES[stage](_lowered(work, program)))]
    except Obstacle as obstacle:
        return [f"; {line}" if stage else line for line in _refusal(subject, obstacle, form.span)]


def call_explanation(name: str, span: Span | None, application: Callable[[], Application], program: Program) -> str:
    """Of a call from Python to the procedure at `span`. To find its `application` may meet an `Obstacle` too."""
    subject = _placed(span, f"this call of {name}")
    try:
        work = _Work(application(), span)
        return "\n".join(with_limit(UNLIMITED, lambda: list(_verdict(subject, work, program))))
    except Obstacle as obstacle:
        return "\n".join(_refusal(subject, obstacle, span))


def _lowered(work: _Work, program: Program, disabled: frozenset[str] = frozenset()) -> Lowered:
    with compiler_faults():
        from vlad.compiler.pipeline import Compiler

        settings = program.engine.settings
        compiler = Compiler(program.environment, settings.fast_math, settings.target)
        return compiler.lower(work.code, disabled=disabled, is_define=work.is_define)


def _placed(span: Span | None, text: str) -> str:
    return f"{span}: {text}" if span else text


def _reason(obstacle: Obstacle, span: Span | None) -> str:
    return _placed(place_of(obstacle, span) or span, obstacle.message)


def _refusal(subject: str, obstacle: Obstacle, span: Span | None) -> list[str]:
    return [f"{subject} is left to the evaluator", f"  {_reason(obstacle, span)}"]


def _verdict(subject: str, work: _Work, program: Program) -> Iterator[str]:
    # The engine is asked for code that is ready to run, so whatever would stop it in a run stops it here.
    prepared = program.engine.prepare(work.code, is_define=work.is_define)
    if work.is_define and program.engine.settings.engine != "native":
        refuse_backpropagator(prepared)
    yield from _account(subject, _lowered(work, program))
    if prepared.loaded.executable.may_deoptimise:
        try:
            _lowered(work, program, frozenset({NOTHING_FAILS}))
        except Obstacle as obstacle:
            yield "  at an empty array, a stretched axis or an error in an array loop, it may be left to the evaluator"
            yield f"    {_reason(obstacle, work.span)}"


def _account(subject: str, lowered: Lowered) -> Iterator[str]:
    functions = reachable(lowered.function)
    statements = [statement for function in functions for statement in walk(function.body.statements)]
    loops = sum(isinstance(statement, ir.Loop) for statement in statements)
    counts = (len(functions), "function"), (loops, "loop"), (code_size(statements), "operation")
    yield f"{subject} is compiled: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts)
    boxings = {(span, what): shape for span, what, shape in lowered.analysed.boxings}
    for span, what in sorted(boxings, key=lambda key: (key[0].source.name, key[0].start)):
        yield f"  {span}: {what} {show_shape(boxings[span, what])}"
    if not boxings:
        yield "  every shape is static: nothing is boxed"
