"""The copies of an array to which all the lanes of a loop add in one place, as for the weights of a convolution.

To add up the lanes at each addition would be slow. So the kernel adds to a copy in which each element is a register of
reals, and those are added up at the end. One copy serves a whole nest, however often that calls the kernel.
"""

from __future__ import annotations

from collections.abc import Callable

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.ordered import emit, sweep
from vlad.ir.traversal import free_variables, walk

# The cycles that clearing an element of a copy, and adding it back, take.
_FOR_AN_ELEMENT = ir.constant(ir.REAL, 8.0)


class PrivateCopies:
    """Those of one nest. A copy is null if the nest's work would not repay it."""

    def __init__(self, nest: ir.Parallel, register_width: int) -> None:
        self.register_width = register_width
        self.made: dict[ir.Operand, ir.Var] = {}
        # Until a copy is added back, nothing may look at its array.
        others = [s.args for s in walk([nest]) if not (type(s) is ir.Op and s.name == "store_add")]
        self.arrays = set[ir.Operand](free_variables([nest])).difference(*others)

    def of(self, array: ir.Operand) -> ir.Var:
        return self.made.setdefault(array, ir.Var(ir.REF))

    def around(self, scheduled: list[ir.Statement], work: Callable[[Builder], ir.Operand]) -> list[ir.Statement]:
        """The nest's code, with the making of its copies before it and their adding up after it."""
        code, after, width = Builder(), list[ir.Statement](), ir.constant(ir.INT, self.register_width)
        for array, copy in self.made.items():
            size = code.op("size", array)
            pays = code.op("<", code.op("*", code.op("to_real", size), _FOR_AN_ELEMENT), work(code))
            making: list[ir.Statement] = []
            zeros = emit(making, "zeros", emit(making, "size_mul", size, width))
            code.append(ir.If((copy,), (pays,), ir.Block(making, (zeros,)), ir.Block([], (ir.NULL,))))
            index, body = ir.Var(ir.INT), list[ir.Statement]()
            words = emit(after, "size_mul", size, width)
            places = [emit(body, "index", index, width, ir.constant(ir.INT, k)) for k in range(self.register_width)]
            lanes = [emit(body, "load", copy, place, words) for place in places]
            while len(lanes) > 1:
                lanes = [*lanes[2:], emit(body, "+", *lanes[:2])]
            emit(body, "store_add", array, index, size, lanes[0])
            after.append(sweep(index, emit(after, "select", pays, size, ir.FALSE), body))
        return [*code.statements, *scheduled, *after]
