"""The lines, names and ways out of one function of LLVM text."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from vlad.ir import nodes as ir
from vlad.native.abi import Fault, Word
from vlad.native.codegen.lowerings import TYPES

RARELY = ", !prof !0"
# `kernels` has put the loops that are worth it in lanes. LLVM would triple the code of the others.
LEFT_AS_IT_IS = ", !llvm.loop !1"
METADATA = """!0 = !{!"branch_weights", i32 1, i32 100000}
!1 = distinct !{!1, !{!"llvm.loop.isvectorized", i32 1}, !{!"llvm.loop.unroll.runtime.disable"}}"""

_LONGEST_PLAIN_BLOCK = 100
_LONGEST_TUNED_BLOCK = 2000


def result_type(function: ir.Function) -> str:
    return "{" + ", ".join(["i1", *[TYPES[type] for type in function.result_types or ()]]) + "}"


class Text:
    def __init__(self, function: ir.Function, traces: dict[ir.Trace, int]) -> None:
        self.function = function
        self.traces = traces
        self.lines: list[str] = []
        self.names: dict[ir.Operand, str] = {ir.UNUSED: "undef"}
        self.flags: dict[ir.Operand, str] = {}  # a truth value's i1
        self.count = 0
        self.label, self.block_start = "start", 0
        self.unwinding: list[str] = []
        self.faults: set[Fault] = set()
        self.words: set[Word] = set()
        self.heap_checked = False

    def add(self, line: str) -> None:
        self.lines.append("  " + line)

    def cut_if_long(self) -> None:
        """Instruction selection and scheduling take time quadratic in a basic block."""
        if len(self.lines) - self.block_start > (
            _LONGEST_TUNED_BLOCK if self.function.attributes.hot else _LONGEST_PLAIN_BLOCK
        ):
            label = self.unique("more")
            self.add(f"br label %{label}")
            self.start(label)

    def unique(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def value(self, expression: str) -> str:
        name = self.unique("%t")
        self.add(f"{name} = {expression}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label, self.block_start = label, len(self.lines)

    def name(self, operand: ir.Operand) -> str:
        name = self.names.get(operand)
        if name is None:
            if type(operand) is not ir.Const:
                name = self.unique("%v")
            else:
                name = "0x" + struct.pack(">d", operand.value).hex() if operand.type == ir.REAL else str(operand.value)
            self.names[operand] = name
        return name

    def type_of(self, operand: ir.Operand) -> str:
        return TYPES[operand.type]

    def name_for(self, operand: ir.Operand, variable: ir.Operand) -> str:
        """The operand, as a value of the variable's type."""
        return self.name(operand)

    def typed(self, operands: Iterable[ir.Operand]) -> list[str]:
        return [f"{self.type_of(operand)} {self.name(operand)}" for operand in operands]

    def flag(self, test: ir.Operand) -> str:
        return self.flags.get(test) or self.value(f"icmp ne i64 {self.name(test)}, 0")

    def word(self, word: Word) -> str:
        self.words.add(word)
        return f"%{word.name}"

    def load(self, word: Word) -> str:
        return self.value(f"load i64, ptr {self.word(word)}")

    def slot(self, base: str, index: int) -> str:
        return self.value(f"getelementptr inbounds i64, ptr {base}, i64 {index}")

    # Failure

    def leave_if(self, flag: str, target: str) -> None:
        onward = self.unique("on")
        self.add(f"br i1 {flag}, label %{target}, label %{onward}{RARELY}")
        self.start(onward)

    def fault_if(self, flag: str, fault: Fault) -> None:
        self.faults.add(fault)
        self.leave_if(flag, f"fault.{fault.name}")

    def will_unwind(self, trace: ir.Trace) -> None:
        self.unwinding.append(f"[{self.traces.setdefault(trace, len(self.traces))}, %{self.label}]")

    def poll(self) -> None:
        pressed = self.value(f"load atomic i64, ptr {self.word(Word.INTERRUPTED)} monotonic, align 8")
        self.fault_if(self.value(f"icmp ne i64 {pressed}, 0"), Fault.INTERRUPT)

    def check_depth(self) -> None:
        stack = self.value(f"ptrtoint ptr {self.value('call ptr @llvm.stacksave.p0()')} to i64")
        low = self.value(f"icmp ult i64 {stack}, {self.load(Word.STACK_LIMIT)}")
        self.fault_if(self.value(f"or i1 {low}, {self.value('icmp slt i64 %depth, 0')}"), Fault.DEPTH)
        self.poll()

    def check_heap(self) -> None:
        """The heap has room past its limit for all that straight code can allocate, so one check serves that."""
        self.fault_if(self.value(f"icmp ugt i64 {self.load(Word.TOP)}, {self.load(Word.HEAP_LIMIT)}"), Fault.MEMORY)
        self.heap_checked = True

    def failure_blocks(self) -> None:
        for fault in sorted(self.faults):
            self.start(f"fault.{fault.name}")
            self.add(f"store i64 {fault.value}, ptr {self.word(Word.FAULT)}")
            self.add("br label %unwind")
            self.unwinding.append(f"[0, %{self.label}]")
        if self.unwinding:
            returned = result_type(self.function)
            self.start("unwind")
            self.add(f"%trace = phi i64 {', '.join(self.unwinding)}")
            self.add("call void @vlad.backtrace.push(ptr %context, i64 %trace)")
            self.add(f"%failure = insertvalue {returned} undef, i1 true, 0")
            self.add(f"ret {returned} %failure")
