"""Decides which functions are hot: worth LLVM's full optimisation, which costs about twenty times its least.

Code that runs once gains nothing from it. The rest is ranked by its loop depth, which counts the loops and recursions
around it, and is made hot until a budget is spent. So compile time grows only in step with the program. The loops of a
large function are first outlined into functions of their own, to be judged apart from it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.attributes import Heat
from vlad.ir.traversal import defined, failing_arm, free_variables, reachable, statement_count, use_counts, with_blocks

# In statements. LLVM's time for one function grows faster than its size.
BUDGET = 6000
# Every statement costs time, so a very long program has less left for its hot functions.
WHOLE_BUDGET = 10_500
LEAST_BUDGET = 1500
LARGEST_HOT = 4000
LARGEST_WHOLE = 1000
_DEEPEST = 8


def hotness(root: ir.Function) -> ir.Function:
    """A copy of the program, which later passes may change in place, with each function's heat and loop depth."""
    copies = {f: f.derive("", f.parameters, ir.fresh(f.result_types or ())) for f in reachable(root)}
    for function, copy in copies.items():
        copy.recursive = function.recursive
        _Outliner(copies, copy.name, function.body).fill(copy)
    functions = reachable(copies[root])
    at_entry, deepest = _loop_depths(functions)
    sizes = {function: statement_count(function.body.statements) for function in functions}
    left = min(BUDGET, max(LEAST_BUDGET, WHOLE_BUDGET - sum(sizes.values()) // 2))
    for function in sorted(functions, key=lambda function: (-deepest[function], sizes[function])):
        is_hot = deepest[function] and sizes[function] <= min(left, LARGEST_HOT)
        left -= sizes[function] if is_hot else 0
        heat = Heat.HOT if is_hot else Heat.ORDINARY
        function.attributes = function.attributes._replace(heat=heat, loop_depth=at_entry[function])
    return copies[root]


def _loop_depths(functions: Sequence[ir.Function]) -> tuple[dict[ir.Function, int], dict[ir.Function, int]]:
    """The depth of each function's body, and that of its deepest statement. Callers come last in `functions`.

    What leads to an error runs once at most, however many loops are around it.
    """
    of_calls = dict.fromkeys(functions, 0)
    at_entry, deepest = dict(of_calls), dict(of_calls)

    def visit(function: ir.Function, block: ir.Block, depth: int) -> None:
        deepest[function] = max(deepest[function], depth)
        for s in block.statements:
            if type(s) is ir.Call:
                of_calls[s.function] = max(of_calls[s.function], min(depth, _DEEPEST))
            for inner in s.blocks:
                visit(function, inner, 0 if inner is failing_arm(s) else depth + isinstance(s, ir.Loop))

    for function in reversed(functions):
        at_entry[function] = of_calls[function] + function.recursive
        visit(function, function.body, at_entry[function])
    return at_entry, deepest


class _Outliner:
    """Copies a body. If that is large, each loop becomes a call, but for the one that is the function's `own`."""

    def __init__(
        self, copies: dict[ir.Function, ir.Function], name: str, body: ir.Block, own: ir.Loop | None = None
    ) -> None:
        self.copies = copies
        self.name = name
        self.body = body
        self.own = own
        # A parallel nest stays whole, since no call can take lanes.
        outlines = type(own) is not ir.Parallel and statement_count(body.statements) > LARGEST_WHOLE
        self.uses: Counter[ir.Operand] | None = use_counts(body) if outlines else None

    def fill(self, function: ir.Function) -> ir.Function:
        return function.finish(self.block(self.body))

    def block(self, block: ir.Block) -> ir.Block:
        return ir.Block([s if type(s) is ir.Op else self.statement(s) for s in block.statements], block.results)

    def statement(self, old: ir.Statement) -> ir.Statement:
        if type(old) is ir.Call:
            return ir.Call(old.outs, old.args, self.copies[old.function], old.trace)
        if isinstance(old, ir.Loop) and self.uses is not None and old is not self.own:
            return self.outlined(old, self.uses)
        return with_blocks(old, self.block)

    def outlined(self, loop: ir.Loop, uses: Counter[ir.Operand]) -> ir.Call:
        inside = use_counts(ir.Block([loop], ()))
        results = tuple([variable for variable in defined([loop]) if uses[variable] > inside[variable]])
        function = ir.Function(f"{self.name}.loop", tuple(free_variables([loop])), ir.types_of(results))
        _Outliner(self.copies, function.name, ir.Block([loop], results), loop).fill(function)
        return ir.Call(results, function.parameters, function)
