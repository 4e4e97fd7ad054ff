"""The LLVM text that hands a loop's function to `runtime/fork.ll`, where it has work enough to share."""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir.attributes import Threads
from vlad.ir.target import LEAST_CHUNK_WORK
from vlad.native.codegen.lowerings import TYPES
from vlad.native.codegen.writer import result_type

_NEUTRAL = {"reduce_add": "double 0.0", "reduce_max": "double 0xFFF0000000000000"}
_FIRST_TOTAL = 3


def forking(function: ir.Function, name: str) -> str:
    """`name.fork`, which is called as `name` is, and `name.chunk`, which takes its arguments from a job."""
    threads = function.attributes.schedule
    assert isinstance(threads, Threads)
    returned, types = result_type(function), [TYPES[parameter.type] for parameter in function.parameters]
    listed = ", ".join(["ptr %context, ptr %heap, i64 %depth", *[f"{type} %a{i}" for i, type in enumerate(types)]])
    places = [f"  %p{i} = getelementptr i64, ptr %job, i64 {i}" for i in range(len(types))]
    totals = range(len(threads.reductions))
    first_array = _FIRST_TOTAL + len(totals)
    neutral = ", ".join([_NEUTRAL[how] for how in threads.reductions])

    lines = [
        f"{name}.neutral = private constant [{len(totals)} x double] [{neutral}]",
        f"define internal i1 {name}.chunk(ptr %context, ptr %heap, i64 %depth, ptr %job) nounwind {{",
        *places,
        *[f"  %a{i} = load {type}, ptr %p{i}" for i, type in enumerate(types)],
        f"  %all = call fastcc {returned} {name}({listed}) noinline",
    ]
    for i in totals:
        lines += [f"  %r{i} = extractvalue {returned} %all, {i + 1}", f"  store double %r{i}, ptr %p{_FIRST_TOTAL + i}"]
    lines += [
        f"  %failed = extractvalue {returned} %all, 0",
        "  ret i1 %failed\n}",
        f"define internal fastcc {returned} {name}.fork({listed}) alwaysinline nounwind {{",
        f"  %little = fcmp olt double %a2, {2 * LEAST_CHUNK_WORK}.0",
        "  br i1 %little, label %whole, label %much",
        f"whole:\n  %all = call fastcc {returned} {name}({listed})\n  ret {returned} %all",
        f"much:\n  %parts = call fastcc {returned} {name}.much({listed})\n  ret {returned} %parts\n}}",
        f"define internal fastcc {returned} {name}.much({listed}) noinline nounwind {{",
        f"  %job = alloca [{len(types)} x i64]",
        "  %words0 = add i64 0, 0",
    ]
    for i in range(threads.private):
        lines += [
            f"  %size{i} = call i64 @vlad.array.size(ptr %context, ptr %heap, i64 %a{first_array + i})",
            f"  %words{i + 1} = add i64 %words{i}, %size{i}",
        ]
    counts = f"i64 {len(types)}, i64 {len(totals)}, i64 {threads.private}, i64 %chunks"
    task = f"ptr {name}.chunk, ptr %job, ptr {name}.neutral"
    lines += [
        f"  %most = udiv i64 %a1, {threads.fewest_iterations}",
        f"  %chunks = call i64 @vlad.fork.chunks(ptr %context, i64 %most, double %a2, i64 %words{threads.private})",
        "  %several = icmp ugt i64 %chunks, 1",
        "  br i1 %several, label %fork, label %whole",
        "whole:",
        f"  %all = call fastcc {returned} {name}({listed}) noinline",
        f"  ret {returned} %all",
        "fork:",
        *places,
        *[f"  store {type} %a{i}, ptr %p{i}" for i, type in enumerate(types)],
        f"  %failed = call i1 @vlad.fork(ptr %context, ptr %heap, i64 %depth, {task}, {counts})",
        f"  %with0 = insertvalue {returned} undef, i1 %failed, 0",
    ]
    for i in totals:
        lines += [
            f"  %r{i} = load double, ptr %p{_FIRST_TOTAL + i}",
            f"  %with{i + 1} = insertvalue {returned} %with{i}, double %r{i}, {i + 1}",
        ]
    return "\n".join([*lines, f"  ret {returned} %with{len(totals)}\n}}"])
