"""Takes the square root out of a hot loop's test of a length against a limit that the loop does not change.

    sqrt(x*x + y*y) <= t      becomes      x*x + y*y <= square-bound(t)

Rounded roots never decrease, so there is a bound on the square that gives the same answer for every input.
"""

from __future__ import annotations

from collections import Counter

from vlad.ir.nodes import (
    ONE,
    REAL,
    ZERO,
    Block,
    Const,
    Function,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    free_variables,
    reachable,
    use_counts,
    walk,
)

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def compare_squares(root: Function) -> Function:
    """Changes, in place, the functions that `effort` chose."""
    for function in reachable(root):
        if function.tuned:
            _Roots(function).block(function.body, None)
    return root


class _Roots:
    def __init__(self, function: Function) -> None:
        self.makers: dict[Operand, Op] = {op.outs[0]: op for op in walk(function.body.statements) if type(op) is Op}
        self.uses: Counter[Operand] = use_counts(function.body)

    def block(self, block: Block, invariant: dict[Var, None] | None) -> None:
        statements: list[Statement] = []
        for statement in block.statements:
            for inner in blocks_of(statement):
                self.block(inner, free_variables([statement]) if type(statement) is Loop else invariant)
            rewritten = type(statement) is Op and invariant is not None and self.comparison(statement, invariant)
            statements += rewritten or [statement]
        block.statements = statements

    def comparison(self, test: Op, invariant: dict[Var, None]) -> list[Statement]:
        if test.name not in _MIRRORED:
            return []
        for name, (length, limit) in (test.name, test.args), (_MIRRORED[test.name], test.args[::-1]):
            root = self.makers.get(length)
            if root and root.name in ("sqrt", "%length") and self.uses[length] == 1:
                (square,) = root.args
                if (type(limit) is Const or limit in invariant) and self.never_negative(square):
                    bound = Var(REAL)
                    return [
                        Op((bound,), (limit, ONE if name in ("<", ">=") else ZERO), "square-bound"),
                        Op(test.outs, (square, bound), "<=" if name in ("<", "<=") else ">"),
                    ]
        return []

    def never_negative(self, x: Operand) -> bool:
        op = self.makers.get(x)
        if op is None:
            return type(x) is Const and x.value >= 0
        if op.name == "+":
            return self.never_negative(op.args[0]) and self.never_negative(op.args[1])
        return op.name in ("%square", "abs", "exp") or (op.name == "*" and op.args[0] is op.args[1])
