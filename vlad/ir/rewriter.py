"""Copies IR through a builder, which simplifies it. Passes override the statements that they change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder, Unreachable


class Rewriter:
    """`trace` is added to that of every call and effect, for code that is being inlined.

    A transform that adds values to those that cross into a loop or out of a branch overrides `passed` and `received`.
    """

    def __init__(self, code: Builder, trace: ir.Trace = (), tail: bool = False) -> None:
        self.code = code
        self.trace = trace
        self.tail = tail
        self.renamed: dict[ir.Operand, ir.Operand] = {}

    def get(self, operands: Iterable[ir.Operand]) -> list[ir.Operand]:
        renamed = self.renamed
        return [renamed.get(operand, operand) for operand in operands]

    def bind(self, variables: Iterable[ir.Var], operands: Iterable[ir.Operand]) -> None:
        self.renamed.update(zip(variables, operands, strict=True))

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        """What the new code passes where the old passed `operands` to `variables`."""
        return self.get(operands)

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        """Take up what `passed` gave for these variables."""
        self.bind(variables, operands)

    def run(self, statements: Sequence[ir.Statement]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        if type(statement) is ir.Op:
            self.op(statement)
        elif type(statement) is ir.If:
            self.branch(statement)
        elif type(statement) is ir.Call:
            self.call(statement)
        elif type(statement) is ir.While or type(statement) is ir.Parallel:
            self.loop(statement)
        elif type(statement) is ir.Box:
            self.box(statement)
        elif type(statement) is ir.Unbox:
            self.unbox(statement)
        elif type(statement) is ir.Host:
            self.host(statement)
        else:
            assert_never(statement)

    def op(self, op: ir.Op) -> None:
        renamed, args = self.renamed, op.args
        renamed[op.outs[0]] = self.code.op(op.name, *map(renamed.get, args, args))

    def box(self, box: ir.Box) -> None:
        self.renamed[box.outs[0]] = self.code.box(self.get(box.args))

    def unbox(self, unbox: ir.Unbox) -> None:
        self.bind(unbox.outs, self.code.unbox(self.get(unbox.args)[0], ir.types_of(unbox.outs)))

    def host(self, host: ir.Host) -> None:
        outs = self.code.host(host.site, self.get(host.args), ir.types_of(host.outs), host.trace + self.trace)
        self.bind(host.outs, outs)

    def call(self, call: ir.Call) -> None:
        outs = self.code.call(call.function, self.get(call.args), call.trace + self.trace, call.tail and self.tail)
        self.bind(call.outs, outs)

    def copy(self, block: ir.Block, variables: Sequence[ir.Var] = ()) -> ir.Block:
        self.code.open()
        return self.finish(block, variables)

    def splice(self, block: ir.Block, variables: Sequence[ir.Var]) -> list[ir.Operand]:
        """Copy a block, whose results go to `variables`, into the current one."""
        self.run(block.statements)
        if block.results is None:
            raise Unreachable
        return self.passed(variables, block.results)

    def finish(self, block: ir.Block, variables: Sequence[ir.Var]) -> ir.Block:
        """Copy a block into the one just opened, and close that."""
        return self.code.attempt(lambda: self.splice(block, variables))

    def branch(self, branch: ir.If) -> None:
        (test,) = self.get(branch.args)
        known = self.code.truth(test)
        if known is not None:
            self.received(branch.outs, self.splice(branch.yes if known else branch.no, branch.outs))
            return
        arms: list[ir.Block] = []
        for arm in branch.yes, branch.no:
            self.code.open()
            self.code.assume(test, not arms)
            arms.append(self.finish(arm, branch.outs))
        self.received(branch.outs, self.code.branch(test, arms[0], arms[1]))

    def loop(self, loop: ir.Loop) -> None:
        starts = self.passed(loop.outs, loop.starts)
        carried = ir.fresh(ir.types_of(starts))
        self.received(loop.outs, carried)
        if isinstance(loop, ir.Parallel):
            count = self.code.open_iteration(carried[0], *self.get([loop.count]))
            new = ir.Parallel(carried, (*starts, count), self.finish(loop.body, loop.outs))
            # Simplifying may show that the body never ends, and a parallel loop must count.
            self.code.append(new.sequential() if new.body.results is None else new)
        else:
            header = self._header(loop, starts)
            self.code.append(ir.While(carried, tuple(starts), header, self.finish(loop.body, loop.outs)))

    def _header(self, loop: ir.While, starts: Sequence[ir.Operand]) -> ir.Block:
        """Copy a loop's header, and open its body."""
        code = self.code
        mark = code.mark()
        code.open()
        try:
            self.run(loop.header.statements)
        except Unreachable:
            # The first header never ends, so it is all that there is.
            code.rewind(mark)
            self.received(loop.outs, starts)
            self.run(loop.header.statements)
            raise
        (test,) = self.get(loop.header.results or ())
        header = code.detach([test])
        code.open()
        code.assume(test, True)
        return header


def inline(code: Builder, call: ir.Call, args: Sequence[ir.Operand]) -> list[ir.Operand]:
    copy = Rewriter(code, call.trace, call.tail)
    copy.bind(call.function.parameters, args)
    return copy.splice(call.function.body, ())


def renamed_body(body: ir.Block) -> ir.Block:
    """A simplified copy in which no variable is defined twice."""
    return Rewriter(Builder(), tail=True).copy(body)
