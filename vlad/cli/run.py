"""`vlad run`."""

from __future__ import annotations

import argparse
import sys

from vlad.cli import options
from vlad.driver.program import Program
from vlad.driver.report import complain, render
from vlad.syntax.data import VOID
from vlad.syntax.source import VladError
from vlad.values.consoles import StreamConsole
from vlad.values.printer import show


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_program_arguments(parser)
    options.add_include_option(parser)
    parser.add_argument("--quiet", action="store_true", help="print only what the program writes")
    options.add_engine_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    console = StreamConsole(sys.stdout, sys.stdin)
    program = Program(console, options.settings(arguments), arguments.include_folders)
    status = 0
    try:
        for form in options.load_program(arguments, program.loader):
            value = program.perform(form)
            if value is not VOID and not arguments.quiet:
                console.write_line(show(value))
            sys.stdout.flush()
    except VladError as error:
        # Reported here, so that the timings come last.
        complain(render(error))
        status = 1
    options.report_timings(arguments, [program.engine.timings])
    return status
