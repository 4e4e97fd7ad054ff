"""Forward mode, from IR to IR.

    f(x, k) = sin x * k      with x varied becomes      f'(x, k, dx) = (sin x * k, cos x * dx * k)

Only what a varied parameter can reach gets a tangent, so a constant costs nothing and adds no 0 * NaN.
Several directions share one pass over the primal, and every partial derivative.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Protocol, assert_never

from vlad.ir import nodes as ir
from vlad.ir.ad.preaccumulate import Preaccumulator
from vlad.ir.analysis.activity import bits, chosen, varied_results, varied_variables
from vlad.ir.attributes import CustomRules
from vlad.ir.builder import Builder
from vlad.ir.caches import Cache
from vlad.ir.ops import OPS, Rule
from vlad.ir.parallel import picked_arrays
from vlad.ir.partials import ChainRule, not_differentiable
from vlad.ir.rewriter import Rewriter

_FORWARD = Cache[ir.Function]()


class Caller(Hashable, Protocol):
    """A way to make the calls that several directions pass through."""

    def call(
        self, code: Builder, function: ir.Function, masks: Sequence[int], args: Sequence[ir.Operand], trace: ir.Trace
    ) -> Sequence[ir.Operand]: ...


def forward(
    function: ir.Function, *directions: int, careful: bool = False, caller: Caller | None = None
) -> ir.Function:
    """Each direction is a mask of parameters. For each direction, the new function also takes the tangents of
    those, and also returns the tangents of their `varied_results`."""
    caller = caller if len(directions) > 1 else None
    made = _FORWARD.of(function)
    if (directions, careful, caller) in made:
        return made[directions, careful, caller]
    outs = ir.fresh(function.result_types or ())
    varied_outs = [chosen(outs, varied_results(function, mask)) for mask in directions]
    parameters = [*function.parameters, *[p for mask in directions for p in chosen(function.parameters, mask)]]
    results = [*outs, *[out for group in varied_outs for out in group]]
    new = made[directions, careful, caller] = function.derive(".forward", ir.fresh(ir.types_of(parameters)), results)
    varied = [varied_variables(function, mask) | {*group} for mask, group in zip(directions, varied_outs, strict=True)]
    transform = _Forward(varied, careful, caller)
    transform.received(function.parameters, new.parameters)
    if rules := function.attributes.rules:
        results_by_rule = transform.by_rule(function, rules, directions, outs)
        return new.finish(ir.Block(transform.code.statements, tuple(results_by_rule)))
    return new.finish(transform.copy(function.body, outs))


class _Direction:
    def __init__(self, primal: _Forward, varied: set[ir.Operand]) -> None:
        self.primal = primal
        self.code = primal.code
        self.varied = varied
        self.preaccumulator = Preaccumulator(self.code, () if primal.chain.careful else varied)
        self.tangents: dict[ir.Operand, ir.Operand] = {}

    def tangent(self, operand: ir.Operand) -> ir.Operand:
        """A varied variable must have been given one: it is never taken for zero."""
        if operand in self.varied:
            return self.tangents[operand]
        return ir.UNUSED if operand is ir.UNUSED else self.primal.chain.zero(operand.type)

    def of_op(self, op: ir.Op) -> ir.Operand:
        code, renamed, chain = self.code, self.primal.renamed, self.primal.chain
        if link := self.preaccumulator.extend(op, lambda operand: renamed.get(operand, operand)):
            return link.applied(code, self.tangent(link.source))
        args, tangents = self.primal.get(op.args), [self.tangent(arg) for arg in op.args]
        rule, places, scalar = OPS[op.name].derivative
        match rule:
            case Rule.PARTIALS:
                assert scalar is not None
                total = chain.zero(ir.REAL)
                for place in places:
                    if op.args[place] in self.varied:
                        term = chain.along(code, scalar, args, renamed[op.outs[0]], place, tangents[place])
                        total = chain.add(code, total, term)
                return total
            case Rule.IDENTITY:
                return tangents[places[0]]
            case Rule.SUM | Rule.MARKER:
                return code.op(op.name, *tangents)
            case Rule.SELECT:
                return code.op("select", args[0], *tangents[1:])
            case Rule.LOAD if op.args[0] in self.primal.picked and type(tangents[0]) is ir.Var:
                return self.element_unless_null(tangents[0], *args[1:])
            case Rule.LOAD | Rule.UPDATE:
                return code.op(op.name, code.op("instantiate", tangents[0], args[2]), *args[1:3], *tangents[3:])
            case Rule.ZERO | Rule.NEVER:
                raise not_differentiable(op)
            case _:
                assert_never(rule)

    def element_unless_null(self, tangent: ir.Operand, index: ir.Operand, size: ir.Operand) -> ir.Operand:
        """Writing out a null tangent for one read would cost the array's length."""
        code = self.code
        return code.provided(
            code.op("ine", tangent, ir.NULL),
            lambda: [code.op("load", code.op("instantiate", tangent, size), index, size)],
            [self.primal.chain.zero(ir.REAL)],
        )[0]


class _Forward(Rewriter):
    def __init__(self, varied: Sequence[set[ir.Operand]], careful: bool, caller: Caller | None) -> None:
        super().__init__(Builder())
        self.chain = ChainRule(careful, backward=False)
        self.caller = caller
        self.directions = [_Direction(self, each) for each in varied]
        self.picked: set[ir.Operand] = set()  # the `picked_arrays` of this same iteration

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
        for d in self.directions:
            d.tangents.update([(variable, next(given)) for variable in variables if variable in d.varied])

    def op(self, op: ir.Op) -> None:
        super().op(op)
        for d in self.directions:
            if op.outs[0] in d.varied:
                d.tangents[op.outs[0]] = d.of_op(op)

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
                tangents = self.chain.unboxed(self.code, d.tangent(unbox.args[0]), ir.types_of(fields))
                d.tangents.update(zip(fields, tangents, strict=True))

    def call(self, call: ir.Call) -> None:
        masks = [bits(arg in d.varied for arg in call.args) for d in self.directions]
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
            callee = forward(call.function, *masks, careful=self.chain.careful)
            self.received(call.outs, self.code.call(callee, args, call.trace))

    def by_rule(
        self, function: ir.Function, rules: CustomRules, masks: Sequence[int], outs: Sequence[ir.Var]
    ) -> list[ir.Operand]:
        groups: list[tuple[ir.Function, Sequence[_Direction]]]
        if rules.forward_many and len(masks) > 1:
            groups = [(rules.forward_many(*masks), self.directions)]
        else:
            groups = [(rules.forward(mask), [d]) for mask, d in zip(masks, self.directions, strict=True)]
        args = self.get(function.parameters)
        results = self.code.call(function, args)
        self.bind(outs, results)
        for rule, group in groups:
            given = [d.tangent(p) for d in group for p in function.parameters if p.type != ir.INT]
            tangents = iter(self.code.call(rule, [*args, *results, *given]))
            for d in group:
                d.tangents.update({out: next(tangents) for out in outs if out.type != ir.INT})
        return self.passed(outs, outs)
