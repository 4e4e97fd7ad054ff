"""IR to LLVM text.

Every function takes the context, the heap and the number of calls that it may still nest, and returns a flag before
its results. When the flag is set it has failed; each caller then adds its place to the backtrace, and fails too.
One that `catches` stops a numerical failure there.
No text of the user's goes into the module: functions, effects and traces are numbered.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.analysis.continuity import strict_values
from vlad.ir.attributes import Lanes
from vlad.ir.target import Target
from vlad.ir.traversal import reachable
from vlad.native.abi import ENTRY, OptLevel, Word
from vlad.native.codegen.forking import fork_wrappers, load_arguments
from vlad.native.codegen.function import FunctionWriter
from vlad.native.codegen.link_runtime import Linker
from vlad.native.codegen.lowerings import FAST_MATH, TYPES
from vlad.native.codegen.partition import Survey, partitions_of
from vlad.native.codegen.regions import Regions
from vlad.native.codegen.simd import LaneWriter
from vlad.native.codegen.writer import result_type

_SHARED = "ptr noalias %context, ptr noalias %heap"


class Module(NamedTuple):
    text: str
    level: OptLevel


class ModuleWriter:
    """Writes a module for each partition of a program. Every symbol that they define starts with `prefix`.

    It notes what it writes: `sites`, `traces`, `exchange_words` and `linker.routines` are complete once all the
    `modules` have been written.
    """

    def __init__(
        self, root: ir.Function, target: Target, fast_math: bool, prefix: str = "", is_define: bool = False
    ) -> None:
        functions = reachable(root)
        self.root, self.target = root, target
        outliving = root.body.results or () if is_define else ()
        self._strict = strict_values(functions, outliving) if fast_math else None
        self.names = {
            function: f"@{prefix}f{index}.{re.sub(r'[^A-Za-z0-9.]+', '_', function.name)[:40]}"
            for index, function in enumerate(functions)
        }
        self.surveys = {function: Survey(function) for function in functions}
        self.partitions = partitions_of(self.surveys)
        self.exported = {function for partition in self.partitions for function in partition.imports}
        self.regions = Regions(functions)
        self.has_attempts = any(function.attributes.catches for function in functions)
        self.linker = Linker(target, prefix)
        self.sites: list[Any] = []
        self.traces: dict[ir.Trace, int] = {(): 0}
        self.exchange_words = max(1, len(root.result_types or ()), len(root.parameters))

    def modules(self) -> Iterator[Module]:
        several_optimised = sum([partition.level is not OptLevel.NONE for partition in self.partitions]) > 1
        for functions, imports, level in self.partitions:
            texts = [self.entry(self.root)] if self.root in functions else []
            texts += map(self.definition, functions)
            declarations = [f"declare {self.signature(function)}" for function in imports]
            text = self.linker.link(texts, declarations, share=several_optimised and level is not OptLevel.NONE)
            yield Module(text, level if self.target.optimise else OptLevel.NONE)

    def fast_math(self, value: ir.Operand) -> str:
        """LLVM's flags for the arithmetic that gives this real, or that adds to this array."""
        return "" if self._strict is None or value in self._strict else FAST_MATH

    def signature(self, function: ir.Function, parameters: Iterable[str] | None = None) -> str:
        parameters = [TYPES[p.type] for p in function.parameters] if parameters is None else parameters
        linkage = "hidden" if function in self.exported else "internal"
        listed, attributes = ", ".join([_SHARED, "i64 %allowed", *parameters]), self.surveys[function].attributes
        return f"{linkage} fastcc {result_type(function)} {self.names[function]}({listed}) {attributes}"

    def callable(self, function: ir.Function) -> str:
        """The symbol by which to call it."""
        return self.names[function] + ".fork" * self.surveys[function].forks

    def definition(self, function: ir.Function) -> str:
        writer = LaneWriter if isinstance(function.attributes.schedule, Lanes) else FunctionWriter
        text = writer(self, function).text()
        return text + fork_wrappers(function, self.names[function], self.linker)

    def entry(self, root: ir.Function) -> str:
        """What the host calls. The arguments and the results pass through the context's exchange words."""
        returned, given = result_type(root), [TYPES[parameter.type] for parameter in root.parameters]
        passed = "".join([f", {type} %a{index}" for index, type in enumerate(given)])
        lines = [
            f"define i32 @{self.linker.prefix}{ENTRY}({_SHARED}) {{",
            *[f"  %{word.name} = getelementptr i64, ptr %context, i64 {word.value}" for word in Word],
            "  %stack = call ptr @llvm.stacksave.p0()",
            "  %start = ptrtoint ptr %stack to i64",
            "  %room = load i64, ptr %STACK_BYTES",
            "  %limit = sub i64 %start, %room",
            "  store i64 %limit, ptr %STACK_LIMIT",
            *load_arguments(given, "%EXCHANGE"),
            "  %depth = load i64, ptr %MAX_DEPTH",
            f"  %all = call fastcc {returned} {self.names[root]}(ptr %context, ptr %heap, i64 %depth{passed})",
        ]
        for index, type in enumerate(root.result_types or ()):
            lines += [
                f"  %r{index} = extractvalue {returned} %all, {index + 1}",
                f"  %r{index}.place = getelementptr i64, ptr %EXCHANGE, i64 {index}",
                f"  store {TYPES[type]} %r{index}, ptr %r{index}.place",
            ]
        lines += [f"  %failed = extractvalue {returned} %all, 0", "  %status = zext i1 %failed to i32"]
        return "\n".join([*lines, "  ret i32 %status", "}"])
