"""The state of one evaluation, which every routine is passed: its fuel, its effects, its next tail call."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from operator import length_hint
from typing import TYPE_CHECKING, Any, ClassVar, Final, NamedTuple

from vlad.values import messages
from vlad.values.linker import Linker
from vlad.values.memory_limit import Allowance
from vlad.values.messages import Fault
from vlad.values.printer import display_line, show
from vlad.values.replay import Replay
from vlad.values.representation import FILLED, Code, Entry, LinkedCode, Payload, Procedure, Value
from vlad.values.tangents import write_out

if TYPE_CHECKING:
    from vlad.values.csv.reading import CsvFile

_TICKS_BETWEEN_CHECKS: Final = 1 << 15
# The fuel for calling NumPy, and the elements that it then works through for one unit more.
_FUEL_PER_OPERATION: Final = 8
_ELEMENTS_PER_FUEL: Final = 128
# Transforming and emitting code costs this much for each of its operands. The first are free: they take less time than
# starting the compiler would, so a small script that takes a few derivatives is not hot.
_FUEL_PER_OPERAND: Final = 40
_FREE_OPERANDS: Final = 12_000
_MOST_VISITS: Final = 1000
_TRIAL: Final[tuple[list[float], int]] = ([], 0)


class OutOfFuel(Exception):
    """The expression needs more work than it was allowed."""


class MetOperandRun(Exception):
    """`code` took a last operand to be one real, and it was a run of them: (add 1 x), where add is + and x (2 . 3).

    A test for that at each operation would slow all arithmetic, and its derivatives more. So the code is
    translated again, cautiously, and the evaluation starts over with its effects so far replayed.
    """

    def __init__(self, code: LinkedCode) -> None:
        self.code = code


class MetArrays(Exception):
    """Arithmetic that took its operands to be reals has met an array.

    All of the program is translated again to allow for arrays, so that the evaluation starts over only once.
    """

    def __init__(self, linker: Linker) -> None:
        self.linker = linker


class Fuel:
    """An allowance of work. What one evaluation leaves of it, the next may use."""

    def __init__(self, amount: int) -> None:
        self._unopened = amount
        self._open = repeat(None, 0)

    def portions(self) -> Iterator[Iterator[None]]:
        while length_hint(self._open) or self._unopened:
            if not length_hint(self._open):
                self._open = repeat(None, portion := min(self._unopened, _TICKS_BETWEEN_CHECKS))
                self._unopened -= portion
            yield self._open


def _between_checks(fuel: Fuel | None, memory: Allowance) -> Iterator[Iterator[None]]:
    for portion in fuel.portions() if fuel else map(repeat, repeat(None), repeat(_TICKS_BETWEEN_CHECKS)):
        yield portion
        memory.check()


class Progress(NamedTuple):
    """How far a run had come when an attempt began."""

    mutes: int  # the count of those pending
    muted_input: tuple[list[float], int] | None  # that of the last of them
    effects: tuple[int, int]
    calls: Any = None  # the call stack, in a run that keeps its own


class Run:
    __slots__ = (
        "_free_operands",
        "_met_pullback",
        "_muted",
        "_replay",
        "_translate",
        "_visited",
        "library",
        "memory",
        "metered",
        "tail",
        "ticks",
    )

    # The variant of the code that it runs.
    path: ClassVar[str] = ""

    def __init__(
        self, replay: Replay, fuel: Fuel | None, memory: Allowance, translate: Callable[[Run, Code, str], Entry]
    ) -> None:
        self.metered = fuel is not None
        self.memory = memory
        self.ticks = chain.from_iterable(_between_checks(fuel, memory))
        self.tail: tuple[Entry, Any, Any, Any]
        self.library: Callable[[str], Value]
        self._translate = translate
        self._replay = replay
        # For each pending `mute`, the input that it replays and the place in it, or None if it has none.
        self._muted: list[tuple[list[float], int] | None] = []
        self._visited: list[Code | None] = []
        self._met_pullback = False
        self._free_operands = _FREE_OPERANDS

    def complete(self, code: Code) -> Value:
        """Run code that has no parameters, from its start."""
        self._replay.rewind()
        self._muted, self._visited = [], []
        return self.call(code[self.path], None, None, None)

    def call(self, entry: Entry, first: Any, rest: Any, caller: Any) -> Any:
        """Make a call, and the tail calls that follow from it."""
        while (results := entry(self, first, rest, caller)) is None:
            entry, first, rest, caller = self.tail
        return results

    def progress(self) -> Progress:
        muted = self._muted
        return Progress(len(muted), muted[-1] if muted else None, self._replay.progress())

    def unwind_to(self, progress: Progress) -> None:
        """The calls that were made since then have failed. What they read and wrote stays read and written."""
        del self._muted[progress.mutes :], self._visited[progress.mutes :]

    def go_back_to(self, progress: Progress) -> None:
        """Those calls are to be made again, with the same input, and without the output that they have had."""
        self.unwind_to(progress)
        if self._muted:
            self._muted[-1] = progress.muted_input
        self._replay.go_back_to(*progress.effects)

    def prepare(self, code: Code, path: str, first: Any, rest: Any, caller: Any) -> None:
        """Stands in for an entry that does not exist yet: makes it, and tail-calls it."""
        entry = write_out(first)[0][path] if code is FILLED else self._translate(self, code, path)
        self.tail = entry, first, rest, caller

    def spend(self, fuel: int) -> None:
        next(islice(self.ticks, fuel, fuel), None)

    def pay_for_transform(self, operands: int) -> None:
        """Each level of a nest of derivatives multiplies the code, so this stops at once if the fuel has run out."""
        free = min(operands, self._free_operands)
        self._free_operands -= free
        self.spend(_FUEL_PER_OPERAND * (operands - free))
        if not list(islice(self.ticks, 1)):
            raise OutOfFuel

    def allot(self, elements: int, work: int | None = None) -> None:
        """An operation is about to make so many elements, and to read as many, or else `work` of them."""
        self.memory.reserve(8 * elements)
        if self.metered:
            self.spend(_FUEL_PER_OPERATION + (elements if work is None else work) // _ELEMENTS_PER_FUEL)

    def write(self, value: Value) -> None:
        self._write_line(show(value))

    def print(self, values: list[Value]) -> None:
        self._write_line(display_line(values))

    def mark(self) -> Payload:
        """The place that the input has reached, from which `mute` can replay it."""
        return Payload(self._muted[-1] if self._muted else (self._replay.reals, self._replay.position))

    def mute(self, mark: Payload | bool = False) -> None:
        """Until `unmute`, output is dropped, and the only input is what followed `mark`. True begins a trial."""
        self._muted.append(mark.content if isinstance(mark, Payload) else _TRIAL if mark else None)
        self._visited.append(None)

    def unmute(self) -> None:
        self._muted.pop()
        self._visited.pop()

    def in_a_trial(self) -> bool:
        """Whether the library is running code on values of its own, whose NaNs are not the program's."""
        return any(each is _TRIAL for each in self._muted)

    def revisited(self, procedure: Procedure) -> bool:
        """Whether this was asked of the same code under another `mute` that is still pending."""
        code = self._visited[-1] = write_out(procedure)[0]
        if (visits := self._visited.count(code)) > _MOST_VISITS:
            raise Fault(messages.rule_needs_itself())
        return visits > 1

    def meet_pullback(self) -> bool:
        self._met_pullback = True
        return True

    def has_met_pullback(self) -> bool:
        return self._met_pullback

    def _write_line(self, line: str) -> None:
        if not self._muted:
            self._replay.write_line(line)

    def write_file(self, write: Callable[[], None]) -> None:
        if not self._muted:
            self._replay.write_file(write)

    def read_file(self, path: str) -> CsvFile:
        file = self._replay.read_file(path)
        if self._muted and self._replay.has_changed(path):
            raise Fault(messages.changed_file_in_a_rule(path))
        return file

    def read_real(self) -> float:
        if self._muted:
            reals, place = self._muted[-1] or ([], 0)
            if place == len(reals):
                raise Fault(messages.read_in_a_rule())
            self._muted[-1] = reals, place + 1
            return reals[place]
        return self._replay.read_real()
