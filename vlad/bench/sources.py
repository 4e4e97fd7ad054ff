"""Where the benchmarks' programs are."""

from pathlib import Path

from vlad.folders import benchmarks_folder

SOURCES = Path(benchmarks_folder())
