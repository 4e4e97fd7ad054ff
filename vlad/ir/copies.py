"""Makes one function of those that are alike.

Each transform works on its own copy of what it calls, and leaves unchanged whatever no derivative flows through. So a
solver that runs with its derivatives stopped, under both a gradient and a Hessian, would reach LLVM twice.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from vlad.ir.nodes import Block, Call, Function, Host, Loop, Op, Operand, Var, blocks_of, reachable, walk


def drop_copies(root: Function, among: Collection[Function] | None = None) -> Function:
    """Changes calls in place. Functions that recurse through one another stay apart."""
    first_with: dict[Hashable, Function] = {}
    original: dict[Function, Function] = {}
    functions = reachable(root)
    calls = {f: [call for call in walk(f.body.statements) if type(call) is Call] for f in functions}
    for function in functions:
        for call in calls[function]:
            if call.function is not function:
                call.function = original.get(call.function, call.function)
        if among is None or function in among:
            original[function] = first_with.setdefault(_spelling(function), function)
    return root


def _spelling(function: Function) -> Hashable:
    """Equal for two functions that differ only in which variables they use."""
    numbers: dict[Operand, int] = {}
    words: list[Hashable] = [function.result_types, function.recursive, function.saves, function.cold]
    words += function.settled, function.never_inlined, function.marked and function

    def spell(operands: Iterable[Operand]) -> None:
        names = [(numbers.setdefault(x, len(numbers)), x.type) if type(x) is Var else id(x) for x in operands]
        words.append(tuple(names))

    def visit(block: Block) -> None:
        for statement in block.statements:
            words.append(type(statement).__name__)
            spell(statement.args)
            spell(statement.outs)
            if type(statement) is Op:
                words.append(statement.name)
            elif type(statement) is Loop:
                words.append(statement.parallel)
            elif type(statement) is Call:
                words.append((statement.function is function or statement.function, statement.trace, statement.tail))
            elif type(statement) is Host:
                words.append((id(statement.site), statement.trace))
            for inner in blocks_of(statement):
                visit(inner)
        words.append(block.results is None)
        spell(block.results or ())

    spell(function.parameters)
    visit(function.body)
    return tuple(words)
