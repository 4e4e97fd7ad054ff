"""Decides which functions are worth LLVM's full effort, which costs about twenty times its least.

Code that runs once gains nothing from it. The rest is ranked by how many loops and recursions surround it,
and gets that effort until a budget is spent, so compile time grows only in step with the program. The
loops of a large function first become functions of their own, to be judged apart from it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.traversal import blocks_of, defined, failing_arm, free_variables, reachable, statement_count, use_counts

# In statements. LLVM's time for one function grows faster than its size.
BUDGET = 6000
# Every statement costs time, so a very long program has less left for tuning.
WHOLE_BUDGET = 10_500
LEAST_BUDGET = 1500
LARGEST_TUNED = 4000
LARGEST_WHOLE = 1000
_HOTTEST = 8


def plan_effort(root: ir.Function) -> ir.Function:
    """A copy of the program in which the chosen functions are `tuned`."""
    copies = {
        f: ir.Function(f.name, f.parameters, f.result_types, recursive=f.recursive, saves=f.saves)
        for f in reachable(root)
    }
    for function, copy in copies.items():
        _Copier(copies).fill(copy, function.body)
    functions = reachable(copies[root])
    heat = _heat(functions)
    sizes = {function: statement_count(function.body.statements) for function in functions}
    left = min(BUDGET, max(LEAST_BUDGET, WHOLE_BUDGET - sum(sizes.values()) // 2))
    for function in sorted(functions, key=lambda function: (-heat[function], sizes[function])):
        if heat[function] and sizes[function] <= min(left, LARGEST_TUNED):
            function.tuned = True
            left -= sizes[function]
    return copies[root]


def _heat(functions: Sequence[ir.Function]) -> dict[ir.Function, int]:
    """The most loops and recursions around any statement of each function. Callers come last in `functions`.

    What leads to an error runs once at most, however many of those are around it.
    """
    around = {function: 0 for function in functions}
    heat = dict(around)

    def visit(function: ir.Function, block: ir.Block, depth: int) -> None:
        heat[function] = max(heat[function], depth)
        for statement in block.statements:
            if type(statement) is ir.Call:
                around[statement.function] = max(around[statement.function], min(depth, _HOTTEST))
            for inner in blocks_of(statement):
                visit(function, inner, 0 if inner is failing_arm(statement) else depth + (type(statement) is ir.Loop))

    for function in reversed(functions):
        function.repeated = around[function] + function.recursive
        visit(function, function.body, function.repeated)
    return heat


class _Copier:
    def __init__(self, copies: dict[ir.Function, ir.Function]) -> None:
        self.copies = copies
        self.name = ""
        self.uses: Counter[ir.Operand] | None = None

    def fill(self, function: ir.Function, body: ir.Block, keeping: ir.Loop | None = None) -> ir.Function:
        self.name = function.name
        self.uses = use_counts(body) if statement_count(body.statements) > LARGEST_WHOLE else None
        return function.finish(self.block(body, keeping))

    def block(self, block: ir.Block, keeping: ir.Loop | None = None) -> ir.Block:
        return ir.Block([self.statement(statement, keeping) for statement in block.statements], block.results)

    def statement(self, old: ir.Statement, keeping: ir.Loop | None) -> ir.Statement:
        if type(old) is ir.If:
            return ir.If(old.outs, old.args, self.block(old.yes, keeping), self.block(old.no, keeping))
        if type(old) is ir.Loop:
            if self.uses is not None and old is not keeping and not (keeping and keeping.parallel):
                return self.outlined(old, self.uses)
            return ir.Loop(
                old.outs, old.args, self.block(old.header, keeping), self.block(old.body, keeping), old.parallel
            )
        return ir.Call(old.outs, old.args, self.copies[old.function], old.trace) if type(old) is ir.Call else old

    def outlined(self, loop: ir.Loop, uses: Counter[ir.Operand]) -> ir.Call:
        inside = use_counts(ir.Block([loop], ()))
        results = tuple([variable for variable in defined([loop]) if uses[variable] > inside[variable]])
        parameters = tuple(free_variables([loop]))
        function = ir.Function(f"{self.name}.loop", parameters, ir.types_of(results))
        return ir.Call(
            results, parameters, _Copier(self.copies).fill(function, ir.Block([loop], results), keeping=loop)
        )
