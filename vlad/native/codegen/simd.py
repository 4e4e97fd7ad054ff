"""The function of one parallel loop as LLVM text in which a turn does the work of many, as `uniformity` planned.

There is one body, and no scalar loop for the last turns: a mask says which lanes are in use.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Lanes
from vlad.ir.folding import is_power_of_two
from vlad.ir.heap_layout import CACHE_LINE, WORD
from vlad.ir.parallel import reductions
from vlad.ir.traversal import walk
from vlad.native.abi import Word
from vlad.native.codegen.function import PREFETCH_BYTES, FunctionWriter
from vlad.native.codegen.lowerings import LOWERINGS, TYPES
from vlad.native.codegen.vector_math import ROUTINES

if TYPE_CHECKING:
    from vlad.native.codegen.module import ModuleWriter

_PRODUCTS = ops.having(ops.Trait.PRODUCT)
_ALL = "splat (i1 true)"
_INTRINSICS = ("fabs", "sqrt", "floor", "ceil", "rint", "trunc", "copysign")


@cache
def _widened(lowering: str, arity: int, width: int) -> str:
    if lowering.startswith("@"):
        lowering = f"{{r}} = call double {lowering}({', '.join(['double {x}', 'double {y}'][:arity])})"

    def routine(call: re.Match[str]) -> str:
        name = call[1].removeprefix("llvm.").removesuffix(".f64")
        if name in _INTRINSICS:
            return f"@llvm.{name}.v{width}f64("
        return f"@vlad.{name}.v{width}(" if name in ROUTINES else f"@vlad.each.{call[1]}.v{width}x{arity}("

    text = re.sub(r"\b(double|i64|i1)\b", rf"<{width} x \1>", re.sub(r"@([\w.]+)\(", routine, lowering))
    number = r"(?<= )-?\d+(\.\d+(e[-+]\d+)?)?(?=[,)\n]|$)"
    return re.sub(number, lambda found: f"splat ({'double' if found[1] else 'i64'} {found[0]})", text)


class LaneWriter(FunctionWriter):
    def __init__(self, module: ModuleWriter, function: ir.Function) -> None:
        super().__init__(module, function)
        assert isinstance(function.attributes.schedule, Lanes)
        self.lanes = function.attributes.schedule
        self.width = width = self.lanes.width
        self.reals, self.ints, self.truths = [f"<{width} x {type}>" for type in ("double", "i64", "i1")]
        self.makers: dict[ir.Operand, ir.Op] = {
            op.outs[0]: op for op in walk(function.body.statements) if type(op) is ir.Op
        }
        self.mask = self.turn_mask = ""
        self.totals: list[ir.Op] = []
        self.streams = sum(isinstance(s, ir.Loop) for s in walk(function.body.statements)) == 1
        self.copies: dict[ir.Operand, str] = {}
        # Each private copy of a cell is half a vector: adding both halves to it saves a load and a store.
        self.half = max(width // 2, 1)

    # Values

    def type_of(self, operand: ir.Operand) -> str:
        return f"<{self.width} x {TYPES[operand.type]}>" if operand in self.lanes.varying else TYPES[operand.type]

    def words_of(self, field: ir.Operand) -> int:
        return self.width if field in self.lanes.varying else 1

    def name_for(self, operand: ir.Operand, variable: ir.Operand) -> str:
        return self.vector(operand) if variable in self.lanes.varying else self.name(operand)

    def splat(self, type: str, scalar: str) -> str:
        vector = f"<{self.width} x {type}>"
        first = self.value(f"insertelement {vector} poison, {type} {scalar}, i64 0")
        return self.value(f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer")

    def counting(self, type: str, start: int = 0, count: int = 0) -> str:
        return "<" + ", ".join([f"{type} {start + lane}" for lane in range(count or self.width)]) + ">"

    def vector(self, operand: ir.Operand) -> str:
        if operand in self.lanes.varying:
            return self.name(operand)
        if type(operand) is ir.Const:
            return "zeroinitializer" if operand is ir.UNUSED else f"splat ({TYPES[operand.type]} {self.name(operand)})"
        same = self.splat(TYPES[operand.type], self.name(operand))
        return self.value(f"add {self.ints} {same}, {self.counting('i64')}") if operand in self.lanes.linear else same

    def flags_of(self, test: ir.Operand) -> str:
        known = self.flags.get(test) if test in self.lanes.varying else None
        return known or self.value(f"icmp ne {self.ints} {self.vector(test)}, zeroinitializer")

    def both(self, a: str, b: str) -> str:
        return self.value(f"select {self.truths} {a}, {self.truths} {b}, {self.truths} zeroinitializer")

    def added_up(self, vector: str, width: int) -> str:
        add = f"@llvm.vector.reduce.fadd.v{width}f64"
        return self.value(f"call reassoc double {add}(double -0.0, <{width} x double> {vector})")

    # Operations

    def op(self, op: ir.Op) -> None:
        lanes, (out,) = self.lanes, op.outs
        if op.name == "load" or op.name in ops.STORES:
            self.cell(op)
        elif op.name in ("alloc", "zeros", "instantiate") and out in lanes.wide:
            size = ir.Var(ir.INT)
            super().op(ir.Op((size,), (op.args[-1], ir.constant(ir.INT, self.width)), "size_mul"))
            super().op(ir.Op(op.outs, (*op.args[:-1], size), op.name))
        elif op.name == "clone" and out in lanes.wide and op.args[0] not in lanes.wide:
            arguments = f"ptr %context, ptr %heap, i64 {self.name(op.args[0])}, i64 {self.width}"
            self.add(f"{self.name(out)} = call i64 @vlad.array.widened({arguments})")
            self.check_heap()
        elif out not in lanes.varying:
            super().op(op)
        elif op.name in ("stop_gradient", "copy", "opaque"):
            self.names[out] = self.vector(op.args[0])
        elif op.name == "select":
            choices = ", ".join([f"{self.type_of(out)} {self.vector(arg)}" for arg in op.args[1:]])
            self.add(f"{self.name(out)} = select {self.truths} {self.flags_of(op.args[0])}, {choices}")
        elif op.name == "reduce_add":
            # Lanes that are not in use matter only where all are added up.
            mask = self.mask if op in self.totals else _ALL
            self.names[out] = self.plus(self.vector(op.args[0]), *self.factors(op.args[1], mask), self.width)
        else:
            args = [self.vector(arg) for arg in op.args]
            if op in self.totals:
                args[1] = self.value(
                    f"select {self.truths} {self.mask}, {self.reals} {args[1]}, {self.reals} {args[0]}"
                )
            self.lower(_widened(LOWERINGS[op.name], len(args), self.width), out, args, flag=self.truths)

    def factors(self, term: ir.Operand, mask: str) -> tuple[str, str, str]:
        """Two vectors whose product is `term`, and the lanes in which to add that."""
        scale, op = 1.0, self.makers.get(term)
        while op and (op.name == "%negate" or (op.name == "d*" and is_power_of_two(op.args[1]))):
            factor = op.args[-1]
            scale *= factor.value if op.name == "d*" and type(factor) is ir.Const else -1.0
            term, op = op.args[0], self.makers.get(op.args[0])
        if op is None or op.name not in _PRODUCTS:
            return self.vector(term), self.vector(ir.constant(ir.REAL, scale)), mask
        x, y = self.vector(op.args[0]), self.vector(op.args[-1])
        for factor_ in {"%scale": (x, y), "mul_or_zero": (y,)}.get(op.name, ()):
            mask = self.both(mask, self.value(f"fcmp une {self.reals} {factor_}, zeroinitializer"))
        return (
            (x if scale == 1 else self.value(f"fmul {self.reals} {x}, {self.vector(ir.constant(ir.REAL, scale))}")),
            y,
            mask,
        )

    def plus(self, total: str, x: str, y: str, mask: str, width: int) -> str:
        reals = f"<{width} x double>"
        more = self.value(f"call {reals} @llvm.fmuladd.v{width}f64({reals} {x}, {reals} {y}, {reals} {total})")
        return self.value(f"select <{width} x i1> {mask}, {reals} {more}, {reals} {total}")

    def box(self, box: ir.Box) -> None:
        wide = {ir.REAL: box.outs[0] in self.lanes.wide, ir.INT: box.outs[0] in self.lanes.wide_ints, ir.REF: False}
        fields = [
            f"<{self.width} x {TYPES[arg.type]}> {self.vector(arg)}" if wide[arg.type] else self.typed([arg])[0]
            for arg in box.args
        ]
        self.record(box, fields, [self.width if wide[arg.type] else 1 for arg in box.args])

    # Arrays

    def cell(self, op: ir.Op) -> None:
        lanes, (array, index) = self.lanes, op.args[:2]
        wide, outer = array in lanes.wide, array in self.function.parameters
        if lanes.uniform(index) and not wide:
            if op.name == "store_add" and outer:
                self.increase_in_one_place(op)
            else:
                super().cell(op)
        elif lanes.uniform(index):
            address = self.address(self.name(array), self.value(f"mul i64 {self.name(index)}, {self.width}"))
            # What a lane that is past the end leaves in its own place does no harm.
            self.in_a_row(op, address, "" if op.name == "load" or self.mask == self.turn_mask else self.mask)
        elif index in lanes.linear and not wide:
            address = self.address(self.name(array), self.name(index))
            for line in range(0, self.width * WORD, CACHE_LINE) if self.streams else ():
                self.prefetch(address, 2 * PREFETCH_BYTES + line)
            self.in_a_row(op, address, self.mask)
        else:
            indices = self.vector(index)
            if wide:
                starts = self.value(f"mul {self.ints} {indices}, splat (i64 {self.width})")
                indices = self.value(f"add {self.ints} {starts}, {self.counting('i64')}")
            self.scattered(op, indices)

    def in_a_row(self, op: ir.Op, address: str, mask: str) -> None:
        reals, kind = self.reals, f"v{self.width}f64.p0"
        if op.name != "store":
            arguments = f"ptr align 8 {address}, {self.truths} {mask}, {reals} zeroinitializer"
            masked = f"call {reals} @llvm.masked.load.{kind}({arguments})"
            found = self.value(masked if mask else f"load {reals}, ptr {address}, align 8")
            self.names[op.outs[0]] = found
        if op.name != "load":
            new = (
                self.vector(op.args[3])
                if op.name == "store"
                else self.plus(found, *self.factors(op.args[3], _ALL), self.width)
            )
            masked = f"call void @llvm.masked.store.{kind}({reals} {new}, ptr align 8 {address}, {self.truths} {mask})"
            # Volatile, or a guard would make it a masked store, which the next load must wait for.
            self.add(masked if mask else f"store volatile {reals} {new}, ptr {address}, align 8")

    def scattered(self, op: ir.Op, indices: str) -> None:
        array, kind = self.name(op.args[0]), f"v{self.width}f64.v{self.width}p0"
        if op.name == "store_add":
            self.lane_by_lane(array, indices, self.vector(op.args[3]))
            return
        places = f"<{self.width} x ptr> align 8 {self.address(array, indices, self.ints)}, {self.truths} {self.mask}"
        if op.name == "store":
            self.add(f"call void @llvm.masked.scatter.{kind}({self.reals} {self.vector(op.args[3])}, {places})")
        else:
            gather = f"@llvm.masked.gather.{kind}({places}, {self.reals} zeroinitializer)"
            self.add(f"{self.name(op.outs[0])} = call {self.reals} {gather}")

    def lane_by_lane(self, array: str, indices: str, amounts: str) -> None:
        """Two lanes may name one cell."""
        cells = self.address(array, "0")
        used = self.value(
            f"zext i{self.width} {self.value(f'bitcast {self.truths} {self.mask} to i{self.width}')} to i64"
        )
        self.add(f"store {self.ints} {indices}, ptr %lane.indices")
        self.add(f"store {self.reals} {amounts}, ptr %lane.amounts")
        self.add(f"call void @vlad.array.scatter(ptr {cells}, ptr %lane.indices, ptr %lane.amounts, i64 {used})")

    def increase_in_one_place(self, op: ir.Op) -> None:
        array, index = op.args[:2]
        factors, half = self.factors(op.args[3], self.mask), self.half
        if array not in self.copies:
            amount = self.added_up(self.plus("zeroinitializer", *factors, self.width), self.width)
            self.increase(self.address(self.name(array), self.name(index)), amount)
            return
        address = self.address(self.copies[array], self.value(f"mul i64 {self.name(index)}, {half}"))
        total = self.value(f"load <{half} x double>, ptr {address}, align 8")
        for start in range(0, self.width, half):
            x, y, mask = [
                self.value(
                    f"shufflevector {type} {whole}, {type} poison, <{half} x i32> {self.counting('i32', start, half)}"
                )
                for type, whole in zip((self.reals, self.reals, self.truths), factors, strict=True)
            ]
            total = self.plus(total, x, y, mask, half)
        self.prefetch(address, PREFETCH_BYTES)
        self.add(f"store volatile <{half} x double> {total}, ptr {address}, align 8")

    # Control

    def branch(self, branch: ir.If) -> None:
        if self.lanes.uniform(*branch.args):
            super().branch(branch)
            return
        around, taken = self.mask, self.flags_of(branch.args[0])
        others = self.value(f"xor {self.truths} {taken}, splat (i1 true)")
        given = []
        for arm, flags in (branch.yes, taken), (branch.no, others):
            self.mask = self.both(around, flags)
            if not arm.statements and arm.results is not None:
                given.append([self.vector(result) for result in arm.results])
                continue
            label, before = self.unique("lanes"), self.label
            some = self.value(f"call i1 @llvm.vector.reduce.or.v{self.width}i1({self.truths} {self.mask})")
            self.add(f"br i1 {some}, label %{label}, label %{label}.end")
            self.start(label)
            results = self.block(arm)
            names = [self.vector(result) for result in results or ()]
            if results is not None:
                self.add(f"br label %{label}.end")
            last = self.label
            self.start(f"{label}.end")
            phis = [
                self.value(f"phi {self.type_of(out)} [zeroinitializer, %{before}], [{name}, %{last}]")
                for out, name in zip(branch.outs, names, strict=False)
            ]
            given.append(phis or ["zeroinitializer"] * len(branch.outs))
        self.mask, self.heap_checked = around, False
        for out, yes, no in zip(branch.outs, *given, strict=True):
            self.add(
                f"{self.name(out)} = select {self.truths} {taken}, {self.type_of(out)} {yes}, {self.type_of(out)} {no}"
            )

    def repeat(self, first: str, end: str, stride: int, starts: list[str], turn: Callable[..., list[str]]) -> list[str]:
        """A counted loop that carries vectors of reals."""
        label, before = self.unique("turns"), self.label
        index, *carried = [self.unique("%carried") for _ in range(len(starts) + 1)]
        self.add(f"br label %{label}")
        self.start(label)
        first_line = len(self.lines)
        self.add(f"br i1 {self.value(f'icmp ult i64 {index}, {end}')}, label %{label}.step, label %{label}.end")
        self.start(f"{label}.step")
        following = [*turn(index, *carried)]
        following.insert(0, self.value(f"add nuw i64 {index}, {stride}"))
        self.add(f"br label %{label}")
        self.lines[first_line:first_line] = [
            f"  {name} = phi {'i64' if name == index else self.reals} [{start}, %{before}], [{new}, %{self.label}]"
            for name, start, new in zip((index, *carried), (first, *starts), following, strict=True)
        ]
        self.start(f"{label}.end")
        return carried

    def loop(self, loop: ir.Loop) -> None:
        if self.mask or type(loop) is ir.While:
            super().loop(loop)
            return
        self.add(f"%lane.indices = alloca {self.ints}")
        self.add(f"%lane.amounts = alloca {self.reals}")
        mark, sizes = self.load(Word.TOP), {}
        for array in self.lanes.private:
            sizes[array] = self.value(f"call i64 @vlad.array.size(ptr %context, ptr %heap, i64 {self.name(array)})")
            words = self.value(f"mul i64 {sizes[array]}, {self.half}")
            self.copies[array] = self.value(f"call i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 {words})")
            self.check_heap()
        self.totals = reductions(loop) or []
        peaks = [op.name == "reduce_max" for op in self.totals]
        starts = [
            self.vector(start) if peak else "zeroinitializer"
            for peak, start in zip(peaks, loop.starts[1:], strict=True)
        ]
        first, end, top = self.name(loop.args[0]), self.name(loop.count), self.load(Word.TOP)
        totals = self.repeat(first, end, self.width, starts, lambda *carried: self.turn(loop, carried, top))
        for array, size in sizes.items():
            self.repeat("0", size, 1, [], lambda index, array=array: self.add_copies(array, index))
        self.add(f"store i64 {mark}, ptr {self.word(Word.TOP)}")
        for out, start, total, peak in zip(loop.outs[1:], loop.starts[1:], totals, peaks, strict=True):
            greatest = f"call double @llvm.vector.reduce.fmaximum.v{self.width}f64({self.reals} {total})"
            self.names[out] = self.value(
                greatest if peak else f"fadd double {self.name(start)}, {self.added_up(total, self.width)}"
            )

    def turn(self, loop: ir.Parallel, carried: tuple[str, ...], top: str) -> list[str]:
        self.names.update(zip(loop.outs, carried, strict=True))
        left = self.value(f"sub i64 {self.name(loop.count)}, {carried[0]}")
        used = self.value(f"trunc i64 {self.value(f'call i64 @llvm.umin.i64(i64 {left}, i64 {self.width})')} to i32")
        in_use = f"icmp ult <{self.width} x i32> {self.counting('i32')}, {self.splat('i32', used)}"
        self.mask = self.turn_mask = self.value(in_use)
        results = self.block(loop.body) or ()
        if self.regions.allocates(loop):
            self.add(f"store i64 {top}, ptr {self.word(Word.TOP)}")
        self.listen(loop)
        return [self.name(result) for result in results[1:]]

    def add_copies(self, array: ir.Operand, index: str) -> list[str]:
        address = self.address(self.copies[array], self.value(f"mul i64 {index}, {self.half}"))
        copies = self.value(f"load <{self.half} x double>, ptr {address}, align 8")
        self.increase(self.address(self.name(array), index), self.added_up(copies, self.half))
        return []
