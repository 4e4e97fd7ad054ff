"""The IR functions that do arithmetic on series. Each is made once, and takes the order n at run time.

The series of a real is an array of its coefficients 1 to n, and that of an array of s reals has n rows of s.
Null is the series of a constant. These functions are ordinary IR, so every transform applies to them again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from vlad.ir.builder import Builder
from vlad.ir.nodes import (
    FALSE,
    INT,
    NULL,
    ONE,
    REAL,
    TRUE,
    ZERO,
    Block,
    Function,
    Loop,
    Operand,
    constant,
    fresh,
    types_of,
)
from vlad.primitives.scalar import Term
from vlad.primitives.series import (
    INTEGRAL,
    PRODUCT,
    WHOLE_POWER,
    Convolution,
    System,
    Whole,
    partners_of,
    system_of,
    value_of,
    whole_term,
)

_TWO = constant(REAL, 2.0)
_MINUS_ONE = constant(INT, -1)


def repeat_while(
    code: Builder, test: Callable[..., Operand], starts: Sequence[Operand], turn: Callable[..., Sequence[Operand]]
) -> Sequence[Operand]:
    """Emit a loop. `test(*carried)` says whether to go on, and `turn(*carried)` what is carried next."""
    carried = fresh(types_of(starts))
    code.open()
    head = code.detach([test(*carried)])
    code.open()
    code.append(Loop(carried, tuple(starts), head, code.close(turn(*carried))))
    return carried


def in_order(
    code: Builder, count: Operand, starts: Sequence[Operand], turn: Callable[..., Sequence[Operand]]
) -> Sequence[Operand]:
    """As `parallel.for_each`, but a turn may read what the earlier ones wrote."""
    return repeat_while(
        code,
        lambda index, *_: code.op("less", index, count),
        (FALSE, *starts),
        lambda index, *carried: (code.op("count", index, TRUE), *turn(index, *carried)),
    )[1:]


def tabulated(code: Builder, size: Operand, element: Callable[[Operand], Operand]) -> Operand:
    def turn(index: Operand, cells: Operand) -> list[Operand]:
        return [code.op("put", cells, index, size, element(index))]

    return in_order(code, size, [code.op("zeros", size)], turn)[0]


def order_at(code: Builder, index: Operand) -> Operand:
    """Which coefficient is in this row of a series."""
    return code.op("to-real", code.op("count", index, TRUE))


class Rows(NamedTuple):
    """A series of `order` coefficients, each of `size` reals."""

    cells: Operand
    order: Operand
    size: Operand


class Kernels:
    """Those of one compilation. `depth` counts the rules that it is now inside."""

    def __init__(self) -> None:
        self.depth = 0
        self._made: dict[Hashable, Function] = {}

    def _call(self, code: Builder, key: Hashable, write: Callable[..., Operand], *args: Operand) -> Operand:
        return self._call_for_several(code, key, lambda *given: [write(*given)], *args)[0]

    def _call_for_several(
        self, code: Builder, key: Hashable, write: Callable[..., Sequence[Operand]], *args: Operand
    ) -> Sequence[Operand]:
        if key not in self._made:
            body, parameters = Builder(), fresh(types_of(args))
            results = tuple(write(body, *parameters))
            # One copy serves every use, so that code grows by a call for each operation.
            function = Function("series", parameters, types_of(results), never_inlined=True)
            self._made[key] = function.finish(Block(body.statements, results))
        return code.call(self._made[key], args)

    def of_row(
        self, code: Builder, n: Operand, row: str, args: Sequence[Operand], result: Operand, series: Sequence[Operand]
    ) -> Operand:
        found: Operand | None = code.recall(("series", row, n, *args, *series))
        if found:
            return found
        given = {name: each for name, each in zip("xy", series, strict=False) if each is not NULL}
        values: dict[Term, Operand] = dict(zip("xy", args, strict=False))
        values[whole_term(row)] = result
        partners = partners_of(row)
        found, *others = self._solve(code, n, system_of(row, tuple(given)), values, given, partners)
        for partner, other in zip(partners, others, strict=True):
            code.remember(("series", partner, n, *args, *series), other)
        return found

    def element(self, code: Builder, n: Operand, series: Operand, index: Operand, size: Operand) -> Operand:
        """The series of one element, from that of an array."""

        def write(code: Builder, n: Operand, cells: Operand, index: Operand, size: Operand) -> Operand:
            total = code.op("volume", n, size)
            return tabulated(code, n, lambda k: code.op("load", cells, code.op("cell", k, size, index), total))

        return self._call(code, "load", write, n, code.op("dense", series, code.op("volume", n, size)), index, size)

    def updated(
        self, code: Builder, n: Operand, name: str, series: Operand, index: Operand, size: Operand, item: Operand
    ) -> Operand:
        """The series of an array after one of `nodes.UPDATES`, whose real has the series `item`."""
        name = "put" if name == "place" else name

        def write(code: Builder, n: Operand, cells: Operand, index: Operand, size: Operand, item: Operand) -> Operand:
            total, item = code.op("volume", n, size), code.op("dense", item, n)

            def turn(k: Operand, cells: Operand) -> list[Operand]:
                return [code.op(name, cells, code.op("cell", k, size, index), total, code.op("load", item, k, n))]

            return in_order(code, n, [cells], turn)[0]

        return self._call(code, name, write, n, code.op("dense", series, code.op("volume", n, size)), index, size, item)

    def moved(
        self, code: Builder, source: Rows, first: Operand, count: Operand, target: Rows, at: Operand, scaling: str = ""
    ) -> Operand:
        """`target`, with so many rows of `source` added to it. They may be scaled: times the order that each had,
        or over the order that it gets."""

        def write(code: Builder, *args: Operand) -> Operand:
            old, old_total, new, new_total, size, first, count, at = args

            def row(k: Operand, new: Operand) -> Sequence[Operand]:
                here, there = code.op("count", first, k), code.op("count", at, k)

                def cell(i: Operand, new: Operand) -> list[Operand]:
                    x = code.op("load", old, code.op("cell", here, size, i), old_total)
                    x = code.op(scaling, x, order_at(code, here if scaling == "d*" else there)) if scaling else x
                    return [code.op("add-at", new, code.op("cell", there, size, i), new_total, x)]

                return in_order(code, size, [new], cell)

            return in_order(code, count, [new], row)[0]

        arrays: list[Operand] = []
        for rows in source, target:
            total = code.op("volume", rows.order, rows.size)
            arrays += code.op("zeros", total) if rows.cells is NULL else code.op("dense", rows.cells, total), total
        return self._call(code, ("moved", scaling), write, *arrays, source.size, first, count, at)

    def _solve(
        self,
        code: Builder,
        n: Operand,
        system: System,
        values: dict[Term, Operand],
        series: dict[str, Operand],
        partners: Sequence[str] = (),
    ) -> Sequence[Operand]:
        """The series of the system's result, and then those of these other rows."""

        def write(code: Builder, n: Operand, *args: Operand) -> list[Operand]:
            known = dict(zip(values, args, strict=False))
            given: dict[Term, Operand] = dict(zip(series, args[len(values) :], strict=True))
            found = _Solver(code, n, known, given).solve(system, self._whole)
            return [found[term] for term in (system.result, *map(whole_term, partners))]

        return self._call_for_several(code, (system, *values, *series), write, n, *values.values(), *series.values())

    def _whole(self, code: Builder, n: Operand, whole: Whole, x: Operand, series: Operand, degree: Operand) -> Operand:
        return (self._power if whole.row == WHOLE_POWER else self._polygamma)(code, n, x, series, degree)

    def _power(self, code: Builder, n: Operand, x: Operand, series: Operand, exponent: Operand) -> Operand:
        def times(a: Sequence[Operand], b: Sequence[Operand]) -> list[Operand]:
            (product,) = self._solve(code, n, PRODUCT, {"x": a[0], "y": b[0]}, {"x": a[1], "y": b[1]})
            return [code.op("%scale", a[0], b[0]), product]

        def turn(left: Operand, *carried: Operand) -> list[Operand]:
            so_far, square = carried[:2], carried[2:]
            odd = code.op("=", code.op("modulo", left, _TWO), ONE)
            code.open()
            more = code.branch(odd, code.close(times(so_far, square)), Block([], so_far))
            return [code.op("quotient", left, _TWO), *more, *times(square, square)]

        return repeat_while(code, lambda left, *_: code.op(">=", left, ONE), (exponent, ONE, NULL, x, series), turn)[2]

    def _polygamma(self, code: Builder, n: Operand, x: Operand, series: Operand, rank: Operand) -> Operand:
        def turn(done: Operand, slope: Operand) -> Sequence[Operand]:
            value = code.op("%polygamma", code.op("+", rank, code.op("to-real", code.op("minus", n, done))), x)
            return self._solve(code, n, INTEGRAL, {"y": value}, {"x": series, "y": slope})

        return in_order(code, n, [NULL], turn)[0]


class _Solver:
    def __init__(self, code: Builder, n: Operand, known: dict[Term, Operand], given: dict[Term, Operand]) -> None:
        self.code = code
        self.n = n
        self.known = known
        self.series = {term: code.op("dense", each, n) for term, each in given.items()}

    def value(self, term: Term) -> Operand:
        def real(x: Operand | float) -> Operand:
            return constant(REAL, x) if isinstance(x, float) else x

        return real(value_of(term, self.known, lambda row, *args: self.code.op(row, *map(real, args))))

    def solve(self, system: System, find: Callable[..., Operand]) -> dict[Term, Operand]:
        code, n = self.code, self.n
        for whole in system.wholes:
            x = whole.argument
            found = find(code, n, whole, self.value(x), self.series[x], self.value(whole.degree))
            self.series[whole.term] = code.op("dense", found, n)
        terms = [recurrence.term for recurrence in system.recurrences]
        # Each value is emitted before the loop, where the builder finds it again.
        for recurrence in system.recurrences:
            for term in (recurrence.factor, *[slope for slope, _ in recurrence.linear]):
                self.value(term)

        def turn(k: Operand, *carried: Operand) -> list[Operand]:
            self.series.update(zip(terms, carried, strict=True))
            sums = self.convolved([each for recurrence in system.recurrences for each in recurrence.convolutions], k)
            for term, linear, convolutions, factor in system.recurrences:
                parts = [code.op("%scale", self.value(slope), self.at(driver, k)) for slope, driver in linear]
                total: Operand = ZERO
                for part in parts + [sums[convolution] for convolution in convolutions]:
                    total = code.op("d+", total, part)
                total = code.op("%scale", self.value(factor), total)
                # Adding to a zero leaves no -0.0.
                self.series[term] = code.op("add-at", self.series[term], k, n, total)
            return [self.series[term] for term in terms]

        if terms:
            self.series.update(zip(terms, in_order(code, n, [code.op("zeros", n) for _ in terms], turn), strict=True))
        return self.series

    def at(self, term: Term, index: Operand) -> Operand:
        return self.code.op("load", self.series[term], index, self.n)

    def convolved(self, convolutions: Sequence[Convolution], k: Operand) -> dict[Convolution, Operand]:
        """Each addition waits for the last, so one loop makes all the sums, and a turn takes a term from each end."""
        if not convolutions:
            return {}
        code = self.code

        def products(i: Operand, j: Operand) -> list[Operand]:
            firsts = [
                code.op("d*", order_at(code, i), self.at(a, i)) if weighted else self.at(a, i)
                for a, _, weighted in convolutions
            ]
            return [code.op("%scale", x, self.at(each.b, j)) for x, each in zip(firsts, convolutions, strict=True)]

        def added(xs: Sequence[Operand], ys: Sequence[Operand]) -> list[Operand]:
            return [code.op("d+", x, y) for x, y in zip(xs, ys, strict=True)]

        def turn(i: Operand, j: Operand, *totals: Operand) -> list[Operand]:
            both = added(products(i, j), products(j, i))
            return [code.op("count", i, TRUE), code.op("count", j, _MINUS_ONE), *added(totals, both)]

        starts = FALSE, code.op("count", k, _MINUS_ONE), *[ZERO] * len(convolutions)
        i, j, *totals = repeat_while(code, lambda i, j, *_: code.op("less", i, j), starts, turn)
        sums = code.provided(code.op("same", i, j), lambda: added(totals, products(i, i)), totals)
        return {
            each: code.op("d/", total, order_at(code, k)) if each.weighted else total
            for each, total in zip(convolutions, sums, strict=True)
        }
