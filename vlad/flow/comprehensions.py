"""`array-build` and `sum-n`: a parallel loop where the body allows one, and otherwise a loop written in VLAD."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from vlad.flow.array_view import ArrayView, Indices, as_array, is_numeric, real_of, written
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.places import Place
from vlad.flow.values import Leaf, Node, Value, kinds_of
from vlad.ir import nodes as ir
from vlad.ir.assumptions import NOTHING_FAILS, guard
from vlad.ir.builder import Unreachable
from vlad.ir.indices import same_int
from vlad.ir.parallel import close_iteration, may_be_parallel, volume
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import needed_for

CallLowering: TypeAlias = Callable[[str, Sequence[Value], Place], Value]

# With no items there is no telling their shape: the array then has one axis, and the sum is the real 0.
_SOME_ITEMS = "there is an item"


class Comprehensions:
    def __init__(self, emitter: Emitter, apply: Apply, call_lowering: CallLowering) -> None:
        self.emitter = emitter
        self.apply = apply
        self.call_lowering = call_lowering
        self.depth = 0  # of the bodies that are being specialised

    def over(self, at: Place, summing: bool, name: Value, n: Value, procedure: Value) -> Value:
        emitter, code = self.emitter, self.emitter.code
        count = code.op("to_length", real_of(emitter, n))
        if count is ir.FALSE:
            return self.nothing(summing)
        mark, noted = code.mark(), len(emitter.boxings)
        if result := self.in_parallel(summing, count, procedure, at):
            return result
        code.rewind(mark)
        del emitter.boxings[noted:]
        primitive = "%sum" if summing else "%build"
        some = code.op("ult", ir.FALSE, count)
        return self.unless_empty(summing, some, lambda: self.call_lowering(primitive, [name, n, procedure], at), at)

    def nothing(self, summing: bool) -> Value:
        return Leaf(ir.ZERO) if summing else self.emitter.array(self.emitter.code.op("zeros", ir.FALSE), [ir.FALSE])

    def unless_empty(self, summing: bool, some: ir.Operand, emit: Callable[[], Value], at: Place) -> Value:
        emitter = self.emitter
        results: list[Value] = []

        def with_items() -> Value:
            results.append(emit())
            return results[0]

        def without() -> Value:
            nothing = self.nothing(summing)
            if (
                results
                and kinds_of(nothing)[0] not in kinds_of(results[0])
                and (assumption := emitter.assumption(_SOME_ITEMS, at))
            ):
                guard(emitter.code, ir.FALSE, assumption)
                unreachable()
            return nothing

        return emitter.branch(some, with_items, without)

    def in_parallel(self, summing: bool, count: ir.Operand, procedure: Value, at: Place) -> Value | None:
        emitter, code, index = self.emitter, self.emitter.code, ir.Var(ir.INT)
        canonical_count = code.open_iteration(index, count)
        emitter.branches += 1
        self.depth += 1
        try:
            item = self.apply(procedure, [Leaf(code.op("to_real", index))], at._replace(tail=False))
        except Unreachable:
            return None
        finally:
            emitter.branches -= 1
            self.depth -= 1
        if not isinstance(item, Leaf | Node) or not is_numeric(item.kind):
            return None
        if not may_be_parallel(code.statements, may_fail=NOTHING_FAILS not in emitter.disabled):
            return None
        view = as_array(item)
        body = code.close(view.lengths)
        if view.lengths:
            some = code.op("ult", ir.FALSE, count)
            if not code.truth(some) and not (assumption := emitter.assumption(_SOME_ITEMS, at)):
                return None
            guard(code, some, None if code.truth(some) else assumption)
        lengths = self.first_lengths(body, index)
        if lengths is None:
            return None
        whole = lengths if summing else (count, *lengths)
        size = volume(code, whole)
        start = ir.ZERO if not whole else self.emitter.zeroed(size) if summing else code.op("alloc", size)

        code.open(body.statements)
        carried = ir.Var(ir.REF if whole else ir.REAL)
        for first, own in zip(lengths, view.lengths, strict=True):
            guard(code, same_int(code, first, own))
        if whole:
            update, first_indices = ("scatter_add", ()) if summing else ("init", (index,))
            following = written(code, update, ArrayView(carried, whole), first_indices, lambda at: view.at(code, at))
        else:
            following = code.op("reduce_add", carried, view.content)
        return ArrayView(
            close_iteration(code, canonical_count, (index, carried), [start], [following])[0], whole
        ).value(emitter)

    def first_lengths(self, body: ir.Block, index: ir.Var) -> Indices | None:
        """Those of the first item, found before the loop. What they do not need of that item is dropped later."""
        steps = needed_for(body.statements, body.results or ())
        invariant = all(type(step) is ir.Op and step.name != "load" and index not in step.args for step in steps)
        invariant &= index not in (body.results or ())
        if not invariant and NOTHING_FAILS in self.emitter.disabled:
            return None
        copy = Rewriter(self.emitter.code)
        copy.bind([index], [ir.FALSE])
        try:
            return tuple(copy.splice(ir.Block(steps, body.results) if invariant else body, ()))
        except Unreachable:
            return None
