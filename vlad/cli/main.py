"""Picks the subcommand, and turns each way of stopping into an exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from vlad import __version__
from vlad.cli.errors import UsageError
from vlad.driver.report import complain, render
from vlad.syntax.source import VladError

# A subcommand lives in the module of its name, which is imported only when it is chosen.
COMMANDS = {
    "run": "run a program, and print the value of each top-level expression",
    "repl": "read, evaluate and print, at a prompt or from a pipe",
    "test": "check the ===> expectations in files or folders",
    "explain": "say what is compiled, what is boxed, and what is left to the evaluator",
    "build": "make a stand-alone executable, or a C library and its header",
    "bench": "check the answers of benchmarks, then time them beside their peers",
    "gradbench": "answer GradBench's messages on standard input and output",
}

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _set_up_streams()
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.last_value = SystemExit(_INTERRUPTED)  # so that the exit waits for no routine of LAPACK
        return _INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return _PIPE_CLOSED
    except OSError as error:
        _abandon_output()
        complain(f"vlad: error: {error.filename or 'input or output failed'}: {error.strerror or error}")
        return 1
    return status


def _dispatch(words: list[str]) -> int:
    implied = not words or words[0] not in (*COMMANDS, "-h", "--help", "--version")
    if implied:
        if words and (meant := _command_meant(words[0])):
            complain(f"vlad: error: {words[0]} is neither a command nor a file; did you mean vlad {meant}?")
            return 2
        words.insert(0, "run")
    if words[0] not in COMMANDS:
        overview = _overview()
        overview.parse_args(words)
        complain(overview.format_help().rstrip())
        return 2
    name = words[0]
    command = importlib.import_module(f"vlad.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"vlad {name}", description=COMMANDS[name], allow_abbrev=False)
    command.configure(parser)
    arguments = parser.parse_intermixed_args(words[1:])
    if implied and arguments.file is None and not arguments.texts:
        return _dispatch(["repl", *words[1:]])
    try:
        status: int = command.execute(arguments)
    except UsageError as error:
        complain(f"{parser.prog}: error: {error}")
        return 2
    except VladError as error:
        complain(render(error))
        return 1
    except MemoryError:
        complain("vlad: error: out of memory")
        return 1
    return status


def _command_meant(word: str) -> str | None:
    if not word.isalpha() or os.path.lexists(word):
        return None
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, [*COMMANDS, "--help", "--version"], 1, cutoff=0.7)), None)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vlad",
        description="A small functional language in which derivatives are first-class.",
        epilog="vlad FILE and vlad -e TEXT are short for vlad run, and vlad with no program for vlad repl.",
    )
    parser.add_argument("--version", action="version", version=f"vlad {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _set_up_streams() -> None:
    """Text is UTF-8 on the way in and on the way out, whatever the locale."""
    if sys.stdout is None:
        raise BrokenPipeError
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="backslashreplace")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _abandon_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    if sys.stdout is not None:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
