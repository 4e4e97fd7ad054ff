"""Taylor mode through a function that has rules, in whichever of three ways its `SeriesRule` says.

    by steps       y = steps (x, y₀), in Taylor mode
    by its slope   y = y₀ + ∫ forward (x, y₀, x′), in Taylor mode at one order less
    implicitly     y[k] = correction (x₀, y₀, coefficient k of steps (x, y)), for each k in turn

The order is a run-time value, so a rule that calls its own function makes a recursion, and no more code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.ir.builder import Builder
from vlad.ir.dependence import bits, chosen, varied_results
from vlad.ir.nodes import FALSE, INT, NULL, REAL, TRUE, ZEROS, Block, Function, Operand, Rules, constant
from vlad.ir.series import Kernels, Rows, in_order

# The rule of one function may call another that is new, and so on without end.
_DEEPEST_RULES = 8

Transform: TypeAlias = Callable[[Function, int, Kernels], Function]


class ByRules:
    """`leaves` are the arguments and then, from the place `first`, the results."""

    def __init__(
        self, code: Builder, kernels: Kernels, transform: Transform, rules: Rules, leaves: Sequence[Operand], first: int
    ) -> None:
        self.code = code
        self.kernels = kernels
        self.transform = transform
        self.rules = rules
        self.rule = rules.series()
        self.leaves = leaves
        self.results = [place for place in range(first, len(leaves)) if leaves[place].type != INT]
        self.arguments = [place for place in range(first) if leaves[place].type != INT]

    def series(self, given: dict[int, Operand], n: Operand) -> Sequence[Operand]:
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
        return code.branch(code.op("differ", n, FALSE), integrated, Block([], (NULL,) * len(self.results)))

    def through(
        self, function: Function, args: Sequence[Operand], given: dict[int, Operand], n: Operand
    ) -> tuple[Sequence[Operand], list[Operand]]:
        """The results of a call, and their series."""
        mask, count = bits(place in given for place in range(len(args))), len(self.results)
        series = [given[place] for place in sorted(given)]
        outs = self.code.call(self.transform(function, mask, self.kernels), [*args, *series, n])
        found = dict(zip(chosen(range(count), varied_results(function, mask)), outs[count:], strict=True))
        return outs[:count], [found.get(place, NULL) for place in range(count)]

    def rows(self, series: Operand, count: Operand, place: int) -> Rows:
        size = TRUE if self.leaves[place].type == REAL else self.rule.size(self.code, self.leaves, place)
        if size is None:
            self.rule.refuse("Taylor mode meets a custom rule on data whose size is known only at run time")
        return Rows(series, count, size)

    def row(self, rows: Rows, k: Operand, place: int) -> Operand:
        """One coefficient, as a value like the leaf."""
        cells = self.kernels.moved(self.code, rows, k, TRUE, rows._replace(cells=NULL, order=TRUE), FALSE)
        return self.code.op("load", cells, FALSE, TRUE) if self.leaves[place].type == REAL else cells

    def with_row(self, rows: Rows, k: Operand, value: Operand) -> Operand:
        code = self.code
        cells = code.op("put", code.op("zeros", TRUE), FALSE, TRUE, value) if value.type == REAL else value
        return self.kernels.moved(code, rows._replace(cells=cells, order=TRUE), FALSE, TRUE, rows, k)

    def by_slope(self, given: dict[int, Operand], n: Operand) -> list[Operand]:
        code, kernels = self.code, self.kernels
        lower = code.op("count", n, constant(INT, -1))
        args, series = list(self.leaves), {}
        for place in self.arguments:
            if place not in given:
                args.append(ZEROS[self.leaves[place].type])
                continue
            rows, empty = self.rows(given[place], n, place), self.rows(NULL, lower, place)
            series[place] = kernels.moved(code, rows, FALSE, lower, empty, FALSE)
            series[len(args)] = kernels.moved(code, rows, TRUE, lower, empty, FALSE, "d*")
            args.append(self.row(rows, FALSE, place))
        forward = self.rules.forward(sum(1 << place for place in given))
        integrals = []
        for place, slope, higher in zip(self.results, *self.through(forward, args, series, lower), strict=True):
            rows = self.rows(self.with_row(self.rows(NULL, n, place), FALSE, slope), n, place)
            integrals.append(kernels.moved(code, self.rows(higher, lower, place), FALSE, lower, rows, TRUE, "d/"))
        return integrals

    def implicitly(self, residual: Function, correction: Function, given: dict[int, Operand], n: Operand) -> Operand:
        (place,) = self.results

        def turn(k: Operand, so_far: Operand) -> list[Operand]:
            _, (left,) = self.through(residual, self.leaves, {**given, place: so_far}, n)
            (found,) = self.code.call(correction, [*self.leaves, self.row(self.rows(left, n, place), k, place)])
            return [self.with_row(self.rows(so_far, n, place), k, found)]

        return in_order(self.code, n, [NULL], turn)[0]
