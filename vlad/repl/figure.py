"""Curves as a picture in a file. It needs matplotlib, which is an extra."""

from __future__ import annotations

import warnings
from importlib.util import find_spec

from vlad.driver.report import clip
from vlad.repl.sampling import Curves
from vlad.syntax.source import Span, VladError

SAMPLES = 801

_SUFFIXES = (".png", ".svg", ".pdf")
_LABEL_WIDTH = 70


def require_drawable(path: str, where: Span) -> None:
    if not path.lower().endswith(_SUFFIXES):
        raise VladError(f",plot needs a file whose name ends in one of {' '.join(_SUFFIXES)}", where)
    if find_spec("matplotlib") is None:
        raise VladError(",plot needs matplotlib to draw in a file: pip install matplotlib", where)


def save(curves: Curves, title: str, path: str, where: Span) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    title = clip(title, _LABEL_WIDTH)
    try:
        # It warns of each letter that its font lacks, and of reals near the largest.
        with warnings.catch_warnings(action="ignore"):
            for axes, heading, ys in ((upper, title, curves.values), (lower, f"(derivative {title})", curves.slopes)):
                axes.plot(curves.xs, ys, color="#0072B2" if axes is upper else "#D55E00")
                axes.set_title(heading, parse_math=False, family="monospace", fontsize=11)
                axes.set_xlim(curves.xs[0], curves.xs[-1])
                axes.grid(color="#dddddd")
            figure.savefig(path, dpi=130)
    except OSError as error:
        raise VladError(f"cannot write {path}: {error.strerror}", where) from None
    except (ValueError, OverflowError):
        raise VladError("these values are too large for matplotlib to draw", where) from None
