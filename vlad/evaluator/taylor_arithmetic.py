"""The routines that do arithmetic on series, each made when an operation first meets an order n.

The series of a real or an array is the tuple of its coefficients 1 to n, each a shadow, or else the symbolic zero.
A routine has a few steps for each coefficient, and its convolutions are calls of one loop. It is made of ordinary
steps, so every transform applies to it again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, reduce
from typing import Any, Final, NamedTuple, TypeAlias

from vlad.evaluator.builder import Builder
from vlad.evaluator.liveness import finished, prune
from vlad.evaluator.run import Run
from vlad.evaluator.steps import IS_PAIR, RUN, ZERO, Atom, Block, Const, Return, Routine, Var, fresh
from vlad.primitives.scalar import SCALARS, Term
from vlad.primitives.series import (
    INTEGRAL,
    MASKED,
    PRODUCT,
    WHOLE_POWER,
    Convolution,
    System,
    leading_coefficient,
    system_of,
    whole_term,
)
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.data import NIL
from vlad.values.representation import Code, DerivedCode, Procedure, Shadow

# write(builder, n, values, series) gives a series. One that is given is ZERO if it is known to be.
Write: TypeAlias = Callable[[Builder, int, Sequence[Atom], Sequence[Atom]], Atom]
Multiply: TypeAlias = Callable[[Builder, Atom, Atom], Atom]

# Writing a routine takes about as long as this many calls, for each order.
_FUEL_PER_ORDER: Final = 400


def series_call(
    builder: Builder, write: Write, values: Sequence[Atom], series: Sequence[Atom], real: bool = False
) -> Atom:
    """Call the routine that `write` makes for the order, and for those of the series that are not zero."""
    if all(each is ZERO for each in series):
        return ZERO
    procedure = builder.apply(_routines(write, tuple([real or value.real for value in values])).choose, RUN, *series)
    return builder.call((procedure, *values, *series), None, None, ())


class _Routines:
    def __init__(self, write: Write, reals: tuple[bool, ...]) -> None:
        self._write = write
        self._reals = reals
        self._made: dict[tuple[int, ...], Procedure] = {}

    def choose(self, run: Run, *series: Shadow) -> Procedure:
        orders = tuple([len(each) if type(each) is tuple else 0 for each in series])
        if orders not in self._made:
            if run.metered:
                run.spend(_FUEL_PER_ORDER * max(orders))
            self._made[orders] = with_limit(UNLIMITED, lambda: self._make(orders))
        return self._made[orders]

    def _make(self, orders: tuple[int, ...]) -> Procedure:
        builder, values, series = Builder(), [Var(real) for real in self._reals], fresh(len(orders))
        given = [each if order else ZERO for each, order in zip(series, orders, strict=True)]
        result = self._write(builder, max(orders), values, given) if any(orders) else ZERO
        return procedure_of(builder, (Var(), *values, *series), [result])


_routines = cache(_Routines)


def procedure_of(builder: Builder, parameters: tuple[Var, ...], results: Sequence[Atom]) -> Procedure:
    return [DerivedCode("series", Routine(parameters, prune(Block(tuple(builder.steps), Return(tuple(results))))))]


class Convolver:
    def __init__(self, builder: Builder, multiply: Multiply) -> None:
        self._builder = builder
        self._multiply = multiply
        self._pairs: dict[tuple[Atom, Atom], Atom] = {}
        self._empty = Const(NIL)

    def of(self, a: Sequence[Atom], b: Sequence[Atom]) -> Atom:
        """The first of a times the last of b, and so on, summed. They have one length."""
        if len(a) <= 1:
            return self._multiply(self._builder, a[0], b[0]) if a else ZERO
        forwards = self._builder.call((self._backwards(a), self._empty), _reversing(), None, ())
        return self._builder.call((forwards, self._backwards(b), ZERO), _summing(self._multiply), None, ())

    def _backwards(self, items: Iterable[Atom]) -> Atom:
        """A list that shares all but its first pair with that of one item fewer."""
        rest: Atom = self._empty
        for item in items:
            if (item, rest) not in self._pairs:
                self._pairs[item, rest] = self._builder.shadow((item, rest))
            rest = self._pairs[item, rest]
        return rest


def _list_loop(count: int, following: Callable[..., Sequence[Atom]]) -> Code:
    """Goes on while its first parameter is a pair, and then gives its last."""
    builder, code, parameters = Builder(), Code("series"), fresh(count)
    more = builder.test(IS_PAIR, parameters[0])
    iteration = builder.arm(lambda: [builder.call(following(builder, *parameters), code, None, ())])
    result = builder.join(more, iteration, Block((), Return(parameters[-1:])))
    code.routines[""] = Routine(parameters, finished(Block(tuple(builder.steps), Return(result))))
    return code


@cache
def _reversing() -> Code:
    def following(builder: Builder, items: Atom, done: Atom) -> Sequence[Atom]:
        item, rest = builder.halves(items)
        return rest, builder.cons(item, done)

    return _list_loop(2, following)


@cache
def _summing(multiply: Multiply) -> Code:
    def following(builder: Builder, a: Atom, b: Atom, total: Atom) -> Sequence[Atom]:
        (x, xs), (y, ys) = builder.halves(a), builder.halves(b)
        total.real = multiply is _times_reals
        return xs, ys, builder.elementwise("+", total, multiply(builder, x, y))

    return _list_loop(3, following)


def _times_reals(builder: Builder, x: Atom, y: Atom) -> Atom:
    return builder.arithmetic("%share", x, y)


def times_elements(builder: Builder, x: Atom, y: Atom) -> Atom:
    return builder.elementwise("%share", x, y)


def of_row(builder: Builder, row: str, operands: Sequence[Atom], result: Atom, series: Sequence[Atom]) -> Atom:
    return series_call(builder, _row_writer(row), (*operands, result), series, result.real)


@cache
def _row_writer(row: str) -> Write:
    names = SCALARS[row].parameters

    def write(builder: Builder, n: int, values: Sequence[Atom], series: Sequence[Atom]) -> Atom:
        given = {name: each for name, each in zip(names, series, strict=True) if each is not ZERO}
        known: dict[Term, Atom] = {**dict(zip(names, values[:-1], strict=True)), whole_term(row): values[-1]}
        found = _Solver(builder, n, known).solve(system_of(row, tuple(given)), given)
        return builder.shadow([builder.conform(coefficient, values[-1]) for coefficient in found])

    return write


@cache
def _system_writer(system: System) -> Write:
    def write(builder: Builder, n: int, values: Sequence[Atom], series: Sequence[Atom]) -> Atom:
        solver = _Solver(builder, n, dict(zip("xy", values, strict=True)))
        return builder.shadow(solver.solve(system, dict(zip("xy", series, strict=True))))

    return write


class _Number(NamedTuple):
    value: Atom
    series: Atom


class _Solver:
    def __init__(self, builder: Builder, n: int, known: dict[Term, Atom]) -> None:
        self._builder = builder
        self._n = n
        self._known = known
        self._real = all(value.real for value in known.values())
        self._apply: Callable[..., Atom] = builder.arithmetic if self._real else builder.elementwise
        self._convolver = Convolver(builder, _times_reals if self._real else times_elements)
        self._coefficients: dict[Term, list[Atom]] = {}

    def solve(self, system: System, given: dict[str, Atom]) -> list[Atom]:
        builder, found = self._builder, self._coefficients
        found.update({name: list(builder.split(series, self._n)) for name, series in given.items()})
        for term, row, argument, degree in system.wholes:
            x = _Number(self._value(argument), given[str(argument)])
            series = (self._power if row == WHOLE_POWER else self._polygamma)(x, self._value(degree))
            found[term] = list(builder.split(series, self._n))
        found.update({recurrence.term: [] for recurrence in system.recurrences})
        for k in range(self._n):
            for term, linear, convolutions, scaling in system.recurrences:
                parts = [self._applied(step, found[driver][k]) for step, driver in linear]
                parts += [self._convolved(convolution, k) for convolution in convolutions if k]
                found[term].append(self._applied(scaling, reduce(partial(self._apply, "+"), parts)))
        return found[system.result]

    def _value(self, term: Term) -> Atom:
        value = leading_coefficient(term, self._known, self._apply)
        return Const(value) if isinstance(value, float) else value

    def _applied(self, step: Term, coefficient: Atom) -> Atom:
        if isinstance(step, tuple) and step[1:] == (1.0, 1.0, "t"):
            return coefficient
        self._known["t"] = coefficient
        return self._value(step)

    def _convolved(self, convolution: Convolution, k: int) -> Atom:
        a, b = self._coefficients[convolution.a][:k], self._coefficients[convolution.b][:k]
        if not convolution.weighted:
            return self._convolver.of(a, b)
        weighted = [self._apply("%scale", float(j), each) for j, each in enumerate(a, 1)]
        return self._apply("/", self._convolver.of(weighted, b), k + 1.0)

    def _polygamma(self, x: _Number, rank: Atom) -> Atom:
        slope: Atom = ZERO
        for more in range(self._n, 0, -1):
            value = self._apply("%polygamma", self._apply("+", rank, float(more)), x.value)
            slope = series_call(self._builder, _system_writer(INTEGRAL), (x.value, value), (x.series, slope))
        return slope

    def _power(self, x: _Number, exponent: Atom) -> Atom:
        return self._builder.call((exponent, Const(1.0), ZERO, *x), _squaring(self._real), None, ())


@cache
def _squaring(real: bool) -> Code:
    """Gives the series of `so_far` times a whole power of `square`. Each element may have its own exponent."""
    builder, code = Builder(), Code("series")
    parameters = Var(real), Var(real), Var(), Var(real), Var()
    left, so_far, square = parameters[0], _Number(*parameters[1:3]), _Number(*parameters[3:])

    def times(a: _Number, b: _Number, system: System = PRODUCT) -> _Number:
        series = series_call(builder, _system_writer(system), (a.value, b.value), (a.series, b.series))
        return _Number(builder.elementwise("%scale", a.value, b.value), series)

    def iteration() -> list[Atom]:
        half = builder.elementwise("quotient", left, 2.0)
        even = builder.elementwise("%tie", left, builder.elementwise("*", half, 2.0))
        odd = times(_Number(builder.elementwise("-", 1.0, even), ZERO), square, MASKED)
        factor = _Number(builder.elementwise("+", odd.value, even), odd.series)
        return [builder.call((half, *times(so_far, factor), *times(square, square)), code, None, ())]

    result = builder.join(builder.apply(_any_left, left), builder.arm(iteration), Block((), Return((so_far.series,))))
    code.routines[""] = Routine(parameters, finished(Block(tuple(builder.steps), Return(result))))
    return code


def _any_left(exponent: Any) -> bool:
    return exponent >= 1.0 if type(exponent) is float else bool((exponent >= 1.0).any())
