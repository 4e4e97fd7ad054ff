"""`vlad explain`. It runs a program's defines, since later forms are compiled for their values, and nothing else."""

from __future__ import annotations

import argparse
import io
import sys

from vlad.cli import options
from vlad.driver.explanation import STAGES, explanation
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.toplevel import Define, Expression
from vlad.values.consoles import StreamConsole


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_program_arguments(parser)
    options.add_include_option(parser)
    parser.add_argument("--emit", choices=STAGES, help="print that stage of each form instead")
    options.add_cpu_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    settings = Settings(target=options.target(arguments))
    # The account itself says what is left to the evaluator.
    program = Program(StreamConsole(io.StringIO(), sys.stdin), settings, arguments.include_folders, lambda *_: None)
    for form in options.load_program(arguments, program.loader):
        if isinstance(form, Define | Expression):
            for text in explanation(form, program, arguments.emit):
                print(text)
        if not isinstance(form, Expression) and arguments.emit != "core":
            program.perform(form)
    return 0
