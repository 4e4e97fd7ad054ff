"""Moves each guard that two lengths are equal as early as it can go.

    a = build i < n: ...;  guard n = m;  b = build i < m: ...      becomes      guard n = m;  a = ...;  b = ...

After the guard the builder knows both lengths by one name. So all the loops count to that, and can be fused.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.assumptions import is_guard
from vlad.ir.traversal import defined, walk


def hoist_guards(body: ir.Block) -> ir.Block:
    every = walk(body.statements)
    tests: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in every if type(s) is ir.Op and s.name == "ieq"}
    for block in [body, *[inner for s in every for inner in s.blocks]] if tests else ():
        statements: list[ir.Statement] = []
        for s in block.statements:
            if type(s) is ir.If and (test := tests.get(s.args[0])) and is_guard(s):
                if test in statements:
                    statements.remove(test)
                    _insert_early(test, statements)
                _insert_early(s, statements)
            else:
                statements.append(s)
        block.statements = statements
    return body


def _insert_early(statement: ir.Statement, statements: list[ir.Statement]) -> None:
    place = len(statements)
    while place and set(statement.args).isdisjoint(defined(statements[place - 1 : place])):
        place -= 1
    statements.insert(place, statement)
