"""Makes one function of those that are alike.

Each transform works on its own copy of what it calls, and leaves unchanged whatever no derivative flows through. So a
solver that runs with its derivatives stopped, under both a gradient and a Hessian, would reach LLVM twice.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.traversal import reachable, walk


def merge_functions(root: ir.Function, among: Container[ir.Function] | None = None) -> ir.Function:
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
            original[function] = first_with.setdefault(_structure(function), function)
    return root


def _structure(function: ir.Function) -> Hashable:
    """Equal for two functions that differ only in which variables they use."""
    numbers: dict[ir.Operand, int] = {}
    # Two kernels with one body have equal lanes, but for the names of their variables.
    words: list[Hashable] = [function.result_types, function.recursive, function.attributes._replace(schedule=None)]
    words.append(function.attributes.has_ad_marker and function)

    def number(operands: Iterable[ir.Operand]) -> None:
        names = [(numbers.setdefault(x, len(numbers)), x.type) if type(x) is ir.Var else id(x) for x in operands]
        words.append(tuple(names))

    def visit(block: ir.Block) -> None:
        for statement in block.statements:
            words.append((type(statement).__name__, _details(statement, function)))
            number(statement.args)
            number(statement.outs)
            for inner in statement.blocks:
                visit(inner)
        words.append(block.results is None)
        number(block.results or ())

    number(function.parameters)
    visit(function.body)
    return tuple(words)


def _details(s: ir.Statement, function: ir.Function) -> Hashable:
    """What a statement holds besides its operands and its blocks."""
    match s:
        case ir.Op():
            return s.name
        case ir.Call():
            return s.function is function or s.function, s.trace, s.tail
        case ir.Host():
            return s.site if s.site.action is Action.DEOPTIMISE else id(s.site), s.trace
        case ir.Box() | ir.Unbox() | ir.If() | ir.While() | ir.Parallel():
            return None
        case _:
            assert_never(s)
