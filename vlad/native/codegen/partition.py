"""Cuts a program into *partitions*, each of which becomes one LLVM module.

A module has one optimisation level, so functions are first sorted by the level that they deserve. Those of one level
are then cut again, if there are enough, so that several cores can compile them. LLVM cannot inline across modules, so
a function that it should inline stays with its callers. The cut depends on the program alone, and so the code is the
same on any number of cores.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.attributes import Threads
from vlad.ir.traversal import code_size, walk
from vlad.native.abi import OptLevel

# In statements. Up to this, the cost of its calls matters more than that of compiling its loops.
_SMALL_RECURSION = 300
# Inlining a longer loop saves one call, and doubles the time that LLVM spends on it.
_LONGEST_INLINED_LOOP = 12
# The time of LLVM's SLP vectoriser grows as the square of a function. `noimplicitfloat` turns it off.
_LONGEST_FOR_SLP = 700
# A statement that is no operation comes to about this many times as much LLVM.
_WEIGHT_OF_CONTROL = 12
# LLVM takes some tens of milliseconds over any module, so a partition must be heavy enough to repay that.
_WEIGHT_OF_A_PARTITION = {OptLevel.FULL: 1200, OptLevel.LIGHT: 1200, OptLevel.NONE: 20_000}
_MOST_PARTITIONS = 4  # of one level


class Survey:
    """What one walk over a function tells: how long LLVM will take (its `weight`), and how LLVM should treat it."""

    def __init__(self, function: ir.Function) -> None:
        statements, schedule = walk(function.body.statements), function.attributes.schedule
        types, size = list(map(type, statements)), code_size(statements)
        self.function = function
        self.callees = list({s.function: None for s in statements if type(s) is ir.Call})
        self.weight = size + (_WEIGHT_OF_CONTROL - 1) * (len(types) - types.count(ir.Op))
        self.forks = isinstance(schedule, Threads)
        self.has_loop = ir.While in types or ir.Parallel in types
        self.never_inlined = self.has_loop and size > _LONGEST_INLINED_LOOP
        inlining = "noinline" if self.never_inlined else "alwaysinline" * (self.forks and not self.has_loop)
        is_long = not schedule and size > _LONGEST_FOR_SLP
        self.attributes = f"nounwind {inlining}{' noimplicitfloat' * is_long}"
        is_array_code = schedule or ir.Parallel in types or any(g.attributes.schedule for g in self.callees)
        is_small_recursion = function.recursive and size <= _SMALL_RECURSION
        hot_level = OptLevel.LIGHT if is_array_code and not is_small_recursion else OptLevel.FULL
        self.level = hot_level if function.attributes.hot else OptLevel.NONE

    def stays_with_callers(self) -> bool:
        """Whether LLVM may inline it, or else it is called through `forking`'s wrappers, which no other module sees."""
        if self.function.attributes.schedule:
            return self.forks
        return self.function.attributes.hot and not self.function.recursive and not self.never_inlined


class Partition(NamedTuple):
    functions: list[ir.Function]
    imports: list[ir.Function]  # those that it calls in other partitions
    level: OptLevel


def partitions_of(surveys: Mapping[ir.Function, Survey]) -> list[Partition]:
    """The slowest to compile come first."""
    levels = {function: survey.level for function, survey in surveys.items()}
    levels |= {g: survey.level for survey in surveys.values() for g in survey.callees if surveys[g].forks}
    partitions: list[tuple[float, Partition]] = []
    for level in dict.fromkeys(levels.values()):
        members = {function: survey for function, survey in surveys.items() if levels[function] is level}
        groups = [(sum([surveys[function].weight for function in group]), group) for group in _inseparable(members)]
        count = round(sum([weight for weight, _ in groups]) / _WEIGHT_OF_A_PARTITION[level])
        weights = [0] * max(1, min(count, _MOST_PARTITIONS, len(groups)))
        homes: dict[ir.Function, int] = {}
        # Each group, the heaviest first, goes to the partition that is lightest so far.
        for weight, group in sorted(groups, key=lambda weighed: -weighed[0]):
            lightest = weights.index(min(weights))
            weights[lightest] += weight
            homes |= dict.fromkeys(group, lightest)
        for index, weight in enumerate(weights):
            functions = [function for function in members if homes[function] == index]
            imports = {g: None for f in functions for g in surveys[f].callees if homes.get(g) != index}
            partitions.append((weight / _WEIGHT_OF_A_PARTITION[level], Partition(functions, [*imports], level)))
    return [partition for _, partition in sorted(partitions, key=lambda weighed: -weighed[0])]


def _inseparable(surveys: Mapping[ir.Function, Survey]) -> list[list[ir.Function]]:
    """Groups in which each function has the callees that must stay with it. This is a union-find."""
    leaders = {function: function for function in surveys}

    def leader(function: ir.Function) -> ir.Function:
        while leaders[function] is not function:
            function = leaders[function]
        return function

    for function, survey in surveys.items():
        for callee in survey.callees:
            if callee in surveys and surveys[callee].stays_with_callers():
                leaders[leader(callee)] = leader(function)
    groups: dict[ir.Function, list[ir.Function]] = {}
    for function in surveys:
        groups.setdefault(leader(function), []).append(function)
    return list(groups.values())
