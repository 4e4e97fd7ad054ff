"""A report as a picture: a row for each benchmark, and a mark for each contestant. It needs matplotlib."""

from __future__ import annotations

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from vlad.bench.peers import PEERS
from vlad.bench.results import Report

# Okabe and Ito's colours, and two of Tol's, which colour-blind readers can tell apart. Each contestant keeps its own.
_COLOURS = "#D55E00", "#000000", "#56B4E9", "#009E73", "#0072B2", "#CC79A7", "#999999", "#E69F00", "#332288", "#882255"
_STYLES = dict(zip(["vlad", *PEERS], zip(_COLOURS, "osD^vPX*<>", strict=True), strict=True))


def formats() -> list[str]:
    # PGF would need a TeX installation.
    return sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"})


def draw(report: Report, path: Path) -> None:
    figure = Figure(figsize=(12, 1.9 + 0.36 * len(report.benchmarks)), layout="constrained")
    relative = figure.add_subplot(1, 2, 1)
    first = figure.add_subplot(1, 2, 2, sharey=relative)
    for index, contestant in enumerate(report.contestants):
        colour, marker = _STYLES[contestant.name]
        # Set a little apart within the row, so that equal times do not hide one another.
        shift = 0.6 * ((index + 0.5) / len(report.contestants) - 0.5)
        label = f"{contestant.title} (derivatives {contestant.derivatives})"
        first.plot([], [], marker, color=colour, label=label)
        for row, benchmark in enumerate(report.benchmarks):
            if measured := report.measurement(benchmark, contestant):
                first.plot(measured.first_answer_s, row + shift, marker, color=colour, markersize=5)
                if ours := report.measurement(benchmark, report.contestants[0]):
                    best, worst = measured.solve.best / ours.solve.best, measured.solve.worst / ours.solve.best
                    relative.plot([best, worst], [row + shift] * 2, color=colour, linewidth=1)
                    relative.plot(best, row + shift, marker, color=colour, markersize=5)
    relative.axvline(1, color=_STYLES["vlad"][0], linewidth=0.8, zorder=1)
    _dress(relative, "Run time, as a multiple of vlad's (best to worst run)", "×", (1, 10), len(report.benchmarks))
    _dress(first, "Time to the first answer, compiling included", " s", (0.1, 1), len(report.benchmarks))
    names = [benchmark.name for benchmark in report.benchmarks]
    relative.set_yticks(range(len(names)), names, parse_math=False)
    first.tick_params(labelleft=False)
    figure.suptitle(f"vlad bench on {report.machine['processor']}, one thread. Further left is faster.")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def _tick(power_of_ten: float) -> str:
    """Short enough not to meet its neighbours."""
    return f"{power_of_ten:g}" if power_of_ten < 5000 else f"$10^{{{math.log10(power_of_ten):.0f}}}$"


def _dress(axes: Axes, title: str, unit: str, in_view: tuple[float, float], rows: int) -> None:
    axes.set_xscale("log")
    # Two powers of ten are kept in view, so the axis always has labels.
    left, right = axes.get_xlim() if axes.dataLim.x1 > 0 else in_view
    axes.set_xlim(min(left, 0.9 * in_view[0]), max(right, 1.1 * in_view[1]))
    axes.set_ylim(rows - 0.5, -0.5)
    axes.set_title(title, fontsize=11)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _tick(x) + unit))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="x", color="#dddddd")
    axes.tick_params(axis="y", length=0)
    for row in range(0, rows, 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0)
