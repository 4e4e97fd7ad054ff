"""Forward mode, from IR to IR.

    f(x, k) = sin x * k      with x varied becomes      f'(x, k, dx) = (sin x * k, cos x * dx * k)

Only what a varied parameter can reach gets a tangent, so a constant costs nothing and adds no 0 * NaN.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir.builder import Builder
from vlad.ir.chains import Chains
from vlad.ir.dependence import bits, chosen, sources, varied_results
from vlad.ir.nodes import INT, UNUSED, ZEROS, Box, Call, Function, Op, Operand, Unbox, Var, fresh, types_of
from vlad.ir.rewriter import Rewriter, stub_like
from vlad.ir.rules import DIFFERENTIABLE, add, along


def forward(function: Function, varied: int) -> Function:
    """Takes the tangents of the `varied` parameters too, and also returns those of `varied_results`."""
    key = ("forward", varied)
    found: Function | None = function.memo.get(key)
    if found is not None:
        return found
    outs = fresh(function.result_types or ())
    varied_outs = chosen(outs, varied_results(function, varied))
    parameters = [*function.parameters, *chosen(function.parameters, varied)]
    new = function.memo[key] = stub_like(function, f"{function.name}.forward", parameters, [*outs, *varied_outs])
    transform = _Forward({variable for variable, mask in sources(function).items() if mask & varied} | {*varied_outs})
    transform.received(function.parameters, new.parameters)
    transform.code.open()
    return new.finish(transform.finish(function.body, outs))


class _Forward(Rewriter):
    def __init__(self, varied: set[Operand]) -> None:
        super().__init__(Builder())
        self.varied = varied
        self.chains = Chains(self.code, varied)
        self.tangents: dict[Operand, Operand] = {UNUSED: UNUSED}

    def tangent(self, operand: Operand) -> Operand:
        return self.tangents.get(operand) or ZEROS[operand.type]

    def passed(self, variables: Sequence[Var], operands: Sequence[Operand]) -> list[Operand]:
        pairs = zip(variables, operands, strict=True)
        return self.get(operands) + [self.tangent(operand) for variable, operand in pairs if variable in self.varied]

    def received(self, variables: Sequence[Var], operands: Sequence[Operand]) -> None:
        self.bind(variables, operands[: len(variables)])
        varied = [variable for variable in variables if variable in self.varied]
        self.tangents.update(zip(varied, operands[len(variables) :], strict=True))

    def op(self, op: Op) -> None:
        super().op(op)
        (out,) = op.outs
        if out not in self.varied:
            return
        if link := self.chains.extend(op, lambda operand: self.renamed.get(operand, operand)):
            self.tangents[out] = link.applied(self.code, self.tangent(link.source))
            return
        args = self.get(op.args)
        if op.name == "select":
            self.tangents[out] = self.code.op("select", args[0], self.tangent(op.args[1]), self.tangent(op.args[2]))
            return
        total: Operand = ZEROS[out.type]
        for index in DIFFERENTIABLE[op.name]:
            if op.args[index] in self.varied:
                term = along(self.code, op.name, args, self.renamed[out], index, self.tangent(op.args[index]))
                total = add(self.code, total, term)
        self.tangents[out] = total

    def box(self, box: Box) -> None:
        super().box(box)
        if box.outs[0] in self.varied:
            self.tangents[box.outs[0]] = self.code.box([self.tangent(arg) for arg in box.args if arg.type != INT])

    def unbox(self, unbox: Unbox) -> None:
        super().unbox(unbox)
        if unbox.args[0] in self.varied:
            fields = [out for out in unbox.outs if out.type != INT]
            tangents = self.code.unbox(self.tangent(unbox.args[0]), types_of(fields))
            self.tangents.update(zip(fields, tangents, strict=True))

    def call(self, call: Call) -> None:
        varied = bits(arg in self.varied for arg in call.args)
        if not varied_results(call.function, varied):
            super().call(call)
            return
        args = self.get(call.args) + [self.tangent(arg) for arg in chosen(call.args, varied)]
        self.received(call.outs, self.code.call(forward(call.function, varied), args, call.trace))
