"""Lets an expression be abandoned and started again, with each of its effects still happening once.

That happens when the evaluator runs out of fuel or translates code again, and when compiled code deoptimises.
A program is a function of what it reads. So each new run is given the same input, and skips the lines that
are already out:

    first run    read 2, write "a", abandoned
    second run   read gives 2 from memory, "a" is skipped, write "b"

A short run may also hold its output back, to be dropped if the run is abandoned. A read still releases what
was written before it, which may be a prompt.

Writing a file counts as a line, and is never held back. A file that is read is remembered under the *moment* of
reading: the counts of the reals read and the files written by then. So a new run finds what the first did,
although that has since overwritten it, and a loop reads a file only once.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from typing import TYPE_CHECKING

from vlad.syntax.numerals import parse_real
from vlad.values import messages
from vlad.values.consoles import Console
from vlad.values.messages import Fault

if TYPE_CHECKING:
    from vlad.values.csv.reading import CsvFile


class Replay:
    """The effects of one expression, over all its runs. The present run has read `position` of the `reals`."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.reals: list[float] = []
        self._held: list[str] = []
        self.position = self._lines_out = self._to_skip = 0
        self._final = self._holding = False
        self._files_written: list[int] = []  # for each, the lines before it
        self._files_read: dict[str, dict[tuple[int, int], CsvFile]] = {}  # by path, and then by moment

    def restart(self, final: bool = False, holding: bool = False) -> None:
        """A new run begins. One that is `final` cannot be abandoned, so its input need not be remembered."""
        self._final, self._holding, self._held = final, holding, []
        self.position, self._to_skip = 0, self._lines_out

    def rewind(self) -> None:
        """The present run goes back to its start, and still holds what it held."""
        self.go_back_to(0, 0)

    def progress(self) -> tuple[int, int]:
        """The reals that the present run has read, and the lines that it has written."""
        return self.position, self._lines_out + len(self._held) - self._to_skip

    def go_back_to(self, position: int, lines: int) -> None:
        self.position, self._to_skip = position, self._lines_out + len(self._held) - lines

    def seek(self, position: int) -> int:
        """Go back to a position that this gave, or stay if it is negative. From now on input is remembered."""
        before, self._final = min(self.position, len(self.reals)), False
        self.position = before if position < 0 else position
        return before

    def release(self) -> None:
        held, self._held = self._held, []
        self._lines_out += len(held)
        for line in held:
            self._console.write_line(line)

    def write_line(self, line: str) -> None:
        if self._to_skip:
            self._to_skip -= 1
        elif self._holding:
            self._held.append(line)
        else:
            self._lines_out += 1
            self._console.write_line(line)

    def read_real(self) -> float:
        self.position += 1
        if self.position <= len(self.reals):
            return self.reals[self.position - 1]
        self.release()
        token = self._console.read_token()
        if token is None or (real := parse_real(token)) is None:
            raise Fault(messages.end_of_input() if token is None else messages.bad_real(token))
        if not self._final:
            self.reals.append(real)
        return real

    def write_file(self, write: Callable[[], None]) -> None:
        if self._to_skip:
            self._to_skip -= 1
            return
        self.release()
        write()
        self._files_written.append(self._lines_out)
        self._lines_out += 1

    def read_file(self, path: str) -> CsvFile:
        moment = self.position, bisect_left(self._files_written, self.progress()[1])
        versions = self._files_read.setdefault(path, {})
        if moment not in versions:
            from vlad.values.csv.reading import csv_file

            if self._final:
                versions.clear()
            versions[moment] = csv_file(path)
        return versions[moment]

    def has_changed(self, path: str) -> bool:
        """Whether two reads of a file have found it different."""
        first, *others = self._files_read[path].values()
        return any(each.content != first.content for each in others)
