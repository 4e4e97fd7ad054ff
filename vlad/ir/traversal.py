"""Walks over IR: its statements, its variables and its call graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.actions import Action


def failing_arm(statement: ir.Statement) -> ir.Block | None:
    """The arm of a branch that never ends, if the other does."""
    if type(statement) is ir.If and (statement.yes.results is None) != (statement.no.results is None):
        return statement.yes if statement.yes.results is None else statement.no
    return None


def with_blocks(s: ir.Statement, change: Callable[[ir.Block], ir.Block]) -> ir.Statement:
    """A statement like this one, with each of its blocks changed."""
    if type(s) is ir.Op or isinstance(s, ir.Box | ir.Unbox | ir.Call | ir.Host):
        return s
    match s:
        case ir.If():
            return ir.If(s.outs, s.args, change(s.yes), change(s.no))
        case ir.While():
            return ir.While(s.outs, s.args, change(s.header), change(s.body))
        case ir.Parallel():
            return ir.Parallel(s.outs, s.args, change(s.body))
        case _:
            assert_never(s)


def replace_loops(block: ir.Block, replaced: Callable[[ir.Loop], list[ir.Statement]]) -> None:
    """Put statements in the place of each loop at any depth, inner ones first. This changes the block."""
    statements: list[ir.Statement] = []
    for s in block.statements:
        for inner in s.blocks:
            replace_loops(inner, replaced)
        statements += replaced(s) if isinstance(s, ir.Loop) else [s]
    block.statements = statements


def walk(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Every statement at any depth, in no particular order."""
    found: list[ir.Statement] = []
    pending = [statements]
    while pending:
        found += (some := pending.pop())
        for statement in some:
            if type(statement) is not ir.Op:
                for block in statement.blocks:
                    pending.append(block.statements)
    return found


def placed(block: ir.Block) -> Iterator[tuple[ir.Statement, ir.Block]]:
    """Every statement at any depth, with the block that it is in."""
    for statement in block.statements:
        yield statement, block
        for inner in statement.blocks:
            yield from placed(inner)


def code_size(walked: Sequence[ir.Statement]) -> int:
    """Of all the statements that `walk` gave. A parallel loop counts for two, since it also tests its index."""
    return len(walked) + list(map(type, walked)).count(ir.Parallel)


def statement_count(statements: Sequence[ir.Statement]) -> int:
    return code_size(walk(statements))


def defined(statements: Sequence[ir.Statement]) -> list[ir.Var]:
    """The variables that these statements leave in scope."""
    variables: list[ir.Var] = []
    for statement in statements:
        variables += statement.outs
        if type(statement) is ir.While:
            variables += defined(statement.header.statements)
    return variables


def free_variables(
    statements: Sequence[ir.Statement], results: Iterable[ir.Operand] | None = None
) -> dict[ir.Var, None]:
    """An ordered set, so that a program always compiles to the same code."""
    live = {operand: None for operand in results or () if type(operand) is ir.Var}
    for statement in reversed(statements):
        if type(statement) is ir.While:
            live |= free_variables(statement.body.statements, statement.body.results)
            live = free_variables(statement.header.statements, [*live, *(statement.header.results or ())])
        elif type(statement) is not ir.Op:
            for block in statement.blocks:
                live |= free_variables(block.statements, block.results)
            if type(statement) is ir.Parallel and type(statement.count) is ir.Var:
                live[statement.count] = None
        for out in statement.outs:
            live.pop(out, None)
        for operand in statement.args:
            if type(operand) is ir.Var:
                live[operand] = None
    return live


def needed_for(statements: Sequence[ir.Statement], results: Iterable[ir.Operand]) -> list[ir.Statement]:
    """The backward slice: the statements that the values of `results` depend on, in order."""
    needed = set(results)
    slice_: list[ir.Statement] = []
    for statement in reversed(statements):
        if not needed.isdisjoint(statement.outs if type(statement) is ir.Op else defined([statement])):
            slice_.append(statement)
            needed.update(statement.args if type(statement) is ir.Op else free_variables([statement]))
    return slice_[::-1]


def use_counts(block: ir.Block) -> Counter[ir.Operand]:
    used = list(block.results or ())
    for statement in walk(block.statements):
        used += statement.args
        if type(statement) is not ir.Op:
            for inner in statement.blocks:
                used += inner.results or ()
    return Counter(used)


def callees(function: ir.Function) -> list[ir.Function]:
    return list({s.function: None for s in walk(function.body.statements) if type(s) is ir.Call})


def reachable(root: ir.Function, skipping: Callable[[ir.Function], object] | None = None) -> list[ir.Function]:
    """Callees before callers, cycles aside. Those of which `skipping` is true are not entered."""
    order: list[ir.Function] = []
    seen = {root}

    def visit(function: ir.Function) -> None:
        for callee in callees(function):
            if callee not in seen and not (skipping and skipping(callee)):
                seen.add(callee)
                visit(callee)
        order.append(function)

    visit(root)
    return order


def has_loop(root: ir.Function) -> bool:
    """Whether it, or anything that it calls, has one."""
    return any(not {ir.While, ir.Parallel}.isdisjoint(map(type, walk(f.body.statements))) for f in reachable(root))


def effects(root: ir.Function) -> list[ir.Host]:
    """The input and output that a call may come to. Input has a result."""
    statements = (statement for function in reachable(root) for statement in walk(function.body.statements))
    return [statement for statement in statements if type(statement) is ir.Host and not statement.site.fatal]


def reads_input(root: ir.Function) -> bool:
    return any(effect.outs and effect.site.action is not Action.SEEK for effect in effects(root))
