"""Scalar replacement of aggregates: keeps the elements of a small array in variables of their own.

    a = loop b: x = load a 0; ... next (init (alloc 1) 0 y)      becomes      x = loop (load b 0): ... next y

A read at a constant index gets the value that was written there. A loop or a branch passes on the elements instead of
the array, and the array is built again on the other side. That is dead code unless something needs the whole array.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.builder import Builder
from vlad.ir.folding import is_zero
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import walk

MOST_ELEMENTS = 36

# The place of the size among the arguments of each operation that gives an array which is written out.
_SIZE = {"alloc": 0, "zeros": 0, "instantiate": 1, "assume_all_finite": 1, **dict.fromkeys(ops.UPDATES, 2)}


def scalar_replacement(body: ir.Block) -> tuple[ir.Block, bool]:
    """Also gives whether it found any small array. It takes `zeros` for +0.0, so it is not for careful derivatives."""
    statements = walk(body.statements)
    operations = [op for op in statements if type(op) is ir.Op]
    if not any(op.name in _SIZE and _small(op.args[_SIZE[op.name]]) for op in operations):
        return body, False
    sizes = _Sizes(body).found
    whole = {op.args[0] for op in operations if _is_access(op) and type(op.args[1]) is not ir.Const}
    for s in statements:
        # What is passed on whole would only be built again.
        whole.update(s.args if isinstance(s, ir.Call | ir.Box) else ())
    whole = _with_earlier_states(whole, operations)
    joins = [s for s in statements if isinstance(s, ir.If | ir.While) or (type(s) is ir.Op and s.name == "select")]
    replaced = {out: size for s in joins for out in s.outs if (size := sizes.get(out)) and out not in whole}
    sums = {op.outs[0] for op in operations if op.name in ("scatter_add", "assume_all_finite") and op.outs[0] in sizes}
    if not replaced and not any(op.name == "load" and op.args[0] in sums for op in operations):
        return body, False
    return _Replacer(replaced).copy(body), True


def _small(size: ir.Operand) -> int:
    return size.value if type(size) is ir.Const and size.value <= MOST_ELEMENTS else 0


def _is_access(op: ir.Op) -> bool:
    return op.name == "load" or op.name in ops.UPDATES


def _with_earlier_states(arrays: set[ir.Operand], operations: Sequence[ir.Op]) -> set[ir.Operand]:
    earlier = {op.outs[0]: op.args[0] for op in operations if op.name in ops.UPDATES or op.name == "instantiate"}
    for array in list(arrays):
        while array in earlier and (array := earlier[array]) not in arrays:
            arrays.add(array)
    return arrays


class _Sizes:
    """The small arrays, by how each was made. A read's size would not do, since it may hold only in a branch."""

    def __init__(self, body: ir.Block) -> None:
        self.changing: set[ir.Operand] = set()
        known = -1
        # A loop is first supposed to keep the size that it starts with.
        while known != len(self.changing):
            known = len(self.changing)
            self.found: dict[ir.Operand, int] = {}
            self.block(body)

    def block(self, block: ir.Block) -> None:
        for s in block.statements:
            if type(s) is ir.Op:
                if s.name == "select":
                    self.join(s.outs, s.args[1:2], s.args[2:])
                elif s.name in _SIZE and (size := _small(s.args[_SIZE[s.name]])):
                    self.found[s.outs[0]] = size
                continue
            if isinstance(s, ir.Loop):
                self.join(s.outs, s.starts, s.starts)
            for inner in s.blocks:
                self.block(inner)
            if type(s) is ir.If:
                self.join(s.outs, s.yes.results or (), s.no.results or ())
            elif isinstance(s, ir.Loop):
                pairs = zip(s.outs, s.body.results or (), strict=False)
                self.changing.update([a for a, b in pairs if a in self.found and self.found[a] != self.found.get(b)])

    def join(self, outs: Sequence[ir.Var], first: Sequence[ir.Operand], second: Sequence[ir.Operand]) -> None:
        for out, a, b in zip(outs, first, second, strict=False):
            if a in self.found and self.found[a] == self.found.get(b) and out not in self.changing:
                self.found[out] = self.found[a]


class _Replacer(Rewriter):
    def __init__(self, replaced: dict[ir.Var, int]) -> None:
        super().__init__(Builder())
        self.replaced = replaced
        self.elements: dict[ir.Var, list[ir.Operand]] = {}
        self.unbuilt: list[ir.Var] = []  # a loop's are built only once its header is open

    def element(self, array: ir.Operand, index: ir.Operand, size: ir.Operand) -> ir.Operand:
        code, maker = self.code, self.code.maker(array)
        if maker and maker.name == "assume_all_finite":
            return code.op("assume_finite", self.element(maker.args[0], index, size))
        if not (maker and maker.name in ops.UPDATES and type(maker.args[1]) is ir.Const):
            return code.op("load", array, index, size)
        if maker.args[1] is index and maker.name != "scatter_add":
            return maker.args[3]
        before = self.element(maker.args[0], index, size)
        if maker.args[1] is not index:
            return before
        return maker.args[3] if is_zero(before) else code.op("+", before, maker.args[3])

    def spread(self, array: ir.Operand, count: int) -> Iterator[ir.Operand]:
        return (self.element(array, ir.constant(ir.INT, k), ir.constant(ir.INT, count)) for k in range(count))

    def build(self, variable: ir.Var) -> None:
        size = ir.constant(ir.INT, self.replaced[variable])
        array = self.code.op("alloc", size)
        for place, element in enumerate(self.elements[variable]):
            array = self.code.op("init", array, ir.constant(ir.INT, place), size, element)
        self.renamed[variable] = array

    def op(self, op: ir.Op) -> None:
        args, (out,) = self.get(op.args), op.outs
        if op.name == "load" and type(args[1]) is ir.Const and _small(args[2]):
            self.renamed[out] = self.element(*args)
        elif out in self.replaced:
            pairs = zip(*[list(self.spread(arm, self.replaced[out])) for arm in args[1:]], strict=True)
            self.elements[out] = [self.code.op("select", args[0], *pair) for pair in pairs]
            self.build(out)
        else:
            super().op(op)

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        given = self.get(operands)
        if not variables:
            return given
        pairs = zip(variables, given, strict=True)
        return [
            x for v, whole in pairs for x in (self.spread(whole, self.replaced[v]) if v in self.replaced else [whole])
        ]

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        given = iter(operands)
        for variable in variables:
            if variable in self.replaced:
                self.elements[variable] = [next(given) for _ in range(self.replaced[variable])]
                self.unbuilt.append(variable)
            else:
                self.renamed[variable] = next(given)

    def run(self, statements: Sequence[ir.Statement]) -> None:
        self.build_received()
        for statement in statements:
            self.statement(statement)
            if type(statement) is ir.While:
                # Those that the header built would be built in every iteration.
                self.unbuilt += [out for out in statement.outs if out in self.replaced]
            self.build_received()

    def build_received(self) -> None:
        while self.unbuilt:
            self.build(self.unbuilt.pop())
