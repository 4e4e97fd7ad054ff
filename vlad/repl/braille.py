"""Curves as text. A braille character is two dots wide and four high."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from vlad.repl.sampling import Curves

_BLANK = 0x2800
# By row from the top, then by column.
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_LABEL_WIDTH = 11
# Closer than this, relative to their size, values differ only by rounding.
_FLAT = 1e-14


def samples_for(columns: int) -> int:
    """One for each column of dots."""
    return 2 * (min(max(columns, 40), 120) - _LABEL_WIDTH - 3)


def draw(curves: Curves, title: str, rows: int) -> Iterator[str]:
    """The function above its derivative, each to its own scale, in about so many rows."""
    height, width = min(max((rows - 6) // 2, 4), 12), len(curves.xs) // 2
    margin = " " * (_LABEL_WIDTH + 1)
    for heading, ys in ((title, curves.values), (f"(derivative {title})", curves.slopes)):
        yield f"{margin} {heading}"
        yield from _panel(ys, height)
    yield f"{margin}└{'─' * width}"
    first = f"{curves.xs[0]:.6g}"
    yield f"{margin} {first}{curves.xs[-1]:>{width - len(first)}.6g}"


def _panel(ys: Sequence[float], height: int) -> Iterator[str]:
    finite = [y for y in ys if math.isfinite(y)]
    if not finite:
        yield f"{'':{_LABEL_WIDTH}} │ nowhere finite"
        return
    low, high = min(finite), max(finite)
    # Halves, since the whole difference may overflow.
    half_range = high / 2 - low / 2
    if half_range <= _FLAT * abs(high):
        levels = [2 * height if math.isfinite(y) else None for y in ys]
        labels = {height // 2: high}
    else:

        def level(y: float) -> int:
            return round((high / 2 - y / 2) / half_range * (4 * height - 1))

        levels = [level(y) if math.isfinite(y) else None for y in ys]
        labels = ({level(0.0) // 4: 0.0} if low < 0 < high else {}) | {0: high, height - 1: low}
    for row, line in enumerate(_dotted(levels, height)):
        label = f"{labels[row]:.4g} ┤" if row in labels else "│"
        yield f"{label:>{_LABEL_WIDTH + 2}}{line}".rstrip()


def _dotted(levels: Sequence[int | None], height: int) -> list[str]:
    """A dot at each level, joined halfway to each neighbour's, so that a steep curve is unbroken."""
    cells = [[0] * (len(levels) // 2) for _ in range(height)]
    for column, level in enumerate(levels):
        if level is not None:
            near = [other for other in levels[max(column - 1, 0) : column + 2] if other is not None]
            for dot in range((min(near) + level + 1) // 2, (max(near) + level) // 2 + 1):
                cells[dot // 4][column // 2] |= _DOTS[dot % 4][column % 2]
    return ["".join([chr(_BLANK + cell) if cell else " " for cell in row]) for row in cells]
