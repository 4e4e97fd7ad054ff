"""python -m tests.fuzz COMMAND, from the root of a checkout. docs/internals/testing.md describes each."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path

from .campaign import campaign, case_of, read_log, tally
from .cases import DUPLICATE, FAULTS, INPUT, REFUSED
from .mutations import LOADED, LOCATED, mutant, outcome
from .planted import PLANTED, worker_with
from .shrinker import shrunk
from .worker import Worker


def _seeds(text: str) -> range:
    return range(*map(int, text.split(":")))


def _run(options: argparse.Namespace) -> bool:
    entries = []
    with Worker() as worker:
        try:
            for entry in campaign(options.seeds, worker, options.seconds, options.log):
                entries.append(entry)
                if entry.outcome in FAULTS:
                    print(f"seed {entry.seed}: {entry.outcome}", flush=True)
                    if not options.no_shrinking:
                        _report(entry.seed, worker)
        except KeyboardInterrupt:
            print()
    print(tally(entries))
    return not any(entry.outcome in FAULTS for entry in entries)


def _report(seed: int, worker: Worker) -> bool:
    """Print a program that `vlad run` can take, shrunk if it fails, with its verdict as a comment."""
    case = case_of(seed)
    verdict = worker.verdict(case)
    if verdict.outcome in (*FAULTS, REFUSED):
        case = shrunk(case, verdict, worker.verdict)
        verdict = worker.verdict(case)
    notes = [
        verdict.outcome,
        *verdict.detail.splitlines(),
        *["with --fast-math"] * case.fast_math,
        *[f"input: {INPUT}, repeated"] * ("read-real" in case.source()),
    ]
    print(*[f"; {note}" for note in notes], case.source(), sep="\n", flush=True)
    return verdict.outcome not in FAULTS


def _show(options: argparse.Namespace) -> bool:
    with Worker() as worker:
        return all([_report(seed, worker) for seed in options.seeds])


def _tally(options: argparse.Namespace) -> bool:
    print(tally(read_log(options.log)))
    return True


def _planted(options: argparse.Namespace) -> bool:
    caught = []
    with Worker() as sound:
        for number in options.numbers or range(1, len(PLANTED) + 1):
            fault, tried, found = PLANTED[number - 1], 0, None
            with worker_with(fault) as worker:
                for entry in campaign(options.seeds, worker):
                    tried += entry.outcome != DUPLICATE
                    if entry.outcome in FAULTS and sound.verdict(case_of(entry.seed)).outcome not in FAULTS:
                        found = entry
                        break
            result = f"caught by program {tried}, seed {found.seed}. {found.outcome}" if found else "NOT CAUGHT"
            print(f"{number:2}. {fault.what}\n    {result}", flush=True)
            caught.append(found)
    return all(caught)


def _reader(options: argparse.Namespace) -> bool:
    counts: Counter[str] = Counter()
    for seed in options.seeds:
        found = outcome(text := mutant(seed))
        if found not in (LOADED, LOCATED):
            print(f"seed {seed}: {text!r}\n{found}", flush=True)
            found = "FAULT"
        counts[found] += 1
    print(*[f"{count:8,}   {name}" for name, count in counts.items()], sep="\n")
    return not counts["FAULT"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
    commands = parser.add_subparsers(required=True)

    run = commands.add_parser("run", help="compare the engines and finite differences on random programs")
    run.add_argument("seeds", type=_seeds, metavar="FROM:TO")
    run.add_argument("--seconds", type=float, default=float("inf"), help="stop after so long")
    run.add_argument("--log", type=Path, help="add each verdict to this file, and skip the seeds that it has")
    run.add_argument("--no-shrinking", action="store_true")
    run.set_defaults(command=_run)

    show = commands.add_parser("show", help="print the program of each seed, shrunk if it fails")
    show.add_argument("seeds", type=int, nargs="+", metavar="SEED")
    show.set_defaults(command=_show)

    total = commands.add_parser("tally", help="add up a log")
    total.add_argument("log", type=Path)
    total.set_defaults(command=_tally)

    planted = commands.add_parser(
        "planted", help="plant faults in a copy of vlad, in turn, and fuzz until each is caught"
    )
    planted.add_argument("numbers", type=int, nargs="*", metavar="NUMBER", help="by default, all")
    planted.add_argument("--seeds", type=_seeds, default=range(20_000), metavar="FROM:TO")
    planted.set_defaults(command=_planted)

    reader = commands.add_parser("reader", help="give damaged source to the reader and the expander")
    reader.add_argument("seeds", type=_seeds, metavar="FROM:TO")
    reader.set_defaults(command=_reader)

    options = parser.parse_args()
    return 0 if options.command(options) else 1


if __name__ == "__main__":
    sys.exit(main())
