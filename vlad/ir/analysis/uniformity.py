"""Works out how several turns of a parallel loop can run at once, one in each SIMD lane, inner loops and all.

A value is *uniform* if all lanes have the same, and then it stays a scalar and is computed once. An index is
*linear* if it goes up by one from lane to lane. Anything else is *varying*. An array or a record that a turn
makes is *wide* if it holds varying values: it has a vector in the place of each. Refs and the tests of inner
loops must be uniform. Both arms of a varying branch run, each under a mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from vlad.ir import nodes as ir
from vlad.ir.traversal import reachable, use_counts, walk

_OFFSETS = {"iadd": (0, 1), "isub": (0,), "index": (2,)}  # where a linear argument gives a linear result
_SCALAR = frozenset({"gemm", "conforms", "one_hot"})


@dataclass(slots=True, eq=False)
class Lanes:
    """`private` are arrays from outside to which all lanes add in one place, often. Each lane gets a copy."""

    width: int
    varying: set[ir.Operand] = field(default_factory=set)
    linear: set[ir.Operand] = field(default_factory=set)
    wide: set[ir.Operand] = field(default_factory=set)
    wide_ints: set[ir.Operand] = field(default_factory=set)
    private: dict[ir.Operand, None] = field(default_factory=dict)

    def uniform(self, *operands: ir.Operand) -> bool:
        return self.varying.isdisjoint(operands) and self.linear.isdisjoint(operands)


class _Unfit(Exception):
    pass


def totals_of(loop: ir.Loop) -> list[ir.Op] | None:
    """The operation that adds to each variable but the counter, unless the loop carries anything else."""
    ops = [op for op in loop.body.statements if type(op) is ir.Op and op.name in ("reduce_add", "reduce_max")]
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in ops}
    uses = use_counts(loop.body)
    totals = []
    for carried, following in zip(loop.outs[1:], (loop.body.results or ())[1:], strict=False):
        op = makers.get(following)
        if op is None or op.args[0] is not carried or uses[carried] != 1 or uses[following] != 1:
            return None
        totals.append(op)
    return None if loop.body.results is None else totals


def lanes_for(loop: ir.Loop, width: int) -> Lanes | None:
    if totals_of(loop) is None:
        return None
    try:
        return _Survey(loop, width).settled()
    except _Unfit:
        return None


class _Survey:
    def __init__(self, loop: ir.Loop, width: int) -> None:
        self.loop = loop
        self.lanes = Lanes(width, varying=set(loop.outs[1:]), linear={loop.outs[0]})
        statements = walk(loop.body.statements)
        self.inside: set[ir.Operand] = {out for s in statements for out in s.outs}
        # What scalar code makes cannot be wide.
        self.may_widen: set[ir.Operand] = {
            out
            for s in statements
            if not (s.name in _SCALAR if type(s) is ir.Op else type(s) is ir.Call)
            for out in s.outs
        }
        # Refs that may point at one thing, or at each other, must have one layout.
        self.groups: dict[ir.Operand, set[ir.Operand]] = {}

    def settled(self) -> Lanes:
        lanes, known = self.lanes, None
        while known != (now := (len(lanes.varying), len(lanes.wide), len(lanes.wide_ints))):
            known = now
            lanes.linear, lanes.private = {self.loop.outs[0]}, {}
            self.block(self.loop.body, masked=False, nested=False)
            for marked in lanes.wide, lanes.wide_ints:
                marked.update(*[self.groups.get(ref, ()) for ref in marked])
        if not self.may_widen.issuperset(lanes.wide | lanes.wide_ints):
            raise _Unfit
        return lanes

    def join(self, operands: Sequence[ir.Operand]) -> None:
        refs = [operand for operand in operands if operand.type == ir.REF and operand is not ir.NULL]
        group = set(refs).union(*[self.groups.get(ref, ()) for ref in refs])
        self.groups.update(dict.fromkeys(group, group))

    def flow(self, outs: Sequence[ir.Var], operands: Sequence[ir.Operand] | None) -> None:
        for out, operand in zip(outs, operands or (), strict=False):
            if out.type == ir.REF:
                self.join([out, operand])
            elif not self.lanes.uniform(operand):
                self.lanes.varying.add(out)

    def require(self, holds: bool) -> None:
        if not holds:
            raise _Unfit

    def block(self, block: ir.Block, masked: bool, nested: bool) -> None:
        for statement in () if block.results is None else block.statements:
            self.statement(statement, masked, nested)

    def statement(self, s: ir.Statement, masked: bool, nested: bool) -> None:
        lanes = self.lanes
        if type(s) is ir.Op:
            self.op(s, masked, nested)
        elif type(s) is ir.If:
            diverges = not lanes.uniform(*s.args)
            self.require(not diverges or all(out.type != ir.REF for out in s.outs))
            lanes.varying.update(s.outs if diverges else ())
            for arm in s.yes, s.no:
                self.block(arm, masked or diverges, nested)
                self.flow(s.outs, arm.results)
        elif type(s) is ir.Loop:
            self.flow(s.outs, s.args)
            self.block(s.header, masked, True)
            self.block(s.body, masked, True)
            self.flow(s.outs, s.body.results)
            self.require(s.body.results is not None and lanes.uniform(*s.header.results or ()))
        elif type(s) is ir.Box:
            self.join([*s.outs, *s.args])
            for type_, marked in (ir.REAL, lanes.wide), (ir.INT, lanes.wide_ints):
                marked.update(() if lanes.uniform(*[arg for arg in s.args if arg.type == type_]) else s.outs)
        elif type(s) is ir.Unbox:
            self.join([*s.outs, *s.args])
            for type_, marked in (ir.REAL, lanes.wide), (ir.INT, lanes.wide_ints):
                lanes.varying.update([out for out in s.outs if out.type == type_ and s.args[0] in marked])
        else:
            self.require(type(s) is ir.Call and lanes.uniform(*s.args) and self.narrow(s.args))
            self.require(not masked or (type(s) is ir.Call and self.may_run_early(s)))

    def may_run_early(self, call: ir.Call) -> bool:
        """Whether it can neither change an array that the other arm reads, nor fail before an earlier lane does."""
        if any(arg.type == ir.REF and arg in self.inside for arg in call.args):
            return False
        return not any(type(s) is ir.Host for f in reachable(call.function) for s in walk(f.body.statements))

    def narrow(self, operands: Sequence[ir.Operand]) -> bool:
        return self.lanes.wide.isdisjoint(operands) and self.lanes.wide_ints.isdisjoint(operands)

    def op(self, op: ir.Op, masked: bool, nested: bool) -> None:
        lanes, (out,), args = self.lanes, op.outs, op.args
        if op.name in ir.WRITES and args[0] in self.inside:
            if masked or not lanes.uniform(args[1], args[3]):
                lanes.wide.add(args[0])
        elif op.name in ir.WRITES:
            if op.name == "store_add" and nested and lanes.uniform(args[1]):
                lanes.private[args[0]] = None
        elif op.name == "load":
            if args[0] in lanes.wide or not lanes.uniform(args[1]):
                lanes.varying.add(out)
        elif op.name in _SCALAR:
            self.require(lanes.uniform(*args) and self.narrow(args))
        elif out.type == ir.REF:
            self.require(lanes.uniform(*args) and not (masked and op.name == "record_add_in_place"))
            # The copy of an array from outside can be made wide.
            self.join([out] if op.name == "clone" and args[0] not in self.inside else [out, *args])
        elif not lanes.uniform(*args):
            moving = [place for place, arg in enumerate(args) if not lanes.uniform(arg)]
            steps = len(moving) == 1 and moving[0] in _OFFSETS.get(op.name, ()) and args[moving[0]] in lanes.linear
            (lanes.linear if steps and out not in lanes.varying else lanes.varying).add(out)
