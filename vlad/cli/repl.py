"""`vlad repl`."""

from __future__ import annotations

import argparse
import sys

from vlad import __version__
from vlad.cli import options
from vlad.repl.loop import serve
from vlad.repl.pipe import piped_entries
from vlad.repl.session import Session
from vlad.repl.streams import Streams


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_include_option(parser)
    options.add_engine_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    streams = Streams()
    session = Session(streams, options.settings(arguments), arguments.include_folders)
    if sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty():
        from vlad.repl.terminal import typed_entries

        print(f"vlad {__version__}. Type ,help for help, and Ctrl-D to leave.")
        serve(session, streams, typed_entries(session))
        # A person has seen each error, and gone on.
        status = 0
    else:
        status = serve(session, streams, piped_entries(streams))
    options.report_timings(arguments, [session.program.engine.timings])
    return status
