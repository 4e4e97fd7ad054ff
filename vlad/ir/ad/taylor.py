"""Taylor mode, from IR to IR.

    f(x) = sin x * k      becomes      f'(x, xs, n) = (sin x * k, scaled(k, sine(x, xs, n), n))

It is forward mode with a series (see `taylor_arithmetic`) in the place of each tangent. The series of a box is a
box of those of its reals and refs. Each operation gains one call, so the size of the code does not depend on n.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.ad.taylor_arithmetic import SeriesArithmetic
from vlad.ir.ad.taylor_rules import ByRules
from vlad.ir.analysis.activity import bits, chosen, varied_results, varied_variables
from vlad.ir.attributes import CustomRules
from vlad.ir.builder import Builder
from vlad.ir.caches import Cache
from vlad.ir.ops import OPS, Rule
from vlad.ir.partials import not_differentiable
from vlad.ir.rewriter import Rewriter

_TAYLOR = Cache[ir.Function]()


def taylor(function: ir.Function, varied: int, arithmetic: SeriesArithmetic) -> ir.Function:
    """The new function also takes the series of the parameters in the mask, and then the order. It also
    returns the series of their `varied_results`."""
    made = _TAYLOR.of(function)
    if (varied, arithmetic.careful) in made:
        return made[varied, arithmetic.careful]
    outs = ir.fresh(function.result_types or ())
    varied_outs = chosen(outs, varied_results(function, varied))
    parameters: list[ir.Operand] = [*function.parameters, *[ir.NULL] * varied.bit_count(), ir.Var(ir.INT)]
    results: list[ir.Operand] = [*outs, *[ir.NULL] * len(varied_outs)]
    new = made[varied, arithmetic.careful] = function.derive(".taylor", ir.fresh(ir.types_of(parameters)), results)
    transform = _Taylor(varied_variables(function, varied) | {*varied_outs}, new.parameters[-1], arithmetic)
    transform.received(function.parameters, new.parameters[:-1])
    if rules := function.attributes.rules:
        results = transform.by_rules(function, rules, outs)
        return new.finish(ir.Block(transform.code.statements, tuple(results)))
    return new.finish(transform.copy(function.body, outs))


class _Taylor(Rewriter):
    def __init__(self, varied: set[ir.Operand], order: ir.Operand, arithmetic: SeriesArithmetic) -> None:
        super().__init__(Builder())
        self.varied = varied
        self.order = order
        self.arithmetic = arithmetic
        self.series: dict[ir.Operand, ir.Operand] = {}

    def series_of(self, operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        """A varied variable must have been given one: it is never taken for a constant."""
        return [self.series[operand] if operand in self.varied else ir.NULL for operand in operands]

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        pairs = zip(variables, operands, strict=True)
        return self.get(operands) + self.series_of([operand for variable, operand in pairs if variable in self.varied])

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        given = iter(operands)
        self.bind(variables, islice(given, len(variables)))
        self.series.update([(variable, next(given)) for variable in variables if variable in self.varied])

    def op(self, op: ir.Op) -> None:
        super().op(op)
        if op.outs[0] in self.varied:
            self.series[op.outs[0]] = self.of_op(op)

    def of_op(self, op: ir.Op) -> ir.Operand:
        code, n, args = self.code, self.order, self.get(op.args)
        rule, places, scalar = OPS[op.name].derivative
        series = [each if place in places else ir.NULL for place, each in enumerate(self.series_of(op.args))]
        if all(each is ir.NULL for each in series):
            return ir.NULL
        match rule:
            case Rule.PARTIALS:
                assert scalar is not None
                return self.of_scalar(scalar.name, op, series)
            case Rule.SUM:
                return code.op(op.name, *series) if op.outs[0].type == ir.REF else self.of_scalar("+", op, series)
            case Rule.IDENTITY | Rule.MARKER:
                return series[places[0]]
            case Rule.SELECT:
                return code.op("select", args[0], *series[1:])
            case Rule.LOAD:
                return self.arithmetic.element(code, n, series[0], args[1], args[2])
            case Rule.UPDATE:
                return self.arithmetic.updated(code, n, op.name, series[0], args[1], args[2], series[3])
            case Rule.ZERO | Rule.NEVER:
                raise not_differentiable(op)
            case _:
                assert_never(rule)

    def of_scalar(self, name: str, op: ir.Op, series: Sequence[ir.Operand]) -> ir.Operand:
        # Adding a constant changes only coefficient 0, which is no part of a series.
        if name in ("+", "-", "%stand-in", "%with-zero") and series[1] is ir.NULL:
            return series[0]
        if name in ("+", "%stand-in") and series[0] is ir.NULL:
            return series[1]
        return self.arithmetic.of_scalar(
            self.code, self.order, name, self.get(op.args), self.renamed[op.outs[0]], series
        )

    def box(self, box: ir.Box) -> None:
        super().box(box)
        if box.outs[0] in self.varied:
            self.series[box.outs[0]] = self.code.box(self.series_of([arg for arg in box.args if arg.type != ir.INT]))

    def unbox(self, unbox: ir.Unbox) -> None:
        super().unbox(unbox)
        if unbox.args[0] in self.varied:
            fields = [out for out in unbox.outs if out.type != ir.INT]
            parts = self.code.unbox(self.series_of(unbox.args)[0], [ir.REF] * len(fields))
            self.series.update(zip(fields, parts, strict=True))

    def loop(self, loop: ir.Loop) -> None:
        # A series is no real, so the iterations of a parallel loop cannot add to it in any order.
        super().loop(loop if self.varied.isdisjoint(loop.outs) else loop.sequential())

    def call(self, call: ir.Call) -> None:
        mask = bits(arg in self.varied for arg in call.args)
        if not varied_results(call.function, mask):
            super().call(call)
            return
        args = [*self.get(call.args), *self.series_of(chosen(call.args, mask)), self.order]
        self.received(call.outs, self.code.call(taylor(call.function, mask, self.arithmetic), args, call.trace))

    def by_rules(self, function: ir.Function, rules: CustomRules, outs: Sequence[ir.Var]) -> list[ir.Operand]:
        args = self.get(function.parameters)
        results = self.code.call(function, args)
        self.bind(outs, results)
        given = {place: self.series[p] for place, p in enumerate(function.parameters) if p in self.series}
        found = ByRules(self.code, self.arithmetic, taylor, rules, [*args, *results], len(args)).series(
            given, self.order
        )
        self.series.update(zip([out for out in outs if out.type != ir.INT], found, strict=True))
        return self.passed(outs, outs)
