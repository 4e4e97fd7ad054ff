"""Tries a range of seeds and keeps count. With a log, it can be stopped and continued, and shared among processes."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from .cases import COMPARED, DUPLICATE, FAULTS, NO_SLOPE, OUTCOMES, Case, Verdict
from .generator import generate
from .worker import Worker

# The share of programs that get each. LLVM's optimiser more than doubles the time of one, and `auto` compiles it again.
_OPTIMISED, _FAST_MATH, _AUTO, _SHORT_AXES = 0.15, 0.08, 0.04, 0.25


class Entry(NamedTuple):
    """A line of the log."""

    seed: int
    digest: str
    outcome: str
    detail: str
    features: list[str]
    reached: list[str]
    cpu_seconds: float


def case_of(seed: int) -> Case:
    case, random = generate(seed), Random(f"options {seed}")
    features = case.features
    # To meet an edge exactly, a program needs its last bits.
    fast_math = random.random() < _FAST_MATH + 0.6 * ("whole-numbers" in features) and not features & {
        "edges",
        "unguarded",
    }
    optimised = fast_math or "large" in features or random.random() < _OPTIMISED
    fuel = random.choice((1, 2, 3, 5, 9, 25)) * (random.random() < _AUTO + 0.6 * ("effects" in features))
    case = case._replace(short_axes=random.random() < _SHORT_AXES, register_width=random.choice((2, 2, 4, 8)))
    return case._replace(optimised=optimised, fast_math=fast_math, fuel=0 if "large" in features else fuel)


def read_log(log: Path | None) -> list[Entry]:
    return [Entry(*json.loads(line)) for line in log.read_text().splitlines()] if log and log.exists() else []


def campaign(
    seeds: Iterable[int], worker: Worker, seconds: float = float("inf"), log: Path | None = None
) -> Iterator[Entry]:
    """The entries for those of the seeds that the log does not have."""
    end, earlier = time.monotonic() + seconds, read_log(log)
    done, digests = {entry.seed for entry in earlier}, {entry.digest for entry in earlier}
    for seed in seeds:
        if time.monotonic() > end:
            return
        if seed not in done:
            case = case_of(seed)
            outcome, detail, reached, cpu = Verdict(DUPLICATE) if case.digest() in digests else worker.verdict(case)
            digests.add(case.digest())
            entry = Entry(seed, case.digest(), outcome, detail, sorted(case.features), sorted(reached), round(cpu, 4))
            if log:
                with log.open("a") as file:
                    file.write(json.dumps(entry) + "\n")
            yield entry


def tally(entries: list[Entry]) -> str:
    # Two processes may each have tried a program before either had logged it.
    firsts = {entry.digest: entry for entry in reversed(entries) if entry.outcome != DUPLICATE}.values()
    outcomes = Counter(entry.outcome for entry in firsts) + Counter({DUPLICATE: len(entries) - len(firsts)})
    compared = [entry for entry in firsts if entry.outcome in (COMPARED, NO_SLOPE)]
    lines = [
        f"{len(entries):8,} seeds, in {sum(entry.cpu_seconds for entry in entries):,.0f} CPU-seconds",
        *[f"{outcomes[each]:8,}   {each}" for each in OUTCOMES],
    ]
    lines += [f"{outcomes[fault]:8,}   {fault}" for fault in FAULTS if outcomes[fault]]
    for title, counts in (
        ("use", Counter(feature for entry in compared for feature in entry.features)),
        ("reach", Counter(label for entry in compared for label in entry.reached)),
    ):
        lines += [f"Of the {len(compared):,} on which the engines agree, so many {title}:"]
        lines += [f"{count:8,}   {name}" for name, count in counts.most_common()]
    return "\n".join(lines)
