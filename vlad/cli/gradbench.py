"""`vlad gradbench`."""

from __future__ import annotations

import argparse
import sys

from vlad.cli import options
from vlad.gradbench.protocol import Tool


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_engine_options(parser)
    parser.set_defaults(engine="native")


def execute(arguments: argparse.Namespace) -> int:
    tool = Tool(options.settings(arguments))
    for line in sys.stdin or ():
        if not line.isspace():
            print(tool.respond(line), flush=True)
    options.report_timings(arguments, [module.timings for module in tool.modules.values()])
    return 0
