"""`vlad bench`."""

from __future__ import annotations

import argparse
import json
import math
import os
import signal
import sys
from pathlib import Path

from vlad.bench import table
from vlad.bench.instructions import INSTRUCTIONS
from vlad.bench.peers import DEFAULT_PEERS, PEERS
from vlad.bench.processes import Failure, TimedOut
from vlad.bench.results import Report
from vlad.bench.runner import measure
from vlad.cli import options
from vlad.cli.errors import UsageError
from vlad.cli.selection import select
from vlad.driver.report import complain

_LONGEST_S = 86_400
_MOST_ROUNDS = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a benchmark or the start of some; ordinary, fresh, matrices, gradbench or large for those on arrays;"
        " or a .vlad file or folder of your own (default: every scalar benchmark)",
    )
    parser.add_argument("--list", action="store_true", help="name the benchmarks, and time nothing")
    parser.add_argument(
        "--peers",
        type=_peers,
        default=DEFAULT_PEERS,
        metavar="PEER,...",
        help=f"some of {', '.join(PEERS)}; or all, or none (default: {','.join(DEFAULT_PEERS)})",
    )
    parser.add_argument(
        "--rounds", type=_rounds, default=5, metavar="N", help="take the best of N runs (default: %(default)s)"
    )
    parser.add_argument(
        "--min-time",
        type=_seconds,
        default=0.3,
        metavar="SECONDS",
        help="repeat a solve until a run lasts this long (default: %(default)s)",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="give up on a program when one run or build takes longer (default: %(default)s)",
    )
    options.add_cpu_option(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every measurement to FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw them in FILE: .png, .svg or .pdf")


def execute(arguments: argparse.Namespace) -> int:
    options.target(arguments)  # refuses a processor whose code cannot run here
    instructions = INSTRUCTIONS[options.cpu(arguments)]
    benchmarks = select(arguments.names, arguments.timeout)
    if arguments.list:
        width = max(len(benchmark.name) for benchmark in benchmarks)
        for benchmark in benchmarks:
            print(benchmark.name.ljust(width + 2), benchmark.summary)
        return 0
    # A run takes minutes, so all that could refuse its results is tried first.
    for path in filter(None, (arguments.json, arguments.plot)):
        _check_writable(path)
    if arguments.plot:
        _check_drawable(arguments.plot)

    # Each program runs in a session of its own, so only an orderly exit ends it.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    report = measure(benchmarks, arguments.peers, arguments.rounds, arguments.min_time, arguments.timeout, instructions)
    try:
        print(table.render(report))
        for failure in table.failures(report):
            complain(failure)
    finally:
        _save(report, arguments.json, arguments.plot)
    return int(_has_failed(report))


def _save(report: Report, json_file: Path | None, plot_file: Path | None) -> None:
    if json_file:
        json_file.write_text(json.dumps(report.as_json(), indent=2) + "\n")
    if plot_file:
        from vlad.bench.plot import draw

        draw(report, plot_file)


def _has_failed(report: Report) -> bool:
    """A peer that is merely too slow is a result, not a fault."""
    return any(
        isinstance(outcome, Failure) and not (isinstance(outcome, TimedOut) and contestant in report.peers)
        for (_, contestant), outcome in report.outcomes.items()
    )


def _check_writable(path: Path) -> None:
    existed = os.path.lexists(path)
    try:
        if not path.is_fifo():
            path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _check_drawable(path: Path) -> None:
    try:
        from vlad.bench.plot import formats
    except ImportError:
        raise UsageError("--plot needs matplotlib: pip install matplotlib") from None
    if path.suffix[1:].lower() not in formats():
        raise UsageError(f"cannot tell a picture's format from the name {path}; end it in .{', .'.join(formats())}")


def _peers(text: str) -> tuple[str, ...]:
    if text in ("all", "none"):
        return tuple(PEERS) if text == "all" else ()
    names = [name.strip() for name in text.lower().split(",")]
    for name in names:
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"{name!r} is no peer; give some of {', '.join(PEERS)}, or all, or none")
    return tuple(dict.fromkeys(names))


def _rounds(text: str) -> int:
    try:
        rounds = int(text)
    except ValueError:
        rounds = 0
    if not 1 <= rounds <= _MOST_ROUNDS:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 to {_MOST_ROUNDS}, but got {text!r}")
    return rounds


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _LONGEST_S:
        raise argparse.ArgumentTypeError(f"needs seconds, above 0 and at most {_LONGEST_S}, but got {text!r}")
    return seconds
