"""Guards, before a loop, that the lengths which it finds equal are so, whether or not it gets that far.

    loop: if wanted: check n = 3; load w 0 3      becomes      guard n = 3;  loop: ...

An access names the size of its array, by what the tests around it have shown. `licm` takes that size out of the loop,
with a read or an accumulator, and an adjoint keeps none of the tests. So the size must hold before the loop too.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.assumptions import NOTHING_FAILS, SIZES_HOLD, guard, is_guard
from vlad.ir.builder import Builder
from vlad.ir.traversal import failing_arm, replace_loops, walk

_PURE = ops.having(ops.Memory.NONE)
_ACCESSES = ("load", *ops.UPDATES)


def guard_sizes(body: ir.Block, ad_done: bool) -> ir.Block:
    makers: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in walk(body.statements) if type(s) is ir.Op}

    def guarded(loop: ir.Loop) -> list[ir.Statement]:
        guards = _Guards(loop, makers).code.statements
        makers.update({op.outs[0]: op for op in guards if type(op) is ir.Op})
        return [*guards, loop]

    # After the last derivative, a read that has moved does no harm.
    if not ad_done or any(op.name == "instantiate" for op in makers.values()):
        replace_loops(body, guarded)
    return body


class _Guards:
    def __init__(self, loop: ir.Loop, makers: dict[ir.Operand, ir.Op]) -> None:
        self.makers, self.code = makers, Builder()
        statements = walk([loop])
        self.inside: set[ir.Operand] = {out for s in statements for out in s.outs}
        # The length of an array that the loop carries is that of its start, if the loop never goes round.
        starts = (
            dict[ir.Operand, ir.Operand](zip(loop.outs, loop.starts, strict=True)) if type(loop) is ir.While else {}
        )
        for s in statements:
            if type(s) is ir.If and (failing := failing_arm(s)):
                for pair in self.equal_if(s.args[0], failing is s.no):
                    self.guard(pair, starts, _assumption_of(s, failing))
            elif type(s) is ir.If:
                self.guard_branch(s.args[0], True, s.yes)
                self.guard_branch(s.args[0], False, s.no)
            elif type(s) is ir.While and s.header.results:
                self.guard_branch(s.header.results[0], True, s.body)

    def equal_if(self, test: ir.Operand, holds: bool) -> Iterator[Sequence[ir.Operand]]:
        """The pairs of ints that `Builder.assume` then knows by one name."""
        op = self.makers.get(test)
        if op is None:
            return
        if op.name == ("select" if holds else "or") and (not holds or op.args[2] is ir.FALSE):
            for part in op.args[:2]:
                yield from self.equal_if(part, holds)
        elif op.name in ("ieq", "ine") and op.args[0].type == ir.INT:
            is_equal = holds == (op.name == "ieq")
            if op.args[1] is ir.FALSE:
                yield from self.equal_if(op.args[0], not is_equal)
            elif is_equal:
                yield op.args

    def guard_branch(self, test: ir.Operand, holds: bool, arm: ir.Block) -> None:
        """The other arm is no failure, so this takes some sign that the pair are lengths."""
        for pair in self.equal_if(test, holds):
            if any(self.may_use(s, pair) for s in walk(arm.statements)):
                self.guard(pair, {}, SIZES_HOLD)

    def may_use(self, s: ir.Statement, lengths: Sequence[ir.Operand]) -> bool:
        if type(s) is ir.Op:
            return s.name in _ACCESSES and self.may_come_from(s.args[2], lengths)
        return type(s) is ir.Call and ir.REF in ir.types_of(s.args)

    def may_come_from(self, size: ir.Operand, lengths: Sequence[ir.Operand]) -> bool:
        if (op := self.makers.get(size)) and op.name == "size_mul":
            return any(self.may_come_from(factor, lengths) for factor in op.args)
        # A constant length may have been folded into a product.
        return size in lengths or type(size) is type(lengths[1]) is ir.Const or lengths[1] is ir.TRUE

    def guard(self, pair: Sequence[ir.Operand], starts: dict[ir.Operand, ir.Operand], assumption: Hashable) -> None:
        if all(self.is_known(x, starts) for x in pair):
            equal = self.code.op("ieq", *[self.before(x, starts) for x in pair])
            guard(self.code, equal, assumption)

    def is_known(self, x: ir.Operand, starts: dict[ir.Operand, ir.Operand]) -> bool:
        if x in starts or x not in self.inside:
            return True
        op = self.makers.get(x)
        return op is not None and op.name in _PURE and all(self.is_known(arg, starts) for arg in op.args)

    def before(self, x: ir.Operand, starts: dict[ir.Operand, ir.Operand]) -> ir.Operand:
        if x in starts or x not in self.inside:
            return starts.get(x, x)
        op = self.makers[x]
        return self.code.op(op.name, *[self.before(arg, starts) for arg in op.args])


def _assumption_of(check: ir.If, failing: ir.Block) -> Hashable:
    """A guard keeps its own, since code that does without that one, and may stretch an axis, has no such guard."""
    host = failing.statements[0] if is_guard(check) else None
    own = host.site.arguments[0] if type(host) is ir.Host else NOTHING_FAILS
    return SIZES_HOLD if own == NOTHING_FAILS else own
