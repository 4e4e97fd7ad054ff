"""Writes CSV files that `reading` takes back to the bit. `standalone/host/csv.h` writes the same bytes."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import Final

from vlad.syntax.data import Array, is_array, items_of
from vlad.syntax.source import VladError
from vlad.values.csv.cells import escaped
from vlad.values.representation import Value

_CELLS_AT_A_TIME: Final = 1 << 15
_NEED_QUOTES: Final = frozenset(',;\t|"\r\n')
# From Python's spelling to one that R, pandas and NumPy all read. Each comes before a separator.
_RESPELLINGS: Final = ((".0,", ","), ("nan", "NaN"), ("inf", "Inf"))


def write_csv(path: str, table: Value, is_interrupted: Callable[[], bool] = lambda: False) -> None:
    """`table` is as `%write-csv` takes it. On a thread that cannot hear Ctrl-C, `is_interrupted` tells of it."""
    try:
        _replace(os.path.realpath(path), _pieces(table), is_interrupted)
    except (OSError, ValueError) as error:
        raise VladError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None


def text_cell(text: str) -> str:
    cell = escaped(text)
    return cell if _NEED_QUOTES.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"'


def _pieces(table: Value) -> Iterator[str]:
    columns: list[tuple[Array, list[str] | None]] = []
    if is_array(table):
        columns = [(column, None) for column in table.T]
    else:
        names = []
        for name, column in items_of(table):
            names.append(text_cell(name.name))
            columns.append((column, None) if is_array(column) else (column[0], [*map(text_cell, items_of(column[1]))]))
        yield ",".join(names) + "\n"
    step = _CELLS_AT_A_TIME // len(columns) + 1
    for start in range(0, len(columns[0][0]), step):
        cells = [_cells(reals[start : start + step].tolist(), levels) for reals, levels in columns]
        yield "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _cells(reals: list[float], levels: list[str] | None) -> list[str]:
    if levels is not None:
        return ["NA" if math.isnan(code) else levels[int(code)] for code in reals]
    text = ",".join(map(repr, reals)) + ","
    for spelling, usual in _RESPELLINGS:
        text = text.replace(spelling, usual)
    return text[:-1].split(",")


def _replace(path: str, pieces: Iterable[str], is_interrupted: Callable[[], bool]) -> None:
    """The text goes to a file beside the old one, and takes its name only once it is on the disk."""
    mode = None
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG(mode := os.stat(path).st_mode):
            raise ValueError("it is a folder or a device, and not a plain file")
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    partial = os.path.join(os.path.dirname(path), f".vlad-{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as stream:
            if mode is not None:
                with contextlib.suppress(OSError):  # Some file systems have no modes.
                    os.chmod(partial, stat.S_IMODE(mode))
            for piece in pieces:
                if is_interrupted():
                    raise KeyboardInterrupt
                stream.write(piece.encode())
            stream.flush()
            os.fsync(stream.fileno())
        if is_interrupted():
            raise KeyboardInterrupt
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
