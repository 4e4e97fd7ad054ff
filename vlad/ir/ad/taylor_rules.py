"""Taylor mode through a function that has rules, in whichever of three ways its `SeriesRule` says.

    by steps       y = steps (x, y₀), in Taylor mode
    by its slope   y = y₀ + ∫ forward (x, y₀, x′), in Taylor mode at one order less
    implicitly     y[k] = correction (x₀, y₀, coefficient k of steps (x, y)), for each k in turn

The order is a run-time value, so a rule that calls its own function makes a recursion, and no more code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.ad.taylor_arithmetic import Kernels, Rows, in_order
from vlad.ir.analysis.activity import bits, chosen, varied_results
from vlad.ir.builder import Builder

# The rule of one function may call another that is new, and so on without end.
_DEEPEST_RULES = 8

Transform: TypeAlias = Callable[[ir.Function, int, Kernels], ir.Function]


class ByRules:
    """`leaves` are the arguments and then, from the place `first`, the results."""

    def __init__(
        self,
        code: Builder,
        kernels: Kernels,
        transform: Transform,
        rules: ir.Rules,
        leaves: Sequence[ir.Operand],
        first: int,
    ) -> None:
        self.code = code
        self.kernels = kernels
        self.transform = transform
        self.rules = rules
        self.rule = rules.series()
        self.leaves = leaves
        self.results = [place for place in range(first, len(leaves)) if leaves[place].type != ir.INT]
        self.arguments = [place for place in range(first) if leaves[place].type != ir.INT]

    def series(self, given: dict[int, ir.Operand], n: ir.Operand) -> Sequence[ir.Operand]:
        """Those of the results that are no ints, from those of the varied arguments by place."""
        code, steps, correction = self.code, self.rule.steps, self.rule.correction
        if steps and correction:
            return [self.implicitly(steps, correction, given, n)]
        if steps:
            return self.through(steps, self.leaves, given, n)[1]
        if self.kernels.depth >= _DEEPEST_RULES:
            self.rule.refuse(f"Taylor mode meets rules that make new rules, more than {_DEEPEST_RULES} deep")
        self.kernels.depth += 1
        try:
            code.open()
            integrated = code.close(self.by_slope(given, n))
        finally:
            self.kernels.depth -= 1
        return code.branch(code.op("ine", n, ir.FALSE), integrated, ir.Block([], (ir.NULL,) * len(self.results)))

    def through(
        self, function: ir.Function, args: Sequence[ir.Operand], given: dict[int, ir.Operand], n: ir.Operand
    ) -> tuple[Sequence[ir.Operand], list[ir.Operand]]:
        """The results of a call, and their series."""
        mask, count = bits(place in given for place in range(len(args))), len(self.results)
        series = [given[place] for place in sorted(given)]
        outs = self.code.call(self.transform(function, mask, self.kernels), [*args, *series, n])
        found = dict(zip(chosen(range(count), varied_results(function, mask)), outs[count:], strict=True))
        return outs[:count], [found.get(place, ir.NULL) for place in range(count)]

    def rows(self, series: ir.Operand, count: ir.Operand, place: int) -> Rows:
        size = ir.TRUE if self.leaves[place].type == ir.REAL else self.rule.size(self.code, self.leaves, place)
        if size is None:
            self.rule.refuse("Taylor mode meets a custom rule on data whose size is known only at run time")
        return Rows(series, count, size)

    def row(self, rows: Rows, k: ir.Operand, place: int) -> ir.Operand:
        """One coefficient, as a value like the leaf."""
        cells = self.kernels.moved(self.code, rows, k, ir.TRUE, rows._replace(cells=ir.NULL, order=ir.TRUE), ir.FALSE)
        return self.code.op("load", cells, ir.FALSE, ir.TRUE) if self.leaves[place].type == ir.REAL else cells

    def with_row(self, rows: Rows, k: ir.Operand, value: ir.Operand) -> ir.Operand:
        code = self.code
        cells = (
            code.op("update", code.op("zeros", ir.TRUE), ir.FALSE, ir.TRUE, value) if value.type == ir.REAL else value
        )
        return self.kernels.moved(code, rows._replace(cells=cells, order=ir.TRUE), ir.FALSE, ir.TRUE, rows, k)

    def by_slope(self, given: dict[int, ir.Operand], n: ir.Operand) -> list[ir.Operand]:
        code, kernels = self.code, self.kernels
        lower = code.op("iadd", n, ir.constant(ir.INT, -1))
        args, series = list(self.leaves), {}
        for place in self.arguments:
            if place not in given:
                args.append(ir.ZEROS[self.leaves[place].type])
                continue
            rows, empty = self.rows(given[place], n, place), self.rows(ir.NULL, lower, place)
            series[place] = kernels.moved(code, rows, ir.FALSE, lower, empty, ir.FALSE)
            series[len(args)] = kernels.moved(code, rows, ir.TRUE, lower, empty, ir.FALSE, "d*")
            args.append(self.row(rows, ir.FALSE, place))
        forward = self.rules.forward(sum(1 << place for place in given))
        integrals = []
        for place, slope, higher in zip(self.results, *self.through(forward, args, series, lower), strict=True):
            rows = self.rows(self.with_row(self.rows(ir.NULL, n, place), ir.FALSE, slope), n, place)
            integrals.append(kernels.moved(code, self.rows(higher, lower, place), ir.FALSE, lower, rows, ir.TRUE, "d/"))
        return integrals

    def implicitly(
        self, residual: ir.Function, correction: ir.Function, given: dict[int, ir.Operand], n: ir.Operand
    ) -> ir.Operand:
        (place,) = self.results

        def turn(k: ir.Operand, so_far: ir.Operand) -> list[ir.Operand]:
            _, (left,) = self.through(residual, self.leaves, {**given, place: so_far}, n)
            (found,) = self.code.call(correction, [*self.leaves, self.row(self.rows(left, n, place), k, place)])
            return [self.with_row(self.rows(so_far, n, place), k, found)]

        return in_order(self.code, n, [ir.NULL], turn)[0]
