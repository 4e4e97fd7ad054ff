"""How SIMD code reads and writes the elements of arrays. `simd` has the whole picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir.analysis.overlaps import Overlap
from vlad.ir.folding import MINUS_ZERO
from vlad.native.codegen.vectors import ALL, VectorWriter

if TYPE_CHECKING:
    from vlad.native.codegen.module import ModuleWriter

_NOTHING = "splat (double -0.0)"


class AccessWriter(VectorWriter):
    """The function has a `%scratch` vector on its stack, for the accesses of inactive lanes."""

    def __init__(self, module: ModuleWriter, function: ir.Function) -> None:
        super().__init__(module, function)
        self.allocas.append(f"%scratch = alloca {self.reals}")
        self.sums: dict[ir.Op, str] = {}  # the stack slot of each promoted addition
        # The additions that are being merged: the group of each, and the stack slot of what that carries over.
        self.merging: dict[ir.Op, tuple[Overlap, str]] = {}
        # False in a remainder. Elsewhere it pays to test a mask, since a masked store takes AMD's processors long.
        self.is_often_whole = True

    def access(self, op: ir.Op) -> None:
        """In a wide array, lane k has element i at i × width + k."""
        lanes, (array, index) = self.lanes, op.args[:2]
        is_wide, outer = array in lanes.wide, array in self.function.parameters
        if op in self.merging:
            self.merged(op, *self.merging[op])
        elif lanes.uniform(index) and not is_wide:
            if op.name == "store_add" and outer:
                self.add_to_one_element(op)
            else:
                super().access(op)
        elif lanes.uniform(index):
            address = self.address(self.name(array), self.value(f"mul i64 {self.name(index)}, {self.width}"))
            self.in_own_places(op, address)
        elif index in lanes.linear and not is_wide:
            self.contiguous(op, self.address(self.name(array), self.name(index)), self.mask)
        elif self.strides.get(index) == "-1" and not is_wide and self.mask == ALL:
            self.backwards(op)
        elif self.module.target.has_masks and op.name != "store_add":
            self.gather_or_scatter(op)
        else:
            self.lane_by_lane(op)

    def in_own_places(self, op: ir.Op, address: str) -> None:
        """No other thread sees a wide array, so an inactive lane can write back what it had."""
        mask = ALL if self.mask == self.iteration_mask else self.mask
        old = self.names[op.outs[0]] = self.value(f"load {self.reals}, ptr {address}, align 8")
        if op.name == "store":
            self.store_whole(self.chosen(mask, self.reals, self.vector(op.args[3]), old), address)
        elif op.name == "store_add":
            self.store_whole(self.multiply_add(old, *self.factors(op.args[3], mask), self.width), address)

    def store_whole(self, vector: str, address: str, width: int = 0) -> None:
        # Unless it is volatile, LLVM folds a `select` into it to make a masked store, which stalls the next load.
        self.add(f"store volatile <{width or self.width} x double> {vector}, ptr {address}, align 8")

    def contiguous(self, op: ir.Op, address: str, mask: str) -> None:
        """An access to elements that lie side by side."""
        reals, kind = self.reals, f"v{self.width}f64.p0"
        if op.name != "store":
            arguments = f"ptr align 8 {address}, {self.truths} {mask}, {reals} zeroinitializer"
            masked = f"call {reals} @llvm.masked.load.{kind}({arguments})"
            found = self.value(f"load {reals}, ptr {address}, align 8" if mask == ALL else masked)
            self.names[op.outs[0]] = found
        if op.name == "load":
            return
        if op.name == "store":
            new = self.vector(op.args[3])
        else:
            new = self.multiply_add(found, *self.factors(op.args[3], ALL), self.width)
        if mask == ALL:
            self.store_whole(new, address)
            return
        label = self.unique("store")
        if is_tested := self.is_often_whole and not self.module.target.has_masks:
            is_whole = self.value(f"call i1 @llvm.vector.reduce.and.v{self.width}i1({self.truths} {mask})")
            self.add(f"br i1 {is_whole}, label %{label}.whole, label %{label}.masked")
            self.start(f"{label}.whole")
            self.store_whole(new, address)
            self.add(f"br label %{label}.end")
            self.start(f"{label}.masked")
        self.add(f"call void @llvm.masked.store.{kind}({reals} {new}, ptr align 8 {address}, {self.truths} {mask})")
        if is_tested:
            self.add(f"br label %{label}.end")
            self.start(f"{label}.end")

    def backwards(self, op: ir.Op) -> None:
        """An access to elements that lie side by side, from the last lane's to the first one's."""
        last = self.value(f"sub i64 {self.name(op.args[1])}, {self.width - 1}")
        address, order = self.address(self.name(op.args[0]), last), [*reversed(range(self.width))]
        if op.name == "load":
            found = self.value(f"load {self.reals}, ptr {address}, align 8")
            self.names[op.outs[0]] = self.shuffled(found, "poison", self.width, order)
            return
        new = self.shuffled(self.vector(op.args[3]), "poison", self.width, order)
        if op.name == "store":
            self.store_whole(new, address)
        else:
            self.add_first(new, address, self.width)

    def places(self, op: ir.Op) -> str:
        """The vector of each lane's address."""
        array, indices = op.args[0], self.vector(op.args[1])
        if array in self.lanes.wide:
            starts = self.value(f"mul {self.ints} {indices}, splat (i64 {self.width})")
            indices = self.value(f"add {self.ints} {starts}, {self.steps('i64')}")
        return self.address(self.name(array), indices, self.ints)

    def gather_or_scatter(self, op: ir.Op) -> None:
        kind = f"v{self.width}f64.v{self.width}p0"
        places = f"<{self.width} x ptr> align 8 {self.places(op)}, {self.truths} {self.mask}"
        if op.name == "store":
            self.add(f"call void @llvm.masked.scatter.{kind}({self.reals} {self.vector(op.args[3])}, {places})")
        else:
            gather = f"@llvm.masked.gather.{kind}({places}, {self.reals} zeroinitializer)"
            self.names[op.outs[0]] = self.value(f"call {self.reals} {gather}")

    def lane_by_lane(self, op: ir.Op) -> None:
        """With no branch. The lanes go in order, since two may add to one element."""
        if op.name == "load":
            vector = "poison"
            for lane, address in enumerate(self.addresses(op)):
                element = self.value(f"load double, ptr {address}")
                vector = self.value(f"insertelement {self.reals} {vector}, double {element}, i64 {lane}")
            self.names[op.outs[0]] = vector
            return
        vector = self.vector(op.args[3])
        for lane, address in enumerate(self.addresses(op)):
            element = self.value(f"extractelement {self.reals} {vector}, i64 {lane}")
            if op.name == "store":
                self.add(f"store double {element}, ptr {address}")
            else:
                self.add_to(op.args[0], address, element)

    def addresses(self, op: ir.Op) -> list[str]:
        (array, index), lanes = op.args[:2], range(self.width)
        if self.mask == ALL and index in self.lanes.strided and array not in self.lanes.wide:
            first = self.address(self.name(array), self.name(index))
            offsets = [self.value(f"mul i64 {self.strides[index]}, {lane}") for lane in lanes]
            return [self.value(f"getelementptr double, ptr {first}, i64 {offset}") for offset in offsets]
        pointers = f"<{self.width} x ptr>"
        places = self.chosen(self.mask, pointers, self.places(op), self.splat("ptr", "%scratch"))
        return [self.value(f"extractelement {pointers} {places}, i64 {lane}") for lane in lanes]

    def add_to_one_element(self, op: ir.Op) -> None:
        """All lanes add to the same element of an array from outside the loop."""
        array, index = op.args[:2]
        (x, y, mask), register = self.factors(op.args[3], self.mask), self.register
        if slot := self.sums.get(op):
            address = slot
            self.add(f"store ptr {self.address(self.name(array), self.name(index))}, ptr {slot}.place")
        elif array in self.lanes.copies:
            place = self.value(f"mul i64 {self.name(index)}, {register}")
            address = self.address(self.name(self.lanes.copies[array]), place)
        else:
            amount = self.sum_of_lanes(self.multiply_add(self.vector(MINUS_ZERO), x, y, mask, self.width), self.width)
            self.add_to(array, self.address(self.name(array), self.name(index)), amount)
            return
        total = self.value(f"load <{register} x double>, ptr {address}, align 8")
        masks = [ALL] * (self.width // register) if mask == ALL else self.parts(mask, register, "i1")
        for factors in zip(self.parts(x, register), self.parts(y, register), masks, strict=True):
            total = self.multiply_add(total, *factors, register)
        self.store_whole(total, address, register)

    def begin_sums(self) -> None:
        """Each has a register on the stack, and the address of its element once some iteration has added to it."""
        for op in self.lanes.promoted:
            slot = self.sums[op] = self.unique("%sum")
            self.allocas += f"{slot} = alloca <{self.register} x double>", f"{slot}.place = alloca ptr"
            self.add(f"store <{self.register} x double> {_NOTHING}, ptr {slot}")
            self.add(f"store ptr %scratch, ptr {slot}.place")

    def end_sums(self) -> None:
        for op, slot in self.sums.items():
            total = self.sum_of_lanes(self.value(f"load <{self.register} x double>, ptr {slot}"), self.register)
            self.add_to(op.args[0], self.value(f"load ptr, ptr {slot}.place"), total)

    # Overlapping additions: see `ir.analysis.overlaps`

    def begin_merging(self, overlaps: list[Overlap]) -> None:
        for overlap in overlaps:
            if slot := self.unique("%carry") if overlap.is_steady else "":
                self.allocas += f"{slot} = alloca {self.reals}", f"{slot}.place = alloca ptr"
                self.add(f"store {self.reals} {_NOTHING}, ptr {slot}")
                self.add(f"store ptr %scratch, ptr {slot}.place")
            self.merging |= dict.fromkeys(overlap.offsets, (overlap, slot))

    def merged(self, op: ir.Op, overlap: Overlap, slot: str) -> None:
        """The last of a group adds for all. Each amount is shifted by its offset, and so has an excess at the end."""
        offsets, width, reals = overlap.offsets, self.width, self.reals
        if op is not next(reversed(offsets)):
            return
        # Only the registers that can hold some excess are computed.
        held = -(-max(offsets.values()) // self.register) * self.register
        total = self.value(f"load {reals}, ptr {slot}") if slot else _NOTHING
        total = self.shuffled(total, _NOTHING, width, [lane if lane < held else width for lane in range(width)])
        excess = _NOTHING
        for each, offset in offsets.items():
            amounts, shifted = self.vector(each.args[3]), [*range(width - offset, 2 * width - offset)]
            total = self.value(f"fadd {reals} {total}, {self.shuffled(_NOTHING, amounts, width, shifted)}")
            excess = self.value(f"fadd {reals} {excess}, {self.shuffled(amounts, _NOTHING, width, shifted)}")
        address = self.address(self.name(op.args[0]), self.name(min(offsets, key=offsets.__getitem__).args[1]))
        self.add_first(total, address, width)
        beyond = self.value(f"getelementptr double, ptr {address}, i64 {width}")
        if slot:
            self.add(f"store {reals} {excess}, ptr {slot}")
            self.add(f"store ptr {beyond}, ptr {slot}.place")
        else:
            self.add_first(excess, beyond, max(offsets.values()))

    def add_first(self, vector: str, address: str, count: int) -> None:
        """Add the vector's first few lanes to as many elements."""
        part, old = self.shuffled(vector, "poison", self.width, [*range(count)]), f"load <{count} x double>"
        total = self.value(f"fadd <{count} x double> {self.value(f'{old}, ptr {address}, align 8')}, {part}")
        self.store_whole(total, address, count)

    def end_merging(self) -> None:
        """Add what the last iteration carried over."""
        for slot, overlap in {slot: overlap for overlap, slot in self.merging.values() if slot}.items():
            excess, address = self.value(f"load {self.reals}, ptr {slot}"), self.value(f"load ptr, ptr {slot}.place")
            self.add_first(excess, address, max(overlap.offsets.values()))
        self.merging = {}
