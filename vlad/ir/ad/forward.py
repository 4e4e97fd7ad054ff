"""Forward mode, from IR to IR.

    f(x, k) = sin x * k      with x varied becomes      f'(x, k, dx) = (sin x * k, cos x * dx * k)

Only what a varied parameter can reach gets a tangent, so a constant costs nothing and adds no 0 * NaN.
Several directions share one pass over the primal, and every partial derivative.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Protocol

from vlad.ir import nodes as ir
from vlad.ir.ad.preaccumulate import Chains
from vlad.ir.analysis.activity import bits, chosen, sources, varied_results
from vlad.ir.builder import Builder
from vlad.ir.parallel import picked_arrays
from vlad.ir.partials import DIFFERENTIABLE, add, along
from vlad.ir.rewriter import Rewriter, stub_like


class Caller(Hashable, Protocol):
    """A way to make the calls that several directions pass through."""

    def call(
        self, code: Builder, function: ir.Function, masks: Sequence[int], args: Sequence[ir.Operand], trace: ir.Trace
    ) -> Sequence[ir.Operand]: ...


def forward(function: ir.Function, *directions: int, caller: Caller | None = None) -> ir.Function:
    """Each direction is a mask of parameters. For each in turn, the new function also takes the tangents of
    those, and also returns the tangents of their `varied_results`."""
    caller = caller if len(directions) > 1 else None
    key = ("forward", directions, caller)
    found: ir.Function | None = function.memo.get(key)
    if found is not None:
        return found
    outs = ir.fresh(function.result_types or ())
    varied_outs = [chosen(outs, varied_results(function, varied)) for varied in directions]
    parameters = [*function.parameters, *[p for varied in directions for p in chosen(function.parameters, varied)]]
    results = [*outs, *[out for group in varied_outs for out in group]]
    new = function.memo[key] = stub_like(function, f"{function.name}.forward", parameters, results)
    transform = _Forward(
        [
            {variable for variable, mask in sources(function).items() if mask & varied} | {*group}
            for varied, group in zip(directions, varied_outs, strict=True)
        ],
        caller,
    )
    transform.received(function.parameters, new.parameters)
    transform.code.open()
    if function.rules:
        rules = [function.rules.forward(varied) for varied in directions]
        return new.finish(transform.code.close(transform.by_rule(function, rules, outs)))
    return new.finish(transform.finish(function.body, outs))


class _Direction:
    def __init__(self, primal: _Forward, varied: set[ir.Operand]) -> None:
        self.primal = primal
        self.code = primal.code
        self.varied = varied
        self.chains = Chains(self.code, varied)
        self.tangents: dict[ir.Operand, ir.Operand] = {ir.UNUSED: ir.UNUSED}

    def tangent(self, operand: ir.Operand) -> ir.Operand:
        return self.tangents.get(operand) or ir.ZEROS[operand.type]

    def of_op(self, op: ir.Op) -> ir.Operand:
        code, renamed = self.code, self.primal.renamed
        if link := self.chains.extend(op, lambda operand: renamed.get(operand, operand)):
            return link.applied(code, self.tangent(link.source))
        args, changes = self.primal.get(op.args), [self.tangent(arg) for arg in op.args]
        if op.name == "select":
            return code.op("select", args[0], *changes[1:])
        if op.name in ("reduce_add", "mark_sparse"):
            return code.op(op.name, *changes)
        if op.name == "load" and op.args[0] in self.primal.picked and type(changes[0]) is ir.Var:
            return self.cell_unless_null(changes[0], *args[1:])
        if op.name == "load" or op.name in ir.UPDATES:
            return code.op(op.name, code.op("instantiate", changes[0], args[2]), *args[1:3], *changes[3:])
        total: ir.Operand = ir.ZEROS[op.outs[0].type]
        for index in DIFFERENTIABLE[op.name]:
            if op.args[index] in self.varied:
                total = add(code, total, along(code, op.name, args, renamed[op.outs[0]], index, changes[index]))
        return total

    def cell_unless_null(self, tangent: ir.Operand, index: ir.Operand, size: ir.Operand) -> ir.Operand:
        code = self.code
        test = code.op("ine", tangent, ir.NULL)
        code.open()
        read = code.close([code.op("load", code.op("instantiate", tangent, size), index, size)])
        return code.branch(test, read, ir.Block([], (ir.ZERO,)))[0]


class _Forward(Rewriter):
    def __init__(self, varied: Sequence[set[ir.Operand]], caller: Caller | None) -> None:
        super().__init__(Builder())
        self.caller = caller
        self.directions = [_Direction(self, each) for each in varied]
        self.picked: set[ir.Operand] = set()  # in this same turn

    def run(self, statements: Sequence[ir.Statement]) -> None:
        self.picked.update(picked_arrays(statements))
        super().run(statements)

    def loop(self, loop: ir.Loop) -> None:
        around, self.picked = self.picked, set()
        try:
            super().loop(loop)
        finally:
            self.picked = around

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        pairs = list(zip(variables, operands, strict=True))
        tangents = [d.tangent(operand) for d in self.directions for variable, operand in pairs if variable in d.varied]
        return self.get(operands) + tangents

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        given = iter(operands)
        self.bind(variables, islice(given, len(variables)))
        for direction in self.directions:
            direction.tangents.update(
                [(variable, next(given)) for variable in variables if variable in direction.varied]
            )

    def op(self, op: ir.Op) -> None:
        super().op(op)
        for direction in self.directions:
            if op.outs[0] in direction.varied:
                direction.tangents[op.outs[0]] = direction.of_op(op)

    def box(self, box: ir.Box) -> None:
        super().box(box)
        for d in self.directions:
            if box.outs[0] in d.varied:
                d.tangents[box.outs[0]] = self.code.box([d.tangent(arg) for arg in box.args if arg.type != ir.INT])

    def unbox(self, unbox: ir.Unbox) -> None:
        super().unbox(unbox)
        fields = [out for out in unbox.outs if out.type != ir.INT]
        for d in self.directions:
            if unbox.args[0] in d.varied:
                d.tangents.update(
                    zip(fields, self.code.unbox(d.tangent(unbox.args[0]), ir.types_of(fields)), strict=True)
                )

    def call(self, call: ir.Call) -> None:
        masks = [bits(arg in direction.varied for arg in call.args) for direction in self.directions]
        passing = [
            (d, mask) for d, mask in zip(self.directions, masks, strict=True) if varied_results(call.function, mask)
        ]
        if not passing:
            super().call(call)
            return
        args = self.get(call.args) + [d.tangent(arg) for d, mask in passing for arg in chosen(call.args, mask)]
        masks = [mask for _, mask in passing]
        if self.caller:
            self.received(call.outs, self.caller.call(self.code, call.function, masks, args, call.trace))
        else:
            self.received(call.outs, self.code.call(forward(call.function, *masks), args, call.trace))

    def by_rule(self, function: ir.Function, rules: Sequence[ir.Function], outs: Sequence[ir.Var]) -> list[ir.Operand]:
        args = self.get(function.parameters)
        results = self.code.call(function, args)
        self.bind(outs, results)
        for d, rule in zip(self.directions, rules, strict=True):
            changes = [d.tangent(parameter) for parameter in function.parameters if parameter.type != ir.INT]
            tangents = self.code.call(rule, [*args, *results, *changes])
            d.tangents.update(zip([out for out in outs if out.type != ir.INT], tangents, strict=True))
        return self.passed(outs, outs)
