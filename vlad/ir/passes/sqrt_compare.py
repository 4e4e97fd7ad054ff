"""Takes the square root out of a hot loop's test of a length against a limit that the loop does not change.

    sqrt(x*x + y*y) <= t      becomes      x*x + y*y <= square_bound(t)

Rounded roots never decrease, so there is a bound on the square that gives the same answer for every input.

A `magnitude` assumes that its square is neither vast nor tiny. Beside a limit that is neither, a square that has
overflowed or underflowed still falls on the right side. So the assumption moves to the limit, and out of the loop.
"""

from __future__ import annotations

from collections import Counter

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import free_variables, reachable, use_counts, walk

_NON_NEGATIVE = ops.having(ops.Trait.NON_NEGATIVE)
_SWAPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def sqrt_compare(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        if function.attributes.hot:
            _Comparisons(function).block(function.body, None)
    return root


class _Comparisons:
    def __init__(self, function: ir.Function) -> None:
        self.makers: dict[ir.Operand, ir.Op] = {
            op.outs[0]: op for op in walk(function.body.statements) if type(op) is ir.Op
        }
        self.uses: Counter[ir.Operand] = use_counts(function.body)

    def block(self, block: ir.Block, invariant: dict[ir.Var, None] | None) -> None:
        statements: list[ir.Statement] = []
        for statement in block.statements:
            for inner in statement.blocks:
                self.block(inner, free_variables([statement]) if isinstance(statement, ir.Loop) else invariant)
            rewritten = type(statement) is ir.Op and invariant is not None and self.comparison(statement, invariant)
            statements += rewritten or [statement]
        block.statements = statements

    def comparison(self, test: ir.Op, invariant: dict[ir.Var, None]) -> list[ir.Statement]:
        if test.name not in _SWAPPED:
            return []
        for name, (length, limit) in (test.name, test.args), (_SWAPPED[test.name], test.args[::-1]):
            root = self.makers.get(length)
            if root and root.name in ("sqrt", "%length") and self.uses[length] == 1:
                (square,) = root.args
                if (type(limit) is ir.Const or limit in invariant) and self.never_negative(square):
                    bound = ir.Var(ir.REAL)
                    assuming, limit = self.assumed_of_limit(square, limit)
                    return [
                        *assuming,
                        ir.Op((bound,), (limit, ir.ONE if name in ("<", ">=") else ir.ZERO), "square_bound"),
                        ir.Op(test.outs, (square, bound), "<=" if name in ("<", "<=") else ">"),
                    ]
        return []

    def assumed_of_limit(self, square: ir.Operand, limit: ir.Operand) -> tuple[list[ir.Statement], ir.Operand]:
        mark = self.makers.get(square)
        if not mark or mark.name != "assume_ordinary" or self.uses[square] > 1:
            return [], limit
        if type(limit) is ir.Const and not ops.TINY <= limit.value <= ops.VAST:
            return [], limit
        mark.args, assumed = (mark.args[0], ir.TRUE), ir.Var(ir.REAL)
        return [ir.Op((assumed,), (limit, ir.FALSE), "assume_ordinary")], assumed

    def never_negative(self, x: ir.Operand) -> bool:
        op = self.makers.get(x)
        if op is None:
            return type(x) is ir.Const and x.value >= 0
        if op.name == "assume_ordinary":
            return self.never_negative(op.args[0])
        if op.name == "+":
            return self.never_negative(op.args[0]) and self.never_negative(op.args[1])
        return op.name in _NON_NEGATIVE or (op.name == "*" and op.args[0] is op.args[1])
