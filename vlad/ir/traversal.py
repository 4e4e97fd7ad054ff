"""Walks over IR: its statements, its variables and its call graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from vlad.ir import nodes as ir


def blocks_of(statement: ir.Statement) -> tuple[ir.Block, ...]:
    if type(statement) is ir.If:
        return statement.yes, statement.no
    if type(statement) is ir.Loop:
        return statement.header, statement.body
    return ()


def failing_arm(statement: ir.Statement) -> ir.Block | None:
    """The arm of a branch that never ends, if the other does."""
    if type(statement) is ir.If and (statement.yes.results is None) != (statement.no.results is None):
        return statement.yes if statement.yes.results is None else statement.no
    return None


def walk(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Every statement at any depth, in no particular order."""
    found: list[ir.Statement] = []
    pending = [statements]
    while pending:
        found += (some := pending.pop())
        for statement in some:
            if type(statement) is ir.If:
                pending += statement.yes.statements, statement.no.statements
            elif type(statement) is ir.Loop:
                pending += statement.header.statements, statement.body.statements
    return found


def statement_count(statements: Sequence[ir.Statement]) -> int:
    return len(walk(statements))


def defined(statements: Sequence[ir.Statement]) -> list[ir.Var]:
    """The variables that these statements leave in scope."""
    variables: list[ir.Var] = []
    for statement in statements:
        variables += statement.outs
        if type(statement) is ir.Loop:
            variables += defined(statement.header.statements)
    return variables


def free_variables(
    statements: Sequence[ir.Statement], results: Iterable[ir.Operand] | None = None
) -> dict[ir.Var, None]:
    """An ordered set, so that a program always compiles to the same code."""
    live = {operand: None for operand in results or () if type(operand) is ir.Var}
    for statement in reversed(statements):
        if type(statement) is ir.If:
            live |= free_variables(statement.yes.statements, statement.yes.results)
            live |= free_variables(statement.no.statements, statement.no.results)
        elif type(statement) is ir.Loop:
            live |= free_variables(statement.body.statements, statement.body.results)
            live = free_variables(statement.header.statements, [*live, *(statement.header.results or ())])
        for out in statement.outs:
            live.pop(out, None)
        for operand in statement.args:
            if type(operand) is ir.Var:
                live[operand] = None
    return live


def needed_for(statements: Sequence[ir.Statement], results: Iterable[ir.Operand]) -> list[ir.Statement]:
    """The statements that the values of `results` depend on, in order."""
    needed = set(results)
    kept: list[ir.Statement] = []
    for statement in reversed(statements):
        if not needed.isdisjoint(defined([statement])):
            kept.append(statement)
            needed.update(statement.args if type(statement) is ir.Op else free_variables([statement]))
    return kept[::-1]


def use_counts(block: ir.Block) -> Counter[ir.Operand]:
    used = list(block.results or ())
    for statement in walk(block.statements):
        used += statement.args
        if type(statement) is not ir.Op:
            for inner in blocks_of(statement):
                used += inner.results or ()
    return Counter(used)


def callees(function: ir.Function) -> list[ir.Function]:
    return list(
        {statement.function: None for statement in walk(function.body.statements) if type(statement) is ir.Call}
    )


def reachable(root: ir.Function, skipping: Hashable = None) -> list[ir.Function]:
    """Callees before callers, cycles aside. Those whose memo has the key `skipping` are not entered."""
    order: list[ir.Function] = []
    seen = {root}

    def visit(function: ir.Function) -> None:
        for callee in callees(function):
            if callee not in seen and skipping not in callee.memo:
                seen.add(callee)
                visit(callee)
        order.append(function)

    visit(root)
    return order


def has_loop(root: ir.Function) -> bool:
    """Whether it, or anything that it calls, has one."""
    return any(ir.Loop in map(type, walk(function.body.statements)) for function in reachable(root))


def effects(root: ir.Function) -> list[ir.Host]:
    """The input and output that a call may come to. Input has a result."""
    statements = (statement for function in reachable(root) for statement in walk(function.body.statements))
    return [statement for statement in statements if type(statement) is ir.Host and not statement.site.fatal]


def reads_input(root: ir.Function) -> bool:
    return any(effect.outs for effect in effects(root))
