"""Checks scopes, types and what each pass promises, so that a faulty pass is named instead of crashing LLVM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Flag, auto
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Attributes, Heat
from vlad.ir.traversal import reachable, walk


class Property(Flag):
    """What may hold of a whole program. A pass needs some of these, gives some, and spoils some."""

    NO_AD_MARKERS = auto()  # nothing is left that only steers derivatives or mutes output
    ARRAYS_ARE_VALUES = auto()  # no operation changes an array, so equal ones may be merged and unused ones dropped
    ARRAYS_IN_PLACE = auto()  # no operation gives an updated copy of an array
    GUARDED = auto()  # each assumption that a derivative is finite has become a guard
    RANKED = auto()  # each function's heat is known
    UNSCHEDULED = auto()  # no loop has been given lanes or threads


NOTHING = Property(0)

_FORBIDDEN_OPERATIONS = {
    Property.NO_AD_MARKERS: frozenset({"mark_sparse"}),
    Property.GUARDED: frozenset({"assume_finite", "assume_all_finite", "assume_ordinary"}),
    Property.ARRAYS_ARE_VALUES: ops.having(ops.Memory.STORE, ops.Memory.ADD_IN_PLACE, ops.Memory.TRIM),
    Property.ARRAYS_IN_PLACE: ops.UPDATES,
}
_REQUIRED_ATTRIBUTES: dict[Property, Callable[[Attributes], bool]] = {
    Property.NO_AD_MARKERS: lambda attributes: not attributes.has_ad_marker,
    Property.RANKED: lambda attributes: attributes.heat is not Heat.UNRANKED,
    Property.UNSCHEDULED: lambda attributes: attributes.schedule is None,
}


def check(root: ir.Function, after: str, properties: Property = NOTHING) -> None:
    forbidden = {name: each for each in properties for name in _FORBIDDEN_OPERATIONS.get(each, ())}
    required = {each: holds for each, holds in _REQUIRED_ATTRIBUTES.items() if each in properties}
    for function in reachable(root):
        checker = _Checker(f"after {after}, in {function.name}", forbidden)
        checker.require(function.finished, "the function has no body")
        for each, holds in required.items():
            checker.require(holds(function.attributes), f"the function's attributes break {each.name}")
        checker.define(function.parameters)
        checker.block(function.body, function.result_types)


class _Checker:
    def __init__(self, place: str, forbidden: dict[str, Property]) -> None:
        self.place = place
        self.forbidden = forbidden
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
                row, generic = ops.OPS[name], args[-1].type
                self.use(args, [wanted or generic for wanted in row.arguments], name)
                self.require(outs == (row.result or generic,), "an operation's result has the wrong type")
                if name in self.forbidden:
                    self.require(False, f"the operation {name} breaks {self.forbidden[name].name}")
            case ir.Box():
                self.use(args, sorted(ir.types_of(args), key=ir.FIELD_ORDER.__getitem__), "box")
            case ir.Unbox():
                self.use(args, (ir.REF,), "unbox")
                self.require(list(outs) == sorted(outs, key=ir.FIELD_ORDER.__getitem__), "fields are out of order")
            case ir.If():
                self.use(args, (ir.INT,), "if")
                self.block(statement.yes, outs)
                self.block(statement.no, outs)
            case ir.While():
                self.use(args, outs, "loop")
                self.define(statement.outs)
                self.block(statement.header, (ir.INT,), stays_in_scope=True)
                self.block(statement.body, outs)
                return
            case ir.Parallel():
                self.use(args, (ir.INT, *outs[1:], ir.INT), "parallel")
                self.define(statement.outs)
                self.block(statement.body, outs)
                self.require(_counts(statement), "a parallel loop does not add one to its index")
                return
            case ir.Call(function=callee):
                self.use(args, ir.types_of(callee.parameters), f"the call of {callee.name}")
                self.require(outs == (callee.result_types or ()), "a call's results have the wrong types")
            case ir.Host():
                self.use(args, ir.types_of(args), "an effect")
            case _:
                assert_never(statement)
        self.define(statement.outs)


def _counts(loop: ir.Parallel) -> bool:
    following = (loop.body.results or ())[:1]
    makers = [(s.name, s.args) for s in walk(loop.body.statements) if s.outs == following and type(s) is ir.Op]
    return makers in ([("iadd", (loop.index, ir.TRUE))], [("iadd", (ir.TRUE, loop.index))])
