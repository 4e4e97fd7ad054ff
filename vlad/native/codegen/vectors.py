"""The values and the arithmetic of SIMD code. `simd` has the whole picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Lanes
from vlad.ir.folding import is_power_of_two
from vlad.ir.traversal import walk
from vlad.native.codegen.function import FunctionWriter
from vlad.native.codegen.lowerings import LOWERINGS, THROUGH_REALS, TYPES
from vlad.primitives.lowering import wide

if TYPE_CHECKING:
    from vlad.native.codegen.module import ModuleWriter

_PRODUCTS = ops.having(ops.Trait.PRODUCT)
# The mask in which every lane is active.
ALL = "splat (i1 true)"


class VectorWriter(FunctionWriter):
    """A linear or strided int is kept as two scalars: its value in the first lane, and its stride."""

    def __init__(self, module: ModuleWriter, function: ir.Function) -> None:
        super().__init__(module, function)
        assert isinstance(function.attributes.schedule, Lanes)
        self.take_up(function.attributes.schedule, function.body.statements)

    def take_up(self, lanes: Lanes, statements: Sequence[ir.Statement]) -> None:
        self.lanes, self.varying = lanes, lanes.varying
        self.register = min(self.module.target.register_width, lanes.width)
        self.use_width(lanes.width)
        self.definitions: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in walk(statements) if type(op) is ir.Op}
        self.strides: dict[ir.Operand, str] = dict.fromkeys(lanes.linear, "1")
        self.mask = self.iteration_mask = ALL  # the active lanes here, and those outside any branch
        self.reductions: list[ir.Op] = []

    def use_width(self, width: int) -> None:
        self.width = width
        self.reals, self.ints, self.truths = [wide(type, width) for type in ("double", "i64", "i1")]

    def name_for(self, operand: ir.Operand, variable: ir.Operand) -> str:
        return self.vector(operand) if variable in self.varying else self.name(operand)

    def splat(self, type: str, scalar: str) -> str:
        vector = wide(type, self.width)
        first = self.value(f"insertelement {vector} poison, {type} {scalar}, i64 0")
        return self.value(f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer")

    def steps(self, type: str) -> str:
        """The constant vector <0, 1, ...>."""
        return "<" + ", ".join([f"{type} {lane}{'.0' * (type == 'double')}" for lane in range(self.width)]) + ">"

    def shuffled(self, first: str, second: str, width: int, picked: list[int], type: str = "double") -> str:
        """The `picked` lanes of two vectors, which have `width` each and are laid end to end."""
        vector, picks = wide(type, width), ", ".join([f"i32 {lane}" for lane in picked])
        return self.value(f"shufflevector {vector} {first}, {vector} {second}, <{len(picked)} x i32> <{picks}>")

    def parts(self, vector: str, width: int, type: str = "double") -> list[str]:
        """The vector, cut into some of this width."""
        starts = range(0, self.width, width)
        return [self.shuffled(vector, "poison", self.width, [*range(at, at + width)], type) for at in starts]

    def vector(self, operand: ir.Operand) -> str:
        if operand in self.varying:
            return self.name(operand)
        if type(operand) is ir.Const:
            return "zeroinitializer" if operand is ir.UNUSED else f"splat ({TYPES[operand.type]} {self.name(operand)})"
        same = self.splat(TYPES[operand.type], self.name(operand))
        if self.lanes.uniform(operand):
            return same
        offsets = self.value(f"mul {self.ints} {self.splat('i64', self.strides[operand])}, {self.steps('i64')}")
        return self.value(f"add {self.ints} {same}, {offsets}")

    def in_lane(self, operand: ir.Operand, lane: int) -> str:
        if operand in self.varying:
            return self.value(f"extractelement {self.type_of(operand)} {self.name(operand)}, i64 {lane}")
        return self.value(f"add i64 {self.name(operand)}, {self.value(f'mul i64 {self.strides[operand]}, {lane}')}")

    def flag(self, test: ir.Operand, lanes: int = 0) -> str:
        if not lanes:
            return super().flag(test)
        known = self.flags.get(test) if test in self.varying else None
        return known or self.value(f"icmp ne {self.ints} {self.vector(test)}, zeroinitializer")

    def both(self, a: str, b: str) -> str:
        """`a and b`. Unlike LLVM's `and`, it is false in a lane where `a` is false and `b` is poison."""
        if a == ALL:
            return b
        return self.value(f"select {self.truths} {a}, {self.truths} {b}, {self.truths} zeroinitializer")

    def chosen(self, mask: str, type: str, yes: str, no: str) -> str:
        return yes if mask == ALL else self.value(f"select {self.truths} {mask}, {type} {yes}, {type} {no}")

    def any_of(self, mask: str) -> str:
        return self.value(f"call i1 @llvm.vector.reduce.or.v{self.width}i1({self.truths} {mask})")

    def sum_of_lanes(self, vector: str, width: int) -> str:
        add = f"@llvm.vector.reduce.fadd.v{width}f64"
        return self.value(f"call reassoc double {add}(double -0.0, <{width} x double> {vector})")

    def op(self, op: ir.Op) -> None:
        lanes, (out,) = self.lanes, op.outs
        if op.name in ("alloc", "zeros", "instantiate") and out in lanes.wide:
            size = ir.Var(ir.INT)
            super().op(ir.Op((size,), (op.args[-1], ir.constant(ir.INT, self.width)), "size_mul"))
            super().op(ir.Op(op.outs, (*op.args[:-1], size), op.name))
        elif op.name == "clone" and out in lanes.wide and op.args[0] not in lanes.wide:
            self.names[out] = self.call_runtime("array.widened", f"i64 {self.name(op.args[0])}, i64 {self.width}")
            self.check_heap()
        elif op.name in ("reduce_add", "add_term") and out in self.varying:
            # Only the loop's own totals are added up across the lanes. An inner loop's stay each in its lane.
            mask = self.mask if op in self.reductions else ALL
            self.names[out] = self.multiply_add(self.vector(op.args[0]), *self.factors(op.args[1], mask), self.width)
        elif op.name == "reduce_max" and out in self.varying and op in self.reductions:
            # An inactive lane offers its maximum so far, which changes nothing.
            so_far, term = map(self.vector, op.args)
            self.lower(LOWERINGS[op.name], op, [so_far, self.chosen(self.mask, self.reals, term, so_far)])
        elif op.name in ("d+", "d-") and out in self.varying and (fused := self.contracted(op)):
            self.names[out] = fused
        elif op.name in ("to_real", "signed_to_real") and op.args[0] in lanes.linear:
            # Before AVX-512, x86 converts 64-bit ints one at a time.
            first = self.splat("double", self.value(f"sitofp i64 {self.name(op.args[0])} to double"))
            self.names[out] = self.value(f"fadd {self.reals} {first}, {self.steps('double')}")
        elif op.name in THROUGH_REALS and out in self.varying and not self.module.target.has_masks:
            self.lower(THROUGH_REALS[op.name], op, [self.vector(op.args[0])])
        else:
            super().op(op)
            if out in lanes.strided:
                self.strides[out] = self.stride_of(op)

    def contracted(self, op: ir.Op) -> str | None:
        """A sum or difference in a derivative as a multiply-add, if nothing else needs one of its products."""
        for place in 1, 0:
            term, other = op.args[place], op.args[1 - place]
            if (product := self.definitions.get(term)) and product.name == "d*" and self.uses[term] == 1:
                x, y, total = map(self.vector, (*product.args, other))
                if op.name == "d-" and place:
                    x = self.value(f"fneg {self.reals} {x}")
                elif op.name == "d-":
                    total = self.value(f"fneg {self.reals} {total}")
                return self.multiply_add(total, x, y, ALL, self.width)
        return None

    def stride_of(self, op: ir.Op) -> str:
        """By the rules for the derivative of a sum and of a product."""
        first, second, *item = [self.strides.get(arg, "0") for arg in op.args]
        if op.name in ("iadd", "isub") and {first, second} <= {"0", "1", "-1"}:
            return str(int(first) + int(second) if op.name == "iadd" else int(first) - int(second))
        if op.name == "index" and first == "0":
            return item[0]
        if op.name in ("iadd", "isub"):
            return self.value(f"{op.name[1:]} i64 {first}, {second}")
        stride, factor = (second, op.args[0]) if first == "0" else (first, op.args[1])
        product = self.value(f"mul i64 {stride}, {self.name(factor)}")
        return self.value(f"add i64 {product}, {item[0]}") if item else product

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
        # A uniform factor is the cheaper one to scale.
        early, late = sorted((op.args[0], op.args[-1]), key=self.varying.__contains__)
        x, y = self.vector(early), self.vector(late)
        for guard in (x, y) if op.name == "%scale" else ():
            mask = self.both(mask, self.value(f"fcmp une {self.reals} {guard}, zeroinitializer"))
        return x if scale == 1 else self.value(f"fmul {self.reals} {x}, {scales}"), y, mask

    def multiply_add(self, total: str, x: str, y: str, mask: str, width: int) -> str:
        """total + x y in the lanes of the mask, and total in the others."""
        reals = wide("double", width)
        more = self.value(f"call {reals} @llvm.fmuladd.v{width}f64({reals} {x}, {reals} {y}, {reals} {total})")
        return more if mask == ALL else self.value(f"select <{width} x i1> {mask}, {reals} {more}, {reals} {total}")

    def field(self, box: ir.Box, operand: ir.Operand) -> tuple[str, int]:
        """In a wide box, all the fields of one type are vectors."""
        if box.outs[0] in {ir.REAL: self.lanes.wide, ir.INT: self.lanes.wide_ints, ir.REF: set()}[operand.type]:
            return f"{wide(TYPES[operand.type], self.width)} {self.vector(operand)}", self.width
        return super().field(box, operand)
