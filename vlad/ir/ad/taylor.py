"""Taylor mode, from IR to IR.

    f(x) = sin x * k      becomes      f'(x, xs, n) = (sin x * k, scaled(k, sine(x, xs, n), n))

It is forward mode with a series (see `series`) in the place of each tangent. The series of a record is a record
of those of its reals and refs. Each operation gains one call, so the size of the code does not depend on n.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from vlad.ir import nodes as ir
from vlad.ir.ad.taylor_arithmetic import Kernels
from vlad.ir.ad.taylor_rules import ByRules
from vlad.ir.analysis.activity import bits, chosen, sources, varied_results
from vlad.ir.builder import Builder
from vlad.ir.partials import DIFFERENTIABLE, row_of
from vlad.ir.rewriter import Rewriter, stub_like


def taylor(function: ir.Function, varied: int, kernels: Kernels) -> ir.Function:
    """The new function also takes the series of the parameters in the mask, and then the order. It also
    returns the series of their `varied_results`."""
    key = ("taylor", varied)
    found: ir.Function | None = function.memo.get(key)
    if found is not None:
        return found
    outs = ir.fresh(function.result_types or ())
    varied_outs = chosen(outs, varied_results(function, varied))
    parameters: list[ir.Operand] = [*function.parameters, *[ir.NULL] * varied.bit_count(), ir.Var(ir.INT)]
    results: list[ir.Operand] = [*outs, *[ir.NULL] * len(varied_outs)]
    new = function.memo[key] = stub_like(function, f"{function.name}.taylor", parameters, results)
    moving = {variable for variable, mask in sources(function).items() if mask & varied} | {*varied_outs}
    transform = _Taylor(moving, new.parameters[-1], kernels)
    transform.received(function.parameters, new.parameters[:-1])
    transform.code.open()
    if function.rules:
        return new.finish(transform.code.close(transform.by_rules(function, function.rules, outs)))
    return new.finish(transform.finish(function.body, outs))


class _Taylor(Rewriter):
    def __init__(self, varied: set[ir.Operand], order: ir.Operand, kernels: Kernels) -> None:
        super().__init__(Builder())
        self.varied = varied
        self.order = order
        self.kernels = kernels
        self.series: dict[ir.Operand, ir.Operand] = {}

    def series_of(self, operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        return [self.series.get(operand, ir.NULL) for operand in operands]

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
        series = [each if i in DIFFERENTIABLE[op.name] else ir.NULL for i, each in enumerate(self.series_of(op.args))]
        if all(each is ir.NULL for each in series):
            return ir.NULL
        if op.name == "select":
            return code.op("select", args[0], *series[1:])
        if op.name == "load":
            return self.kernels.element(code, n, series[0], args[1], args[2])
        if op.name in ir.UPDATES:
            return self.kernels.updated(code, n, op.name, series[0], args[1], args[2], series[3])
        if op.name == "record_add":
            return code.op("record_add", *series)
        row = row_of("+" if op.name == "reduce_add" else op.name)
        if row is None:
            return series[DIFFERENTIABLE[op.name][0]]
        if row.name in ("+", "-", "%stand-in") and series[1] is ir.NULL:
            return series[0]
        if row.name in ("+", "%stand-in") and series[0] is ir.NULL:
            return series[1]
        return self.kernels.of_row(code, n, row.name, args, self.renamed[op.outs[0]], series)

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
        # A series is no real, so the turns cannot add to it in any order.
        super().loop(loop if self.varied.isdisjoint(loop.outs) else replace(loop, parallel=False))

    def call(self, call: ir.Call) -> None:
        mask = bits(arg in self.varied for arg in call.args)
        if not varied_results(call.function, mask):
            super().call(call)
            return
        args = [*self.get(call.args), *self.series_of(chosen(call.args, mask)), self.order]
        self.received(call.outs, self.code.call(taylor(call.function, mask, self.kernels), args, call.trace))

    def by_rules(self, function: ir.Function, rules: ir.Rules, outs: Sequence[ir.Var]) -> list[ir.Operand]:
        args = self.get(function.parameters)
        results = self.code.call(function, args)
        self.bind(outs, results)
        given = {place: self.series[p] for place, p in enumerate(function.parameters) if p in self.series}
        found = ByRules(self.code, self.kernels, taylor, rules, [*args, *results], len(args)).series(given, self.order)
        self.series.update(zip([out for out in outs if out.type != ir.INT], found, strict=True))
        return self.passed(outs, outs)
