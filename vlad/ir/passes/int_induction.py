"""Turns the real counters of a program's own loops into ints, so that an index needs no test of being whole.

loop x = 0: ... next x + 2      becomes      loop i = 0: x = to-real i; ... next i + 2
"""

from __future__ import annotations

from collections.abc import Iterator

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.indices import is_natural, plain_int
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import walk

_LONGEST_STRIDE = 1 << 16


def with_int_counters(body: ir.Block) -> ir.Block:
    statements = walk(body.statements)
    converted = {op.outs[0] for op in statements if type(op) is ir.Op and op.name in ("to_real", "signed_to_real")}
    steps = [step for loop in statements if type(loop) is ir.Loop and not loop.parallel for step in _steps(loop)]
    if not any(type(start) is ir.Const or start in converted for _, start, _ in steps):
        return body
    counting = _Counting(Builder())
    counting.code.open()
    return counting.finish(body, ())


def _steps(loop: ir.Loop) -> Iterator[tuple[int, ir.Operand, int]]:
    """The place, the start and the stride of each real that moves by a whole constant."""
    makers: dict[ir.Operand, ir.Op] = {
        op.outs[0]: op for op in loop.header.statements + loop.body.statements if type(op) is ir.Op
    }
    for place, (carried, start, new) in enumerate(zip(loop.outs, loop.args, loop.body.results or (), strict=False)):
        op = makers.get(new)
        if not op or op.name not in ("+", "-") or op.args[0] is not carried or start is MINUS_ZERO:
            continue
        if type(stride := op.args[1]) is ir.Const and stride.value.is_integer() and abs(stride.value) < _LONGEST_STRIDE:
            yield place, start, int(stride.value if op.name == "+" else -stride.value)


class _Counting(Rewriter):
    def loop(self, loop: ir.Loop) -> None:
        outs, starts, following = list(loop.outs), list(loop.args), list(loop.body.results or ())
        head, step = list(loop.header.statements), list(loop.body.statements)
        for place, old_start, stride in () if loop.parallel else _steps(loop):
            (start,) = self.get([old_start])
            if first := plain_int(self.code, start):
                outs[place], starts[place], following[place] = counter, _, later = ir.Var(ir.INT), first, ir.Var(ir.INT)
                rises = stride > 0 and is_natural(self.code, start)
                head.insert(0, ir.Op((loop.outs[place],), (counter,), "to_real" if rises else "signed_to_real"))
                step.append(ir.Op((later,), (counter, ir.constant(ir.INT, stride)), "iadd"))
        blocks = (
            ir.Block(head, loop.header.results),
            ir.Block(step, None if loop.body.results is None else tuple(following)),
        )
        super().loop(ir.Loop(tuple(outs), tuple(starts), *blocks, loop.parallel))
