"""python -m tests.fuzz.solvers COMMAND, from the root of a checkout. docs/internals/testing.md describes each."""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter, defaultdict

from .catalogue import problems
from .problem import Problem
from .trials import Outcome, program, trial_of, verdict_of


def _seeds(text: str) -> range:
    return range(*map(int, text.split(":")))


def _nest(text: str) -> str:
    if not re.fullmatch("[FRT]{0,3}", text):
        raise argparse.ArgumentTypeError("a nest is up to three of the letters F, R and T")
    return text


def _named(name: str) -> list[Problem]:
    found = [problem for problem in problems() if name in (problem.solver, f"{problem.solver}/{problem.name}")]
    if not found:
        raise argparse.ArgumentTypeError(f"no solver or problem is named {name}")
    return found


def _run(options: argparse.Namespace) -> bool:
    counts: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
    try:
        for problem in [problem for named in options.names for problem in named] or problems():
            for seed in options.seeds:
                trial = trial_of(problem, seed, options.nest)
                verdict = verdict_of(trial, options.engine)
                counts[f"{problem.solver}/{problem.name}"][verdict.outcome] += 1
                if verdict.outcome in (Outcome.WRONG, Outcome.REFUSED):
                    print(f"{trial}: {verdict.outcome.value}: {verdict.detail}", flush=True)
    except KeyboardInterrupt:
        print()
    total = sum(counts.values(), Counter())
    print(*[f"{outcome.value:>15}" for outcome in Outcome])
    for name, count in [*counts.items(), ("in all", total)]:
        print(*[f"{count[outcome]:15,}" for outcome in Outcome], " ", name)
    return not total[Outcome.WRONG] and total[Outcome.REFUSED] <= (total[Outcome.RIGHT] + total[Outcome.REFUSED]) / 100


def _show(options: argparse.Namespace) -> bool:
    for problem in options.name:
        print(program(trial_of(problem, options.seed, options.nest)))
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.solvers")
    commands = parser.add_subparsers(required=True)

    run = commands.add_parser("run", help="try each problem with each seed, and count the outcomes")
    run.add_argument("seeds", type=_seeds, metavar="FROM:TO")
    run.add_argument("names", type=_named, nargs="*", metavar="SOLVER[/PROBLEM]", help="by default, all")
    run.add_argument("--engine", choices=("eval", "native"), default="native")
    run.set_defaults(command=_run)

    show = commands.add_parser("show", help="print the program of a seed")
    show.add_argument("name", type=_named, metavar="SOLVER/PROBLEM")
    show.add_argument("seed", type=int, metavar="SEED")
    show.set_defaults(command=_show)

    for command in (run, show):
        command.add_argument("--nest", type=_nest, help='such as FR, or "" for the value, in place of the seed\'s own')

    options = parser.parse_args()
    return 0 if options.command(options) else 1


if __name__ == "__main__":
    sys.exit(main())
