"""`vlad test`."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from vlad.cli import options
from vlad.cli.errors import unreadable
from vlad.testing.expectations import Tolerance
from vlad.testing.runner import Runner


def configure(parser: argparse.ArgumentParser) -> None:
    defaults = Tolerance()
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a test file, or a folder of .vlad files")
    options.add_include_option(parser)
    parser.add_argument(
        "--rtol", type=_tolerance, default=defaults.relative, help="relative tolerance (default: %(default)s)"
    )
    parser.add_argument(
        "--atol", type=_tolerance, default=defaults.absolute, help="absolute tolerance (default: %(default)s)"
    )
    options.add_engine_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    passed = failed = 0
    timings = []
    for path in [file for written in arguments.paths for file in _files(written)]:
        tolerance = Tolerance(arguments.rtol, arguments.atol)
        runner = Runner(options.settings(arguments), tolerance, arguments.include_folders)
        for result in runner.check(path):
            if result.failure is None:
                passed += 1
            else:
                failed += 1
                print(result.failure, flush=True)
        timings.append(runner.program.engine.timings)
    print(f"{passed} passed, {failed} failed")
    options.report_timings(arguments, timings)
    return 1 if failed else 0


def _files(written: str) -> list[str]:
    """A wrong path is a wrong command line, so each is tried before any case runs."""
    path = Path(written)
    try:
        files = [file for file in sorted(path.rglob("*.vlad")) if not file.is_dir()] if path.is_dir() else [path]
        for file in files:
            if not file.is_fifo():
                file.open("rb").close()
    except OSError as error:
        raise unreadable(error.filename or written, error) from None
    return [str(file) for file in files]


def _tolerance(text: str) -> float:
    try:
        tolerance = float(text)
    except ValueError:
        tolerance = math.nan
    if not 0 <= tolerance < math.inf:
        raise argparse.ArgumentTypeError(f"needs a finite number, 0 or more, but got {text!r}")
    return tolerance
