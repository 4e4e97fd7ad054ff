"""Where refs go: into and out of calls, branches and loops."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from vlad.ir import nodes as ir

# A variable of a function or, by its number, a result. `hotness` lets two functions share a variable.
Holder: TypeAlias = tuple[ir.Function, ir.Operand | int]
Node = TypeVar("Node", bound=Hashable)


class Handover(NamedTuple):
    source: Holder
    target: Holder
    block: ir.Block  # in which it happens


def handovers(f: ir.Function) -> Iterator[Handover]:
    """Each way in which one holder of a ref gets it from another, with no operation between."""

    def within(block: ir.Block, targets: Sequence[ir.Var | int]) -> Iterator[Handover]:
        yield from passed(block, block.results or (), f, targets)
        for s in block.statements:
            if type(s) is ir.Call:
                yield from passed(block, s.args, s.function, s.function.parameters)
                for place, out in enumerate(s.outs):
                    if out.type == ir.REF:
                        yield Handover((s.function, place), (f, out), block)
            elif isinstance(s, ir.Loop):
                yield from passed(block, s.starts, f, s.outs)
            for inner in s.blocks:
                yield from within(inner, () if type(s) is ir.While and inner is s.header else s.outs)

    def passed(
        block: ir.Block, operands: Sequence[ir.Operand], to: ir.Function, targets: Sequence[ir.Var | int]
    ) -> list[Handover]:
        pairs = zip(operands, targets, strict=False)
        return [Handover((f, operand), (to, target), block) for operand, target in pairs if operand.type == ir.REF]

    return within(f.body, range(len(f.result_types or ())))


def closure(starts: Iterable[Node], edges: Iterable[tuple[Node, Node]]) -> set[Node]:
    """All that can be reached from the starts, along edges that lead from their first node to their second."""
    following: dict[Node, list[Node]] = {}
    for first, second in edges:
        following.setdefault(first, []).append(second)
    reached, pending = set(), list(starts)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += following.get(node, ())
    return reached
