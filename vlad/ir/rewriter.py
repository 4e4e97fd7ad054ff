"""Copies IR through a builder, which simplifies it. Passes override the statements that they change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder, Unreachable


class Rewriter:
    """`trace` is added to that of every call and effect, for code that is being inlined."""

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
        elif type(statement) is ir.Loop:
            self.loop(statement)
        elif type(statement) is ir.Box:
            self.box(statement)
        elif type(statement) is ir.Unbox:
            self.unbox(statement)
        elif type(statement) is ir.Host:
            self.host(statement)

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
        code = self.code
        starts = self.passed(loop.outs, loop.args)
        carried = ir.fresh(ir.types_of(starts))
        self.received(loop.outs, carried)
        mark = code.mark()
        code.open()
        try:
            self.run(loop.header.statements)
        except Unreachable:
            # The first turn never ends, so it is all that there is.
            code.rewind(mark)
            self.received(loop.outs, starts)
            self.run(loop.header.statements)
            raise
        (test,) = self.get(loop.header.results or ())
        head = code.detach([test])
        code.open()
        code.assume(test, True)
        step = self.finish(loop.body, loop.outs)
        # Simplifying may show that no turn ends, and what works on parallel loops needs one that counts.
        code.append(ir.Loop(carried, tuple(starts), head, step, loop.parallel and step.results is not None))


def inline(code: Builder, call: ir.Call, args: Sequence[ir.Operand]) -> list[ir.Operand]:
    copy = Rewriter(code, call.trace, call.tail)
    copy.bind(call.function.parameters, args)
    return copy.splice(call.function.body, ())


def renamed_body(body: ir.Block) -> ir.Block:
    """A simplified copy in which no variable is defined twice."""
    copy = Rewriter(Builder(), tail=True)
    copy.code.open()
    return copy.finish(body, ())


def stub_like(
    function: ir.Function, name: str, parameters: Sequence[ir.Operand], results: Sequence[ir.Operand]
) -> ir.Function:
    """An unfinished function derived from `function`, with the types of these parameters and results."""
    result_types = None if function.result_types is None else ir.types_of(results)
    new = ir.Function(
        name, ir.fresh(ir.types_of(parameters)), result_types, saves=function.saves, settled=function.settled
    )
    new.never_inlined, new.recomputed, new.quiet = function.never_inlined, function.recomputed, function.quiet
    return new
