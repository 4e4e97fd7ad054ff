"""One IR function as LLVM text, with the code that frees and compacts its heap where `regions` says to."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, assert_never

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.packs import with_packs
from vlad.ir.assumptions import is_guard
from vlad.ir.folding import is_power_of_two
from vlad.ir.heap_layout import WORD, header
from vlad.ir.traversal import use_counts
from vlad.native.abi import Trap, Word
from vlad.native.codegen.lowerings import LOWERINGS, TYPES, template
from vlad.native.codegen.packed_loops import PackWriter
from vlad.native.codegen.writer import NOT_VECTORISED, RARELY, InstructionWriter, phis, result_type
from vlad.primitives import powers
from vlad.primitives.lowering import Lowering, runtime, wide

if TYPE_CHECKING:
    from vlad.native.codegen.module import ModuleWriter

_GARBAGE_PER_CALL = 1 << 10  # the bytes that one level of a recursion may allocate and not compact
_PREFETCH_BYTES = 1280
_POWER_BY_LANE = runtime("power.of_lane")
_DIVISIONS = ops.having(ops.Work.DIVISION)


class FunctionWriter(InstructionWriter):
    def __init__(self, module: ModuleWriter, function: ir.Function) -> None:
        super().__init__(function, module.traces, module.linker)
        self.module, self.regions = module, module.regions
        self.uses = use_counts(function.body)
        self.most_roots = 0
        self.allocas: list[str] = []
        self.fuses = function.attributes.hot
        self.exact_products: dict[tuple[ir.Operand, str], ir.Op] = {}  # by their result and their basic block
        self.products: dict[ir.Operand, ir.Op] = {}

    def text(self) -> str:
        function, returned = self.function, result_type(self.function)
        signature = f"define {self.module.signature(function, self.typed(function.parameters))} {{"
        self.add(f"%depth = sub i64 %allowed, {int(function.recursive)}")
        if function.attributes.catches:
            self.begin_attempt()
        if function.recursive:
            self.check_depth()
        mark = self.load(Word.TOP) if self.regions.compacts_on_return(function) else None
        results = self.block(function.body)
        if results is not None:
            names = [self.name(result) for result in results]
            if mark:
                names = self.compact_on_return(mark, names, ir.types_of(results))
            if function.attributes.catches:
                self.store(Word.TRAP, "%outer.trap")
            value = self.value(f"insertvalue {returned} undef, i1 false, 0")
            for index, (name, result) in enumerate(zip(names, results, strict=True)):
                value = self.value(f"insertvalue {returned} {value}, {TYPES[result.type]} {name}, {index + 1}")
            self.add(f"ret {returned} {value}")
        self.failure_blocks()
        opening = [f"  %{word.name} = getelementptr i64, ptr %context, i64 {word.value}" for word in sorted(self.words)]
        opening += [f"  {alloca}" for alloca in self.allocas]
        if self.most_roots:
            opening.append(f"  %roots = alloca i64, i64 {self.most_roots}")
        return "\n".join([signature, "start:", *opening, *self.lines, "}"])

    # Statements

    def block(self, block: ir.Block) -> Sequence[ir.Operand] | None:
        self.statements(block.statements, block.results or ())
        if block.results is None:
            self.add("unreachable")
        return block.results

    def statements(self, statements: Sequence[ir.Statement], live_out: Sequence[ir.Operand]) -> None:
        """`live_out` are the values that are used after these."""
        resets = self.regions.resets(statements, live_out)
        self.heap_checked = False
        descents = self.regions.before_descent(statements, live_out, self.function)
        first = self.load(Word.TOP) if descents else ""
        mark, last = "", -1
        for index, statement in enumerate(statements):
            if roots := descents.get(index):
                due = self.value(f"add i64 {first}, {_GARBAGE_PER_CALL}")
                moved = self.compact_if_due(first, due, [self.name(root) for root in roots], ir.types_of(roots))
                self.names.update(zip(roots, moved, strict=False))
            if index in resets:
                mark, last = self.load(Word.TOP), resets[index]
            self.cut_if_long()
            self.statement(statement)
            if index == last:
                self.store(Word.TOP, mark)

    def statement(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Op():
                self.op(statement)
            case ir.Box():
                self.box(statement)
            case ir.Unbox():
                self.unbox(statement)
            case ir.Host():
                self.host(statement)
            case ir.If():
                self.branch(statement)
            case ir.While() | ir.Parallel():
                self.loop(statement)
            case ir.Call():
                self.call(statement)
            case _:
                assert_never(statement)
        if isinstance(statement, ir.If | ir.Loop | ir.Call) and self.regions.allocates(statement):
            self.heap_checked = False

    def op(self, op: ir.Op) -> None:
        """In scalar or in SIMD form, as its result is."""
        (out,), name = op.outs, op.name
        lanes = self.lanes_of(out)
        if name in ("stop_gradient", "copy") or (name == "opaque" and (lanes or out.type != ir.REAL)):
            self.names[out] = self.name_for(op.args[0], out)
        elif name == "load" or name in ops.STORES:
            self.access(op)
        elif name == "select":
            choices = ", ".join([f"{self.type_of(out)} {self.name_for(arg, out)}" for arg in op.args[1:]])
            self.names[out] = self.value(f"select {wide('i1', lanes)} {self.flag(op.args[0], lanes)}, {choices}")
        elif name == "small_power" and type(exponent := op.args[1]) is ir.Const:
            self.lower(powers.lowering(exponent.value), op, [self.name_for(arg, out) for arg in op.args])
        elif name == "expt" and type(op.args[0]) is ir.Const:
            # A power of 10 or of 2 is often a change of units, so in lanes too it has the evaluator's bits.
            self.lower(_POWER_BY_LANE, op, [self.name_for(arg, out) for arg in op.args])
        elif name in ("d+", "d-") and not lanes and (fused := self.fused(op)):
            self.names[out] = fused
        elif name == "add_term" and (product := self.products.get(op.args[1])):
            factors = ", ".join(self.typed([product.args[0], product.args[-1], op.args[0]]))
            self.names[out] = self.value(f"call double @llvm.fmuladd.f64({factors})")
        else:
            self.lower(LOWERINGS[name], op, [self.name_for(arg, out) for arg in op.args])
            if name == "d*" and self.fuses and self.uses[out] == 1 and is_power_of_two(op.args[1]):
                self.exact_products[out, self.label] = op
            elif name in ("*", "%square") and self.fuses:
                self.products[out] = op
            if out.type == ir.REF or name == "conforms":
                self.check_heap()

    def fused(self, op: ir.Op) -> str | None:
        """A sum or difference as a multiply-add, if a term is a product by a power of two. That changes no bit.

        The flag `contract` would not do: on arm64, LLVM fuses a sum that has it with any product, exact or not.
        """
        for place, term in enumerate(op.args):
            if (product := self.exact_products.get((term, self.label))) and type(scale := product.args[1]) is ir.Const:
                other = self.name(op.args[1 - place])
                if op.name == "d-" and place:
                    scale = ir.constant(ir.REAL, -scale.value)
                elif op.name == "d-":
                    other = self.value(f"fneg double {other}")
                factors = ", ".join(self.typed([product.args[0], scale]))
                return self.value(f"call double @llvm.fmuladd.f64({factors}, double {other})")
        return None

    def lower(self, lowering: Lowering, op: ir.Op, args: Sequence[str]) -> None:
        (out,), stem, types = op.outs, self.unique("%v"), ops.OPS[op.name].arguments
        lanes = self.lanes_of(out)
        # A quotient is always correctly rounded, so arithmetic on whole numbers stays exact.
        flags = "" if op.name in _DIVISIONS or op.name == "small_power" else self.module.fast_math(out)
        text, result, callees = template(lowering, types, lanes, flags, self.linker.prefix)
        self.add(text.format(stem, *args))
        self.linker.called += callees
        name = self.names[out] = result.name.format(stem)
        if result.type == "i1":
            self.flags[out] = name
            self.names[out] = self.value(f"zext {wide('i1', lanes)} {name} to {self.type_of(out)}")

    def address(self, array: str, index: str, index_type: str = "i64") -> str:
        header = self.value(f"getelementptr i8, ptr %heap, i64 {array}")
        return self.value(f"getelementptr double, ptr {self.slot(header, 1)}, {index_type} {index}")

    def access(self, op: ir.Op) -> None:
        """A `load`, `store` or `store_add` of an array's element."""
        address = self.address(self.name(op.args[0]), self.name(op.args[1]))
        if op.name == "load":
            self.add(f"{self.name(op.outs[0])} = load double, ptr {address}")
        elif op.name == "store":
            self.add(f"store double {self.name(op.args[3])}, ptr {address}")
        else:
            self.add_to(op.args[0], address, self.name(op.args[3]))

    def add_to(self, array: ir.Operand, address: str, amount: str) -> None:
        element = self.value(f"load double, ptr {address}")
        total = self.value(f"fadd{self.module.fast_math(array)} double {element}, {amount}")
        self.add(f"store double {total}, ptr {address}")

    def prefetch(self, address: str, distance: int) -> None:
        """A processor's own prefetcher misses a walk along boxes, and does badly across pages."""
        ahead = self.value(f"getelementptr i8, ptr {address}, i64 {distance}")
        self.add(f"call void @llvm.prefetch.p0(ptr {ahead}, i32 0, i32 3, i32 1)")

    def unbox(self, unbox: ir.Unbox) -> None:
        start, place = self.value(f"getelementptr inbounds i8, ptr %heap, i64 {self.name(unbox.args[0])}"), 1
        if self.function.recursive:
            self.prefetch(start, -_PREFETCH_BYTES)
        for out in unbox.outs:
            if self.uses[out]:
                self.cut_if_long()
                self.add(f"{self.name(out)} = load {self.type_of(out)}, ptr {self.slot(start, place)}, align {WORD}")
            place += self.lanes_of(out) or 1

    def field(self, box: ir.Box, operand: ir.Operand) -> tuple[str, int]:
        """A field of a new box, with its type, and the number of words that it takes."""
        return self.typed([operand])[0], 1

    def box(self, box: ir.Box) -> None:
        fields = [self.field(box, arg) for arg in box.args]
        types = [arg.type for arg, (_, words) in zip(box.args, fields, strict=True) for _ in range(words)]
        if not self.heap_checked:
            self.check_heap()
        place = self.names[box.outs[0]] = self.load(Word.TOP)
        top = self.value(f"add nuw i64 {place}, {WORD * (len(types) + 1)}")
        self.store(Word.TOP, top)
        start = self.value(f"getelementptr inbounds i8, ptr %heap, i64 {place}")
        if self.function.recursive and self.function.attributes.saves_residuals:
            self.prefetch(start, _PREFETCH_BYTES)
        self.add(f"store i64 {header(types)}, ptr {start}")
        for index, (field, _) in zip(accumulate([words for _, words in fields], initial=1), fields, strict=False):
            self.cut_if_long()
            self.add(f"store {field}, ptr {self.slot(start, index)}, align {WORD}")

    def host(self, host: ir.Host) -> None:
        module, exchange = self.module, self.word(Word.EXCHANGE)
        if module.has_attempts and host.site.numerical:
            # The host is not told of a failure that will be caught.
            self.trap_if(self.is_trap(Trap.ATTEMPT), Trap.NUMERICAL)
        module.exchange_words = max(module.exchange_words, len(host.args), len(host.outs))
        for index, argument in enumerate(self.typed(host.args)):
            self.add(f"store {argument}, ptr {self.slot(exchange, index)}")
        address = self.value(f"load ptr, ptr {self.word(Word.HOST)}")
        status = self.value(f"call i32 {address}(i64 {len(module.sites)}, ptr %context, ptr %heap)")
        module.sites.append(host.site)
        failed = "true" if host.site.fatal else self.value(f"icmp ne i32 {status}, 0")
        self.unwind_if(failed, host.trace)
        for index, out in enumerate(host.outs):
            self.add(f"{self.name(out)} = load {self.type_of(out)}, ptr {self.slot(exchange, index)}")

    def call(self, call: ir.Call) -> None:
        returned = result_type(call.function)
        arguments = ", ".join(["ptr %context, ptr %heap, i64 %depth", *self.typed(call.args)])
        results = self.value(f"call fastcc {returned} {self.module.callable(call.function)}({arguments})")
        # A function of nothing but operations that do not allocate cannot fail.
        if self.regions.allocates(call) or any(type(inner) is not ir.Op for inner in call.function.body.statements):
            self.unwind_if(self.value(f"extractvalue {returned} {results}, 0"), call.trace)
        for index, out in enumerate(call.outs):
            self.add(f"{self.name(out)} = extractvalue {returned} {results}, {index + 1}")

    def branch(self, branch: ir.If) -> None:
        label = self.unique("if")
        test = self.flag(branch.args[0])
        # The guard of a derivative may add up unused values, which are undef. Either arm is then right, but LLVM must
        # be made to choose one.
        test = self.value(f"freeze i1 {test}") if is_guard(branch) else test
        # An arm with guards and nothing else takes a closer look at what a quick test has found suspect.
        looks_closer = not branch.no.statements and any(map(is_guard, branch.yes.statements)) and not branch.outs
        self.add(f"br i1 {test}, label %{label}.yes, label %{label}.no{RARELY * looks_closer}")
        incoming = {}
        for arm, suffix in (branch.yes, "yes"), (branch.no, "no"):
            self.start(f"{label}.{suffix}")
            if (results := self.block(arm)) is not None:
                incoming[self.label] = list(map(self.name_for, results, branch.outs))
                self.add(f"br label %{label}.end")
        self.start(f"{label}.end")
        self.heap_checked = False
        for out, phi in zip(branch.outs, phis(map(self.type_of, branch.outs), incoming), strict=True):
            self.names[out] = self.value(phi) if incoming else "undef"

    def loop(self, loop: ir.Loop) -> None:
        """Each iteration frees what it allocated. If the loop carries refs, it compacts now and then instead."""
        types, regions = ir.types_of(loop.outs), self.regions
        is_plain = self.function.attributes.hot and not self.width and not regions.allocates(loop)
        if is_plain and type(loop) is ir.While and (steps := with_packs(loop)):
            PackWriter(self).loop(loop, steps)
            return
        frees = regions.allocates(loop) and not (ir.REF in types and regions.only_grows(loop))
        mark = self.load(Word.TOP) if frees else ""
        carried = {self.name(out): self.type_of(out) for out in loop.outs}
        starts = list(map(self.name_for, loop.starts, loop.outs))
        # One more variable holds the top of the heap at which the next compaction is due.
        if due := self.unique("%due") if frees and ir.REF in types else "":
            carried[due] = "i64"
            starts.append(self.value(f"add i64 {mark}, {self.module.target.smallest_collection}"))

        def header() -> str:
            block = loop.sequential().header
            self.statements(block.statements, regions.outliving_header(loop, self.uses))
            return self.flag((block.results or ())[0])

        def body() -> list[str] | None:
            if (results := self.block(loop.body)) is None:
                return None
            following = list(map(self.name_for, results, loop.outs))
            if due:
                following = self.compact_if_due(mark, due, following, types)
            elif frees:
                self.store(Word.TOP, mark)
            self.poll_in(loop)
            return following

        self.write_loop(carried, starts, header, body, NOT_VECTORISED * (type(loop) is ir.Parallel))
        self.heap_checked = False

    def poll_in(self, loop: ir.Loop) -> None:
        """Poll for interrupts, unless the loop only sweeps an array, and so must soon end."""
        statements = loop.body.statements
        if type(loop) is ir.Parallel and not any(isinstance(s, ir.Loop | ir.Call) for s in statements):
            operations = [op for op in statements if type(op) is ir.Op]
            indices = {loop.index, *[op.outs[0] for op in operations if op.name == "index" and loop.index in op.args]}
            if any(op.args[1] in indices for op in operations if op.name == "load" or op.name in ops.STORES):
                return
        self.poll_for_interrupts()

    # Compaction

    def compact_on_return(self, mark: str, names: list[str], types: Sequence[ir.Type]) -> list[str]:
        """The levels of a recursion share one due point, in the context. Else each would copy all below it again."""
        least = self.value(f"add i64 {mark}, {self.module.target.smallest_collection}")
        planned = self.load(Word.NEXT_COLLECTION)
        due = self.value(f"select i1 {self.value(f'icmp ugt i64 {least}, {planned}')}, i64 {least}, i64 {planned}")
        *names, later = self.compact_if_due(mark, due, names, types, otherwise=planned)
        self.store(Word.NEXT_COLLECTION, later)
        return names

    def compact_if_due(
        self, mark: str, due: str, names: list[str], types: Sequence[ir.Type], otherwise: str = ""
    ) -> list[str]:
        """If the heap's top is past `due`, compact all above `mark`, with the refs among these values as the roots.

        Compaction moves boxes, so this gives new names for the values. One more follows them, for when the next is
        due. If there was no compaction, that is `otherwise`, or else `due` still.
        """
        label = self.unique("compact")
        roots = [index for index, type in enumerate(types) if type == ir.REF]
        self.most_roots = max(self.most_roots, len(roots))
        full = self.value(f"icmp ugt i64 {self.load(Word.TOP)}, {due}")
        skipped = self.label
        self.add(f"br i1 {full}, label %{label}, label %{label}.end{RARELY}")
        self.start(label)
        for place, index in enumerate(roots):
            self.add(f"store i64 {names[index]}, ptr {self.slot('%roots', place)}")
        least = self.module.target.smallest_collection
        later = self.call_runtime("compact", f"i64 {mark}, ptr %roots, i64 {len(roots)}, i64 {least}")
        moved = [self.value(f"load i64, ptr {self.slot('%roots', place)}") for place in range(len(roots))]
        self.add(f"br label %{label}.end")
        self.start(f"{label}.end")
        names = [*names, otherwise or due]
        for index, name in zip([*roots, len(types)], [*moved, later], strict=True):
            names[index] = self.value(f"phi i64 [{names[index]}, %{skipped}], [{name}, %{label}]")
        return names
