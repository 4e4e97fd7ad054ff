"""The instructions of one LLVM function as they are written: its lines, names, basic blocks and ways to fail."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from vlad.ir import nodes as ir
from vlad.native.abi import Trap, Word
from vlad.native.codegen.link_runtime import Linker
from vlad.native.codegen.lowerings import TYPES
from vlad.primitives.lowering import wide

RARELY = ", !prof !0"
# The pass `schedule` has put the loops that are worth it in lanes. LLVM would triple the code of the others.
NOT_VECTORISED = ", !llvm.loop !1"

_LONGEST_PLAIN_BLOCK = 100
_LONGEST_HOT_BLOCK = 2000


def result_type(function: ir.Function) -> str:
    return "{" + ", ".join(["i1", *[TYPES[type] for type in function.result_types or ()]]) + "}"


def phis(types: Iterable[str], incoming: Mapping[str, Sequence[str]]) -> list[str]:
    """A `phi` for each type. `incoming` has the values that come from each label."""
    return [
        f"phi {type} " + ", ".join([f"[{values[index]}, %{label}]" for label, values in incoming.items()])
        for index, type in enumerate(types)
    ]


class InstructionWriter:
    # In SIMD code, the values that are vectors, and their number of lanes.
    varying: Set[ir.Operand] = frozenset()
    width = 0

    def __init__(self, function: ir.Function, traces: dict[ir.Trace, int], linker: Linker) -> None:
        self.function, self.traces, self.linker = function, traces, linker
        self.lines: list[str] = []
        self.names: dict[ir.Operand, str] = {ir.UNUSED: "undef"}
        self.flags: dict[ir.Operand, str] = {}  # a truth value's i1
        self.count = 0
        self.label, self.block_start = "start", 0
        self.unwinding: list[str] = []  # the blocks that may fail, each with its number in `traces`
        self.traps: set[Trap] = set()
        self.words: set[Word] = set()
        self.heap_checked = False

    def add(self, line: str) -> None:
        self.lines.append("  " + line)

    def cut_if_long(self) -> None:
        """Instruction selection and scheduling take time quadratic in a basic block."""
        longest = _LONGEST_HOT_BLOCK if self.function.attributes.hot else _LONGEST_PLAIN_BLOCK
        if len(self.lines) - self.block_start > longest:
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

    def lanes_of(self, operand: ir.Operand) -> int:
        """The width of its vector, or 0 for a scalar."""
        return self.width if operand in self.varying else 0

    def type_of(self, operand: ir.Operand) -> str:
        return wide(TYPES[operand.type], self.width) if operand in self.varying else TYPES[operand.type]

    def name_for(self, operand: ir.Operand, variable: ir.Operand) -> str:
        """The operand, as a value of the variable's type."""
        return self.name(operand)

    def typed(self, operands: Iterable[ir.Operand]) -> list[str]:
        return [f"{self.type_of(operand)} {self.name(operand)}" for operand in operands]

    def flag(self, test: ir.Operand, lanes: int = 0) -> str:
        """A truth value as an i1, or as a vector of them."""
        return self.flags.get(test) or self.value(f"icmp ne i64 {self.name(test)}, 0")

    def word(self, word: Word) -> str:
        self.words.add(word)
        return f"%{word.name}"

    def load(self, word: Word) -> str:
        return self.value(f"load i64, ptr {self.word(word)}")

    def store(self, word: Word, value: object) -> None:
        self.add(f"store i64 {value}, ptr {self.word(word)}")

    def call_runtime(self, name: str, arguments: str) -> str:
        return self.value(f"call i64 @{self.linker.routine(name)}(ptr %context, ptr %heap, {arguments})")

    def slot(self, base: str, index: int) -> str:
        return self.value(f"getelementptr inbounds i64, ptr {base}, i64 {index}")

    def write_loop(
        self,
        carried: Mapping[str, str],
        starts: Sequence[str],
        header: Callable[[], str],
        body: Callable[[], Sequence[str] | None],
        metadata: str = "",
    ) -> None:
        """`carried` has the name and type of each variable. `header` and `body` write those blocks.

        The one gives the flag to go on, and the other the variables' next values, or None if it never ends.
        """
        label, incoming = self.unique("loop"), {self.label: starts}
        self.add(f"br label %{label}")
        self.start(label)
        first_line = len(self.lines)
        self.add(f"br i1 {header()}, label %{label}.body, label %{label}.end")
        self.start(f"{label}.body")
        if (following := body()) is not None:
            self.add(f"br label %{label}{metadata}")
            incoming[self.label] = following
        self.lines[first_line:first_line] = map("  {} = {}".format, carried, phis(carried.values(), incoming))
        self.start(f"{label}.end")

    # Failure

    def leave_if(self, flag: str, target: str) -> None:
        onward = self.unique("on")
        self.add(f"br i1 {flag}, label %{target}, label %{onward}{RARELY}")
        self.start(onward)

    def trap_if(self, flag: str, trap: Trap) -> None:
        self.traps.add(trap)
        self.leave_if(flag, f"trap.{trap.name}")

    def unwind_if(self, flag: str, trace: ir.Trace) -> None:
        self.unwinding.append(f"[{self.traces.setdefault(trace, len(self.traces))}, %{self.label}]")
        self.leave_if(flag, "unwind")

    def poll_for_interrupts(self) -> None:
        pressed = self.value(f"load atomic i64, ptr {self.word(Word.INTERRUPTED)} monotonic, align 8")
        self.trap_if(self.value(f"icmp ne i64 {pressed}, 0"), Trap.INTERRUPT)

    def check_depth(self) -> None:
        stack = self.value(f"ptrtoint ptr {self.value('call ptr @llvm.stacksave.p0()')} to i64")
        low = self.value(f"icmp ult i64 {stack}, {self.load(Word.STACK_LIMIT)}")
        self.trap_if(self.value(f"or i1 {low}, {self.value('icmp slt i64 %depth, 0')}"), Trap.DEPTH)
        self.poll_for_interrupts()

    def check_heap(self) -> None:
        """The heap has room past its limit for all that straight-line code can allocate, so one check serves."""
        self.trap_if(self.value(f"icmp ugt i64 {self.load(Word.TOP)}, {self.load(Word.HEAP_LIMIT)}"), Trap.MEMORY)
        self.heap_checked = True

    def is_trap(self, trap: Trap) -> str:
        return self.value(f"icmp eq i64 {self.load(Word.TRAP)}, {trap.value}")

    def begin_attempt(self) -> None:
        self.add(f"%outer.trap = load i64, ptr {self.word(Word.TRAP)}")
        self.add(f"%outer.top = load i64, ptr {self.word(Word.TOP)}")
        self.store(Word.TRAP, Trap.ATTEMPT.value)

    def catch(self) -> None:
        """A numerical failure unwinds no further. All that was allocated since `begin_attempt` is garbage."""
        returned = result_type(self.function)
        self.add(f"br i1 {self.is_trap(Trap.NUMERICAL)}, label %caught, label %uncaught")
        self.start("caught")
        self.store(Word.TRAP, "%outer.trap")
        self.store(Word.TOP, "%outer.top")
        self.store(Word.TRACE_COUNT, 0)
        self.add(f"ret {returned} {self.value(f'insertvalue {returned} zeroinitializer, i64 1, 1')}")
        self.start("uncaught")

    def failure_blocks(self) -> None:
        for trap in sorted(self.traps):
            self.start(f"trap.{trap.name}")
            self.store(Word.TRAP, trap.value)
            self.add("br label %unwind")
            self.unwinding.append(f"[0, %{self.label}]")
        if self.unwinding:
            returned = result_type(self.function)
            self.start("unwind")
            self.add(f"%trace = phi i64 {', '.join(self.unwinding)}")
            if self.function.attributes.catches:
                self.catch()
            self.add(f"call void @{self.linker.routine('backtrace.push')}(ptr %context, i64 %trace)")
            self.add(f"%failure = insertvalue {returned} undef, i1 true, 0")
            self.add(f"ret {returned} %failure")
