"""What the compiler makes of a form, in words or at one of its stages, for `vlad explain` and `,explain`."""

from __future__ import annotations

from collections.abc import Iterator

from vlad.compiler.pipeline import Compiler, Lowered
from vlad.driver.tiering import needs_no_work
from vlad.flow.places import Refusal
from vlad.flow.printer import show_shape
from vlad.ir import nodes as ir
from vlad.ir.printer import show_program
from vlad.ir.traversal import code_size, reachable, walk
from vlad.native import llvm
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.printer import show_core
from vlad.syntax.toplevel import Define, Expression
from vlad.values.printer import show

_STAGES = {
    "ir": lambda lowered: show_program(lowered.function),
    "llvm": lambda lowered: "\n".join(f"; module {n}\n{each.text}" for n, each in enumerate(lowered.modules(), 1)),
    "asm": lambda lowered: "\n".join(llvm.assembly(*module) for module in lowered.modules()),
}
STAGES = ("core", *_STAGES)


def explanation(form: Define | Expression, compiler: Compiler, stage: str | None) -> list[str]:
    return with_limit(UNLIMITED, lambda: list(_explained(form, compiler, stage)))


def _explained(form: Define | Expression, compiler: Compiler, stage: str | None) -> Iterator[str]:
    subject = f"{form.span}: the value of {form.name}" if isinstance(form, Define) else f"{form.span}: this expression"
    if stage == "core":
        yield f"; {subject}\n{show_core(form.value, show)}"
    elif isinstance(form, Expression) or not needs_no_work(form.value):
        comment = "; " if stage else ""
        try:
            lowered = compiler.lower(form.value)
        except Refusal as refusal:
            yield f"{comment}{subject} is left to the evaluator"
            yield f"{comment}  {refusal.span or form.span}: {refusal.message}"
        else:
            yield from (f"; {subject}", _STAGES[stage](lowered)) if stage else _account(subject, lowered)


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
