"""The function of one parallel loop as SIMD code, in which each iteration does `width` of the loop's, one in each lane.

`ir.analysis.uniformity` has decided which values are vectors, and has the terms. What is uniform is written just as
`FunctionWriter` writes it.

There is no scalar loop for the last few iterations. Instead a *mask*, a vector of i1, says which lanes are *active*:
at first those whose index is below the loop's count and, in an arm of a varying branch, only those that took it.
Arithmetic runs in all lanes, since a value that is never used does no harm. The mask matters only where a lane
touches memory or adds to a total. With a width of 4, `sum a[i] for i < 6` runs as

    i = 0   mask = 1 1 1 1   totals += a[0] a[1] a[2] a[3]
    i = 4   mask = 1 1 0 0   totals += a[4] a[5]  -    -

and the four totals are added up after the loop.

A masked store takes AMD's processors several cycles. So an innermost loop with several stores and little arithmetic is
written twice: with no mask while all lanes are active, and then with one. Nor does it prefetch, which would slow it.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Lanes
from vlad.ir.folding import MINUS_ZERO, is_power_of_two
from vlad.ir.heap_layout import CACHE_LINE, WORD
from vlad.ir.parallel import reductions
from vlad.ir.traversal import defined, walk
from vlad.native.abi import Word
from vlad.native.codegen.function import PREFETCH_BYTES, FunctionWriter
from vlad.native.codegen.lowerings import LOWERINGS, TYPES
from vlad.native.codegen.writer import phis
from vlad.primitives.lowering import wide

if TYPE_CHECKING:
    from vlad.native.codegen.module import ModuleWriter

_PRODUCTS = ops.having(ops.Trait.PRODUCT)
_ALL = "splat (i1 true)"
_MOST_FOR_AN_ACCESS = 8  # operations


class LaneWriter(FunctionWriter):
    def __init__(self, module: ModuleWriter, function: ir.Function) -> None:
        super().__init__(module, function)
        assert isinstance(function.attributes.schedule, Lanes)
        self.lanes = function.attributes.schedule
        self.width, self.varying = self.lanes.width, self.lanes.varying
        self.reals, self.ints, self.truths = [wide(type, self.width) for type in ("double", "i64", "i1")]
        statements = walk(function.body.statements)
        self.definitions: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in statements if type(op) is ir.Op}
        self.mask = self.iteration_mask = ""  # the active lanes here, and those outside any branch
        self.reductions: list[ir.Op] = []
        self.streams = sum(isinstance(s, ir.Loop) for s in statements) == 1  # it has no inner loop, so it prefetches
        counts = Counter([op.name for op in self.definitions.values()])
        is_bound_by_accesses = (counts["load"] + counts["store"]) * _MOST_FOR_AN_ACCESS >= counts.total()
        self.writes_much = self.streams and counts["store"] > 1 and is_bound_by_accesses
        # For each private array, a copy in which an element is a vector, so that lanes add to it without a reduction.
        self.copies: dict[ir.Operand, str] = {}
        # That vector has half the lanes, and both halves of an amount are added to it. This saves a load and a store.
        self.half = max(self.width // 2, 1)

    # Values

    def name_for(self, operand: ir.Operand, variable: ir.Operand) -> str:
        return self.vector(operand) if variable in self.varying else self.name(operand)

    def splat(self, type: str, scalar: str) -> str:
        vector = wide(type, self.width)
        first = self.value(f"insertelement {vector} poison, {type} {scalar}, i64 0")
        return self.value(f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer")

    def steps(self, type: str, start: int = 0, count: int = 0) -> str:
        """The constant vector <start, start + 1, ...>."""
        return "<" + ", ".join([f"{type} {start + lane}" for lane in range(count or self.width)]) + ">"

    def vector(self, operand: ir.Operand) -> str:
        if operand in self.varying:
            return self.name(operand)
        if type(operand) is ir.Const:
            return "zeroinitializer" if operand is ir.UNUSED else f"splat ({TYPES[operand.type]} {self.name(operand)})"
        same = self.splat(TYPES[operand.type], self.name(operand))
        return self.value(f"add {self.ints} {same}, {self.steps('i64')}") if operand in self.lanes.linear else same

    def flag(self, test: ir.Operand, lanes: int = 0) -> str:
        if not lanes:
            return super().flag(test)
        known = self.flags.get(test) if test in self.varying else None
        return known or self.value(f"icmp ne {self.ints} {self.vector(test)}, zeroinitializer")

    def both(self, a: str, b: str) -> str:
        """`a and b`. Unlike LLVM's `and`, it is false in a lane where `a` is false and `b` is poison."""
        return self.value(f"select {self.truths} {a}, {self.truths} {b}, {self.truths} zeroinitializer")

    def sum_of_lanes(self, vector: str, width: int) -> str:
        add = f"@llvm.vector.reduce.fadd.v{width}f64"
        return self.value(f"call reassoc double {add}(double -0.0, <{width} x double> {vector})")

    # Operations

    def op(self, op: ir.Op) -> None:
        lanes, (out,) = self.lanes, op.outs
        if op.name in ("alloc", "zeros", "instantiate") and out in lanes.wide:
            size = ir.Var(ir.INT)
            super().op(ir.Op((size,), (op.args[-1], ir.constant(ir.INT, self.width)), "size_mul"))
            super().op(ir.Op(op.outs, (*op.args[:-1], size), op.name))
        elif op.name == "clone" and out in lanes.wide and op.args[0] not in lanes.wide:
            self.names[out] = self.call_runtime("array.widened", f"i64 {self.name(op.args[0])}, i64 {self.width}")
            self.check_heap()
        elif op.name == "reduce_add" and out in self.varying:
            # Only the loop's own totals are added up across the lanes. An inner loop's stay each in its lane.
            mask = self.mask if op in self.reductions else _ALL
            self.names[out] = self.multiply_add(self.vector(op.args[0]), *self.factors(op.args[1], mask), self.width)
        elif op.name == "reduce_max" and out in self.varying and op in self.reductions:
            # An inactive lane offers its maximum so far, which changes nothing.
            so_far, term = map(self.vector, op.args)
            term = self.value(f"select {self.truths} {self.mask}, {self.reals} {term}, {self.reals} {so_far}")
            self.lower(LOWERINGS[op.name], op, [so_far, term])
        else:
            super().op(op)

    def factors(self, term: ir.Operand, mask: str) -> tuple[str, str, str]:
        """Two vectors whose product is `term`, for a fused multiply-add, and the lanes in which to add that.

        Negations and powers of two are exact, so they move to one factor. A product that is zero where a factor is
        becomes a plain one, with those lanes left out of the mask.
        """
        scale, op = 1.0, self.definitions.get(term)
        while op and (op.name == "%negate" or (op.name == "d*" and is_power_of_two(op.args[1]))):
            factor = op.args[-1]
            scale *= factor.value if op.name == "d*" and type(factor) is ir.Const else -1.0
            term, op = op.args[0], self.definitions.get(op.args[0])
        scales = self.vector(ir.constant(ir.REAL, scale))
        if op is None or op.name not in _PRODUCTS:
            return self.vector(term), scales, mask
        x, y = self.vector(op.args[0]), self.vector(op.args[-1])
        for guard in (x, y) if op.name == "%scale" else ():
            mask = self.both(mask, self.value(f"fcmp une {self.reals} {guard}, zeroinitializer"))
        return x if scale == 1 else self.value(f"fmul {self.reals} {x}, {scales}"), y, mask

    def multiply_add(self, total: str, x: str, y: str, mask: str, width: int) -> str:
        """total + x y in the lanes of the mask, and total in the others."""
        reals = wide("double", width)
        more = self.value(f"call {reals} @llvm.fmuladd.v{width}f64({reals} {x}, {reals} {y}, {reals} {total})")
        return self.value(f"select <{width} x i1> {mask}, {reals} {more}, {reals} {total}")

    def field(self, box: ir.Box, operand: ir.Operand) -> tuple[str, int]:
        """In a wide record, all the fields of one type are vectors."""
        if box.outs[0] in {ir.REAL: self.lanes.wide, ir.INT: self.lanes.wide_ints, ir.REF: set()}[operand.type]:
            return f"{wide(TYPES[operand.type], self.width)} {self.vector(operand)}", self.width
        return super().field(box, operand)

    # Arrays

    def access(self, op: ir.Op) -> None:
        """In a wide array, lane k has element i at i × width + k."""
        lanes, (array, index) = self.lanes, op.args[:2]
        is_wide, outer = array in lanes.wide, array in self.function.parameters
        if lanes.uniform(index) and not is_wide:
            if op.name == "store_add" and outer:
                self.add_to_one_element(op)
            else:
                super().access(op)
        elif lanes.uniform(index):
            address = self.address(self.name(array), self.value(f"mul i64 {self.name(index)}, {self.width}"))
            # Each lane has its own place, so only a store inside a branch needs the mask.
            self.contiguous(op, address, "" if op.name == "load" or self.mask == self.iteration_mask else self.mask)
        elif index in lanes.linear and not is_wide:
            address = self.address(self.name(array), self.name(index))
            for line in range(0, self.width * WORD, CACHE_LINE) if self.streams and not self.writes_much else ():
                self.prefetch(address, 2 * PREFETCH_BYTES + line)
            self.contiguous(op, address, self.mask)
        else:
            indices = self.vector(index)
            if is_wide:
                starts = self.value(f"mul {self.ints} {indices}, splat (i64 {self.width})")
                indices = self.value(f"add {self.ints} {starts}, {self.steps('i64')}")
            self.gather_or_scatter(op, indices)

    def contiguous(self, op: ir.Op, address: str, mask: str) -> None:
        """An access to elements that lie side by side. With no mask, it is to those of all lanes."""
        reals, kind = self.reals, f"v{self.width}f64.p0"
        if op.name != "store":
            arguments = f"ptr align 8 {address}, {self.truths} {mask}, {reals} zeroinitializer"
            masked = f"call {reals} @llvm.masked.load.{kind}({arguments})"
            found = self.value(masked if mask else f"load {reals}, ptr {address}, align 8")
            self.names[op.outs[0]] = found
        if op.name != "load":
            if op.name == "store":
                new = self.vector(op.args[3])
            else:
                new = self.multiply_add(found, *self.factors(op.args[3], _ALL), self.width)
            masked = f"call void @llvm.masked.store.{kind}({reals} {new}, ptr align 8 {address}, {self.truths} {mask})"
            # Unless it is volatile, LLVM folds a `select` into it to make a masked store, which stalls the next load.
            self.add(masked if mask else f"store volatile {reals} {new}, ptr {address}, align 8")

    def gather_or_scatter(self, op: ir.Op, indices: str) -> None:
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
        """Two lanes may add to one element, and a scatter would lose one of the amounts."""
        elements, bits = self.address(array, "0"), self.value(f"bitcast {self.truths} {self.mask} to i{self.width}")
        active, scatter = self.value(f"zext i{self.width} {bits} to i64"), self.linker.routine("array.scatter")
        self.add(f"store {self.ints} {indices}, ptr %lane.indices")
        self.add(f"store {self.reals} {amounts}, ptr %lane.amounts")
        self.add(f"call void @{scatter}(ptr {elements}, ptr %lane.indices, ptr %lane.amounts, i64 {active})")

    def add_to_one_element(self, op: ir.Op) -> None:
        """All lanes add to the same element of an array from outside the loop."""
        array, index = op.args[:2]
        factors, half = self.factors(op.args[3], self.mask), self.half
        if array not in self.copies:
            amount = self.sum_of_lanes(self.multiply_add(self.vector(MINUS_ZERO), *factors, self.width), self.width)
            self.add_to(array, self.address(self.name(array), self.name(index)), amount)
            return
        address = self.address(self.copies[array], self.value(f"mul i64 {self.name(index)}, {half}"))
        total = self.value(f"load <{half} x double>, ptr {address}, align 8")
        for start in range(0, self.width, half):
            picked = f"<{half} x i32> {self.steps('i32', start, half)}"
            x, y, mask = [
                self.value(f"shufflevector {type} {whole}, {type} poison, {picked}")
                for type, whole in zip((self.reals, self.reals, self.truths), factors, strict=True)
            ]
            total = self.multiply_add(total, x, y, mask, half)
        self.prefetch(address, PREFETCH_BYTES)
        self.add(f"store volatile <{half} x double> {total}, ptr {address}, align 8")

    # Control

    def branch(self, branch: ir.If) -> None:
        """If the test varies, both arms run, each under its own mask, and each lane then selects its own results."""
        if self.lanes.uniform(*branch.args):
            super().branch(branch)
            return
        outer_mask, taken = self.mask, self.flag(branch.args[0], self.width)
        others = self.value(f"xor {self.truths} {taken}, {_ALL}")
        yeses = self.masked_arm(branch.yes, branch.outs, self.both(outer_mask, taken))
        noes = self.masked_arm(branch.no, branch.outs, self.both(outer_mask, others))
        self.mask, self.heap_checked = outer_mask, False
        for out, type, yes, no in zip(branch.outs, map(self.type_of, branch.outs), yeses, noes, strict=True):
            self.names[out] = self.value(f"select {self.truths} {taken}, {type} {yes}, {type} {no}")

    def masked_arm(self, arm: ir.Block, outs: tuple[ir.Var, ...], mask: str) -> list[str]:
        """Its results. It is skipped if no lane is active, since it may fail, or load at a uniform index."""
        self.mask = mask
        if not arm.statements and arm.results is not None:
            return [self.vector(result) for result in arm.results]
        label, zeros = self.unique("lanes"), ["zeroinitializer"] * len(outs)
        incoming = {self.label: zeros}
        any_active = self.value(f"call i1 @llvm.vector.reduce.or.v{self.width}i1({self.truths} {mask})")
        self.add(f"br i1 {any_active}, label %{label}, label %{label}.end")
        self.start(label)
        if (results := self.block(arm)) is not None:
            incoming[self.label] = [self.vector(result) for result in results]
            self.add(f"br label %{label}.end")
        self.start(f"{label}.end")
        return zeros if results is None else [*map(self.value, phis(map(self.type_of, outs), incoming))]

    def loop(self, loop: ir.Loop) -> None:
        """The outermost parallel loop is the one in lanes. All lanes go through an inner loop together."""
        if self.mask or type(loop) is ir.While:
            super().loop(loop)
            return
        self.add(f"%lane.indices = alloca {self.ints}")
        self.add(f"%lane.amounts = alloca {self.reals}")
        mark, sizes = self.load(Word.TOP), {}
        for array in self.lanes.private:
            sizes[array] = self.call_runtime("array.size", f"i64 {self.name(array)}")
            words = self.value(f"mul i64 {sizes[array]}, {self.half}")
            self.copies[array] = self.call_runtime("array.zeros", f"i64 {words}")
            self.check_heap()
        totals = self.iterations(loop)
        for array, size in sizes.items():
            self.add_copy_back(array, size)
        self.store(Word.TOP, mark)
        for out, start, total, op in zip(loop.outs[1:], loop.starts[1:], totals, self.reductions, strict=True):
            if op.name == "reduce_max":
                reduced = f"call double @llvm.vector.reduce.fmaximum.v{self.width}f64({self.reals} {total})"
            else:
                added = self.sum_of_lanes(total, self.width)
                reduced = f"fadd{self.module.fast_math(out)} double {self.name(start)}, {added}"
            self.names[out] = self.value(reduced)

    def iterations(self, loop: ir.Parallel) -> list[str]:
        """The loop itself. It gives a vector for each total, in which each lane has reduced its own terms."""
        self.reductions = reductions(loop) or []
        starts = [
            self.vector(start if op.name == "reduce_max" else MINUS_ZERO)
            for op, start in zip(self.reductions, loop.starts[1:], strict=True)
        ]
        starts = [self.name(loop.starts[0]), *starts]
        if self.writes_much:
            starts = self.in_steps(loop, starts, masked=False)
            for variable in defined(walk([loop])):
                self.names[variable] = self.unique("%again")
                self.flags.pop(variable, None)
        return self.in_steps(loop, starts, masked=True)[1:]

    def in_steps(self, loop: ir.Parallel, starts: list[str], masked: bool) -> list[str]:
        """It gives the index and the totals. Without a mask, it stops before a step that would need one."""
        (index, *totals), end, mark = map(self.name, loop.outs), self.name(loop.count), self.load(Word.TOP)

        def header() -> str:
            last = index if masked else self.value(f"add nuw i64 {index}, {self.width - 1}")
            return self.value(f"icmp ult i64 {last}, {end}")

        def active() -> str:
            left = self.value(f"sub i64 {end}, {index}")
            count = self.value(f"call i64 @llvm.umin.i64(i64 {left}, i64 {self.width})")
            counts = self.splat("i32", self.value(f"trunc i64 {count} to i32"))
            return self.value(f"icmp ult <{self.width} x i32> {self.steps('i32')}, {counts}")

        def body() -> list[str]:
            self.mask = self.iteration_mask = active() if masked else _ALL
            results = self.block(loop.body) or ()
            if self.regions.allocates(loop):
                self.store(Word.TOP, mark)
            self.poll_in(loop)
            return [self.value(f"add nuw i64 {index}, {self.width}"), *map(self.name, results[1:])]

        self.write_loop({index: "i64"} | dict.fromkeys(totals, self.reals), starts, header, body)
        return [index, *totals]

    def add_copy_back(self, array: ir.Operand, size: str) -> None:
        """Add up the lanes of each element of a private array's copy, into the array."""
        index = self.unique("%index")

        def body() -> list[str]:
            address = self.address(self.copies[array], self.value(f"mul i64 {index}, {self.half}"))
            copies = self.value(f"load <{self.half} x double>, ptr {address}, align 8")
            self.add_to(array, self.address(self.name(array), index), self.sum_of_lanes(copies, self.half))
            return [self.value(f"add nuw i64 {index}, 1")]

        self.write_loop({index: "i64"}, ["0"], lambda: self.value(f"icmp ult i64 {index}, {size}"), body)
