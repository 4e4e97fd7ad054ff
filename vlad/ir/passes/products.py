"""Runs the loops that are matrix products as products. `analysis.contractions` finds them.

    parallel i: A;  contraction;  B      becomes      for each block of rows: parallel i in it: A
                                                                              product_add
                                                                              parallel i in it: B

The outer loop is cut into *stages*, with the products between them. What one stage hands to a later one is kept for
each row of the block, with the rows side by side, as lanes want them. A block is short, so all that stays in the cache.

A nest of two loops is treated likewise if it multiplies a matrix and a vector. That puts a function such as `tanh` of
the totals into lanes.

This comes after the last derivative, so it serves every mode and order. `schedule` calls it on a thread's share of a
nest, and keeps the loops as they were for sizes that are too small.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.contractions import SHARED, Axes, Contraction, Matrix, Nest, VectorNest
from vlad.ir.assumptions import deoptimising
from vlad.ir.builder import Builder
from vlad.ir.ordered import copied, emit, sweep
from vlad.ir.parallel import reductions
from vlad.ir.target import Target
from vlad.ir.traversal import defined, free_variables, needed_for, walk, with_blocks

_ACCESSES = ("load", *ops.STORES)
_PURE = ops.having(ops.Memory.NONE)


class Version(NamedTuple):
    """`block` gives the `totals` of a loop, and may be run in its place if `test` holds, which `testing` defines."""

    testing: list[ir.Statement]
    test: ir.Operand
    block: ir.Block
    totals: tuple[ir.Var, ...]


class Products:
    """For the nests of one function. `in_blocks` has the bodies of the loops that have been cut into blocks."""

    def __init__(self, function: ir.Function, target: Target) -> None:
        self.target = target
        self.in_blocks: set[ir.Block] = set()
        self._done = set(_known_to_be_small(function.body))

    def version_of(self, loop: ir.Parallel) -> Version | None:
        """The test is made before the outermost loop, which could take no lanes if there were a product inside it."""
        if loop.body in self._done or not parallel_depth(loop.body):
            return None
        inside = walk([loop])
        self._done.update([s.body for s in inside if type(s) is ir.Parallel])
        code, tests, own = Builder(), list[ir.Operand](), {out for s in inside for out in s.outs}

        fewest = self.target.least_product_side // 2

        def changed(block: ir.Block) -> ir.Block:
            statements = [new for s in block.statements for new in replaced(s)]
            return block if block.results is None else ir.Block(statements, block.results)

        def replaced(s: ir.Statement) -> list[ir.Statement]:
            if type(s) is ir.Parallel and parallel_depth(s.body) < 2:
                return [s]
            before = len(tests)
            if type(s) is ir.Parallel and own.isdisjoint((s.starts[0], s.count)):
                blocks = _Blocks(s, Nest(s, [~axis for axis in Axes], fewest), self.target, own)
                if (statements := blocks.statements()) and (test := blocks.test(code)) is not ir.FALSE:
                    tests.append(test)
                    self.in_blocks.add(s.body)
                    return statements
            new = with_blocks(s, changed)
            return [s if len(tests) == before else new.sequential() if type(new) is ir.Parallel else new]

        statements = replaced(loop)
        if not tests:
            # With a vector, the routine is as quick as loops at any size.
            statements = _Blocks(loop, VectorNest(loop, [SHARED, ~Axes.INNER], fewest), self.target, own).statements()
            if not statements:
                return None
        renamed: dict[ir.Operand, ir.Operand] = {}
        statements = copied(deoptimising(ir.Block(statements, ())).statements, renamed)
        test = reduce(partial(_both, code), tests or [ir.TRUE])
        totals = tuple([total for total in map(renamed.get, loop.outs[1:]) if type(total) is ir.Var])
        return Version(needed_for(code.statements, [test]), test, ir.Block(statements, ()), totals)


def _both(code: Builder, a: ir.Operand, b: ir.Operand) -> ir.Operand:
    return (
        b if a is ir.TRUE else a if b is ir.TRUE else ir.FALSE if b is ir.FALSE else code.op("select", a, b, ir.FALSE)
    )


def parallel_depth(block: ir.Block) -> int:
    """Of its deepest nest of parallel loops."""
    return max(
        [(type(s) is ir.Parallel) + parallel_depth(inner) for s in block.statements for inner in s.blocks], default=0
    )


def _known_to_be_small(body: ir.Block) -> Iterator[ir.Block]:
    """The bodies of the loops that run only if a volume is below a bound, as those of `matmul` do."""
    statements = walk(body.statements)
    makers = {s.outs[0]: s for s in statements if type(s) is ir.Op}
    volumes = {out for out, op in makers.items() if op.name == "size_mul"}
    tests: set[ir.Operand] = {
        out for out, op in makers.items() if op.name == "ult" and type(op.args[0]) is ir.Const and op.args[1] in volumes
    }
    for s in statements:
        if type(s) is ir.If and s.args[0] in tests:
            yield from [loop.body for loop in walk(s.no.statements) if type(loop) is ir.Parallel]


def _int(value: int) -> ir.Const:
    return ir.constant(ir.INT, value)


def position_of(code: Builder, nest: Nest, x: ir.Operand, indices: dict[ir.Operand, ir.Operand]) -> ir.Operand:
    """An affine position, at these values of the indices."""
    if x in indices or not nest.axes[x]:
        return indices.get(x, x)
    op = nest.makers[x]
    args = [position_of(code, nest, arg, indices) for arg in op.args]
    if op.name == "index" and args[0] in (ir.FALSE, ir.TRUE):
        return args[2] if args[0] is ir.FALSE else code.op("iadd", args[1], args[2])
    return code.op(op.name, *args)


def emit_product(
    product: Contraction, rows: ir.Operand, place: Callable[[Builder, Matrix, dict[Axes, ir.Operand]], ir.Operand]
) -> list[ir.Statement]:
    """For so many iterations of the outer loop. `place` gives where an element of a matrix is, from its indices."""
    code, (down, across), summed = Builder(), product.result, ~product.result
    counts = {Axes.OUTER: rows, Axes.MIDDLE: product.middle.count, Axes.INNER: product.inner.count}
    origin: dict[Axes, ir.Operand] = dict.fromkeys(Axes, ir.FALSE)
    is_vector = product.middle.count is ir.TRUE and summed is not Axes.MIDDLE
    down, across = (across, down) if is_vector and down is Axes.MIDDLE else (down, across)
    skipped = across if is_vector else None
    args: list[ir.Operand] = []
    for axes in (down, across), (down, summed), (summed, across):
        matrix = product.matrices[axes[0] | axes[1]]
        first = place(code, matrix, origin)
        nexts = [place(code, matrix, origin | {axis: ir.TRUE}) for axis in axes if axis is not skipped]
        args += [matrix.array, first, *[code.op("isub", following, first) for following in nexts]]
    args += [counts[axis] for axis in (down, across, summed) if axis is not skipped]
    scale = reduce(partial(code.op, "d*"), product.scale or [ir.ONE])
    emit(code.statements, "matvec_add" if is_vector else "product_add", *args, scale)
    return [*product.setup, *code.statements]


class _Blocks:
    """One loop as a loop over blocks of its iterations. The sizes are tested where none of `unknown` is in scope."""

    def __init__(self, loop: ir.Parallel, nest: Nest, target: Target, unknown: set[ir.Var]) -> None:
        self.loop, self.nest, self.target, self.unknown = loop, nest, target, unknown
        self.products = [step for step in self.nest.steps if type(step) is Contraction]
        self.stages: list[list[ir.Statement]] = [[]]
        for step in self.nest.steps:
            if isinstance(step, Contraction):
                self.stages.append([])
            else:
                self.stages[-1].append(step)
        self.first, self.rows = ir.Var(ir.INT), ir.Var(ir.INT)
        # Little is kept beside a vector, so its blocks can be longer.
        self.most_rows = target.rows_in_block * (4 if nest.spare else 1)
        # With a power of two, the elements of one row would all fall in a few sets of the cache.
        self.pitch = self.rows if nest.spare else _int(self.most_rows + 8)
        self.arrays: dict[ir.Operand, tuple[ir.Operand, ir.Operand]] = {}  # that are kept: a row's size, and the whole
        self.saved: dict[ir.Operand, ir.Operand] = {}  # likewise, the array of each real

    def test(self, code: Builder) -> ir.Operand:
        """That some product is large, and that none is empty, since a check may have been skipped for one that is."""

        def at_least(bound: int, count: ir.Operand) -> ir.Operand:
            return code.op("slt", _int(max(bound, 1) - 1), count)

        side, both = self.target.least_product_side, partial(_both, code)
        holds = at_least(side, code.op("isub", self.loop.count, self.loop.starts[0]))
        some: ir.Operand = ir.FALSE
        for m, n in dict.fromkeys([(product.middle.count, product.inner.count) for product in self.products]):
            holds = both(holds, both(at_least(1, m), at_least(1, n)))
            is_wide = both(at_least(side // 2, m), at_least(side // 2, n))
            some = code.op("or", some, both(is_wide, at_least(2 * side * side, code.op("size_mul", m, n))))
        return both(holds, some)

    def statements(self) -> list[ir.Statement]:
        loop, reducing = self.loop, reductions(self.loop)
        counts = [inner.count for product in self.products for inner in (product.middle, product.inner)]
        if not counts or reducing is None or not self.unknown.isdisjoint(counts):
            return []
        body: list[ir.Statement] = []
        left, most = emit(body, "isub", loop.count, self.first), _int(self.most_rows)
        body.append(ir.Op((self.rows,), (emit(body, "ult", left, most), left, most), "select"))
        if not self.share_out(body):
            return []
        totals = dict[ir.Operand, ir.Operand](zip(loop.outs[1:], loop.outs[1:], strict=True))
        for place, stage in enumerate(self.stages):
            body += self.stage(stage, [op for op in reducing if op in stage], totals)
            body += emit_product(self.products[place], self.rows, self.place) if place < len(self.products) else []
        following = (emit(body, "iadd", self.first, self.rows), *totals.values())
        header: list[ir.Statement] = []
        more = emit(header, "ult", self.first, loop.count)
        return [
            ir.While((self.first, *loop.outs[1:]), loop.starts, ir.Block(header, (more,)), ir.Block(body, following))
        ]

    def share_out(self, body: list[ir.Statement]) -> bool:
        """Make room for all that passes from one stage to another. False if some of that cannot."""
        nest, everything = self.nest, [s for stage in self.stages for s in stage]
        if any(type(s) is ir.Call or (type(s) is ir.Host and not s.site.fatal) for s in walk(everything)):
            return False
        makers: dict[ir.Operand, ir.Statement] = {v: s for s in everything for v in defined([s])}
        pending: list[ir.Operand] = [v for stage in self.stages for v in free_variables(stage)]
        pending += [matrix.array for product in self.products for matrix in product.matrices.values()]
        seen: set[ir.Operand] = set()
        while pending:
            if (value := pending.pop()) in seen or value not in makers:
                continue
            seen.add(value)
            maker = makers[value]
            if value.type == ir.REAL:
                self.saved[value] = emit(body, "alloc", self.pitch)
            elif type(maker) is not ir.Op:
                return False
            elif value.type == ir.INT and maker.name in _PURE:
                pending += maker.args
            elif maker.name in ("alloc", "zeros") and not nest.axes[maker.args[0]] and nest.uses[value] <= {*_ACCESSES}:
                size = emit(body, "size_mul", maker.args[0], self.pitch)
                self.arrays[value] = maker.args[0], size
                body.append(ir.Op(maker.outs, (size,), maker.name))
            else:
                return False
        self.again = [s for s in everything if type(s) is ir.Op and s.outs[0].type == ir.INT and s.outs[0] in seen]
        return True

    def stage(
        self, statements: list[ir.Statement], reducing: list[ir.Op], totals: dict[ir.Operand, ir.Operand]
    ) -> list[ir.Statement]:
        """The loop over a block's rows for one stage. Ints from earlier stages are worked out again."""
        row, own = ir.Var(ir.INT), defined(statements)
        body = self.widened([s for s in statements if self.arrays.keys().isdisjoint(s.outs)], row)
        for value in filter(self.saved.__contains__, own):
            emit(body, "store", self.saved[value], row, self.pitch, value)
        if all(type(s) is ir.Op and s.name in _PURE for s in body) and not reducing:
            return []
        loads = [ir.Op((v,), (array, row, self.pitch), "load") for v, array in self.saved.items() if type(v) is ir.Var]
        earlier = [ir.Op((self.loop.index,), (self.first, row), "iadd"), *loads, *self.again]
        loop = sweep(row, self.rows, [*needed_for(earlier, free_variables(body)), *body])
        carried = [total for op in reducing for total in op.args[:1] if type(total) is ir.Var]
        loop.body.results = (*(loop.body.results or ()), *[op.outs[0] for op in reducing])
        starts = [totals[total] for total in carried]
        (new,) = copied([ir.Parallel((row, *carried), (ir.FALSE, *starts, self.rows), loop.body)], {})
        totals.update(zip(carried, new.outs[1:], strict=True))
        return [new]

    def widened(self, statements: Sequence[ir.Statement], row: ir.Var) -> list[ir.Statement]:
        new: list[ir.Statement] = []
        for s in statements:
            if type(s) is ir.Op and s.name in _ACCESSES and (array := s.args[0]) in self.arrays:
                position = emit(new, "index", *self.layout(array, row, s.args[1]))
                new.append(ir.Op(s.outs, (array, position, self.arrays[array][1], *s.args[3:]), s.name))
            else:
                new.append(with_blocks(s, lambda block: ir.Block(self.widened(block.statements, row), block.results)))
        return new

    def place(self, code: Builder, matrix: Matrix, at: dict[Axes, ir.Operand]) -> ir.Operand:
        indices = {index: at[axis] for index, axis in self.nest.indices.items()}
        indices[self.loop.index] = code.op("iadd", self.first, at[Axes.OUTER])
        position = position_of(code, self.nest, matrix.position, indices)
        if matrix.array in self.arrays:
            return code.op("index", *self.layout(matrix.array, at[Axes.OUTER], position))
        return position

    def layout(self, array: ir.Operand, row: ir.Operand, position: ir.Operand) -> tuple[ir.Operand, ...]:
        """The arguments of `index` for an element of a kept array.

        Where the loop had no arrays of its own, its stages sweep the rows of others, so the kept ones are in rows too.
        """
        if self.saved or self.nest.spare or not self.nest.makers.keys().isdisjoint(self.arrays):
            return position, self.pitch, row
        return row, self.arrays[array][0], position
