"""Completes a module: adds the run-time routines that it calls, and declares the rest of what it calls."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from string import Template

from vlad.ir import heap_layout as heap
from vlad.ir import nodes as ir
from vlad.ir.target import LEAST_CHUNK_WORK
from vlad.native import abi
from vlad.native.codegen import vector_math
from vlad.native.codegen.writer import METADATA

_PREFIXES = {
    abi.Word: "",
    abi.Fault: "FAULT_",
    abi.WorkspaceHeader: "WORKSPACE_",
    abi.CallDescriptor: "DESCRIPTOR_",
    abi.CallStatus: "STATUS_",
}
_LAZY_SUM: tuple[ir.Type, ...] = (ir.REAL, ir.REF, ir.REF, ir.INT, ir.INT, ir.INT, ir.INT)
# What `$NAME` stands for in `runtime/*.ll`.
_NUMBERS = {
    **{name: value for module in (abi, heap) for name, value in vars(module).items() if type(value) is int},
    **{prefix + item.name: item.value for items, prefix in _PREFIXES.items() for item in items},
    "WORD_SHIFT": heap.WORD.bit_length() - 1,
    "LAST_WORD_OF_LINE": heap.CACHE_LINE - heap.WORD,
    "COUNT_MASK": (1 << heap.COUNT_BITS) - 1,
    "INTS_SHIFT": 2 * heap.COUNT_BITS,
    "DIFFERENTIABLE_MASK": heap.ARRAY | (1 << 2 * heap.COUNT_BITS) - 1,  # all of a header but its count of ints
    "LAST_TRACE": abi.MOST_TRACES - 1,
    "MEMO_SHIFT": 64 - abi.MEMO_BITS,
    "LAZY_SUM_HEADER": heap.header(_LAZY_SUM),
    "LAZY_SUM_BYTES": heap.WORD * (1 + len(_LAZY_SUM)),
    "LAZY_SUM_MARK": 0x5EA1_ED50_3D0F_CE11,  # no tag, length or count has this value
    "LAZY_SUM_MARK_WORD": 4,
    "LAZY_SUM_SIZE_WORD": 5,
    "LAZY_SUM_WEIGHT_WORD": 7,
    "LEAST_CHUNK_WORK": LEAST_CHUNK_WORK,
    "BEFORE_TOTALS": abi.FIRST_TOTAL - 1,
    "WORKER_STACK_BYTES": 16 << 20,
    "WORKER_STACK_ROOM": 12 << 20,  # what recursion may use of it
}
_DECLARATION = re.compile(r"^declare .*?@([\w.]+)\(.*\n", re.M)
_DEFINITION = re.compile(r"^define .*?@(vlad\.[\w.]+)\(.*?^}$", re.M | re.S)
_TABLE = re.compile(r"^@(vlad\.[\w.]+) = .*?\]$", re.M | re.S)
_NEVER_INLINED = re.compile(r"^define internal (.* noinline .*) \{$", re.M)
_OWN = re.compile(r"@(vlad\.[\w.]+)")
_MATHEMATICAL = re.compile(r"call double @(?!vlad\.|llvm\.)([\w.]+)\((.*)\)")


@cache
def _runtime() -> dict[str, str]:
    """Each routine of `runtime/`, after all that its file declares."""
    routines: dict[str, str] = {}
    for path in (Path(__file__).parents[1] / "runtime").glob("*.ll"):
        text = Template(path.read_text(encoding="utf-8")).substitute(_NUMBERS)
        shared = [match[0] for match in _DECLARATION.finditer(text)]
        routines |= {match[1]: "".join([*shared, match[0]]) for match in _DEFINITION.finditer(text)}
        routines |= {match[1]: match[0] for match in _TABLE.finditer(text)}
    return routines


def _routine(name: str) -> str:
    if match := re.fullmatch(r"vlad\.each\.(.+)\.v(\d+)x(\d)", name):
        return _lane_by_lane(name, match[1], int(match[2]), int(match[3]))
    if match := re.fullmatch(r"vlad\.(\w+)\.v(\d+)", name):
        return vector_math.definition(match[1], int(match[2]))
    return _runtime()[name]


def _lane_by_lane(name: str, scalar: str, lanes: int, arity: int) -> str:
    vector, names = f"<{lanes} x double>", "xy"[:arity]
    lines = [
        f"define internal {vector} @{name}({', '.join(f'{vector} %{x}' for x in names)}) noinline nounwind {{",
        "start:\n  br label %each\neach:",
        "  %lane = phi i64 [0, %start], [%next, %each]",
        f"  %so.far = phi {vector} [zeroinitializer, %start], [%all, %each]",
        *[f"  %{x}.one = extractelement {vector} %{x}, i64 %lane" for x in names],
        f"  %one = call double @{scalar}({', '.join(f'double %{x}.one' for x in names)})",
        f"  %all = insertelement {vector} %so.far, double %one, i64 %lane",
        "  %next = add i64 %lane, 1",
        f"  %more = icmp ult i64 %next, {lanes}",
        "  br i1 %more, label %each, label %done",
        f"done:\n  ret {vector} %all\n}}",
    ]
    return "\n".join(lines)


def with_support(text: str, shared: dict[str, str] | None = None) -> str:
    """LLVM's own intrinsics need no declaration.

    `shared` declares the routines that other modules of the program hold, and gains those that this one now does.
    """
    routines: dict[str, str] = {}
    pending = _OWN.findall(text)
    while pending:
        if (name := pending.pop()) not in routines:
            routines[name] = shared[name] if shared and name in shared else _routine(name)
            pending += _OWN.findall(routines[name])
            if shared is not None and (head := _NEVER_INLINED.search(routines[name])):
                shared[name] = f"declare hidden {head[1]}\n"
                routines[name] = routines[name].replace(head[0], f"define hidden {head[1]} {{")
    text = "\n\n".join([text, *routines.values(), ""])
    declarations = {match[1]: match[0].rstrip() for match in _DECLARATION.finditer(text)}
    for name, arguments in _MATHEMATICAL.findall(text):
        parameters = ", ".join(["double"] * (arguments.count(",") + 1))
        # Nothing reads errno, so these are as good as pure.
        declarations[name] = f"declare double @{name}({parameters}) memory(none) nounwind willreturn"
    return "\n".join([_DECLARATION.sub("", text), *declarations.values(), METADATA, ""])
