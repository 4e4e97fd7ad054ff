"""IR to LLVM text.

Every function takes the context, the heap and the calls that it may still nest, and returns a flag before
its results. When the flag is set it has failed; each caller then notes where it was, and fails too.
No text of the user's goes into the module: functions, effects and traces are numbered.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from vlad.ir.folding import is_power_of_two
from vlad.ir.nodes import (
    REAL,
    REF,
    UNUSED,
    Block,
    Box,
    Call,
    Const,
    Function,
    Host,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Trace,
    Type,
    Unbox,
    callees,
    reachable,
    types_of,
    walk,
)
from vlad.ir.records import WORD, header
from vlad.native.context import ENTRY, Fault, Word
from vlad.native.regions import Regions
from vlad.primitives.scalar import SCALARS, TESTS

# A region is compacted once it has grown by this much, which fits in a core's own cache.
SMALLEST_COLLECTION = 256 << 10
_GARBAGE_PER_CALL = 1 << 10

_LONGEST_PLAIN_BLOCK = 100
_LONGEST_TUNED_BLOCK = 2000

_TYPES = {"real": "double", "ref": "i64", "int": "i64"}
_SHARED = "ptr noalias %context, ptr noalias %heap"
_RARELY = ", !prof !0"

_LOWERINGS = {
    **{name: row.lowering for name, row in SCALARS.items()},
    **{name: f"{{r}}.t = fcmp {row.predicate} double {{x}}, {{y}}" for name, row in TESTS.items()},
    # These fuse only with a product by a power of two, which is exact, so no bit changes.
    "d+": "{r} = fadd contract double {x}, {y}",
    "d-": "{r} = fsub contract double {x}, {y}",
    "square-bound": "@vlad.square_bound",
    "d*": SCALARS["*"].lowering,
    "d/": SCALARS["/"].lowering,
    "same": "{r}.t = icmp eq i64 {x}, {y}",
    "differ": "{r}.t = icmp ne i64 {x}, {y}",
    "either": "{r} = or i64 {x}, {y}",
    "count": "{r} = add i64 {x}, {y}",
    "to-real": "{r} = sitofp i64 {x} to double",
    "to-int": "{r} = fptosi double {x} to i64",
    "hide": '{r} = call double asm "", "=r,0"(double {x}) memory(none) nounwind willreturn',
    "merge": "{r} = call i64 @vlad.combine(ptr %context, ptr %heap, i64 {x}, i64 {y}, i1 false)",
    "fill": "{r} = call i64 @vlad.combine(ptr %context, ptr %heap, i64 {x}, i64 {y}, i1 true)",
}


class Module(NamedTuple):
    """The tuned functions, and the rest. Either text may be empty."""

    tuned: str
    plain: str
    sites: list[Any]
    traces: list[Trace]
    exchange_words: int

    def texts(self) -> list[tuple[str, bool]]:
        """Those that are not empty, each with whether it is tuned."""
        return [(text, tuned) for text, tuned in ((self.tuned, True), (self.plain, False)) if text]


def emit_module(root: Function) -> Module:
    functions = reachable(root)
    module = _ModuleWriter(functions)
    texts = []
    for tuned in True, False:
        parts = [module.entry(root)] if root.tuned == tuned else []
        parts += [_FunctionWriter(module, function).text() for function in functions if function.tuned == tuned]
        imports = [f"declare {module.signature(function)}" for function in module.shared if function.tuned != tuned]
        texts.append(_with_support("\n\n".join([*parts, *imports])) if parts else "")
    return Module(texts[0], texts[1], module.sites, list(module.traces), module.exchange_words)


def _with_support(text: str) -> str:
    """Add the run-time routines that the text calls, and declare the rest of what it calls."""
    declarations: dict[str, str] = {}
    for path in sorted((Path(__file__).parent / "runtime").glob("*.ll")):
        if f"@vlad.{path.stem}(" in text:
            support = path.read_text(encoding="utf-8")
            declarations |= {match[1]: match[0] for match in re.finditer(r"^declare .*?@([\w.]+)\(.*$", support, re.M)}
            text += "\n\n" + re.sub(r"^declare .*\n", "", support, flags=re.M)
    for name, arguments in re.findall(r"call double @(?!vlad\.)([\w.]+)\((.*)\)", text):
        parameters = ", ".join(["double"] * (arguments.count(",") + 1))
        # Nothing reads errno, so these are as good as pure.
        declarations[name] = f"declare double @{name}({parameters}) memory(none) nounwind willreturn"
    declarations["llvm.stacksave.p0"] = "declare ptr @llvm.stacksave.p0()"
    return "\n".join([text, "", *declarations.values(), '!0 = !{!"branch_weights", i32 1, i32 100000}', ""])


def _result_type(function: Function) -> str:
    return "{" + ", ".join(["i1", *[_TYPES[type] for type in function.result_types or ()]]) + "}"


def _stands_alone(function: Function) -> bool:
    """Inlining a loop of any size saves one call, and doubles the time that LLVM spends on it."""
    kinds = [type(statement) for statement in walk(function.body.statements)]
    return Loop in kinds and len(kinds) > 12


class _ModuleWriter:
    def __init__(self, functions: Sequence[Function]) -> None:
        self.names = {
            function: f"@f{index}.{re.sub(r'[^A-Za-z0-9.]+', '_', function.name)[:40]}"
            for index, function in enumerate(functions)
        }
        self.shared = {g: None for f in functions for g in callees(f) if f.tuned != g.tuned}
        self.regions = Regions(functions)
        self.sites: list[Any] = []
        self.traces: dict[Trace, int] = {(): 0}
        self.exchange_words = 1

    def signature(self, function: Function, parameters: Iterable[str] | None = None) -> str:
        parameters = [_TYPES[p.type] for p in function.parameters] if parameters is None else parameters
        linkage = "hidden" if function in self.shared else "internal"
        listed = ", ".join([_SHARED, "i64 %allowed", *parameters])
        attributes = "nounwind" + " cold" * function.cold + " noinline" * _stands_alone(function)
        return f"{linkage} fastcc {_result_type(function)} {self.names[function]}({listed}) {attributes}"

    def entry(self, root: Function) -> str:
        types = root.result_types or ()
        self.exchange_words = max(self.exchange_words, len(types))
        lines = [
            f"define i32 @{ENTRY}({_SHARED}) {{",
            *[f"  %{word.name} = getelementptr i64, ptr %context, i64 {word.value}" for word in Word],
            "  %stack = call ptr @llvm.stacksave.p0()",
            "  %start = ptrtoint ptr %stack to i64",
            "  %room = load i64, ptr %STACK_BYTES",
            "  %limit = sub i64 %start, %room",
            "  store i64 %limit, ptr %STACK_LIMIT",
            "  %depth = load i64, ptr %MAX_DEPTH",
            f"  %all = call fastcc {_result_type(root)} {self.names[root]}(ptr %context, ptr %heap, i64 %depth)",
        ]
        for index, type in enumerate(types):
            lines += [
                f"  %r{index} = extractvalue {_result_type(root)} %all, {index + 1}",
                f"  %p{index} = getelementptr i64, ptr %EXCHANGE, i64 {index}",
                f"  store {_TYPES[type]} %r{index}, ptr %p{index}",
            ]
        lines += [
            f"  %failed = extractvalue {_result_type(root)} %all, 0",
            "  %status = zext i1 %failed to i32",
            "  ret i32 %status",
            "}",
        ]
        return "\n".join(lines)


class _FunctionWriter:
    def __init__(self, module: _ModuleWriter, function: Function) -> None:
        self.module = module
        self.regions = module.regions
        self.function = function
        self.lines: list[str] = []
        self.names: dict[Operand, str] = {UNUSED: "undef"}
        self.flags: dict[Operand, str] = {}  # a truth value's i1
        self.count = 0
        self.label, self.block_start = "start", 0
        self.unwinding: list[str] = []
        self.faults: set[Fault] = set()
        self.words: set[Word] = set()
        self.most_roots = 0
        self.heap_checked = False

    def text(self) -> str:
        function, result_type = self.function, _result_type(self.function)
        head = f"define {self.module.signature(function, self.typed(function.parameters))} {{"
        self.add(f"%depth = sub i64 %allowed, {int(function.recursive)}")
        if function.recursive:
            self.check_depth()
        mark = self.load(Word.TOP) if self.regions.compacts_on_return(function) else None
        results = self.block(function.body)
        if results is not None:
            names = [self.name(result) for result in results]
            if mark:
                names = self.compact_on_return(mark, names, types_of(results))
            value = self.value(f"insertvalue {result_type} undef, i1 false, 0")
            for index, (name, result) in enumerate(zip(names, results, strict=True)):
                value = self.value(f"insertvalue {result_type} {value}, {_TYPES[result.type]} {name}, {index + 1}")
            self.add(f"ret {result_type} {value}")
        self.failure_blocks()
        opening = [f"  %{word.name} = getelementptr i64, ptr %context, i64 {word.value}" for word in sorted(self.words)]
        if self.most_roots:
            opening.append(f"  %roots = alloca i64, i64 {self.most_roots}")
        return "\n".join([head, "start:", *opening, *self.lines, "}"])

    def failure_blocks(self) -> None:
        for fault in sorted(self.faults):
            self.start(f"fault.{fault.name}")
            self.add(f"store i64 {fault.value}, ptr {self.word(Word.FAULT)}")
            self.add("br label %unwind")
            self.unwinding.append(f"[0, %{self.label}]")
        if self.unwinding:
            result_type = _result_type(self.function)
            self.start("unwind")
            self.add(f"%trace = phi i64 {', '.join(self.unwinding)}")
            self.add("call void @vlad.note(ptr %context, i64 %trace)")
            self.add(f"%failure = insertvalue {result_type} undef, i1 true, 0")
            self.add(f"ret {result_type} %failure")

    # Text

    def add(self, line: str) -> None:
        self.lines.append("  " + line)

    def cut_if_long(self) -> None:
        """Instruction selection and scheduling take time quadratic in a basic block."""
        if len(self.lines) - self.block_start > (_LONGEST_TUNED_BLOCK if self.function.tuned else _LONGEST_PLAIN_BLOCK):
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

    def name(self, operand: Operand) -> str:
        name = self.names.get(operand)
        if name is None:
            if type(operand) is not Const:
                name = self.unique("%v")
            else:
                name = "0x" + struct.pack(">d", operand.value).hex() if operand.type == REAL else str(operand.value)
            self.names[operand] = name
        return name

    def typed(self, operands: Iterable[Operand]) -> list[str]:
        return [f"{_TYPES[operand.type]} {self.name(operand)}" for operand in operands]

    def flag(self, test: Operand) -> str:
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
        self.add(f"br i1 {flag}, label %{target}, label %{onward}{_RARELY}")
        self.start(onward)

    def fault_if(self, flag: str, fault: Fault) -> None:
        self.faults.add(fault)
        self.leave_if(flag, f"fault.{fault.name}")

    def will_unwind(self, trace: Trace) -> None:
        traces = self.module.traces
        self.unwinding.append(f"[{traces.setdefault(trace, len(traces))}, %{self.label}]")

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

    # Statements

    def block(self, block: Block) -> Sequence[Operand] | None:
        self.statements(block.statements, block.results or ())
        if block.results is None:
            self.add("unreachable")
        return block.results

    def statements(self, statements: Sequence[Statement], kept: Sequence[Operand]) -> None:
        resets = self.regions.resets(statements, kept)
        self.heap_checked = False
        descents = self.regions.before_descent(statements, kept, self.function)
        first = self.load(Word.TOP) if descents else ""
        mark, last = "", -1
        for index, statement in enumerate(statements):
            if roots := descents.get(index):
                due = self.value(f"add i64 {first}, {_GARBAGE_PER_CALL}")
                moved = self.compact_if_due(first, due, [self.name(root) for root in roots], types_of(roots))
                self.names.update(zip(roots, moved, strict=False))
            if index in resets:
                mark, last = self.load(Word.TOP), resets[index]
            self.cut_if_long()
            self.statement(statement)
            if index == last:
                self.add(f"store i64 {mark}, ptr {self.word(Word.TOP)}")

    def statement(self, statement: Statement) -> None:
        match statement:
            case Op():
                self.op(statement)
            case Box():
                self.box(statement)
            case Unbox():
                record = self.value(f"getelementptr inbounds i8, ptr %heap, i64 {self.name(statement.args[0])}")
                for index, out in enumerate(statement.outs):
                    self.cut_if_long()
                    self.add(f"{self.name(out)} = load {_TYPES[out.type]}, ptr {self.slot(record, index + 1)}")
            case Host():
                self.host(statement)
            case If():
                self.branch(statement)
            case Loop():
                self.loop(statement)
            case Call():
                self.call(statement)
            case _:
                assert_never(statement)
        if isinstance(statement, If | Loop | Call) and self.regions.allocates(statement):
            self.heap_checked = False

    def op(self, op: Op) -> None:
        (out,), name = op.outs, op.name
        if name in ("stop", "copy") or (name == "hide" and out.type != REAL):
            self.names[out] = self.name(op.args[0])
            return
        result = self.name(out)
        if name == "select":
            self.add(f"{result} = select i1 {self.flag(op.args[0])}, {', '.join(self.typed(op.args[1:]))}")
        elif name == "d*" and is_power_of_two(op.args[1]):
            self.add(f"{result} = fmul contract double {self.name(op.args[0])}, {self.name(op.args[1])}")
        elif name == "conforms":
            self.add(f"{result} = call i64 @vlad.conforms(ptr %context, ptr %heap, {', '.join(self.typed(op.args))})")
            self.check_heap()
        elif (lowering := _LOWERINGS[name]).startswith("@"):
            self.add(f"{result} = call double {lowering}({', '.join(self.typed(op.args))})")
        else:
            self.add(lowering.format(r=result, x=self.name(op.args[0]), y=self.name(op.args[-1])).replace("\n", "\n  "))
            if lowering.startswith("{r}.t "):
                self.flags[out] = f"{result}.t"
                self.add(f"{result} = zext i1 {result}.t to i64")
            elif out.type == REF:
                self.check_heap()

    def box(self, box: Box) -> None:
        if not self.heap_checked:
            self.check_heap()
        place = self.names[box.outs[0]] = self.load(Word.TOP)
        top = self.value(f"add nuw i64 {place}, {WORD * (len(box.args) + 1)}")
        self.add(f"store i64 {top}, ptr {self.word(Word.TOP)}")
        record = self.value(f"getelementptr inbounds i8, ptr %heap, i64 {place}")
        self.add(f"store i64 {header(types_of(box.args))}, ptr {record}")
        for index, field in enumerate(self.typed(box.args)):
            self.cut_if_long()
            self.add(f"store {field}, ptr {self.slot(record, index + 1)}")

    def host(self, host: Host) -> None:
        module, exchange = self.module, self.word(Word.EXCHANGE)
        module.exchange_words = max(module.exchange_words, len(host.args))
        for index, argument in enumerate(self.typed(host.args)):
            self.add(f"store {argument}, ptr {self.slot(exchange, index)}")
        address = self.value(f"load ptr, ptr {self.word(Word.HOST)}")
        status = self.value(f"call i32 {address}(i64 {len(module.sites)}, ptr %context, ptr %heap)")
        module.sites.append(host.site)
        failed = "true" if host.site.fatal else self.value(f"icmp ne i32 {status}, 0")
        self.will_unwind(host.trace)
        self.leave_if(failed, "unwind")
        for index, out in enumerate(host.outs):
            self.add(f"{self.name(out)} = load {_TYPES[out.type]}, ptr {self.slot(exchange, index)}")

    def call(self, call: Call) -> None:
        result_type = _result_type(call.function)
        arguments = ", ".join(["ptr %context, ptr %heap, i64 %depth", *self.typed(call.args)])
        results = self.value(f"call fastcc {result_type} {self.module.names[call.function]}({arguments})")
        if self.regions.allocates(call) or any(type(inner) is not Op for inner in call.function.body.statements):
            failed = self.value(f"extractvalue {result_type} {results}, 0")
            self.will_unwind(call.trace)
            self.leave_if(failed, "unwind")
        for index, out in enumerate(call.outs):
            self.add(f"{self.name(out)} = extractvalue {result_type} {results}, {index + 1}")

    def branch(self, branch: If) -> None:
        label = self.unique("if")
        rare = any(type(statement) is Call and statement.function.cold for statement in branch.yes.statements)
        # A check of speculation may add up slots that are unused. Either arm is then right, but one must be taken.
        test = self.value(f"freeze i1 {self.flag(branch.args[0])}") if rare else self.flag(branch.args[0])
        self.add(f"br i1 {test}, label %{label}.yes, label %{label}.no{_RARELY * rare}")
        arrivals = []
        for arm, suffix in (branch.yes, "yes"), (branch.no, "no"):
            self.start(f"{label}.{suffix}")
            results = self.block(arm)
            if results is not None:
                self.add(f"br label %{label}.end")
                arrivals.append([f"[{self.name(result)}, %{self.label}]" for result in results])
        self.start(f"{label}.end")
        self.heap_checked = False
        for index, out in enumerate(branch.outs):
            if arrivals:
                self.add(f"{self.name(out)} = phi {_TYPES[out.type]} {', '.join([row[index] for row in arrivals])}")
            else:
                self.names[out] = "undef"

    def loop(self, loop: Loop) -> None:
        label, regions = self.unique("loop"), self.regions
        types = types_of(loop.outs)
        tidies = regions.allocates(loop) and not (REF in types and regions.only_grows(loop))
        mark = self.load(Word.TOP) if tidies else ""
        carried, starts = [self.name(out) for out in loop.outs], [self.name(arg) for arg in loop.args]
        if tidies and REF in types:
            carried.append(self.unique("%due"))
            starts.append(self.value(f"add i64 {mark}, {SMALLEST_COLLECTION}"))
        before = self.label
        self.add(f"br label %{label}")
        self.start(label)
        first_line = len(self.lines)
        self.statements(loop.head.statements, regions.outliving(loop, self.function))
        self.add(f"br i1 {self.flag((loop.head.results or ())[0])}, label %{label}.step, label %{label}.end")
        self.start(f"{label}.step")
        results = self.block(loop.step)
        arrivals = [[f"[{start}, %{before}]"] for start in starts]
        if results is not None:
            following = [self.name(result) for result in results]
            if tidies and REF in types:
                following = self.compact_if_due(mark, carried[-1], following, types)
            elif tidies:
                self.add(f"store i64 {mark}, ptr {self.word(Word.TOP)}")
            self.poll()
            self.add(f"br label %{label}")
            for row, name in zip(arrivals, following, strict=True):
                row.append(f"[{name}, %{self.label}]")
        self.lines[first_line:first_line] = [
            f"  {name} = phi {_TYPES[type]} {', '.join(row)}"
            for name, type, row in zip(carried, (*types, REF), arrivals, strict=False)
        ]
        self.start(f"{label}.end")
        self.heap_checked = False

    # Compaction

    def compact_on_return(self, mark: str, names: list[str], types: Sequence[Type]) -> list[str]:
        least = self.value(f"add i64 {mark}, {SMALLEST_COLLECTION}")
        planned = self.load(Word.NEXT_COLLECTION)
        due = self.value(f"select i1 {self.value(f'icmp ugt i64 {least}, {planned}')}, i64 {least}, i64 {planned}")
        *names, later = self.compact_if_due(mark, due, names, types, otherwise=planned)
        self.add(f"store i64 {later}, ptr {self.word(Word.NEXT_COLLECTION)}")
        return names

    def compact_if_due(
        self, mark: str, due: str, names: list[str], types: Sequence[Type], otherwise: str = ""
    ) -> list[str]:
        """The values as they are afterwards, and then when to compact next."""
        label = self.unique("compact")
        roots = [index for index, type in enumerate(types) if type == REF]
        self.most_roots = max(self.most_roots, len(roots))
        full = self.value(f"icmp ugt i64 {self.load(Word.TOP)}, {due}")
        skipped = self.label
        self.add(f"br i1 {full}, label %{label}, label %{label}.end{_RARELY}")
        self.start(label)
        for place, index in enumerate(roots):
            self.add(f"store i64 {names[index]}, ptr {self.slot('%roots', place)}")
        arguments = f"ptr %context, ptr %heap, i64 {mark}, ptr %roots, i64 {len(roots)}, i64 {SMALLEST_COLLECTION}"
        later = self.value(f"call i64 @vlad.compact({arguments})")
        moved = [self.value(f"load i64, ptr {self.slot('%roots', place)}") for place in range(len(roots))]
        self.add(f"br label %{label}.end")
        self.start(f"{label}.end")
        names = [*names, otherwise or due]
        for index, name in zip([*roots, len(types)], [*moved, later], strict=True):
            names[index] = self.value(f"phi i64 [{names[index]}, %{skipped}], [{name}, %{label}]")
        return names
