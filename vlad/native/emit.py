"""IR to LLVM text.

Every function takes the context, the heap and the calls that it may still nest, and returns a flag before
its results. When the flag is set it has failed; each caller then notes where it was, and fails too.
No text of the user's goes into the module: functions, effects and traces are numbered.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from vlad.ir.kernels import Threads
from vlad.ir.lanes import Lanes
from vlad.ir.nodes import Call, Function, Loop, Trace, callees, reachable, statement_count, walk
from vlad.native.context import ENTRY, Effort, Word
from vlad.native.lanes import LaneWriter
from vlad.native.lowerings import TYPES
from vlad.native.regions import Regions
from vlad.native.statements import FunctionWriter
from vlad.native.support import with_support
from vlad.native.text import result_type
from vlad.native.threads import forking

_SHARED = "ptr noalias %context, ptr noalias %heap"
_ARITHMETIC = re.compile(r"= (fadd|fsub|fmul|fdiv|fneg)( contract)? ")
# In statements. Up to this, the cost of its calls matters more than that of compiling its loops.
_SMALL_RECURSION = 300


class Module(NamedTuple):
    texts: dict[Effort, str]
    sites: list[Any]
    traces: list[Trace]
    exchange_words: int


def emit_module(root: Function, fast_math: bool = False) -> Module:
    functions = reachable(root)
    module = ModuleWriter(functions)
    texts, efforts = {}, module.efforts
    for effort in sorted(set(efforts.values()), reverse=True):
        parts = [module.entry(root)] if efforts[root] is effort else []
        parts += [module.definition(function) for function in functions if efforts[function] is effort]
        if fast_math:
            # Infinities and NaN keep their meaning: the guards of derivatives test for them.
            parts = [_ARITHMETIC.sub(r"= \1 reassoc contract arcp nsz ", part) for part in parts]
        imports = [f"declare {module.signature(function)}" for function in module.shared if efforts[function] != effort]
        texts[effort] = with_support("\n\n".join([*parts, *imports]))
    return Module(texts, module.sites, list(module.traces), module.exchange_words)


def _effort(function: Function) -> Effort:
    if not function.tuned:
        return Effort.LEAST
    is_array_code = function.kernel or any(
        s.function.kernel if type(s) is Call else type(s) is Loop and s.parallel for s in walk(function.body.statements)
    )
    is_small_recursion = function.recursive and statement_count(function.body.statements) <= _SMALL_RECURSION
    return Effort.BACK_END if is_array_code and not is_small_recursion else Effort.FULL


def _inlining(function: Function) -> str:
    """Inlining a loop of any size saves one call, and doubles the time that LLVM spends on it."""
    kinds = [type(statement) for statement in walk(function.body.statements)]
    if Loop in kinds:
        return " noinline" * (len(kinds) > 12)
    return " alwaysinline" * isinstance(function.kernel, Threads)


class ModuleWriter:
    def __init__(self, functions: Sequence[Function]) -> None:
        self.names = {
            function: f"@f{index}.{re.sub(r'[^A-Za-z0-9.]+', '_', function.name)[:40]}"
            for index, function in enumerate(functions)
        }
        self.efforts = {function: _effort(function) for function in functions}
        # What forks is made of several routines, which are not shared between modules.
        self.efforts |= {g: self.efforts[f] for f in functions for g in callees(f) if isinstance(g.kernel, Threads)}
        self.shared = {g: None for f in functions for g in callees(f) if self.efforts[f] != self.efforts[g]}
        self.regions = Regions(functions)
        self.sites: list[Any] = []
        self.traces: dict[Trace, int] = {(): 0}
        self.exchange_words = 1

    def signature(self, function: Function, parameters: Iterable[str] | None = None) -> str:
        parameters = [TYPES[p.type] for p in function.parameters] if parameters is None else parameters
        linkage = "hidden" if function in self.shared else "internal"
        listed = ", ".join([_SHARED, "i64 %allowed", *parameters])
        attributes = "nounwind" + " cold" * function.cold + _inlining(function)
        return f"{linkage} fastcc {result_type(function)} {self.names[function]}({listed}) {attributes}"

    def callable(self, function: Function) -> str:
        return self.names[function] + ".fork" * isinstance(function.kernel, Threads)

    def definition(self, function: Function) -> str:
        writer = LaneWriter if isinstance(function.kernel, Lanes) else FunctionWriter
        text = writer(self, function).text()
        return f"{text}\n\n{forking(function, self.names[function])}" if isinstance(function.kernel, Threads) else text

    def entry(self, root: Function) -> str:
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
