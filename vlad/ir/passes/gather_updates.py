"""Gathers the outer products that a sequential loop adds to a matrix, as the adjoint of a recurrent layer does.

    loop t: W̄[j,k] += g[j] h[k]      becomes      loop t: G[t,j] = g[j];  H[t,k] = h[k]
                                                  W̄ += Gᵀ H

Each update would read and write the whole matrix, with one multiplication for each element. The product is done once
for each block of iterations. A block has no more rows than the matrix has, so it takes no more room.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.analysis.contractions import SHARED, Axes, Contraction, Matrix, Nest
from vlad.ir.builder import Builder
from vlad.ir.ordered import emit
from vlad.ir.parallel import reductions, uses_arrays
from vlad.ir.passes.products import emit_product, parallel_depth, position_of
from vlad.ir.target import Target
from vlad.ir.traversal import reachable, with_blocks


def gather_updates(root: ir.Function, target: Target) -> ir.Function:
    for function in reachable(root) if uses_arrays(root) else ():
        if function.attributes.hot:
            _gather_within(function.body, target)
    return root


def _gather_within(block: ir.Block, target: Target) -> None:
    """A product would keep a parallel loop out of SIMD lanes, so none that could have them is entered."""
    statements: list[ir.Statement] = []
    for s in block.statements:
        for inner in () if type(s) is ir.Parallel and reductions(s) is not None else s.blocks:
            _gather_within(inner, target)
        is_nest = type(s) is ir.While and s.body.results is not None and parallel_depth(s.body) > 1
        statements += _Gathering(s, target).statements() if type(s) is ir.While and is_nest else [s]
    block.statements = statements


class _Gathering:
    def __init__(self, loop: ir.While, target: Target) -> None:
        self.loop, self.target = loop, target
        self.nest = Nest(loop, [SHARED], target.least_product_side)
        self.products = [step for step in self.nest.steps if isinstance(step, Contraction)]
        self.row = ir.Var(ir.INT)
        # The array of each factor, with the length of one row.
        self.lengths = {
            product.matrices[Axes.OUTER | axis].array: inner.count
            for product in self.products
            for axis, inner in ((Axes.MIDDLE, product.middle), (Axes.INNER, product.inner))
        }
        self.sizes: dict[ir.Operand, ir.Operand] = {}

    def statements(self) -> list[ir.Statement]:
        if not self.products:
            return [self.loop]
        loop, code = self.loop, Builder()
        rows: ir.Operand = ir.constant(ir.INT, self.target.rows_in_block)
        for length in self.lengths.values():
            rows = code.op("select", code.op("ult", length, rows), length, rows)
        rows = code.op("select", code.op("ult", ir.FALSE, rows), rows, ir.TRUE)
        steps = [step for step in self.nest.steps if not isinstance(step, Contraction)]
        for made in [s for s in steps if type(s) is ir.Op and s.outs[0] in self.lengths]:
            self.sizes[made.outs[0]] = size = code.op("size_mul", rows, made.args[0])
            code.append(ir.Op(made.outs, (size,), "alloc"))
            steps.remove(made)

        body = self.in_rows(steps)
        filled = emit(body, "iadd", self.row, ir.TRUE)
        is_full = emit(body, "ieq", filled, rows)
        body.append(ir.If((), (is_full,), ir.Block(self.multiply(rows), ()), ir.Block([], ())))
        following = (*(loop.body.results or ()), emit(body, "select", is_full, ir.FALSE, filled))
        new = ir.While((*loop.outs, self.row), (*loop.args, ir.FALSE), loop.header, ir.Block(body, following))
        return [*code.statements, new, *self.multiply(self.row)]

    def in_rows(self, statements: Sequence[ir.Statement]) -> list[ir.Statement]:
        new: list[ir.Statement] = []
        for s in statements:
            if type(s) is ir.Op and s.name == "store" and (array := s.args[0]) in self.lengths:
                position = emit(new, "index", self.row, self.lengths[array], s.args[1])
                new.append(ir.Op(s.outs, (array, position, self.sizes[array], s.args[3]), "store"))
            else:
                new.append(with_blocks(s, lambda block: ir.Block(self.in_rows(block.statements), block.results)))
        return new

    def multiply(self, rows: ir.Operand) -> list[ir.Statement]:
        return [s for product in self.products for s in emit_product(product, rows, self.place)]

    def place(self, code: Builder, matrix: Matrix, at: dict[Axes, ir.Operand]) -> ir.Operand:
        indices = {index: at[axis] for index, axis in self.nest.indices.items()}
        position, length = position_of(code, self.nest, matrix.position, indices), self.lengths.get(matrix.array)
        return code.op("index", at[Axes.OUTER], length, position) if length else position
