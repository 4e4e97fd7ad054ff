"""How long `read-table` takes for a million rows, beside `numpy.loadtxt` on a clean file of the same numbers.

    python benchmarks/tables.py [ROWS]

Each time is the least CPU time of three. Every read is of a file that vlad has not seen.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy

import vlad

REPEATS = 3


def tables(rows: int, spelling: str) -> dict[str, str]:
    random = numpy.random.default_rng(0)
    clean = [list(map(spelling.format, column)) for column in random.normal(0, 100, (4, rows)).tolist()]
    gaps = [
        numpy.where(random.random(rows) < 0.1, gap, column).tolist()
        for gap, column in zip(("", "NA"), clean, strict=False)
    ]
    sites = [f"site {code}" for code in random.integers(50, size=rows).tolist()]

    def written(*columns: list[str]) -> str:
        return "a,b,c,d\n" + "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"

    return {
        "clean": (text := written(*clean)),
        "gaps": written(*gaps, *clean[2:]),
        "a text column": written(sites, *clean[1:]),
        "quoted text": written([f'"{site}"' for site in sites], *clean[1:]),
        "decimal commas, CRLF": text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    }


def seconds(read: Callable[[str], object], text: str, folder: Path) -> float:
    path = folder / f"{time.time_ns()}.csv"
    path.write_bytes(text.encode())
    start = time.process_time()
    read(str(path))
    spent = time.process_time() - start
    path.unlink()
    return spent


def main(rows: int) -> None:
    read_table = vlad.evaluate("read-table", engine="eval")
    loadtxt = partial(numpy.loadtxt, delimiter=",", skiprows=1)
    print(f"{'numbers':12}{'table':24}{'loadtxt':>9}{'read-table':>12}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for numbers, spelling in ("2 decimals", "{:.2f}"), ("17 digits", "{!r}"):
            texts = tables(rows, spelling)
            for name, text in texts.items():
                pairs = [
                    (seconds(loadtxt, texts["clean"], Path(folder)), seconds(read_table, text, Path(folder)))
                    for _ in range(REPEATS)
                ]
                theirs, ours = map(min, zip(*pairs, strict=True))
                print(f"{numbers:12}{name:24}{theirs:8.2f}s{ours:11.2f}s{ours / theirs:7.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
