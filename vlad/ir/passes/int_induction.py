"""Makes ints of the real induction variables of a program's own loops, so that an index needs no test of being whole.

    loop x = 0: ... next x + 2      becomes      loop i = 0: x = to_real i; ... next i + 2

A real steps exactly as an int does, for longer than any loop can run.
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
_ON_INTS = {"+": "iadd", "-": "isub"}


def int_induction(body: ir.Block) -> ir.Block:
    statements = walk(body.statements)
    from_ints: set[ir.Operand] = set()
    for op in [s for s in statements if type(s) is ir.Op]:
        is_sum = op.name in _ON_INTS and all(type(arg) is ir.Const or arg in from_ints for arg in op.args)
        if is_sum or op.name in ("to_real", "signed_to_real"):
            from_ints.add(op.outs[0])
    starts = [start for loop in statements if type(loop) is ir.While for _, start, _ in _induction_variables(loop)]
    if any(type(start) is ir.Const or start in from_ints for start in starts):
        return _ToInts(Builder()).copy(body)
    return body


def _induction_variables(loop: ir.While) -> Iterator[tuple[int, ir.Operand, int]]:
    """The place, the start and the stride of each real that moves by a whole constant."""
    makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in loop.iteration if type(op) is ir.Op}
    for place, (carried, start, new) in enumerate(zip(loop.outs, loop.args, loop.body.results or (), strict=False)):
        op = makers.get(new)
        if not op or op.name not in _ON_INTS or op.args[0] is not carried or start is MINUS_ZERO:
            continue
        if type(stride := op.args[1]) is ir.Const and stride.value.is_integer() and abs(stride.value) < _LONGEST_STRIDE:
            yield place, start, int(stride.value if op.name == "+" else -stride.value)


class _ToInts(Rewriter):
    def loop(self, loop: ir.Loop) -> None:
        super().loop(self.with_ints(loop) if type(loop) is ir.While and loop.body.results is not None else loop)

    def as_int(self, x: ir.Operand, depth: int = 3) -> ir.Operand | None:
        """Of a sum of counters, lengths and constants, such as the n − 1 from which a loop counts down."""
        op = self.code.maker(x)
        if not op or op.name not in _ON_INTS or not depth:
            return plain_int(self.code, x)
        a, b = [self.as_int(arg, depth - 1) for arg in op.args]
        return self.code.op(_ON_INTS[op.name], a, b) if a and b else None

    def with_ints(self, loop: ir.While) -> ir.While:
        outs, starts, following = list(loop.outs), list(loop.args), list(loop.body.results or ())
        header, body = list(loop.header.statements), list(loop.body.statements)
        for place, old_start, stride in _induction_variables(loop):
            (start,) = self.get([old_start])
            if first := self.as_int(start):
                counter, later = ir.fresh([ir.INT, ir.INT])
                outs[place], starts[place], following[place] = counter, first, later
                rises = stride > 0 and is_natural(self.code, start)
                header.insert(0, ir.Op((loop.outs[place],), (counter,), "to_real" if rises else "signed_to_real"))
                body.append(ir.Op((later,), (counter, ir.constant(ir.INT, stride)), "iadd"))
        blocks = ir.Block(header, loop.header.results), ir.Block(body, tuple(following))
        return ir.While(tuple(outs), tuple(starts), *blocks)
