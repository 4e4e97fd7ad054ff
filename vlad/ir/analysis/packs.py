"""Finds packs: pairs of like operations in the two terms of a sum, which one SIMD instruction can do.

    a = (x - p) / √(x - p);  b = (x - q) / √(x - q);  a + b      has three packs

This is superword-level parallelism (Larsen and Amarasinghe), grown from the sums of a sequential loop's body. LLVM
finds only some of it, and leaves shuffles on the path from one iteration to the next. `packed_loops` leaves few.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import defined, walk

SUMS = frozenset({"+", "d+"})
ARITHMETIC = SUMS | {"-", "d-", "*", "d*", "%square", "%negate"}
_DIVISIONS = frozenset({"/", "d/", "%reciprocal", "sqrt", "%length"})
_COMMUTATIVE = ops.having(ops.Trait.COMMUTATIVE)
_PURE = ops.having(ops.Memory.NONE)
_LONGEST_RUN = 400

Pair: TypeAlias = tuple[ir.Operand, ir.Operand]


class Pack(NamedTuple):
    """Two operations of one name, and for each argument the operands of both."""

    name: str
    outs: Pair
    args: tuple[Pair, ...]


def with_packs(loop: ir.While) -> list[ir.Statement | Pack] | None:
    """Its body in an order that has the packs whole, if they are half its arithmetic and spare it a division."""
    statements = loop.body.statements
    run = [s for s in takewhile(lambda s: type(s) is ir.Op and s.name in _PURE, statements) if type(s) is ir.Op]
    if len(run) > _LONGEST_RUN or sum(op.name in _DIVISIONS for op in run) < 2 or loop.body.results is None:
        return None
    if not all(isinstance(s, ir.Op | ir.If | ir.Host) for s in walk(loop.iteration)):
        return None
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in run}
    changing = {*defined([loop]), *makers}
    found: dict[ir.Operand, Pack] = {}
    for op in reversed(run):
        if op.name in SUMS and op.outs[0] not in found:
            trials = [_Growth(makers, changing, found, (a, b)) for a, b in (op.args, op.args[::-1])]
            best = max(trials, key=lambda trial: trial.gain)
            found |= best.new if best.gain > 0 else {}
    work = sum(op.name in ARITHMETIC or op.name in _DIVISIONS for op in run)
    if 2 * len(found) < work or not any(pack.name in _DIVISIONS for pack in found.values()):
        return None
    ordered = _in_order(run, makers, found)
    return [*ordered, *statements[len(run) :]] if ordered else None


class _Growth:
    """The `new` packs that make a pair. Its `gain` is the instructions that they save, less the shuffles they need."""

    def __init__(
        self,
        makers: dict[ir.Operand, ir.Op],
        changing: Container[ir.Operand],
        found: dict[ir.Operand, Pack],
        pair: Pair,
    ) -> None:
        self.makers, self.changing, self.found = makers, changing, found
        self.new: dict[ir.Operand, Pack] = {}
        self.gain = 0
        self.grow(*pair)

    def pack_of(self, x: ir.Operand) -> Pack | None:
        return self.new.get(x) or self.found.get(x)

    def is_ready(self, a: ir.Operand, b: ir.Operand) -> bool:
        if pack := self.pack_of(a):
            return pack.outs == (a, b)
        return a is b or (a not in self.changing and b not in self.changing)

    def are_alike(self, a: ir.Operand, b: ir.Operand) -> bool:
        first, second = self.makers.get(a), self.makers.get(b)
        if not first or not second or first.name != second.name or self.pack_of(a) or self.pack_of(b):
            return False
        return first.name in ARITHMETIC or first.name in _DIVISIONS

    def promise(self, pairs: Sequence[Pair]) -> int:
        return sum(2 if self.is_ready(*pair) else self.are_alike(*pair) for pair in pairs)

    def grow(self, a: ir.Operand, b: ir.Operand) -> None:
        if self.is_ready(a, b):
            return
        if not self.are_alike(a, b):
            self.gain -= 1
            return
        first, second = self.makers[a], self.makers[b]
        orders = [second.args, second.args[::-1]] if first.name in _COMMUTATIVE else [second.args]
        args = max([tuple(zip(first.args, order, strict=True)) for order in orders], key=self.promise)
        self.new[a] = self.new[b] = Pack(first.name, (a, b), args)
        self.gain += 1
        for pair in args:
            self.grow(*pair)


def _in_order(
    run: Sequence[ir.Op], makers: dict[ir.Operand, ir.Op], found: dict[ir.Operand, Pack]
) -> list[ir.Op | Pack] | None:
    """None if a pack would wait for itself."""
    done: dict[ir.Op | Pack, None] = {}
    begun: set[ir.Op | Pack] = set()

    def visit(x: ir.Operand) -> bool:
        step = found.get(x) or makers.get(x)
        if step is None or step in begun:
            return step is None or step in done
        begun.add(step)
        if not all(map(visit, [x for pair in step.args for x in pair] if isinstance(step, Pack) else step.args)):
            return False
        done[step] = None
        return True

    return list(done) if all(visit(op.outs[0]) for op in run) else None
