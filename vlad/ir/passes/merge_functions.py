"""Makes one function of those that are alike.

Each transform works on its own copy of what it calls, and leaves unchanged whatever no derivative flows through. So a
solver that runs with its derivatives stopped, under both a gradient and a Hessian, would reach LLVM twice.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from vlad.ir import nodes as ir
from vlad.ir.traversal import blocks_of, reachable, walk


def drop_copies(root: ir.Function, among: Collection[ir.Function] | None = None) -> ir.Function:
    """Changes calls in place. Functions that recurse through one another stay apart."""
    first_with: dict[Hashable, ir.Function] = {}
    original: dict[ir.Function, ir.Function] = {}
    functions = reachable(root)
    calls = {f: [call for call in walk(f.body.statements) if type(call) is ir.Call] for f in functions}
    for function in functions:
        for call in calls[function]:
            if call.function is not function:
                call.function = original.get(call.function, call.function)
        if among is None or function in among:
            original[function] = first_with.setdefault(_spelling(function), function)
    return root


def _spelling(function: ir.Function) -> Hashable:
    """Equal for two functions that differ only in which variables they use."""
    numbers: dict[ir.Operand, int] = {}
    words: list[Hashable] = [function.result_types, function.recursive, function.saves, function.cold]
    words += function.settled, function.never_inlined, function.marked and function

    def spell(operands: Iterable[ir.Operand]) -> None:
        names = [(numbers.setdefault(x, len(numbers)), x.type) if type(x) is ir.Var else id(x) for x in operands]
        words.append(tuple(names))

    def visit(block: ir.Block) -> None:
        for statement in block.statements:
            words.append(type(statement).__name__)
            spell(statement.args)
            spell(statement.outs)
            if type(statement) is ir.Op:
                words.append(statement.name)
            elif type(statement) is ir.Loop:
                words.append(statement.parallel)
            elif type(statement) is ir.Call:
                words.append((statement.function is function or statement.function, statement.trace, statement.tail))
            elif type(statement) is ir.Host:
                words.append((id(statement.site), statement.trace))
            for inner in blocks_of(statement):
                visit(inner)
        words.append(block.results is None)
        spell(block.results or ())

    spell(function.parameters)
    visit(function.body)
    return tuple(words)
