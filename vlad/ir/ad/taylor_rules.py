"""Taylor mode through a function that has custom rules, in whichever of five ways its `SeriesRule` says.

    by steps       y = steps (x, y₀), in Taylor mode
    by its slope   y = y₀ + ∫ forward (x, y₀, x′), in Taylor mode at one order less
    implicitly     y[k] = correction (x₀, y₀, coefficient k of steps (x, y)), for each k in turn
    by order       y[k] = coefficient k of steps (x, x[1], k)
    at once        y[1..n] = correction (x₀, coefficients 1 to n of steps (x))

The order is a run-time value, so a rule that calls its own function makes a recursion, and no more code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.ad.taylor_arithmetic import Series, SeriesArithmetic, in_order
from vlad.ir.analysis.activity import bits, chosen, varied_results
from vlad.ir.attributes import CustomRules
from vlad.ir.builder import Builder

# The rule of one function may call another that is new, and so on without end.
_DEEPEST_RULES = 8

Transform: TypeAlias = Callable[[ir.Function, int, SeriesArithmetic], ir.Function]


class ByRules:
    """`leaves` are the arguments and then, from the place `first`, the results."""

    def __init__(
        self,
        code: Builder,
        arithmetic: SeriesArithmetic,
        transform: Transform,
        rules: CustomRules,
        leaves: Sequence[ir.Operand],
        first: int,
    ) -> None:
        self.code = code
        self.arithmetic = arithmetic
        self.transform = transform
        self.rules = rules
        self.rule = rules.series()
        self.leaves = leaves
        self.results = [place for place in range(first, len(leaves)) if leaves[place].type != ir.INT]
        self.arguments = [place for place in range(first) if leaves[place].type != ir.INT]

    def series(self, given: dict[int, ir.Operand], n: ir.Operand) -> Sequence[ir.Operand]:
        """The series of each result that is no int. `given` has those of the varied arguments, by place."""
        code, steps, correction = self.code, self.rule.steps, self.rule.correction
        if steps and correction and self.rule.at_once:
            return code.call(correction, [*self.leaves, *self.through(steps, self.leaves, given, n)[1], n])
        if steps and correction:
            return [self.implicitly(steps, correction, given, n)]
        if steps and self.rule.by_order:
            return [self.by_order(steps, given, n)]
        if steps:
            return self.through(steps, self.leaves, given, n)[1]
        if self.arithmetic.depth >= _DEEPEST_RULES:
            self.rule.refuse(f"Taylor mode meets rules that make new rules, more than {_DEEPEST_RULES} deep")
        self.arithmetic.depth += 1
        try:
            code.open()
            integrated = code.close(self.by_slope(given, n))
        finally:
            self.arithmetic.depth -= 1
        return code.branch(code.op("ine", n, ir.FALSE), integrated, ir.Block([], (ir.NULL,) * len(self.results)))

    def through(
        self, function: ir.Function, args: Sequence[ir.Operand], given: dict[int, ir.Operand], n: ir.Operand
    ) -> tuple[Sequence[ir.Operand], list[ir.Operand]]:
        """The results of a call, and their series."""
        mask, count = bits(place in given for place in range(len(args))), len(self.results)
        series = [given[place] for place in sorted(given)]
        outs = self.code.call(self.transform(function, mask, self.arithmetic), [*args, *series, n])
        found = dict(zip(chosen(range(count), varied_results(function, mask)), outs[count:], strict=True))
        return outs[:count], [found.get(place, ir.NULL) for place in range(count)]

    def laid_out(self, series: ir.Operand, count: ir.Operand, place: int) -> Series:
        size = ir.TRUE if self.leaves[place].type == ir.REAL else self.rule.size(self.code, self.leaves, place)
        if size is None:
            self.rule.refuse("Taylor mode meets a custom rule on data whose size is known only at run time")
        return Series(series, count, size)

    def coefficient(self, laid_out: Series, k: ir.Operand, place: int) -> ir.Operand:
        """One coefficient, as a value like the leaf."""
        buffer = self.arithmetic.added_to(
            self.code, laid_out, k, ir.TRUE, laid_out._replace(buffer=ir.NULL, order=ir.TRUE), ir.FALSE
        )
        return self.code.op("load", buffer, ir.FALSE, ir.TRUE) if self.leaves[place].type == ir.REAL else buffer

    def with_coefficient(self, laid_out: Series, k: ir.Operand, value: ir.Operand) -> ir.Operand:
        code = self.code
        buffer = (
            code.op("update", code.op("zeros", ir.TRUE), ir.FALSE, ir.TRUE, value) if value.type == ir.REAL else value
        )
        return self.arithmetic.added_to(
            code, laid_out._replace(buffer=buffer, order=ir.TRUE), ir.FALSE, ir.TRUE, laid_out, k
        )

    def by_slope(self, given: dict[int, ir.Operand], n: ir.Operand) -> list[ir.Operand]:
        """y′ = forward (x, y₀, x′). So the rule takes series of order n − 1, and its result is integrated."""
        code, arithmetic = self.code, self.arithmetic
        lower = code.op("iadd", n, ir.constant(ir.INT, -1))
        args, series = list(self.leaves), {}
        for place in self.arguments:
            if place not in given:
                args.append(ir.ZEROS[self.leaves[place].type])
                continue
            laid_out, empty = self.laid_out(given[place], n, place), self.laid_out(ir.NULL, lower, place)
            series[place] = arithmetic.added_to(code, laid_out, ir.FALSE, lower, empty, ir.FALSE)
            series[len(args)] = arithmetic.added_to(code, laid_out, ir.TRUE, lower, empty, ir.FALSE, "d*")
            args.append(self.coefficient(laid_out, ir.FALSE, place))
        forward = self.rules.forward(sum(1 << place for place in given))
        integrals = []
        for place, slope, higher in zip(self.results, *self.through(forward, args, series, lower), strict=True):
            laid_out = self.laid_out(self.with_coefficient(self.laid_out(ir.NULL, n, place), ir.FALSE, slope), n, place)
            integrals.append(
                arithmetic.added_to(code, self.laid_out(higher, lower, place), ir.FALSE, lower, laid_out, ir.TRUE, "d/")
            )
        return integrals

    def by_order(self, steps: ir.Function, given: dict[int, ir.Operand], n: ir.Operand) -> ir.Operand:
        code, (place,) = self.code, self.results

        def iteration(k: ir.Operand, so_far: ir.Operand) -> list[ir.Operand]:
            order = code.op("iadd", k, ir.TRUE)
            shorter = {
                at: self.arithmetic.added_to(
                    code, self.laid_out(series, n, at), ir.FALSE, order, self.laid_out(ir.NULL, order, at), ir.FALSE
                )
                for at, series in given.items()
            }
            firsts = [
                self.coefficient(self.laid_out(given[at], n, at), ir.FALSE, at)
                if at in given
                else ir.ZEROS[self.leaves[at].type]
                for at in self.arguments
            ]
            _, (found,) = self.through(steps, [*self.leaves, *firsts, code.op("to_real", order)], shorter, order)
            wanted = self.coefficient(self.laid_out(found, order, place), k, place)
            return [self.with_coefficient(self.laid_out(so_far, n, place), k, wanted)]

        return in_order(code, n, [ir.NULL], iteration)[0]

    def implicitly(
        self, residual: ir.Function, correction: ir.Function, given: dict[int, ir.Operand], n: ir.Operand
    ) -> ir.Operand:
        (place,) = self.results

        def iteration(k: ir.Operand, so_far: ir.Operand) -> list[ir.Operand]:
            _, (left,) = self.through(residual, self.leaves, {**given, place: so_far}, n)
            (found,) = self.code.call(
                correction, [*self.leaves, self.coefficient(self.laid_out(left, n, place), k, place)]
            )
            return [self.with_coefficient(self.laid_out(so_far, n, place), k, found)]

        return in_order(self.code, n, [ir.NULL], iteration)[0]
