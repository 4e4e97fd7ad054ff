"""`vlad explain`. It runs a program's defines, since later forms are compiled for their values, and nothing else."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Iterator

from vlad.cli import options
from vlad.consoles import StreamConsole
from vlad.engines import Settings, needs_no_work
from vlad.evaluator.headroom import UNLIMITED, with_limit
from vlad.evaluator.printer import show
from vlad.flow.places import Refusal
from vlad.flow.printer import show_shape
from vlad.ir.nodes import Loop, reachable, walk
from vlad.ir.printer import show_program
from vlad.native import llvm
from vlad.native.compiler import Compiler, Lowered
from vlad.program import Program
from vlad.syntax.printer import show_core
from vlad.syntax.toplevel import Define, Expression

_STAGES = {
    "ir": lambda lowered: show_program(lowered.function),
    "llvm": lambda lowered: "\n".join(lowered.module().texts.values()),
    "asm": lambda lowered: "\n".join(llvm.assembly(text, effort) for effort, text in lowered.module().texts.items()),
}
STAGES = ("core", *_STAGES)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_program_arguments(parser)
    options.add_include_option(parser)
    parser.add_argument("--emit", choices=STAGES, help="print that stage of each form instead")


def execute(arguments: argparse.Namespace) -> int:
    program = Program(StreamConsole(io.StringIO(), sys.stdin), Settings(), arguments.include_folders)
    compiler = Compiler(program.environment)
    for form in options.load_program(arguments, program.loader):
        if isinstance(form, Define | Expression):
            for text in explanation(form, compiler, arguments.emit):
                print(text)
        if not isinstance(form, Expression) and arguments.emit != "core":
            program.perform(form)
    return 0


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
    loops = sum(isinstance(statement, Loop) for statement in statements)
    counts = (len(functions), "function"), (loops, "loop"), (len(statements), "operation")
    yield f"{subject} is compiled: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts)
    boxings = {(span, what): shape for span, what, shape in lowered.analysed.boxings}
    for span, what in sorted(boxings, key=lambda key: (key[0].source.name, key[0].start)):
        yield f"  {span}: {what} {show_shape(boxings[span, what])}"
    if not boxings:
        yield "  every shape is static: nothing is boxed"
