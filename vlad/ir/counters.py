"""Turns the real counters of a program's own loops into ints, so that an index needs no test of being whole.

loop x = 0: ... next x + 2      becomes      loop i = 0: x = to-real i; ... next i + 2
"""

from __future__ import annotations

from collections.abc import Iterator

from vlad.ir.builder import Builder
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.indices import is_natural, plain_int
from vlad.ir.nodes import INT, Block, Const, Loop, Op, Operand, Var, constant, walk
from vlad.ir.rewriter import Rewriter

_LONGEST_STRIDE = 1 << 16


def with_int_counters(body: Block) -> Block:
    statements = walk(body.statements)
    converted = {op.outs[0] for op in statements if type(op) is Op and op.name in ("to-real", "signed")}
    steps = [step for loop in statements if type(loop) is Loop and not loop.parallel for step in _steps(loop)]
    if not any(type(start) is Const or start in converted for _, start, _ in steps):
        return body
    counting = _Counting(Builder())
    counting.code.open()
    return counting.finish(body, ())


def _steps(loop: Loop) -> Iterator[tuple[int, Operand, int]]:
    """The place, the start and the stride of each real that moves by a whole constant."""
    makers: dict[Operand, Op] = {op.outs[0]: op for op in loop.head.statements + loop.step.statements if type(op) is Op}
    for place, (carried, start, new) in enumerate(zip(loop.outs, loop.args, loop.step.results or (), strict=False)):
        op = makers.get(new)
        if not op or op.name not in ("+", "-") or op.args[0] is not carried or start is MINUS_ZERO:
            continue
        if type(stride := op.args[1]) is Const and stride.value.is_integer() and abs(stride.value) < _LONGEST_STRIDE:
            yield place, start, int(stride.value if op.name == "+" else -stride.value)


class _Counting(Rewriter):
    def loop(self, loop: Loop) -> None:
        outs, starts, following = list(loop.outs), list(loop.args), list(loop.step.results or ())
        head, step = list(loop.head.statements), list(loop.step.statements)
        for place, old_start, stride in () if loop.parallel else _steps(loop):
            (start,) = self.get([old_start])
            if first := plain_int(self.code, start):
                outs[place], starts[place], following[place] = counter, _, later = Var(INT), first, Var(INT)
                rises = stride > 0 and is_natural(self.code, start)
                head.insert(0, Op((loop.outs[place],), (counter,), "to-real" if rises else "signed"))
                step.append(Op((later,), (counter, constant(INT, stride)), "count"))
        blocks = Block(head, loop.head.results), Block(step, None if loop.step.results is None else tuple(following))
        super().loop(Loop(tuple(outs), tuple(starts), *blocks, loop.parallel))
