"""Cuts a program into LLVM modules: by the effort that each function deserves, and so that cores can share the work.

The cut depends on the program alone, so the code is the same on any number of cores.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.attributes import Heat, Threads
from vlad.ir.traversal import callees, code_size, statement_count, walk
from vlad.native.abi import OptLevel

# In statements. Up to this, the cost of its calls matters more than that of compiling its loops.
_SMALL_RECURSION = 300
_LONGEST_INLINED_LOOP = 12
# The time of LLVM's SLP vectoriser grows as the square of a function.
_LONGEST_PAIRED = 700
# A statement that is no operation comes to about this many times as much LLVM.
_WEIGHT_OF_CONTROL = 12
# LLVM takes some tens of milliseconds over any module, so a part must be heavy enough to repay that.
_WEIGHT_OF_A_PART = {OptLevel.FULL: 1200, OptLevel.BACK_END: 1200, OptLevel.LEAST: 20_000}
_MOST_PARTS = 4  # of one effort


class Part(NamedTuple):
    functions: list[ir.Function]
    effort: OptLevel


def parts_of(functions: Sequence[ir.Function]) -> list[Part]:
    """The slowest to compile come first."""
    efforts = {function: _effort(function) for function in functions}
    # What forks is made of several routines, which are not shared between modules.
    efforts |= {g: efforts[f] for f in functions for g in callees(f) if isinstance(g.attributes.schedule, Threads)}
    parts: list[tuple[float, Part]] = []
    for effort in dict.fromkeys(efforts.values()):
        members = [function for function in functions if efforts[function] is effort]
        groups = sorted([(sum(map(_weight, group)), group) for group in _inseparable(members)], key=lambda g: -g[0])
        count = round(sum([weight for weight, _ in groups]) / _WEIGHT_OF_A_PART[effort])
        weights = [0] * max(1, min(count, _MOST_PARTS, len(groups)))
        homes: dict[ir.Function, int] = {}
        for weight, group in groups:
            lightest = weights.index(min(weights))
            weights[lightest] += weight
            homes |= dict.fromkeys(group, lightest)
        for index, weight in enumerate(weights):
            part = Part([function for function in members if homes[function] == index], effort)
            parts.append((weight / _WEIGHT_OF_A_PART[effort], part))
    return [part for _, part in sorted(parts, key=lambda weighed: -weighed[0])]


def attributes(function: ir.Function) -> str:
    """What LLVM is told about it. The last keeps it from looking for operations to do side by side."""
    is_long = not function.attributes.schedule and statement_count(function.body.statements) > _LONGEST_PAIRED
    is_cold = function.attributes.heat is Heat.COLD
    return f"nounwind{' cold' * is_cold} {_inlining(function)}{' noimplicitfloat' * is_long}"


def _inlining(function: ir.Function) -> str:
    """Inlining a loop of any size saves one call, and doubles the time that LLVM spends on it."""
    kinds = [type(statement) for statement in walk(function.body.statements)]
    if ir.While in kinds or ir.Parallel in kinds:
        return "noinline" * (len(kinds) + kinds.count(ir.Parallel) > _LONGEST_INLINED_LOOP)
    return "alwaysinline" * isinstance(function.attributes.schedule, Threads)


def _effort(function: ir.Function) -> OptLevel:
    if not function.attributes.hot:
        return OptLevel.LEAST
    is_array_code = function.attributes.schedule or any(
        s.function.attributes.schedule if type(s) is ir.Call else type(s) is ir.Parallel
        for s in walk(function.body.statements)
    )
    is_small_recursion = function.recursive and statement_count(function.body.statements) <= _SMALL_RECURSION
    return OptLevel.BACK_END if is_array_code and not is_small_recursion else OptLevel.FULL


def _weight(function: ir.Function) -> int:
    statements = walk(function.body.statements)
    return code_size(statements) + (_WEIGHT_OF_CONTROL - 1) * sum([type(s) is not ir.Op for s in statements])


def _inseparable(functions: Sequence[ir.Function]) -> list[list[ir.Function]]:
    """Groups in which each function is with those that LLVM may inline in it."""
    leaders = {function: function for function in functions}

    def leader(function: ir.Function) -> ir.Function:
        while leaders[function] is not function:
            function = leaders[function]
        return function

    inlinable = set(filter(_stays_with_callers, functions))
    for function in functions:
        for callee in inlinable.intersection(callees(function)):
            leaders[leader(callee)] = leader(function)
    groups: defaultdict[ir.Function, list[ir.Function]] = defaultdict(list)
    for function in functions:
        groups[leader(function)].append(function)
    return list(groups.values())


def _stays_with_callers(function: ir.Function) -> bool:
    if function.attributes.schedule:
        return isinstance(function.attributes.schedule, Threads)
    return function.attributes.hot and not function.recursive and _inlining(function) != "noinline"
