"""Uniformity analysis: how several iterations of a parallel loop can run at once, one in each SIMD lane.

Inner loops are part of an iteration, so this is outer-loop vectorisation, as in ISPC. A value is *uniform* if all lanes
have the same; it then stays a scalar and is computed once. An index is *linear* if it goes up by one from lane to lane,
so that its elements are side by side, and *strided* if it moves by some other uniform step. Anything else is *varying*.
An array or a box that an iteration makes is *wide* if it holds varying values: it has a vector in the place of each.
Refs must be uniform. Both arms of a varying branch run, each under a mask. An inner loop whose test varies *diverges*:
it runs until its last lane has finished, and a lane that finishes sooner keeps its values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Lanes
from vlad.ir.parallel import reductions
from vlad.ir.traversal import reachable, walk

_ADDS_FIRST, _ADDS_LAST = ops.having(ops.Trait.ADDS_FIRST), ops.having(ops.Trait.ADDS_LAST)
_AFFINE = ops.having(ops.Trait.AFFINE)
_SCALAR = ops.having(ops.Work.SCALAR_ROUTINE)
_IN_PLACE = ops.having(ops.Memory.ADD_IN_PLACE)


class _Unfit(Exception):
    pass


def lanes_for(loop: ir.Parallel, width: int) -> Lanes | None:
    if reductions(loop) is None:
        return None
    try:
        return _Survey(loop, width).fixed_point()
    except _Unfit:
        return None


def diverges(loop: ir.Loop, lanes: Lanes) -> bool:
    """Whether the lanes may go round an inner loop different numbers of times."""
    if isinstance(loop, ir.Parallel):
        return not lanes.uniform(loop.index, loop.count)
    return not lanes.uniform(*loop.header.results or ())


def _is_pure(s: ir.Statement) -> bool:
    if type(s) is ir.Op:
        return ops.OPS[s.name].memory in (ops.Memory.NONE, ops.Memory.LOAD)
    return not isinstance(s, ir.Box | ir.Call)


class _Survey:
    def __init__(self, loop: ir.Parallel, width: int) -> None:
        self.loop = loop
        self.lanes = Lanes(width, varying=set(loop.outs[1:]), linear={loop.index})
        statements = walk(loop.body.statements)
        self.inside: set[ir.Operand] = {out for s in statements for out in s.outs}
        self.looked_at = {x for s in statements if not (type(s) is ir.Op and s.name == "store_add") for x in s.args}
        # What scalar code makes cannot be wide.
        self.may_widen: set[ir.Operand] = {
            out
            for s in statements
            if not (s.name in _SCALAR if type(s) is ir.Op else type(s) is ir.Call)
            for out in s.outs
        }
        # Refs that may point at one thing, or at each other, must have one layout.
        self.groups: dict[ir.Operand, set[ir.Operand]] = {}

    def fixed_point(self) -> Lanes:
        """Everything starts uniform, and the body is swept until nothing more turns out to vary."""
        lanes, known = self.lanes, None
        while known != (now := (len(lanes.varying), len(lanes.wide), len(lanes.wide_ints))):
            known = now
            lanes.linear, lanes.strided = {self.loop.index}, set()
            lanes.private, lanes.promoted, lanes.inner_loops = {}, [], []
            self.block(self.loop.body, masked=False, nested=False)
            for marked in lanes.wide, lanes.wide_ints:
                marked.update(*[self.groups.get(ref, ()) for ref in marked])
        self.require(self.may_widen.issuperset(lanes.wide | lanes.wide_ints))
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
            varies = not lanes.uniform(*s.args)
            self.require(not varies or all(out.type != ir.REF for out in s.outs))
            lanes.varying.update(s.outs if varies else ())
            for arm in s.yes, s.no:
                self.block(arm, masked or varies, nested)
                self.flow(s.outs, arm.results)
        elif isinstance(s, ir.Loop):
            self.inner_loop(s, masked)
        elif type(s) is ir.Box:
            self.join([*s.outs, *s.args])
            for type_, marked in (ir.REAL, lanes.wide), (ir.INT, lanes.wide_ints):
                marked.update(() if lanes.uniform(*[arg for arg in s.args if arg.type == type_]) else s.outs)
        elif type(s) is ir.Unbox:
            self.join([*s.outs, *s.args])
            for type_, marked in (ir.REAL, lanes.wide), (ir.INT, lanes.wide_ints):
                lanes.varying.update([out for out in s.outs if out.type == type_ and s.args[0] in marked])
        elif type(s) is ir.Call:
            self.require(lanes.uniform(*s.args) and self.narrow(s.args) and (not masked or self.may_run_early(s)))
        elif type(s) is ir.Host:
            raise _Unfit
        else:
            assert_never(s)

    def inner_loop(self, loop: ir.Loop, masked: bool) -> None:
        self.flow(loop.outs, loop.starts)
        header = loop.header if type(loop) is ir.While else ir.Block([], ())
        self.block(header, masked, True)
        if is_divergent := diverges(loop, self.lanes):
            # A lane that has finished runs the header again, which must change nothing.
            self.require(all(_is_pure(s) for s in walk(header.statements)) and ir.REF not in ir.types_of(loop.outs))
            # Nothing reads a parallel loop's index after it, so that can run on in every lane.
            self.lanes.varying.update(loop.outs[type(loop) is ir.Parallel :])
        elif type(loop) is ir.Parallel and not masked:
            self.lanes.inner_loops.append(loop)
        self.block(loop.body, masked or is_divergent, True)
        self.flow(loop.outs, loop.body.results)
        self.require(loop.body.results is not None)

    def may_run_early(self, call: ir.Call) -> bool:
        """Whether it can neither change an array that the other arm reads, nor fail before an earlier lane does."""
        if any(arg.type == ir.REF and arg in self.inside for arg in call.args):
            return False
        return not any(type(s) is ir.Host for f in reachable(call.function) for s in walk(f.body.statements))

    def narrow(self, operands: Sequence[ir.Operand]) -> bool:
        return self.lanes.wide.isdisjoint(operands) and self.lanes.wide_ints.isdisjoint(operands)

    def op(self, op: ir.Op, masked: bool, nested: bool) -> None:
        lanes, (out,), args = self.lanes, op.outs, op.args
        if op.name in ops.STORES and args[0] in self.inside:
            if masked or not lanes.uniform(args[1], args[3]):
                lanes.wide.add(args[0])
        elif op.name in ops.STORES:
            is_fixed = args[1] not in self.inside and lanes.uniform(args[1])
            if is_fixed and args[0] not in self.looked_at:
                lanes.promoted.append(op)
            elif op.name == "store_add" and nested and lanes.uniform(args[1]):
                lanes.private.setdefault(args[0], []).append(op)
        elif op.name == "load":
            if args[0] in lanes.wide or not lanes.uniform(args[1]):
                lanes.varying.add(out)
        elif op.name in _SCALAR:
            self.require(lanes.uniform(*args) and self.narrow(args) and not (masked and op.name in _IN_PLACE))
        elif out.type == ir.REF:
            self.require(lanes.uniform(*args) and not (masked and op.name in _IN_PLACE))
            # The copy of an array from outside can be made wide.
            self.join([out] if op.name == "clone" and args[0] not in self.inside else [out, *args])
        elif not lanes.uniform(*args):
            first, *others = [place for place, arg in enumerate(args) if not lanes.uniform(arg)]
            adds = (first == 0 and op.name in _ADDS_FIRST) or (first == len(args) - 1 and op.name in _ADDS_LAST)
            multiplies_two = op.name in ("imul", "index") and first == 0 and 1 in others
            if multiplies_two or not lanes.varying.isdisjoint((out, *args)) or op.name not in (*_AFFINE, "index"):
                lanes.varying.add(out)
            else:
                (lanes.linear if adds and not others and args[first] in lanes.linear else lanes.strided).add(out)
