"""Checks scopes and types, so that a faulty pass is named instead of crashing LLVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.traversal import reachable
from vlad.primitives.scalar import SCALARS, TESTS

_REALS: tuple[ir.Type, ...] = (ir.REAL, ir.REAL)
_ARGUMENTS: dict[str, tuple[ir.Type, ...]] = {
    **{name: _REALS[: row.arity] for name, row in SCALARS.items()},
    **dict.fromkeys(
        (*TESTS, "d+", "d-", "d*", "d/", "mul_or_zero", "square_bound", "reduce_add", "reduce_max"), _REALS
    ),
    **dict.fromkeys(("or", "iadd", "isub", "imul", "slt", "ult", "size_mul"), (ir.INT, ir.INT)),
    **dict.fromkeys(("record_add", "densify"), (ir.REF, ir.REF)),
    **dict.fromkeys(("to_real", "signed_to_real", "alloc", "zeros"), (ir.INT,)),
    **dict.fromkeys(("to_int", "to_length", "is_whole"), (ir.REAL,)),
    **dict.fromkeys(ir.UPDATES | ir.WRITES, (ir.REF, ir.INT, ir.INT, ir.REAL)),
    "size": (ir.REF,),
    "index": (ir.INT, ir.INT, ir.INT),
    **dict.fromkeys(("instantiate", "trim"), (ir.REF, ir.INT)),
    "one_hot": (ir.INT, ir.INT, ir.REAL),
    "load": (ir.REF, ir.INT, ir.INT),
    "gemm": (ir.REF, ir.REF, ir.INT, ir.INT, ir.INT),
    "record_add_in_place": (ir.REF, ir.REF, ir.INT),
    "conforms": (ir.INT, ir.REF, ir.INT, ir.REF),
}


def check(root: ir.Function, after: str) -> None:
    for function in reachable(root):
        checker = _Checker(f"after {after}, in {function.name}")
        checker.require(function.finished, "the function has no body")
        checker.define(function.parameters)
        checker.block(function.body, function.result_types)


class _Checker:
    def __init__(self, place: str) -> None:
        self.place = place
        self.scope: dict[ir.Var, None] = {}
        self.ever: set[ir.Var] = set()

    def require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise ir.CompilerBug(f"{self.place}: {fault}")

    def define(self, variables: Sequence[ir.Var]) -> None:
        for variable in variables:
            self.require(variable not in self.ever, "a variable is defined twice")
            self.ever.add(variable)
            self.scope[variable] = None

    def use(self, operands: Sequence[ir.Operand], types: Sequence[ir.Type] | None, what: str) -> None:
        for operand in operands:
            if type(operand) is ir.Var and operand not in self.scope:
                self.require(False, f"{what} uses a variable that is not in scope")
        if types is None or ir.types_of(operands) != tuple(types):
            self.require(False, f"{what} has the types {ir.types_of(operands)}, not {types}")

    def block(self, block: ir.Block, types: Sequence[ir.Type] | None, stays_in_scope: bool = False) -> None:
        size = len(self.scope)
        for statement in block.statements:
            self.statement(statement)
        if block.results is not None:
            self.use(block.results, types, "a block's result")
        while not stays_in_scope and len(self.scope) > size:
            self.scope.popitem()

    def statement(self, statement: ir.Statement) -> None:
        args, outs = statement.args, ir.types_of(statement.outs)
        match statement:
            case ir.Op(name=name):
                last = args[-1].type
                generic = (ir.INT, last, last) if name == "select" else (last,) * len(args)
                self.use(args, _ARGUMENTS.get(name, generic), name)
                self.require(outs == (ir.OPERATIONS[name] or last,), "an operation's result has the wrong type")
            case ir.Box():
                self.use(args, sorted(ir.types_of(args), key=ir.FIELD_ORDER.__getitem__), "box")
            case ir.Unbox():
                self.use(args, (ir.REF,), "unbox")
                self.require(list(outs) == sorted(outs, key=ir.FIELD_ORDER.__getitem__), "fields are out of order")
            case ir.If():
                self.use(args, (ir.INT,), "if")
                self.block(statement.yes, outs)
                self.block(statement.no, outs)
            case ir.Loop():
                self.use(args, outs, "loop")
                counts = [op.name for op in statement.header.statements if type(op) is ir.Op] == ["ult"]
                counts &= statement.body.results is not None
                self.require(counts or not statement.parallel, "a parallel loop does not count")
                self.define(statement.outs)
                self.block(statement.header, (ir.INT,), stays_in_scope=True)
                self.block(statement.body, outs)
                return
            case ir.Call(function=callee):
                self.use(args, ir.types_of(callee.parameters), f"the call of {callee.name}")
                self.require(outs == (callee.result_types or ()), "a call's results have the wrong types")
            case ir.Host():
                self.use(args, ir.types_of(args), "an effect")
            case _:
                assert_never(statement)
        self.define(statement.outs)
