"""A report as text."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence

from vlad.bench.contestant import Contestant
from vlad.bench.processes import Failure, TimedOut
from vlad.bench.results import Measurement, Report, Samples
from vlad.bench.workloads import Benchmark

_ABSENT = "-"


def render(report: Report) -> str:
    compilers = [contestant for contestant in report.contestants if not contestant.runs_once]
    rivals = [peer for peer in report.peers if peer.threads == 1]
    sections = [
        _times(
            report,
            f"Run time of one solve: the best of {report.rounds}, and how much longer the worst took",
            report.contestants,
            lambda measured: _with_spread(measured.solve),
        ),
        _ratios(report, rivals) if rivals else "",
        *(_speed_ups(report, peer) for peer in report.peers if peer not in rivals),
        _times(report, "Compile time", compilers, lambda measured: _with_spread(measured.compile)),
        _times(
            report,
            "Time to the first answer: compiling, then one solve",
            report.contestants,
            lambda measured: duration(measured.first_answer_s),
        ),
        "\n".join(_methods(report)),
        "\n".join(f"{title} is not installed: {remedy}" for title, remedy in report.missing.items()),
    ]
    return "\n\n".join(filter(None, sections))


def failures(report: Report) -> Iterator[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for (benchmark, contestant), outcome in report.outcomes.items():
        if isinstance(outcome, Failure):
            names.setdefault((contestant.title, str(outcome)), []).append(benchmark.name)
    for (title, message), failed in names.items():
        yield f"{', '.join(failed)}: {title}: " + message.replace("\n", "\n    ")


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    unit, size = ("s", 1.0) if rounded >= 1 else ("ms", 1e-3) if rounded >= 1e-3 else ("µs", 1e-6)
    return f"{_three_digits(seconds / size)} {unit}"


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip() for name, *cells in rows
    )


def _three_digits(number: float) -> str:
    return f"{number:.0f}" if number >= 99.95 else f"{number:#.3g}"


def _ratio(number: float) -> str:
    return _three_digits(number) if number >= 0.01 else f"1/{float(f'{1 / number:.3g}'):,.0f}"


def _with_spread(samples: Samples | None) -> str:
    if samples is None:
        return _ABSENT
    if len(samples.seconds) == 1 or samples.best <= 0:
        return duration(samples.best)
    return f"{duration(samples.best)} {samples.worst / samples.best - 1:>+4.0%}"


def _times(report: Report, heading: str, contestants: Sequence[Contestant], show: Callable[[Measurement], str]) -> str:
    def cell(benchmark: Benchmark, contestant: Contestant) -> str:
        match report.outcomes.get((benchmark, contestant)):
            case Measurement() as measured:
                return show(measured)
            case TimedOut():
                return "timed out"
            case Failure():
                return "failed"
            case _:
                return _ABSENT

    rows = [[benchmark.name, *(cell(benchmark, each) for each in contestants)] for benchmark in report.benchmarks]
    return heading + "\n" + columns([["", *(contestant.title for contestant in contestants)], *rows])


def _ratios(report: Report, peers: Sequence[Contestant]) -> str:
    def row(name: str, figures: Sequence[float | None]) -> list[str]:
        return [name, *(_ABSENT if figure is None else _ratio(figure) for figure in figures)]

    ratios = [report.ratios(peer) for peer in peers]
    rows = [
        ["", *(peer.title for peer in peers)],
        *(row(benchmark.name, [each.get(benchmark) for each in ratios]) for benchmark in report.benchmarks),
        row("geometric mean", [report.geometric_mean(peer) for peer in peers]),
        row("worst", [max(each.values(), default=None) for each in ratios]),
    ]
    worst = [
        f"The worst beside {peer.title} is {max(each, key=each.__getitem__).name}"
        for peer, each in zip(peers, ratios, strict=True)
        if len(each) > 1
    ]
    return "\n".join(["vlad's run time over each peer's: below 1, vlad is faster", columns(rows), *worst])


def _speed_ups(report: Report, threaded: Contestant) -> str:
    rows = [[benchmark.name, _ratio(ratio)] for benchmark, ratio in report.ratios(threaded).items()]
    return f"How many times as fast vlad is on {threaded.title} as on one\n{columns(rows)}" if rows else ""


def _methods(report: Report) -> Iterator[str]:
    yield "{processor}, one thread of {cores} cores; {system}; Python {python}".format_map(report.machine)
    for contestant in report.contestants:
        yield f"{contestant.title}: {report.versions[contestant.name]}"
        noted: dict[str, list[str]] = {}
        for benchmark in report.benchmarks:
            if (note := benchmark.notes.get(contestant.name)) and report.measurement(benchmark, contestant):
                noted.setdefault(note, []).append(benchmark.name)
        lines = [f"derivatives {contestant.derivatives}; {contestant.method}"]
        lines += [f"{', '.join(names)}: {note}" for note, names in noted.items()]
        for line in lines:
            yield textwrap.fill(line, 120, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
