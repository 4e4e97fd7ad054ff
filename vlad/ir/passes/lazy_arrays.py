"""Leaves an array lazy where writing it out would cost more than the work around it.

    loop:  b = clone a;  c = update b i x;  y = load c j
    becomes
    loop:  b = lazy_clone a;  c = lazy_store b i x;  y = lazy_load c j

A loop may have to copy an array for each update: the old one is on a tape, or in a list, or is read again. It may have
to write out a sensitivity for each call of a rule, though the rule adds to one element. A *lazy* array
(`runtime/lazy_array.ll`) shares all but its changes with its original, so each of these takes little time and memory.

Reading one is slower, and rules out SIMD lanes. So only what `analysis.amortisation` finds unpaid for is made lazy,
only what that can reach uses the slower operations, and a lazy array is written out again wherever that is paid for.
A long parallel loop keeps its quick form too, for when its arrays turn out to be written out. The host never sees a
lazy array.

This is a step of `in_place`, after the clones are added and before updates become stores.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.amortisation import UNKNOWN_SIZE, Amortisation
from vlad.ir.analysis.ref_flow import Holder, closure, handovers
from vlad.ir.builder import Builder
from vlad.ir.parallel import is_short
from vlad.ir.target import Target
from vlad.ir.traversal import free_variables, placed, reachable, walk, with_blocks

_NEVER_NULL = ops.having(ops.Trait.NEVER_NULL)
_GIVE_ARRAYS = ops.having(ops.Memory.NEW_ARRAY, ops.Memory.UPDATE, ops.Memory.ADD_IN_PLACE)
_FILLING = ("zeros", "instantiate", "densify")
_ON_ELEMENTS = {"load": "lazy_load", "update": "lazy_store", "init": "lazy_store", "scatter_add": "lazy_store_add"}


def _is_copy(op: ir.Op) -> bool:
    """Whether it may copy its last ref."""
    return op.name == "clone" or (op.name == "deep_add_in_place" and op.args[2] is ir.FALSE)


def _refs(operands: Sequence[ir.Operand]) -> list[ir.Operand]:
    return [operand for operand in operands if operand.type == ir.REF]


def _copy(block: ir.Block, names: dict[ir.Operand, ir.Operand]) -> ir.Block:
    """With new variables. A builder would merge equal clones."""
    statements: list[ir.Statement] = []
    for s in block.statements:
        args, outs = tuple([names.get(arg, arg) for arg in s.args]), ir.fresh(ir.types_of(s.outs))
        names.update(zip(s.outs, outs, strict=True))
        statements.append(with_blocks(replace(s, outs=outs, args=args), partial(_copy, names=names)))
    return ir.Block(statements, block.results and tuple([names.get(result, result) for result in block.results]))


class LazyArrays:
    """Finds the operations that are `unpaid` for. `originals` are the arrays that they copy, which must not change."""

    def __init__(self, root: ir.Function, target: Target) -> None:
        self.root = root
        self.functions = reachable(root)
        self.amortisation = Amortisation(root, target.longest_eager)
        self.unpaid: dict[ir.Statement, ir.Function] = {}
        self.originals: set[Holder] = set()
        self.paid: list[tuple[ir.Function, ir.Op]] = []
        self.zeros: set[Holder] = set()  # that stay lazy, even where writing them out is paid for
        self.terms: list[Holder] = []  # of sums that are not paid for
        for f in self.functions:
            for op, block in placed(f.body):
                if type(op) is ir.Op and (op.name in (*_FILLING, "deep_add") or _is_copy(op)):
                    if self.is_paid(f, block, op.outs[0]):
                        self.paid.append((f, op))
                    elif op.name == "deep_add":
                        self.terms += [(f, term) for term in op.args]
                    else:
                        self.unpaid[op] = f
                        self.originals.update([(f, _refs(op.args)[-1])] if _is_copy(op) else ())

    def may_write_out(self, f: ir.Function, block: ir.Block, ref: ir.Operand) -> bool:
        is_array = self.amortisation.size(f, ref) is not UNKNOWN_SIZE
        return is_array and (f, ref) not in self.zeros and self.is_paid(f, block, ref)

    def is_paid(self, f: ir.Function, block: ir.Block, array: ir.Operand) -> bool:
        return not self.amortisation.repeats(block) or self.amortisation.pays(block, self.amortisation.size(f, array))

    def carry_out(self) -> None:
        if self.originals or self.terms:
            self._keep_zeros_lazy()
        if not self.unpaid:
            return
        sparse, lazy, holding = self._often_sparse(), set[Holder](), set[Holder]()
        bodies: dict[ir.Function, ir.Block] = {}
        stale = set(self.unpaid.values())
        while stale:
            before = set(lazy), set(holding)
            bodies |= {f: _Rewriter(self, f, sparse, lazy, holding).body() for f in self.functions if f in stale}
            stale = set()
            for f, holder in (lazy - before[0]) | (holding - before[1]):
                stale.update(self.amortisation.callers(f) if type(holder) is int else [f])
        for function, body in bodies.items():
            function.body = body

    def _keep_zeros_lazy(self) -> None:
        """Zeros that are written out once, before a loop, would still cost their length each time that it adds them."""
        earlier: list[tuple[Holder, Holder]] = []
        for f in self.functions:
            earlier += [(target, source) for source, target, _ in handovers(f)]
            for s in walk(f.body.statements):
                if isinstance(s, ir.Box | ir.Unbox) or (type(s) is ir.Op and s.name not in ops.UPDATES):
                    earlier += [((f, out), (f, arg)) for out in _refs(s.outs) for arg in _refs(s.args)]
        shared = closure([*self.originals, *self.terms], earlier)
        for f, op in self.paid:
            if op.name in _FILLING and (f, op.outs[0]) in shared and op.args[0] is not ir.FALSE:
                self.unpaid[op] = f
                self.zeros.add((f, op.outs[0]))
        passing = [(source, target) for target, source in earlier if target[1] in target[0].parameters]
        self.zeros = closure(self.zeros, passing) & shared

    def _often_sparse(self) -> set[Holder]:
        """The arrays that an `instantiate` may have to write out time and again.

        An accumulator is not one, if it is null only at the start, and each update hands it on to the next.
        """
        repeats = self.amortisation.repeats
        edges: list[tuple[Holder, Holder]] = []
        owner_edges: list[tuple[Holder, Holder]] = []
        sources: list[Holder] = []
        renewed: list[Holder] = []
        updated: list[Holder] = []
        for f in self.functions:
            sources.append((f, ir.NULL))
            for source, target, block in handovers(f):
                edges.append((source, target))
                owner_edges.append((source, target))
                renewed += [target] if source[1] is ir.NULL and repeats(block) else []
            for s, block in placed(f.body):
                if isinstance(s, ir.Op | ir.Box | ir.Unbox) and ir.REF in ir.types_of(s.outs):
                    name = s.name if type(s) is ir.Op else ""
                    outs: list[Holder] = [(f, out) for out in _refs(s.outs)]
                    updated += [(f, s.args[0])] if name in ops.UPDATES else []
                    sources += outs if name == "one_hot" else []
                    if name not in _NEVER_NULL:
                        edges += [((f, arg), out) for arg in _refs(s.args) for out in outs]
                    if name in ("deep_add_in_place", "copy", "opaque") and s.args[0] is not ir.NULL:
                        owner_edges += [((f, s.args[0]), out) for out in outs]
                    elif repeats(block):
                        renewed += outs
        sparse = closure(sources, edges)
        often = closure(sparse.intersection(renewed), owner_edges)
        handed_on = closure(updated, [(target, source) for source, target in owner_edges])
        return {
            (f, op.outs[0])
            for f in self.functions
            for op, _ in placed(f.body)
            if type(op) is ir.Op
            and op.name == "instantiate"
            and (f, op.args[0]) in (often if (f, op.outs[0]) in handed_on else sparse)
        }


class _Rewriter:
    """Copies one function. It adds to `lazy` each holder that may have a lazy array, and to `holding` each that may
    have a box with one inside. The copy is right once nothing more is added.

    `renamed` has the arrays that are written out in the current block, and `originals` has their earlier names.
    """

    def __init__(
        self, plan: LazyArrays, function: ir.Function, sparse: set[Holder], lazy: set[Holder], holding: set[Holder]
    ) -> None:
        self.plan = plan
        self.function = function
        self.sparse = sparse
        self.lazy = lazy
        self.holding = holding
        self.renamed: dict[ir.Operand, ir.Operand] = {}
        self.originals: dict[ir.Operand, ir.Operand] = {}
        self.statements: list[ir.Statement] = []
        self.in_slow_form = False

    def body(self) -> ir.Block:
        function = self.function
        body = self.block(function.body, range(len(function.result_types or ())))
        if function is self.plan.root and body.results is not None:
            self.statements = body.statements
            body.results = self.for_the_host(body.results)
        return body

    def is_lazy(self, operand: ir.Operand) -> bool:
        return (self.function, operand) in self.lazy

    def holds(self, operand: ir.Operand) -> bool:
        """One variable may have an array at one time and a box at another, which `write_out` leaves as it is."""
        return (self.function, self.originals.get(operand, operand)) in self.holding

    def get(self, operands: Sequence[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([self.renamed.get(operand, operand) for operand in operands])

    def flow(self, operands: Sequence[ir.Operand], to: ir.Function, targets: Sequence[ir.Var | int]) -> None:
        for operand, target in zip(operands, targets, strict=False):
            self.mark((to, target), self.is_lazy(operand), self.holds(operand))

    def mark(self, holder: Holder, is_lazy: bool, holds: bool) -> None:
        self.lazy.update([holder] if is_lazy else ())
        self.holding.update([holder] if holds else ())

    def emit(self, name: str, *args: ir.Operand) -> ir.Var:
        out = ir.Var(ir.REF)
        self.statements.append(ir.Op((out,), args, name))
        return out

    def for_the_host(self, operands: Sequence[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([self.emit("densify", x, x) if self.is_lazy(x) or self.holds(x) else x for x in operands])

    def block(self, block: ir.Block, targets: Sequence[ir.Var | int]) -> ir.Block:
        outer = self.statements, self.renamed
        self.statements, self.renamed = [], dict(self.renamed)
        for statement in block.statements:
            if type(statement) is ir.Op and ir.REF not in ir.types_of(statement.args + statement.outs):
                self.statements.append(statement)
            else:
                self.write_out_for(statement, block)
                self.statement(statement)
        new = ir.Block(self.statements, None if block.results is None else self.get(block.results))
        self.flow(new.results or (), self.function, targets)
        self.statements, self.renamed = outer
        return new

    def write_out_for(self, s: ir.Statement, block: ir.Block) -> None:
        """Write out the lazy arrays whose elements a statement may use, where that is paid for."""
        if type(s) is ir.Op:
            used: Sequence[ir.Operand] = s.args if s.name in (*_ON_ELEMENTS, "foreign") else ()
        else:
            used = list(free_variables([s])) if isinstance(s, ir.Loop | ir.Call) else ()
        needed = type(s) is ir.Op and s.name == "foreign"
        for array in filter(self.is_lazy, used):
            if array not in self.renamed and (needed or self.plan.may_write_out(self.function, block, array)):
                self.renamed[array] = self.emit("write_out", array)
                self.originals[self.renamed[array]] = array

    def statement(self, s: ir.Statement) -> None:
        function, args = self.function, self.get(s.args)
        new: ir.Statement
        if type(s) is ir.Op:
            new = self.op(s, args)
        elif type(s) is ir.If:
            new = ir.If(s.outs, args, self.block(s.yes, s.outs), self.block(s.no, s.outs))
        elif type(s) is ir.While:
            self.flow(args, function, s.outs)
            new = ir.While(s.outs, args, self.block(s.header, ()), self.block(s.body, s.outs))
        elif type(s) is ir.Parallel:
            new = self.parallel_loop(s, args)
        elif type(s) is ir.Call:
            self.flow(args, s.function, s.function.parameters)
            for place, out in enumerate(s.outs):
                self.mark((function, out), (s.function, place) in self.lazy, (s.function, place) in self.holding)
            new = replace(s, args=args)
        elif type(s) is ir.Host:
            new = replace(s, args=self.for_the_host(args))
        elif type(s) is ir.Box:
            self.mark((function, s.outs[0]), False, any(self.is_lazy(arg) or self.holds(arg) for arg in args))
            new = replace(s, args=args)
        elif type(s) is ir.Unbox:
            for field in _refs(s.outs):
                self.mark((function, field), self.holds(args[0]), self.holds(args[0]))
            new = replace(s, args=args)
        else:
            assert_never(s)
        self.statements.append(new)

    def parallel_loop(self, loop: ir.Parallel, args: tuple[ir.Operand, ...]) -> ir.Statement:
        arrays = [] if self.in_slow_form else list(filter(self.is_lazy, self.get(list(free_variables([loop])))))
        has_two_forms = bool(arrays) and self.may_be_quick(loop)
        self.flow(args, self.function, loop.outs)
        around, self.in_slow_form = self.in_slow_form, self.in_slow_form or has_two_forms
        slow = ir.Parallel(loop.outs, args, self.block(loop.body, loop.outs))
        self.in_slow_form = around
        if not has_two_forms:
            return slow
        code = Builder()
        test = reduce(partial(code.op, "or"), [code.op("is_lazy", array) for array in arrays])
        self.statements += code.statements
        forms = [_copy(ir.Block([form], loop.outs[1:]), dict(self.renamed)) for form in (slow, loop)]
        return ir.If(loop.outs[1:], (test,), *forms)

    def may_be_quick(self, loop: ir.Parallel) -> bool:
        """Whether it may be long, and meets no lazy array but those that it names."""
        statements = walk([loop])
        return not all(is_short(s) for s in statements if isinstance(s, ir.Loop)) and not any(
            isinstance(s, ir.Call | ir.Unbox) or (type(s) is ir.Host and _refs(s.args)) or s in self.plan.unpaid
            for s in statements
        )

    def op(self, op: ir.Op, args: tuple[ir.Operand, ...]) -> ir.Op:
        name, result = op.name, (self.function, op.outs[0])
        given_lazy, holds = any(map(self.is_lazy, args)), any(map(self.holds, args))
        if op in self.plan.unpaid and (name != "instantiate" or given_lazy or result in self.sparse):
            self.mark(result, True, name == "densify")
            if name == "deep_add_in_place":
                return ir.Op(op.outs, (args[0], self.emit("lazy_clone", args[1]), ir.TRUE), name)
            if name == "zeros":
                return ir.Op(op.outs, (ir.NULL, *args), "lazy_instantiate")
            return ir.Op(op.outs, args, f"lazy_{name}")
        if name == "clone" and given_lazy:
            return ir.Op(op.outs, (self.emit("clone", *args),), "write_out")
        if op.outs[0].type == ir.REF and name not in _FILLING:
            self.mark(result, given_lazy, holds and name not in _GIVE_ARRAYS)
        return ir.Op(op.outs, args, _ON_ELEMENTS.get(name, name) if given_lazy else name)
