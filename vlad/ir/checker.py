"""Checks scopes and types, so that a faulty pass is named instead of crashing LLVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from vlad.ir.nodes import (
    FIELD_ORDER,
    INT,
    OPERATIONS,
    REAL,
    REF,
    UPDATES,
    WRITES,
    Block,
    Box,
    Call,
    CompilerBug,
    Function,
    Host,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Type,
    Unbox,
    Var,
    reachable,
    types_of,
)
from vlad.primitives.scalar import SCALARS, TESTS

_REALS: tuple[Type, ...] = (REAL, REAL)
_ARGUMENTS: dict[str, tuple[Type, ...]] = {
    **{name: _REALS[: row.arity] for name, row in SCALARS.items()},
    **dict.fromkeys((*TESTS, "d+", "d-", "d*", "d/", "gated", "square-bound", "accrue", "peak"), _REALS),
    **dict.fromkeys(("either", "count", "minus", "times", "less", "below", "volume"), (INT, INT)),
    **dict.fromkeys(("merge", "fill"), (REF, REF)),
    **dict.fromkeys(("to-real", "signed", "blank", "zeros"), (INT,)),
    **dict.fromkeys(("to-int", "length", "whole"), (REAL,)),
    **dict.fromkeys(UPDATES | WRITES, (REF, INT, INT, REAL)),
    "size": (REF,),
    "cell": (INT, INT, INT),
    **dict.fromkeys(("dense", "trim"), (REF, INT)),
    "single": (INT, INT, REAL),
    "load": (REF, INT, INT),
    "product": (REF, REF, INT, INT, INT),
    "absorb": (REF, REF, INT),
    "conforms": (INT, REF, INT, REF),
}


def check(root: Function, after: str) -> None:
    for function in reachable(root):
        checker = _Checker(f"after {after}, in {function.name}")
        checker.require(function.finished, "the function has no body")
        checker.define(function.parameters)
        checker.block(function.body, function.result_types)


class _Checker:
    def __init__(self, place: str) -> None:
        self.place = place
        self.scope: dict[Var, None] = {}
        self.ever: set[Var] = set()

    def require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise CompilerBug(f"{self.place}: {fault}")

    def define(self, variables: Sequence[Var]) -> None:
        for variable in variables:
            self.require(variable not in self.ever, "a variable is defined twice")
            self.ever.add(variable)
            self.scope[variable] = None

    def use(self, operands: Sequence[Operand], types: Sequence[Type] | None, what: str) -> None:
        for operand in operands:
            if type(operand) is Var and operand not in self.scope:
                self.require(False, f"{what} uses a variable that is not in scope")
        if types is None or types_of(operands) != tuple(types):
            self.require(False, f"{what} has the types {types_of(operands)}, not {types}")

    def block(self, block: Block, types: Sequence[Type] | None, stays_in_scope: bool = False) -> None:
        size = len(self.scope)
        for statement in block.statements:
            self.statement(statement)
        if block.results is not None:
            self.use(block.results, types, "a block's result")
        while not stays_in_scope and len(self.scope) > size:
            self.scope.popitem()

    def statement(self, statement: Statement) -> None:
        args, outs = statement.args, types_of(statement.outs)
        match statement:
            case Op(name=name):
                last = args[-1].type
                generic = (INT, last, last) if name == "select" else (last,) * len(args)
                self.use(args, _ARGUMENTS.get(name, generic), name)
                self.require(outs == (OPERATIONS[name] or last,), "an operation's result has the wrong type")
            case Box():
                self.use(args, sorted(types_of(args), key=FIELD_ORDER.__getitem__), "box")
            case Unbox():
                self.use(args, (REF,), "unbox")
                self.require(list(outs) == sorted(outs, key=FIELD_ORDER.__getitem__), "fields are out of order")
            case If():
                self.use(args, (INT,), "if")
                self.block(statement.yes, outs)
                self.block(statement.no, outs)
            case Loop():
                self.use(args, outs, "loop")
                counts = [op.name for op in statement.head.statements if type(op) is Op] == ["below"]
                counts &= statement.step.results is not None
                self.require(counts or not statement.parallel, "a parallel loop does not count")
                self.define(statement.outs)
                self.block(statement.head, (INT,), stays_in_scope=True)
                self.block(statement.step, outs)
                return
            case Call(function=callee):
                self.use(args, types_of(callee.parameters), f"the call of {callee.name}")
                self.require(outs == (callee.result_types or ()), "a call's results have the wrong types")
            case Host():
                self.use(args, types_of(args), "an effect")
            case _:
                assert_never(statement)
        self.define(statement.outs)
