"""IR as text, which `parser` reads back. Names are numbered in order of appearance, so two dumps can be compared."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir.attributes import Lanes
from vlad.ir.traversal import reachable

PREFIXES: dict[ir.Type, str] = {ir.REAL: "x", ir.REF: "r", ir.INT: "i"}
FLAGS = ("checkpointed", "muted", "repeats", "catches", "ad_done", "saves_residuals", "noinline", "recurrence")


def show_program(root: ir.Function) -> str:
    names = {f: f"{'_'.join(f.name.split())}#{index}" for index, f in enumerate(reversed(reachable(root)))}
    return "\n\n".join(_Printer(names).function(function) for function in names)


def _attributes(function: ir.Function) -> list[str]:
    attributes = function.attributes
    words = ["rules"] * bool(attributes.rules) + [flag for flag in FLAGS if getattr(attributes, flag)]
    if attributes.gradient:
        words.append("gradient")
    if attributes.hot:
        words.append("hot")
    if attributes.loop_depth:
        words.append(f"loop_depth={attributes.loop_depth}")
    if attributes.schedule:
        words.append(f"lanes={attributes.schedule.width}" if isinstance(attributes.schedule, Lanes) else "threads")
    return words


class _Printer:
    def __init__(self, functions: dict[ir.Function, str]) -> None:
        self.functions = functions
        self.variables: dict[ir.Operand, str] = {}
        self.lines: list[str] = []

    def name(self, x: ir.Operand) -> str:
        if isinstance(x, ir.Const):
            return "_" if x is ir.UNUSED else f"@{x.value}" if x.type == ir.REF else repr(x.value)
        return self.variables.setdefault(x, f"{PREFIXES[x.type]}{len(self.variables)}")

    def names(self, operands: Iterable[ir.Operand]) -> str:
        return " ".join(map(self.name, operands))

    def line(self, depth: int, *words: str) -> None:
        self.lines.append("  " * depth + " ".join(filter(None, words)))

    def function(self, function: ir.Function) -> str:
        attributes = f"[{' '.join(words)}]" if (words := _attributes(function)) else ""
        self.line(0, "function", self.functions[function], self.names(function.parameters), attributes)
        self.block(function.body, 1, "return")
        return "\n".join(self.lines)

    def block(self, block: ir.Block, depth: int, verb: str) -> None:
        for statement in block.statements:
            self.statement(statement, depth)
        self.line(depth, "unreachable" if block.results is None else verb, self.names(block.results or ()))

    def statement(self, s: ir.Statement, depth: int) -> None:
        outs = f"{self.names(s.outs)} =" if s.outs else ""
        match s:
            case ir.Op():
                self.line(depth, outs, s.name, self.names(s.args))
            case ir.Box() | ir.Unbox():
                self.line(depth, outs, type(s).__name__.lower(), self.names(s.args))
            case ir.Call():
                self.line(
                    depth, outs, "tail_call" if s.tail else "call", self.functions[s.function], self.names(s.args)
                )
            case ir.Host():
                self.line(depth, outs, "host", s.site.action.value, self.names(s.args))
            case ir.If():
                self.line(depth, outs, "if", self.names(s.args))
                self.block(s.yes, depth + 1, "yield")
                self.line(depth, "else")
                self.block(s.no, depth + 1, "yield")
            case ir.While():
                self.line(depth, outs, "loop", self.names(s.args))
                self.block(s.header, depth + 1, "while")
                self.block(s.body, depth + 1, "next")
            case ir.Parallel():
                self.line(depth, outs, "parallel", self.names(s.starts), "below", self.name(s.count))
                self.block(s.body, depth + 1, "next")
            case _:
                assert_never(s)
