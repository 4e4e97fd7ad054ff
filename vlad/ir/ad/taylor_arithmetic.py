"""The IR functions that do arithmetic on series. Each is made once, and takes the order n at run time.

The series of a real is an array of its coefficients 1 to n, and that of an array of s reals has n runs of s.
Null is the series of a constant. These functions are ordinary IR, so every transform applies to them again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.attributes import Attributes
from vlad.ir.builder import Builder
from vlad.ir.partials import ChainRule, as_operand
from vlad.primitives.scalar import SCALARS, Term
from vlad.primitives.series import (
    INTEGRAL,
    PRODUCT,
    WHOLE_POWER,
    Convolution,
    System,
    Whole,
    leading_coefficient,
    partners_of,
    system_of,
    whole_term,
)

_TWO = ir.constant(ir.REAL, 2.0)
_MINUS_ONE = ir.constant(ir.INT, -1)


def repeat_while(
    code: Builder,
    test: Callable[..., ir.Operand],
    starts: Sequence[ir.Operand],
    body: Callable[..., Sequence[ir.Operand]],
) -> Sequence[ir.Operand]:
    """Emit a loop. `test(*carried)` says whether to go on, and `body(*carried)` what is carried next."""
    carried = ir.fresh(ir.types_of(starts))
    code.open()
    header = code.detach([test(*carried)])
    code.open()
    code.append(ir.While(carried, tuple(starts), header, code.close(body(*carried))))
    return carried


def in_order(
    code: Builder, count: ir.Operand, starts: Sequence[ir.Operand], body: Callable[..., Sequence[ir.Operand]]
) -> Sequence[ir.Operand]:
    """As `parallel.for_each`, but an iteration may read what the earlier ones wrote."""
    return repeat_while(
        code,
        lambda index, *_: code.op("slt", index, count),
        (ir.FALSE, *starts),
        lambda index, *carried: (code.op("iadd", index, ir.TRUE), *body(index, *carried)),
    )[1:]


def tabulated(code: Builder, size: ir.Operand, element: Callable[[ir.Operand], ir.Operand]) -> ir.Operand:
    def body(index: ir.Operand, buffer: ir.Operand) -> list[ir.Operand]:
        return [code.op("update", buffer, index, size, element(index))]

    return in_order(code, size, [code.op("zeros", size)], body)[0]


def order_at(code: Builder, index: ir.Operand) -> ir.Operand:
    """Which coefficient is at this index of a series."""
    return code.op("to_real", code.op("iadd", index, ir.TRUE))


class Series(NamedTuple):
    """A series of `order` coefficients, each of `size` reals."""

    buffer: ir.Operand
    order: ir.Operand
    size: ir.Operand


class SeriesArithmetic:
    """The functions of one compilation. `depth` counts the custom rules that it is now inside."""

    def __init__(self, careful: bool = False) -> None:
        self.careful = careful
        self.depth = 0
        self._made: dict[Hashable, ir.Function] = {}

    def _call(self, code: Builder, key: Hashable, write: Callable[..., ir.Operand], *args: ir.Operand) -> ir.Operand:
        return self._call_for_several(code, key, lambda *given: [write(*given)], *args)[0]

    def _call_for_several(
        self,
        code: Builder,
        key: Hashable,
        write: Callable[..., Sequence[ir.Operand]],
        *args: ir.Operand,
        recurrence: bool = False,
    ) -> Sequence[ir.Operand]:
        if key not in self._made:
            body, parameters = Builder(), ir.fresh(ir.types_of(args))
            results = tuple(write(body, *parameters))
            # One copy serves every use, so that code grows by a call for each operation.
            attributes = Attributes(noinline=True, recurrence=recurrence)
            function = ir.Function("series", parameters, ir.types_of(results), attributes)
            self._made[key] = function.finish(ir.Block(body.statements, results))
        return code.call(self._made[key], args)

    def of_scalar(
        self,
        code: Builder,
        n: ir.Operand,
        row: str,
        args: Sequence[ir.Operand],
        result: ir.Operand,
        series: Sequence[ir.Operand],
    ) -> ir.Operand:
        found: ir.Operand | None = code.recall(("series", row, n, *args, *series))
        if found:
            return found
        names = SCALARS[row].parameters
        given = {name: each for name, each in zip(names, series, strict=True) if each is not ir.NULL}
        values: dict[Term, ir.Operand] = dict(zip(names, args, strict=True))
        values[whole_term(row)] = result
        partners = partners_of(row)
        found, *others = self._solve(code, n, system_of(row, tuple(given)), values, given, partners)
        for partner, other in zip(partners, others, strict=True):
            code.remember(("series", partner, n, *args, *series), other)
        return found

    def element(
        self, code: Builder, n: ir.Operand, series: ir.Operand, index: ir.Operand, size: ir.Operand
    ) -> ir.Operand:
        """The series of one element, from that of an array."""

        def write(code: Builder, n: ir.Operand, buffer: ir.Operand, index: ir.Operand, size: ir.Operand) -> ir.Operand:
            total = code.op("size_mul", n, size)
            return tabulated(code, n, lambda k: code.op("load", buffer, code.op("index", k, size, index), total))

        return self._call(
            code, "load", write, n, code.op("instantiate", series, code.op("size_mul", n, size)), index, size
        )

    def updated(
        self,
        code: Builder,
        n: ir.Operand,
        name: str,
        series: ir.Operand,
        index: ir.Operand,
        size: ir.Operand,
        item: ir.Operand,
    ) -> ir.Operand:
        """The series of an array after one of `ops.UPDATES`, whose real has the series `item`."""
        name = "update" if name == "init" else name

        def write(
            code: Builder, n: ir.Operand, buffer: ir.Operand, index: ir.Operand, size: ir.Operand, item: ir.Operand
        ) -> ir.Operand:
            total, item = code.op("size_mul", n, size), code.op("instantiate", item, n)

            def body(k: ir.Operand, buffer: ir.Operand) -> list[ir.Operand]:
                return [code.op(name, buffer, code.op("index", k, size, index), total, code.op("load", item, k, n))]

            return in_order(code, n, [buffer], body)[0]

        return self._call(
            code, name, write, n, code.op("instantiate", series, code.op("size_mul", n, size)), index, size, item
        )

    def added_to(
        self,
        code: Builder,
        source: Series,
        first: ir.Operand,
        count: ir.Operand,
        target: Series,
        at: ir.Operand,
        scaling: str = "",
    ) -> ir.Operand:
        """`target`, with so many coefficients of `source` added to it. They may be scaled: times the order that each
        had, or over the order that it gets."""

        def write(code: Builder, *args: ir.Operand) -> ir.Operand:
            old, old_total, new, new_total, size, first, count, at = args

            def coefficient(k: ir.Operand, new: ir.Operand) -> Sequence[ir.Operand]:
                here, there = code.op("iadd", first, k), code.op("iadd", at, k)

                def element(i: ir.Operand, new: ir.Operand) -> list[ir.Operand]:
                    x = code.op("load", old, code.op("index", here, size, i), old_total)
                    x = code.op(scaling, x, order_at(code, here if scaling == "d*" else there)) if scaling else x
                    return [code.op("scatter_add", new, code.op("index", there, size, i), new_total, x)]

                return in_order(code, size, [new], element)

            return in_order(code, count, [new], coefficient)[0]

        arrays: list[ir.Operand] = []
        for each in source, target:
            total = code.op("size_mul", each.order, each.size)
            arrays += (
                code.op("zeros", total) if each.buffer is ir.NULL else code.op("instantiate", each.buffer, total),
                total,
            )
        return self._call(code, ("added_to", scaling), write, *arrays, source.size, first, count, at)

    def _solve(
        self,
        code: Builder,
        n: ir.Operand,
        system: System,
        values: dict[Term, ir.Operand],
        series: dict[str, ir.Operand],
        partners: Sequence[str] = (),
    ) -> Sequence[ir.Operand]:
        """The series of the system's result, and then those of these other scalars."""

        def write(code: Builder, n: ir.Operand, *args: ir.Operand) -> list[ir.Operand]:
            known = dict(zip(values, args, strict=False))
            given: dict[Term, ir.Operand] = dict(zip(series, args[len(values) :], strict=True))
            # The series of a power at 0 is found through infinities, so plain products would always fail there.
            found = _Solver(code, n, known, given, self.careful or bool(system.wholes)).solve(system, self._whole)
            return [found[term] for term in (system.result, *map(whole_term, partners))]

        key, args = (system, *values, *series), (n, *values.values(), *series.values())
        return self._call_for_several(code, key, write, *args, recurrence=not self.careful and not system.wholes)

    def _whole(
        self, code: Builder, n: ir.Operand, whole: Whole, x: ir.Operand, series: ir.Operand, degree: ir.Operand
    ) -> ir.Operand:
        return (self._power if whole.row == WHOLE_POWER else self._polygamma)(code, n, x, series, degree)

    def _power(
        self, code: Builder, n: ir.Operand, x: ir.Operand, series: ir.Operand, exponent: ir.Operand
    ) -> ir.Operand:
        def times(a: Sequence[ir.Operand], b: Sequence[ir.Operand]) -> list[ir.Operand]:
            (product,) = self._solve(code, n, PRODUCT, {"x": a[0], "y": b[0]}, {"x": a[1], "y": b[1]})
            return [code.op("%scale", a[0], b[0]), product]

        def body(left: ir.Operand, *carried: ir.Operand) -> list[ir.Operand]:
            so_far, square = carried[:2], carried[2:]
            odd = code.op("=", code.op("modulo", left, _TWO), ir.ONE)
            code.open()
            more = code.branch(odd, code.close(times(so_far, square)), ir.Block([], so_far))
            return [code.op("quotient", left, _TWO), *more, *times(square, square)]

        return repeat_while(
            code, lambda left, *_: code.op(">=", left, ir.ONE), (exponent, ir.ONE, ir.NULL, x, series), body
        )[2]

    def _polygamma(
        self, code: Builder, n: ir.Operand, x: ir.Operand, series: ir.Operand, rank: ir.Operand
    ) -> ir.Operand:
        def body(done: ir.Operand, slope: ir.Operand) -> Sequence[ir.Operand]:
            value = code.op("%polygamma", code.op("+", rank, code.op("to_real", code.op("isub", n, done))), x)
            return self._solve(code, n, INTEGRAL, {"y": value}, {"x": series, "y": slope})

        return in_order(code, n, [ir.NULL], body)[0]


class _Solver:
    def __init__(
        self, code: Builder, n: ir.Operand, known: dict[Term, ir.Operand], given: dict[Term, ir.Operand], careful: bool
    ) -> None:
        self.careful, self.chain = careful, ChainRule(careful, backward=False)
        self.code = code
        self.n = n
        self.known = known
        self.series = {term: code.op("instantiate", each, n) for term, each in given.items()}

    def value(self, term: Term) -> ir.Operand:
        value = leading_coefficient(term, self.known, lambda row, *args: self.code.op(row, *map(as_operand, args)))
        return as_operand(value)

    def applied(self, step: Term, t: ir.Operand) -> ir.Operand:
        """A step of `chain_rule`, on one coefficient."""
        if not isinstance(step, tuple):
            return t
        if self.careful or not step[2:]:
            self.known["t"] = t
            return self.value(step)
        return self.code.op("d*", self.value(step[1]), t)

    def solve(self, system: System, find: Callable[..., ir.Operand]) -> dict[Term, ir.Operand]:
        code, n = self.code, self.n
        for whole in system.wholes:
            x = whole.argument
            found = find(code, n, whole, self.value(x), self.series[x], self.value(whole.degree))
            self.series[whole.term] = code.op("instantiate", found, n)
        terms = [recurrence.term for recurrence in system.recurrences]
        # Each value is emitted before the loop, where the builder finds it again.
        for recurrence in system.recurrences:
            for step in (recurrence.scaling, *[step for step, _ in recurrence.linear]):
                for term in step[1 : -1 if self.careful else 2] if isinstance(step, tuple) and step[2:] else ():
                    self.value(term)

        every = [each for recurrence in system.recurrences for each in recurrence.convolutions]

        def body(k: ir.Operand, low: ir.Operand, high: ir.Operand, *carried: ir.Operand) -> list[ir.Operand]:
            self.series.update(zip(terms, carried, strict=True))
            sums = self.convolved(every, k, low, high)
            for term, linear, convolutions, scaling in system.recurrences:
                parts = [self.applied(step, self.at(driver, k)) for step, driver in linear]
                total = self.chain.zero(ir.REAL)
                for part in parts + [sums[convolution] for convolution in convolutions]:
                    total = self.chain.add(code, total, part)
                total = self.applied(scaling, total)
                self.series[term] = code.op("scatter_add", self.series[term], k, n, total)
            return [high, code.op("iadd", low, ir.TRUE), *[self.series[term] for term in terms]]

        if terms:
            found_all = in_order(code, n, [_MINUS_ONE, ir.FALSE, *[code.op("zeros", n) for _ in terms]], body)
            self.series.update(zip(terms, found_all[2:], strict=True))
        return self.series

    def at(self, term: Term, index: ir.Operand) -> ir.Operand:
        return self.code.op("load", self.series[term], index, self.n)

    def convolved(
        self, convolutions: Sequence[Convolution], k: ir.Operand, low: ir.Operand, high: ir.Operand
    ) -> dict[Convolution, ir.Operand]:
        """Each addition waits for the last, so one loop makes all the sums, two terms at a time.

        It goes outward from the middle indices, `low` and `high`, so that the newest coefficient is needed last.
        """
        if not convolutions:
            return {}
        code = self.code

        def products(i: ir.Operand, j: ir.Operand) -> list[ir.Operand]:
            firsts = [
                code.op("d*", order_at(code, i), self.at(a, i)) if weighted else self.at(a, i)
                for a, _, weighted in convolutions
            ]
            times = "%share" if self.careful else "d*"
            return [code.op(times, x, self.at(each.b, j)) for x, each in zip(firsts, convolutions, strict=True)]

        def added(xs: Sequence[ir.Operand], ys: Sequence[ir.Operand]) -> list[ir.Operand]:
            return [self.chain.add(code, x, y) for x, y in zip(xs, ys, strict=True)]

        def outward(i: ir.Operand, j: ir.Operand) -> list[ir.Operand]:
            return [code.op("iadd", i, _MINUS_ONE), code.op("iadd", j, ir.TRUE)]

        def body(i: ir.Operand, j: ir.Operand, *totals: ir.Operand) -> list[ir.Operand]:
            both = added(products(i, j), products(j, i))
            return [*outward(i, j), *added(totals, both)]

        starts = code.provided(
            code.op("ieq", low, high),
            lambda: [*outward(low, high), *products(low, high)],
            [low, high, *[self.chain.zero(ir.REAL)] * len(convolutions)],
        )
        sums = repeat_while(code, lambda i, j, *_: code.op("slt", j, k), starts, body)[2:]
        return {
            each: code.op("d/", total, order_at(code, k)) if each.weighted else total
            for each, total in zip(convolutions, sums, strict=True)
        }
