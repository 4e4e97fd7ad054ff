"""The options that several commands share, and what they stand for."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from vlad.cli.errors import UsageError, unreadable
from vlad.driver.loader import Form, Loader, decode
from vlad.driver.report import complain
from vlad.driver.tiering import ENGINES, GREATEST, Settings, Timings

if TYPE_CHECKING:
    from vlad.ir.target import Target


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    """FILE, `-` or `-e TEXT`, for `load_program`."""
    parser.add_argument("file", nargs="?", metavar="FILE", help="the program; - reads it from standard input")
    parser.add_argument("-e", dest="texts", action="append", default=[], metavar="TEXT", help="the program, as text")


def add_include_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-I", dest="include_folders", action="append", default=[], metavar="DIR", help="also seek includes in DIR"
    )


def add_limit_options(parser: argparse.ArgumentParser) -> None:
    """Those that hold for a built program too."""
    parser.add_argument(
        "--max-depth",
        type=_call_count,
        default=Settings().max_depth,
        metavar="CALLS",
        help="how deep calls that are not tail calls may nest (default: %(default)s)",
    )
    parser.add_argument(
        "--max-memory",
        type=_size,
        metavar="SIZE",
        help="the memory for arrays and saved values, such as 512M or 4G (default: most of what is free)",
    )
    parser.add_argument(
        "--threads",
        type=_thread_count,
        metavar="N",
        help="the most threads for compiling, and for compiled code (default: VLAD_THREADS, or else every core)",
    )
    parser.add_argument("--fast-math", action="store_true", help="let compiled code reassociate and fuse arithmetic")


def add_cpu_option(parser: argparse.ArgumentParser) -> None:
    """For `cpu` and `target`."""
    parser.add_argument(
        "--cpu",
        metavar="NAME",
        help="compile for an older processor, such as x86-64-v3 for AVX2 (default: VLAD_CPU, or else native)",
    )


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    """The options for `settings` and `report_timings`."""
    parser.add_argument("--engine", choices=ENGINES, default=Settings().engine, help="default: %(default)s")
    add_limit_options(parser)
    add_cpu_option(parser)
    parser.add_argument(
        "--debug-nan", action="store_true", help="stop at the first operation that makes a NaN; uses the evaluator"
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache of compiled code")
    parser.add_argument("--timings", action="store_true", help="end standard error with a line of JSON timings")


def settings(arguments: argparse.Namespace) -> Settings:
    return Settings(
        engine=arguments.engine,
        max_depth=arguments.max_depth,
        cache=not arguments.no_cache,
        max_memory=arguments.max_memory,
        threads=arguments.threads or _threads_from_environment(),
        fast_math=arguments.fast_math,
        debug_nan=arguments.debug_nan,
        target=target(arguments),
    )


def cpu(arguments: argparse.Namespace) -> str:
    return (os.environ.get("VLAD_CPU") or "native") if arguments.cpu is None else str(arguments.cpu)


def target(arguments: argparse.Namespace) -> Target | None:
    """None is this machine, which needs no check, and so no loading of LLVM."""
    if cpu(arguments) == "native":
        return None
    from vlad.native.processors import WrongProcessor, runnable_target

    try:
        return runnable_target(cpu(arguments))
    except WrongProcessor as error:
        option = "VLAD_CPU, which stands for --cpu," if arguments.cpu is None else "--cpu"
        raise UsageError(f"{option} {error}") from None


def load_program(arguments: argparse.Namespace, loader: Loader) -> list[Form]:
    """The forms of the program that the command line names, in order."""
    if (arguments.file is not None) == bool(arguments.texts):
        raise UsageError("give one program: FILE, - for standard input, or -e TEXT")
    try:
        if arguments.texts:
            source = decode("<text>", os.fsencode("\n".join(arguments.texts)))
        elif arguments.file == "-":
            source = decode("<stdin>", sys.stdin.buffer.read() if sys.stdin else b"")
        else:
            source = loader.open(arguments.file)
    except OSError as error:
        raise unreadable(arguments.file, error) from None
    return loader.load(source)


def report_timings(arguments: argparse.Namespace, timings: Iterable[Timings]) -> None:
    """Print their total, if it was asked for."""
    if arguments.timings:
        import dataclasses
        import json

        total = dataclasses.asdict(Timings())
        for part in timings:
            total = {name: so_far + getattr(part, name) for name, so_far in total.items()}
        complain(json.dumps(total))


def _call_count(text: str) -> int:
    try:
        count = float(text)
    except ValueError:
        count = 0.0
    if not (1 <= count <= GREATEST["max_depth"] and count.is_integer()):
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 to 1e9, but got {text!r}")
    return int(count)


def _size(text: str) -> int:
    written = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(?:([KMGT])I?)?B?", text.strip().upper(), re.ASCII)
    size = float(written[1]) * 1024 ** " KMGT".index(written[2] or " ") if written else 0
    if not 1 <= size <= GREATEST["max_memory"]:
        raise argparse.ArgumentTypeError(f"needs a size such as 512M or 4G, but got {text!r}")
    return int(size)


def _thread_count(text: str) -> int:
    if not (re.fullmatch(r"\d{1,20}", text.strip(), re.ASCII) and 1 <= int(text) <= GREATEST["threads"]):
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 to {GREATEST['threads']}, but got {text!r}")
    return int(text)


def _threads_from_environment() -> int | None:
    text = os.environ.get("VLAD_THREADS")
    try:
        return _thread_count(text) if text else None
    except argparse.ArgumentTypeError as error:
        raise UsageError(f"VLAD_THREADS, which stands for --threads, {error}") from None
