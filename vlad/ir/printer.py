"""IR as text. Names are numbered in order of appearance, so two dumps can be compared."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.traversal import reachable

_PREFIXES = {"real": "x", "ref": "r", "int": "i"}


def show_program(root: ir.Function) -> str:
    names = {function: f"{function.name}#{index}" for index, function in enumerate(reversed(reachable(root)))}
    return "\n\n".join(_Printer(names).function(function) for function in names)


class _Printer:
    def __init__(self, functions: dict[ir.Function, str]) -> None:
        self.functions = functions
        self.variables: dict[ir.Operand, str] = {}
        self.lines: list[str] = []

    def name(self, operand: ir.Operand) -> str:
        if isinstance(operand, ir.Const):
            return (
                "_" if operand is ir.UNUSED else f"@{operand.value}" if operand.type == ir.REF else repr(operand.value)
            )
        return self.variables.setdefault(operand, f"{_PREFIXES[operand.type]}{len(self.variables)}")

    def names(self, operands: Iterable[ir.Operand]) -> str:
        return " ".join(map(self.name, operands))

    def line(self, depth: int, text: str) -> None:
        self.lines.append("  " * depth + text.rstrip())

    def function(self, function: ir.Function) -> str:
        self.line(0, f"function {self.functions[function]} {self.names(function.parameters)}")
        self.block(function.body, 1, "return")
        return "\n".join(self.lines)

    def block(self, block: ir.Block, depth: int, verb: str) -> None:
        for statement in block.statements:
            self.statement(statement, depth)
        self.line(depth, "unreachable" if block.results is None else f"{verb} {self.names(block.results)}")

    def statement(self, statement: ir.Statement, depth: int) -> None:
        outs = f"{self.names(statement.outs)} = " if statement.outs else ""
        self.line(depth, f"{outs}{self.verb(statement)} {self.names(statement.args)}")
        if isinstance(statement, ir.If):
            self.block(statement.yes, depth + 1, "yield")
            self.line(depth, "else")
            self.block(statement.no, depth + 1, "yield")
        elif isinstance(statement, ir.Loop):
            self.block(statement.header, depth + 1, "while")
            self.block(statement.body, depth + 1, "next")

    def verb(self, statement: ir.Statement) -> str:
        match statement:
            case ir.Op():
                return statement.name
            case ir.Call():
                return f"call {self.functions[statement.function]}"
            case ir.Host():
                return f"host {statement.site}"
            case ir.Loop(parallel=True):
                return "parallel"
            case ir.Box() | ir.Unbox() | ir.If() | ir.Loop():
                return type(statement).__name__.lower()
            case _:
                assert_never(statement)
