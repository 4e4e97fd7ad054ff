"""IR to LLVM text.

Every function takes the context, the heap and the calls that it may still nest, and returns a flag before
its results. When the flag is set it has failed; each caller then notes where it was, and fails too.
No text of the user's goes into the module: functions, effects and traces are numbered.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.attributes import Lanes, Threads
from vlad.ir.traversal import callees, reachable
from vlad.native.abi import ENTRY, OptLevel, Word
from vlad.native.codegen.forking import forking
from vlad.native.codegen.function import FunctionWriter
from vlad.native.codegen.link_runtime import with_support
from vlad.native.codegen.lowerings import TYPES
from vlad.native.codegen.partition import attributes, parts_of
from vlad.native.codegen.regions import Regions
from vlad.native.codegen.simd import LaneWriter
from vlad.native.codegen.writer import result_type

_SHARED = "ptr noalias %context, ptr noalias %heap"
_ARITHMETIC = re.compile(r"= (fadd|fsub|fmul|fdiv|fneg)( contract)? ")


class Module(NamedTuple):
    text: str
    effort: OptLevel


class ModuleWriter:
    """`sites`, `traces` and `exchange_words` are complete once all the `modules` have been written."""

    def __init__(self, root: ir.Function, fast_math: bool = False) -> None:
        functions = reachable(root)
        self.root = root
        self.fast_math = fast_math
        self.names = {
            function: f"@f{index}.{re.sub(r'[^A-Za-z0-9.]+', '_', function.name)[:40]}"
            for index, function in enumerate(functions)
        }
        self.parts = parts_of(functions)
        self.homes = {function: part for part in self.parts for function in part.functions}
        self.shared = {g for f in functions for g in callees(f) if self.homes[f] is not self.homes[g]}
        self.regions = Regions(functions)
        self.sites: list[Any] = []
        self.traces: dict[ir.Trace, int] = {(): 0}
        self.exchange_words = 1

    def modules(self) -> Iterator[Module]:
        routines: dict[str, str] | None = {} if sum([part.effort > OptLevel.LEAST for part in self.parts]) > 1 else None
        for part in self.parts:
            texts = [self.entry(self.root)] if self.homes[self.root] is part else []
            texts += map(self.definition, part.functions)
            if self.fast_math:
                # Infinities and NaN keep their meaning: the guards of derivatives test for them.
                texts = [_ARITHMETIC.sub(r"= \1 reassoc contract arcp nsz ", text) for text in texts]
            elsewhere = {g: None for f in part.functions for g in callees(f) if self.homes[g] is not part}
            texts += [f"declare {self.signature(function)}" for function in elsewhere]
            yield Module(with_support("\n\n".join(texts), routines if part.effort else None), part.effort)

    def signature(self, function: ir.Function, parameters: Iterable[str] | None = None) -> str:
        parameters = [TYPES[p.type] for p in function.parameters] if parameters is None else parameters
        linkage = "hidden" if function in self.shared else "internal"
        listed = ", ".join([_SHARED, "i64 %allowed", *parameters])
        return f"{linkage} fastcc {result_type(function)} {self.names[function]}({listed}) {attributes(function)}"

    def callable(self, function: ir.Function) -> str:
        return self.names[function] + ".fork" * isinstance(function.attributes.schedule, Threads)

    def definition(self, function: ir.Function) -> str:
        writer = LaneWriter if isinstance(function.attributes.schedule, Lanes) else FunctionWriter
        text = writer(self, function).text()
        return (
            f"{text}\n\n{forking(function, self.names[function])}"
            if isinstance(function.attributes.schedule, Threads)
            else text
        )

    def entry(self, root: ir.Function) -> str:
        types = root.result_types or ()
        self.exchange_words = max(self.exchange_words, len(types), len(root.parameters))
        given = [TYPES[parameter.type] for parameter in root.parameters]
        passed = "".join([f", {type} %a{index}" for index, type in enumerate(given)])
        lines = [
            f"define i32 @{ENTRY}({_SHARED}) {{",
            *[f"  %{word.name} = getelementptr i64, ptr %context, i64 {word.value}" for word in Word],
            "  %stack = call ptr @llvm.stacksave.p0()",
            "  %start = ptrtoint ptr %stack to i64",
            "  %room = load i64, ptr %STACK_BYTES",
            "  %limit = sub i64 %start, %room",
            "  store i64 %limit, ptr %STACK_LIMIT",
            *[f"  %a{index}.place = getelementptr i64, ptr %EXCHANGE, i64 {index}" for index in range(len(given))],
            *[f"  %a{index} = load {type}, ptr %a{index}.place" for index, type in enumerate(given)],
            "  %depth = load i64, ptr %MAX_DEPTH",
            f"  %all = call fastcc {result_type(root)} {self.names[root]}(ptr %context, ptr %heap, i64 %depth{passed})",
        ]
        for index, type in enumerate(types):
            lines += [
                f"  %r{index} = extractvalue {result_type(root)} %all, {index + 1}",
                f"  %p{index} = getelementptr i64, ptr %EXCHANGE, i64 {index}",
                f"  store {TYPES[type]} %r{index}, ptr %p{index}",
            ]
        lines += [
            f"  %failed = extractvalue {result_type(root)} %all, 0",
            "  %status = zext i1 %failed to i32",
            "  ret i32 %status",
            "}",
        ]
        return "\n".join(lines)
