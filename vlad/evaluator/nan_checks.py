"""What a `NanCheck` does when it runs: it stops the program at the operation that made a NaN.

A backward pass cannot stop at once. It also finds the sensitivities of constants, and that of the 2 in
(expt -3 2) is a NaN that no one will see. So there a new NaN is only numbered, in the spare bits that IEEE
arithmetic passes on, and its operation is blamed if that number reaches the program.
"""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, TypeAlias

from vlad.evaluator.run import Progress, Run
from vlad.evaluator.steps import CALLER, Site
from vlad.lazy import LazyModule
from vlad.syntax.data import is_array
from vlad.syntax.source import Span
from vlad.values.messages import located
from vlad.values.printer import show_briefly
from vlad.values.representation import Code, Shadow, Value

PATH: Final = "N"
# The name of the origin at which sensitivities reach the program.
BACKWARD_PASS: Final = "a backward pass"

_sparse: Final = LazyModule("vlad.values.sparse_tangents")

_QUIET_NAN: Final = 0x7FF8 << 48
_SPARE_BITS: Final = (1 << 51) - 1
# A NaN may outlive its run, so no number is used twice. Ordinary NaNs have 0.
_numbers: Final = itertools.count(1)

# The call stack, as a linked list: a routine's `caller`, then the site and the context of the pending call below it.
Context: TypeAlias = "tuple[Span | None, tuple[Site, Context] | None]"


class Origin:
    """One execution of a step."""

    __slots__ = ("context", "elementwise", "name", "operands", "site")

    def __init__(self, name: str, elementwise: bool, site: Site, context: Context, *operands: Value) -> None:
        self.name = name
        self.elementwise = elementwise
        self.site = site
        self.context = context
        self.operands = operands

    def __eq__(self, other: object) -> bool:
        """All are equal, so that two backpropagators that saved different origins still have one shape."""
        return isinstance(other, Origin)

    def spans(self) -> Iterator[Span]:
        """Its place in the user's text, and then the calls that led there."""
        link: tuple[Site, Context] | None = self.site, self.context
        while link:
            site, (caller, link) = link
            places = [caller if place is CALLER else place for place in site]
            yield from [place for place in places if isinstance(place, Span)]


class _Blame(NamedTuple):
    """`value` holds the NaN. A derivative may have been given an infinity, which came from `infinite`."""

    origin: Origin
    value: Shadow
    derivative: bool
    infinite: Origin | None = None
    in_a_sum: bool = False


class NanCheckedRun(Run):
    path = PATH

    def complete(self, code: Code) -> Value:
        self.pending: tuple[Site, Context] | None = None
        self.before_backward_pass()
        return super().complete(code)

    def progress(self) -> Progress:
        return super().progress()._replace(calls=self.pending)

    def unwind_to(self, progress: Progress) -> None:
        super().unwind_to(progress)
        self.pending = progress.calls

    def before_call(self, site: Site, context: Context) -> None:
        self.pending = site, context

    def before_tail_call(self, context: Context) -> None:
        self.pending = context[1]

    def before_backward_pass(self) -> None:
        self._numbered: dict[int, _Blame] = {}
        # The last step whose derivative made an infinity, and the last to be given one.
        self._made_infinite: Origin | None = None
        self._given_infinite: Origin | None = None

    def check_nan(self, value: Shadow, origin: Origin, leaving: bool, path: str) -> Shadow:
        """Gives `value`, or raises the error. In a backward pass it numbers each new NaN in `value` instead."""
        backward = "R" in path
        if (backward and type(value) is tuple) or self.in_a_trial():
            return value
        for part in _reals_and_arrays(value):
            if path and _any(abs(part) == math.inf):
                if not leaving:
                    self._given_infinite = origin
                elif self._given_infinite is not origin:
                    self._made_infinite = origin
            if _any(part != part) and (leaving or backward):
                if backward:
                    return self._number(part, self._blame(part, origin, leaving, path))
                numbers = self._numbered.keys() & _numbers_in(part)
                blame = self._numbered[min(numbers)] if numbers else self._blame(part, origin, leaving, path)
                raise located(_words(blame), blame.origin.spans())
        return value

    def _blame(self, value: Shadow, origin: Origin, leaving: bool, path: str) -> _Blame:
        # Between the steps of a backward pass there is only the adding of sensitivities.
        between_steps = not leaving or origin.name == BACKWARD_PASS
        if between_steps and self._made_infinite is not None:
            return _Blame(self._made_infinite, value, derivative=True, in_a_sum=True)
        return _Blame(origin, value, bool(path), self._made_infinite if self._given_infinite is origin else None)

    def _number(self, value: Shadow, blame: _Blame) -> Shadow:
        found = _numbers_in(value)
        older = [number for number in found if number in self._numbered]
        if len(older) == len(found):
            return value
        number = next(_numbers)
        self._numbered[number] = blame
        (nan,) = struct.unpack("d", struct.pack("Q", _QUIET_NAN | number))
        if type(value) is float:
            return nan
        import numpy

        return numpy.where(numpy.isnan(value) & ~numpy.isin(value.view("u8") & _SPARE_BITS, older), nan, value)


def _reals_and_arrays(value: Shadow) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if is_array(value):
            yield _sparse.dense(value)
        elif type(value) is float:
            yield value
        elif type(value) is tuple and id(value) not in seen:
            seen.add(id(value))
            pending += reversed(value)


def _any(truths: Any) -> bool:
    return truths if type(truths) is bool else bool(truths.any())


def _numbers_in(value: Any) -> set[int]:
    if type(value) is float:
        return {struct.unpack("Q", struct.pack("d", value))[0] & _SPARE_BITS}
    return set((value[value != value].view("u8") & _SPARE_BITS).tolist())


def _words(blame: _Blame) -> str:
    origin = blame.origin
    operands, element = _at_first_nan(origin, blame.value)
    listed = " and ".join([show_briefly(operand) for operand in operands])
    if not blame.derivative:
        if any(_any(operand != operand) for operand in operands):
            return f"{origin.name} was given a NaN{element} that the program wrote or read; it got {listed}"
        return f"{origin.name} made a NaN{element}{listed and ' from '}{listed}"
    subject = f"the derivative of {origin.name}{listed and ' at '}{listed}"
    if blame.in_a_sum:
        return f"{subject} is infinite, and made a NaN{element} when it was added to the opposite infinity"
    if blame.infinite is None:
        return f"{subject} made a NaN{element}"
    place = next(blame.infinite.spans(), None)
    return f"{subject} made a NaN{element} from the infinite derivative of {blame.infinite.name} at {place}"


def _at_first_nan(origin: Origin, value: Shadow) -> tuple[tuple[Value, ...], str]:
    """The operands, or just the elements of them that met there; and words for which element it is."""
    if not is_array(value) or not origin.elementwise:
        return origin.operands, ""
    import numpy

    operands = numpy.broadcast_arrays(*origin.operands)
    if operands[0].shape != value.shape:
        return origin.operands, ""
    index = numpy.unravel_index(numpy.isnan(value).argmax(), value.shape)
    return tuple([float(operand[index]) for operand in operands]), f" in element ({' '.join(map(str, index))})"
