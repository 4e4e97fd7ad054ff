"""Reads the text that `printer` writes, so that a pass can be tested on a few lines.

`docs/internals/ir.md` has its grammar. A variable's first letter gives its type, and the rest of its name is free.
Indentation is only for the reader, and a semicolon starts a comment. The text has no traces, no arguments of effects
but their operands, no custom rules and no schedules; the last two are refused.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NoReturn

from vlad.ir import nodes as ir
from vlad.ir.actions import Action, Site
from vlad.ir.assumptions import NOTHING_FAILS
from vlad.ir.attributes import Attributes, Heat
from vlad.ir.ops import OPS
from vlad.ir.printer import FLAGS, PREFIXES
from vlad.ir.traversal import callees, reachable

_TYPES = {prefix: type for type, prefix in PREFIXES.items()}
_ACTIONS = {action.value: action for action in Action}
_ENDINGS = ("return", "yield", "while", "next", "unreachable", "function")
_REAL = re.compile(r"-?(inf|nan|\d+(\.\d+)?(e[-+]?\d+)?)")


class ParseError(ValueError):
    pass


def parse_program(text: str) -> ir.Function:
    """The first function of the text."""
    lines = [(number, line.partition(";")[0].split()) for number, line in enumerate(text.splitlines(), 1)]
    return _Parser([(number, words) for number, words in lines if words]).program()


class _Parser:
    def __init__(self, lines: Sequence[tuple[int, list[str]]]) -> None:
        self.lines: Iterator[tuple[int, list[str]]] = iter(lines)
        self.number = 1
        # A call may come before its callee.
        self.names = [words[1] for _, words in lines if words[0] == "function" and words[1:]]
        self.functions = {name: ir.Function(re.sub(r"#\d+$", "", name), (), None) for name in self.names}
        self.variables: dict[str, ir.Var] = {}

    def fail(self, problem: str) -> NoReturn:
        raise ParseError(f"line {self.number}: {problem}")

    def next_line(self) -> list[str]:
        self.number, words = next(self.lines, None) or self.fail("the text ends too soon")
        return words

    def program(self) -> ir.Function:
        for _ in self.names or self.fail("there is no function"):
            self.function()
        for number, words in self.lines:
            self.number = number
            self.fail(f"expected a new function, but found {words[0]}")
        for function in self.functions.values():
            function.recursive = any(function in reachable(callee) for callee in callees(function))
        return next(iter(self.functions.values()))

    def function(self) -> None:
        keyword, *words = self.next_line()
        if keyword != "function" or not words:
            self.fail(f"expected a function and its name, but found {keyword}")
        function, self.variables = self.functions[words[0]], {}
        if function.finished:
            self.fail(f"the function {words[0]} is defined twice")
        parameters, _, attributes = " ".join(words[1:]).partition("[")
        function.parameters = self.define(parameters.split())
        function.attributes = self.attributes(attributes.removesuffix("]").split())
        body = self.block("return")
        function.finish(body).result_types = None if body.results is None else ir.types_of(body.results)

    def attributes(self, words: Sequence[str]) -> Attributes:
        attributes = Attributes()
        for word in words:
            if word in FLAGS:
                attributes = attributes._replace(**{word: True})  # type: ignore[arg-type]
            elif word.upper() in Heat.__members__:
                attributes = attributes._replace(heat=Heat[word.upper()])
            elif depth := re.fullmatch(r"loop_depth=(\d+)", word):
                attributes = attributes._replace(loop_depth=int(depth[1]))
            else:
                self.fail(f"the attribute {word} cannot be read")
        return attributes

    def define(self, names: Sequence[str]) -> tuple[ir.Var, ...]:
        for name in names:
            if name[0] not in _TYPES or name in self.variables or _REAL.fullmatch(name):
                self.fail(f"{name} is not a new name that starts with x, i or r")
            self.variables[name] = ir.Var(_TYPES[name[0]])
        return tuple([self.variables[name] for name in names])

    def operands(self, words: Sequence[str]) -> tuple[ir.Operand, ...]:
        return tuple(map(self.operand, words))

    def operand(self, word: str) -> ir.Operand:
        if re.fullmatch(r"-?\d+", word):
            return ir.constant(ir.INT, int(word))
        if re.fullmatch(r"@\d+", word):
            return ir.constant(ir.REF, int(word[1:]))
        if _REAL.fullmatch(word):
            return ir.constant(ir.REAL, float(word))
        return ir.UNUSED if word == "_" else self.variables.get(word) or self.fail(f"{word} is not defined")

    def block(self, ending: str) -> ir.Block:
        statements = []
        while (words := self.next_line())[0] not in _ENDINGS:
            statements.append(self.statement(words))
        if words[0] not in (ending, "unreachable"):
            self.fail(f"expected {ending}, but found {words[0]}")
        return ir.Block(statements, self.operands(words[1:]) if words[0] == ending else None)

    def statement(self, words: list[str]) -> ir.Statement:
        # The first = is the assignment. A second is the comparison.
        split = words.index("=") if "=" in words else -1
        outs = self.define(words[: max(split, 0)])
        match words[split + 1 :]:
            case ["box", *args]:
                return ir.Box(outs, self.operands(args))
            case ["unbox", *args]:
                return ir.Unbox(outs, self.operands(args))
            case ["call" | "tail_call" as verb, name, *args]:
                callee = self.functions.get(name) or self.fail(f"there is no function {name}")
                return ir.Call(outs, self.operands(args), callee, tail=verb == "tail_call")
            case ["host", word, *args]:
                action = _ACTIONS.get(word) or self.fail(f"there is no effect {word}")
                site = Site(action, (NOTHING_FAILS,) if action is Action.DEOPTIMISE else ())
                return ir.Host(outs, self.operands(args), site, ())
            case ["if", test]:
                tested, yes = self.operands([test]), self.block("yield")
                if self.next_line() != ["else"]:
                    self.fail("expected else")
                return ir.If(outs, tested, yes, self.block("yield"))
            case ["loop", *starts]:
                return ir.While(outs, self.operands(starts), self.block("while"), self.block("next"))
            case ["parallel", *starts, "below", count]:
                return ir.Parallel(outs, self.operands([*starts, count]), self.block("next"))
            case [name, *args] if name not in ("call", "tail_call", "host", "if", "parallel"):
                arity = len((OPS.get(name) or self.fail(f"there is no operation {name}")).arguments)
                if (len(args), len(outs)) != (arity, 1):
                    self.fail(f"{name} takes {arity} operand{'s' * (arity > 1)} and has 1 result")
                return ir.Op(outs, self.operands(args), name)
        self.fail(f"cannot read the statement {' '.join(words)}")
