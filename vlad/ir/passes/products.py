"""Runs the loops that are matrix products as products. `analysis.contractions` finds them.

    parallel i: A;  contraction;  B      becomes      for each block of rows: parallel i in it: A
                                                                              product_add
                                                                              parallel i in it: B

The outer loop is cut into *stages*, with the products between them. What one stage hands to a later one is kept for
each row of the block, with the rows side by side, as lanes want them. A block is short, so all that stays in the cache.

A loop with a product in each iteration is a stage by itself, and changes places with the loop over the block's rows.
A nest of two loops is treated likewise if it multiplies a matrix and a vector. That puts a function such as `tanh` of
the totals into lanes.

This comes after the last derivative, so it serves every mode and order. `schedule` calls it on a thread's share of a
nest, and keeps the loops as they were for sizes that are too small.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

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
    unless_empty: bool  # the test fails only if some loop has no iteration


class Products:
    """For the nests of one function. `in_blocks` has the bodies of the loops that have been cut into blocks."""

    def __init__(self, function: ir.Function, target: Target) -> None:
        self.target = target
        self.in_blocks: set[ir.Block] = set()
        self._small = set(_known_to_be_small(function.body))
        self._done: set[ir.Block] = set()

    def version_of(self, loop: ir.Parallel) -> Version | None:
        """The test is made before the outermost loop, which could take no lanes if there were a product inside it."""
        if loop.body in self._done or not parallel_depth(loop.body):
            return None
        inside = walk([loop])
        code, tests, own = Builder(), list[ir.Operand](), {out for s in inside for out in s.outs}

        is_small = loop.body in self._small

        def changed(block: ir.Block) -> ir.Block:
            statements = [new for s in block.statements for new in replaced(s)]
            return block if block.results is None else ir.Block(statements, block.results)

        def replaced(s: ir.Statement) -> list[ir.Statement]:
            if type(s) is ir.Parallel and parallel_depth(s.body) < 2:
                return [s]
            blocks = None
            if type(s) is ir.Parallel and own.isdisjoint((s.starts[0], s.count)):
                blocks = _Blocks(s, self.target, own)
            if blocks and blocks.products and (statements := in_blocks(blocks)):
                return statements
            before, new = len(tests), with_blocks(s, changed)
            if len(tests) > before:
                return [new.sequential() if type(new) is ir.Parallel else new]
            # Only now are loops interchanged, since an outer one is often short.
            return (in_blocks(blocks) if blocks and not blocks.products else []) or [s]

        def in_blocks(blocks: _Blocks) -> list[ir.Statement]:
            statements = blocks.statements()
            if not statements or (test := blocks.test(code, is_small)) is ir.FALSE:
                return []
            tests.append(test)
            self.in_blocks.add(blocks.loop.body)
            return statements

        statements = replaced(loop)
        if not tests:
            # With a vector, the routine is as quick as loops at any size.
            statements = _Blocks(loop, self.target, own, with_vectors=True).statements()
            if not statements:
                return None
        self._done.update([s.body for s in inside if type(s) is ir.Parallel])
        renamed: dict[ir.Operand, ir.Operand] = {}
        statements = copied(deoptimising(ir.Block(statements, ())).statements, renamed)
        test = reduce(partial(_both, code), tests or [ir.TRUE])
        totals = tuple([total for total in map(renamed.get, loop.outs[1:]) if type(total) is ir.Var])
        return Version(needed_for(code.statements, [test]), test, ir.Block(statements, ()), totals, is_small)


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
    statements = code.statements
    for loop in reversed(product.repeats):
        statements = copied([sweep(loop.index, loop.count, statements).sequential()], {})
    return [*product.setup, *statements]


# A stage, a product, or a loop that is a stage by itself since it may have a product in each iteration.
_Part: TypeAlias = list[ir.Statement] | Contraction | ir.Parallel


def _as_batch(s: ir.Statement, nest: Nest) -> list[_Part]:
    """Such a loop, as over the heads of attention, between the stages that keep its totals in arrays. Or nothing."""
    if type(s) is not ir.Parallel or parallel_depth(s.body) < 2 or not nest.is_rectangular(s):
        return []
    reducing = reductions(s)
    if reducing is None or any(op.name != "reduce_add" for op in reducing):
        return []
    before, after = list[ir.Statement](), list[ir.Statement]()
    body = [each for each in s.body.statements if each not in reducing]
    for op, total, start in zip(reducing, s.outs[1:], s.starts[1:], strict=True):
        element = emit(before, "zeros", ir.TRUE), ir.FALSE, ir.TRUE
        emit(body, "store_add", *element, op.args[1])
        after.append(ir.Op((total,), (start, emit(after, "load", *element)), "+"))
    return [before, ir.Parallel(s.outs[:1], (ir.FALSE, s.count), ir.Block(body, (s.body.results or ())[:1])), after]


class _Blocks:
    """One loop as a loop over blocks of its iterations. The sizes are tested where none of `unknown` is in scope."""

    def __init__(self, loop: ir.Parallel, target: Target, unknown: set[ir.Var], with_vectors: bool = False) -> None:
        self.loop, self.target, self.unknown = loop, target, unknown
        kind, wanted = (VectorNest, [SHARED, ~Axes.INNER]) if with_vectors else (Nest, [~axis for axis in Axes])
        self.nest = nest = kind(loop, wanted, target.least_product_side // 2)
        self.products = [step for step in nest.steps if type(step) is Contraction]
        self.shapes = [(product.middle.count, product.inner.count) for product in self.products]
        self.parts: list[_Part] = [[]]
        for step in nest.steps:
            if isinstance(step, Contraction):
                self.parts += step, []
            elif not with_vectors and (batch := _as_batch(step, nest)):
                self.parts += batch
            elif isinstance(stage := self.parts[-1], list):
                stage.append(step)
        self.stages = [
            part if isinstance(part, list) else [part] for part in self.parts if not isinstance(part, Contraction)
        ]
        self.first, self.rows = ir.Var(ir.INT), ir.Var(ir.INT)
        # Little is kept beside a vector, so its blocks can be longer.
        self.most_rows = target.rows_in_block * (4 if nest.spare else 1)
        # With a power of two, the elements of one row would all fall in a few sets of the cache.
        self.pitch = self.rows if nest.spare else _int(self.most_rows + 8)
        self.arrays: dict[ir.Operand, tuple[ir.Operand, ir.Operand]] = {}  # that are kept: a row's size, and the whole
        self.saved: dict[ir.Operand, ir.Operand] = {}  # likewise, the array of each real

    def test(self, code: Builder, is_small: bool) -> ir.Operand:
        """That some product is large, and that none is empty, since a check may have been skipped for one that is.

        A nest that is known to be small does not repay being compiled twice, so there any unknown length will do.
        """

        def at_least(bound: int, count: ir.Operand) -> ir.Operand:
            return code.op("slt", _int(0 if is_small and type(count) is ir.Var else max(bound, 1) - 1), count)

        side, both = self.target.least_product_side, partial(_both, code)
        holds = at_least(side, code.op("isub", self.loop.count, self.loop.starts[0]))
        some: ir.Operand = ir.FALSE
        for m, n in dict.fromkeys(self.shapes):
            holds = both(holds, both(at_least(1, m), at_least(1, n)))
            is_wide = both(at_least(side // 2, m), at_least(side // 2, n))
            some = code.op("or", some, both(is_wide, at_least(side * side + 1, code.op("size_mul", m, n))))
        return both(holds, some)

    def statements(self) -> list[ir.Statement]:
        loop, reducing = self.loop, reductions(self.loop)
        if len(self.parts) == 1 or reducing is None:
            return []
        body: list[ir.Statement] = []
        left, most = emit(body, "isub", loop.count, self.first), _int(self.most_rows)
        body.append(ir.Op((self.rows,), (emit(body, "ult", left, most), left, most), "select"))
        if not self.share_out(body):
            return []
        totals = dict[ir.Operand, ir.Operand](zip(loop.outs[1:], loop.outs[1:], strict=True))
        for part in self.parts:
            if isinstance(part, list):
                body += self.stage(part, [op for op in reducing if op in part], totals)
            elif isinstance(part, Contraction):
                body += emit_product(part, self.rows, self.place)
            else:
                body += self.interchanged(part) or self.stage([part], [], {})
        if not self.shapes or any(count in self.unknown for shape in self.shapes for count in shape):
            return []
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

    def interchanged(self, batch: ir.Parallel) -> list[ir.Statement]:
        """With the loop over the block's rows inside it, if that then has products."""
        fixed, rest = list[ir.Statement](), list[ir.Statement]()
        varying = {*self.loop.outs, *defined(walk([s for stage in self.stages for s in stage]))} - {batch.index}
        for s in batch.body.statements:
            is_fixed = type(s) is ir.Op and s.name in _PURE and varying.isdisjoint(s.args)
            varying.difference_update(s.outs if is_fixed else ())
            (fixed if is_fixed else rest).append(s)
        for rows in self.stage(rest, [], {}):
            assert type(rows) is ir.Parallel
            inner = _Blocks(rows, self.target, {*self.unknown, batch.index, *defined(fixed)})
            if statements := inner.statements():
                self.shapes += inner.shapes
                return [sweep(batch.index, batch.count, [*fixed, *statements]).sequential()]
        return []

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
