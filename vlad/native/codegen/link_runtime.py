"""Completes a module: adds the run-time routines that it calls, and declares the rest of what it calls."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from string import Template

from vlad.ir import nodes as ir
from vlad.ir.heap_layout import ARRAY, header
from vlad.ir.passes.schedule import LEAST_CHUNK_WORK
from vlad.native.abi import HEAP_SLACK, LEAST_BORROWED, MOST_BORROWED, MOST_CHUNKS, Fault, Word
from vlad.native.codegen import vector_math
from vlad.native.codegen.writer import METADATA

_NUMBERS = {
    **{word.name: word.value for word in Word},
    "ARRAY": ARRAY,
    "PENDING_HEADER": header((ir.REAL, ir.REF, ir.REF, ir.INT, ir.INT, ir.INT, ir.INT)),
    "PENDING_MARK": 0x5EA1_ED50_3D0F_CE11,  # no tag, length or count
    "HEAP_SLACK": HEAP_SLACK,
    "LEAST_CHUNK_WORK": LEAST_CHUNK_WORK,
    "LEAST_BORROWED": LEAST_BORROWED,
    "MOST_BORROWED": MOST_BORROWED,
    "MOST_CHUNKS": MOST_CHUNKS,
    "MEMORY_FAULT": Fault.MEMORY.value,
    "WORKER_FAULT": Fault.WORKER.value,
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
