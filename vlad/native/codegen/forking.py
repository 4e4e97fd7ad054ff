"""The wrappers through which a parallel loop is shared among threads.

The pass `schedule` has made the loop a function `f` of a range of iterations; `ir.attributes.Threads` lists its
parameters. A caller calls `f.fork` in its place, with the same arguments:

    f.fork    is inlined. If the estimate of the work is small it calls `f`, and otherwise `f.split`.
    f.split   asks `runtime/fork.ll` how many chunks repay their threads. For one, it calls `f`. For more, it stores
              the arguments in an array of words, the *job*, hands that to `vlad.fork`, and loads the totals from it.
    f.chunk   is what a thread calls for each chunk. It loads the arguments from that chunk's copy of the job, calls
              `f`, and stores the totals there.
    f.neutral holds the value from which each chunk starts each total.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Threads
from vlad.native.abi import FIRST_TOTAL
from vlad.native.codegen.link_runtime import Linker
from vlad.native.codegen.lowerings import TYPES
from vlad.native.codegen.writer import result_type
from vlad.primitives.lowering import literal


def _places(count: int, words: str) -> list[str]:
    return [f"  %p{i} = getelementptr i64, ptr {words}, i64 {i}" for i in range(count)]


def load_arguments(types: Sequence[str], words: str) -> list[str]:
    """Lines that load `%a0`, `%a1` and so on from an array of words. Their addresses are `%p0` and so on."""
    return [*_places(len(types), words), *[f"  %a{i} = load {type}, ptr %p{i}" for i, type in enumerate(types)]]


def fork_wrappers(function: ir.Function, name: str, linker: Linker) -> str:
    """The text to follow the function's own. There is none unless it is scheduled on threads."""
    if not isinstance(threads := function.attributes.schedule, Threads):
        return ""
    returned, types = result_type(function), [TYPES[parameter.type] for parameter in function.parameters]
    listed = ", ".join(["ptr %context, ptr %heap, i64 %depth", *[f"{type} %a{i}" for i, type in enumerate(types)]])
    call, totals = f"%all = call fastcc {returned} {name}({listed})", range(len(threads.reductions))
    neutral = ", ".join([f"double {literal(ops.REDUCTIONS[reduction])}" for reduction in threads.reductions])
    end, work, first_array = "%a1", "%a2", FIRST_TOTAL + len(totals)

    lines = [
        f"\n\n{name}.neutral = private constant [{len(totals)} x double] [{neutral}]",
        f"define internal i1 {name}.chunk(ptr %context, ptr %heap, i64 %depth, ptr %job) nounwind {{",
        *load_arguments(types, "%job"),
        f"  {call} noinline",
    ]
    for i in totals:
        lines += [f"  %r{i} = extractvalue {returned} %all, {i + 1}", f"  store double %r{i}, ptr %p{FIRST_TOTAL + i}"]
    lines += [
        f"  %failed = extractvalue {returned} %all, 0",
        "  ret i1 %failed\n}",
        f"define internal fastcc {returned} {name}.fork({listed}) alwaysinline nounwind {{",
        f"  %little = fcmp olt double {work}, {2 * linker.target.least_chunk_work}.0",
        "  br i1 %little, label %whole, label %split",
        f"whole:\n  {call}\n  ret {returned} %all",
        f"split:\n  %totals = call fastcc {returned} {name}.split({listed})\n  ret {returned} %totals\n}}",
        f"define internal fastcc {returned} {name}.split({listed}) noinline nounwind {{",
        f"  %job = alloca [{len(types)} x i64]",
        "  %words0 = add i64 0, 0",
    ]
    # Each chunk must clear its own copy of the private arrays, so their size counts against making many chunks.
    for i in range(threads.private):
        size = f"call i64 @{linker.routine('array.size')}(ptr %context, ptr %heap, i64 %a{first_array + i})"
        lines += [f"  %size{i} = {size}", f"  %words{i + 1} = add i64 %words{i}, %size{i}"]
    limits = f"i64 %most, double {work}, i64 %words{threads.private}"
    task = f"ptr {name}.chunk, ptr %job, ptr {name}.neutral"
    counts = f"i64 {len(types)}, i64 {len(totals)}, i64 {threads.private}, i64 %chunks"
    lines += [
        f"  %most = udiv i64 {end}, {threads.fewest_iterations}",
        f"  %chunks = call i64 @{linker.routine('fork.chunks')}(ptr %context, {limits})",
        "  %several = icmp ugt i64 %chunks, 1",
        "  br i1 %several, label %fork, label %whole",
        f"whole:\n  {call} noinline\n  ret {returned} %all",
        "fork:",
        *_places(len(types), "%job"),
        *[f"  store {type} %a{i}, ptr %p{i}" for i, type in enumerate(types)],
        f"  %failed = call i1 @{linker.routine('fork')}(ptr %context, ptr %heap, i64 %depth, {task}, {counts})",
        f"  %with0 = insertvalue {returned} undef, i1 %failed, 0",
    ]
    for i in totals:
        lines += [
            f"  %r{i} = load double, ptr %p{FIRST_TOTAL + i}",
            f"  %with{i + 1} = insertvalue {returned} %with{i}, double %r{i}, {i + 1}",
        ]
    return "\n".join([*lines, f"  ret {returned} %with{len(totals)}\n}}"])
