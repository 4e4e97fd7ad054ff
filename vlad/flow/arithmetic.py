"""The primitives that take a run of reals: arithmetic and comparisons.

Unless the call takes its operands as written (see `values.arguments`), the last may itself be a run, since
(+ (cons 2 3)) is (+ 2 3). Where only run time knows how long that is, a loop goes down it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NoReturn

from vlad.flow.array_view import is_numeric
from vlad.flow.basis import Basis
from vlad.flow.broadcasting import elementwise
from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, REAL_KIND, Family, Kind
from vlad.flow.places import Place
from vlad.flow.shapes import exposed_kinds
from vlad.flow.values import FALSE, TRUE, InBox, Known, Leaf, Node, Value, boolean, kinds_of, packed, pair, tag_of
from vlad.ir import nodes as ir
from vlad.primitives.procedures import COMPARISONS, NUMERICS, Comparison, Numeric
from vlad.values import messages


def apply_to_reals(basis: Basis, row: Numeric | Comparison, arguments: Sequence[Value], at: Place) -> Value:
    emitter = basis.emitter

    def fail() -> NoReturn:
        emitter.fail(at, messages.bad_operands, row.name, packed(arguments), at.owner)

    run = _Run(basis, emitter, row, fail, at)
    return run.unpack(list(arguments[:-1]), arguments[-1] if arguments else packed(()))


def require_written_operands(basis: Basis, name: str, operands: Sequence[Value], at: Place) -> None:
    emitter, fits = basis.emitter, is_numeric if name in NUMERICS else _is_real
    for operand in operands:
        if not isinstance(operand, Leaf):
            fail = partial(emitter.fail, at, messages.wrong_type, name, "real", operand, at.owner)
            emitter.require(emitter.test(operand, fits), fail)


def apply_to_written_operands(basis: Basis, name: str, operands: Sequence[Value], at: Place) -> Value:
    require_written_operands(basis, name, operands, at)
    return _Run(basis, basis.emitter, NUMERICS.get(name) or COMPARISONS[name], unreachable, at).finish(operands)


def _is_real(kind: Kind) -> bool:
    return kind is REAL_KIND


class _Run:
    def __init__(
        self, basis: Basis, emitter: Emitter, row: Numeric | Comparison, fail: Callable[[], NoReturn], at: Place
    ) -> None:
        self.at = at
        self.basis = basis
        self.emitter = emitter
        self.row = row
        self.fail = fail

    def unpack(self, before: list[Value], last: Value) -> Value:
        emitter, most = self.emitter, self.row.most
        while isinstance(last, Node) and last.kind is PAIR_KIND:
            before, last = [*before, last.parts[0]], last.parts[1]
        if isinstance(last, Leaf) or (isinstance(last, Node) and last.kind.family is Family.ARRAY):
            return self.finish([*before, last])

        def longer() -> Value:
            car, cdr = emitter.view(last, PAIR_KIND).parts
            if most is None and isinstance(cdr, InBox):
                return self.fold([*before, car], cdr)
            return self.unpack([*before, car], cdr)

        def ends() -> Value:
            if before or self.row.fewest:
                return self.finish([*before, last])
            empty = emitter.test(last, lambda kind: kind is NIL_KIND)
            return emitter.branch(empty, lambda: self.finish([]), lambda: self.finish([last]))

        if most is not None and len(before) + 1 >= most:
            return ends()
        return emitter.branch(emitter.test(last, lambda kind: kind is PAIR_KIND), longer, ends)

    def real(self, value: Value, fail: Callable[[], NoReturn]) -> ir.Operand:
        leaf = self.emitter.expect(value, REAL_KIND, fail)
        assert isinstance(leaf, Leaf)
        return leaf.operand

    def op(self, name: str, *operands: ir.Operand | float) -> ir.Operand:
        return self.emitter.code.op(name, *[ir.constant(ir.REAL, x) if isinstance(x, float) else x for x in operands])

    def finish(self, values: Sequence[Value]) -> Value:
        row = self.row
        if not row.fewest <= len(values) <= (row.most or len(values)):
            self.fail()
        if isinstance(row, Numeric) and any(kind.family is Family.ARRAY for v in values for kind in kinds_of(v)):
            for value in values:
                self.emitter.require(self.emitter.test(value, is_numeric), self.fail)
            whole: Value = row.expand(partial(elementwise, self.emitter, self.at), values)
            return whole
        operands = [self.real(value, self.fail) for value in values]
        if isinstance(row, Numeric):
            result = row.expand(self.op, operands)
            return Leaf(ir.constant(ir.REAL, result) if isinstance(result, float) else result)
        if row.against is not None:
            operands.append(ir.constant(ir.REAL, row.against))
        holds: ir.Operand = ir.TRUE
        for a, b in pairwise(operands):
            holds = self.op("select", holds, self.op(row.test, a, b), ir.FALSE)
        return boolean(holds)

    def fold(self, before: Sequence[Value], rest: Value) -> Value:
        """Loop over a run of two or more operands.

        The state is the result so far, paired with the count of ties for min and max, or with the previous operand for
        a comparison.
        """
        kinds = {kind for value in (*before, rest) for kind in exposed_kinds(value.shape)}
        if isinstance(self.row, Numeric) and any(kind.family is Family.ARRAY for kind in kinds):
            return self.fold_arrays(self.row, before, rest)
        self.emitter.require(tag_of(self.all_of(_is_real, rest)), self.fail)
        first, *others = [self.real(value, self.fail) for value in before]
        state: Value = pair(Leaf(first), Leaf(ir.ONE)) if isinstance(self.row, Numeric) else pair(TRUE, Leaf(first))
        for operand in others:
            state = self.step(state, operand)

        def visit(known: Known, state: Value) -> Value:
            if known.kind is not PAIR_KIND:
                return self.emitter.view(self.step(state, self.real(known, unreachable)), PAIR_KIND).parts[0]
            return self.basis.walk(
                self.row.name, visit, known.parts[1], self.step(state, self.real(known.parts[0], unreachable))
            )

        return self.basis.walk(self.row.name, visit, rest, state)

    def fold_arrays(self, row: Numeric, before: Sequence[Value], rest: Value) -> Value:
        emitter, apply = self.emitter, partial(elementwise, self.emitter, self.at)
        emitter.require(tag_of(self.all_of(is_numeric, packed([*before, rest]))), self.fail)
        state: tuple[Value, Value] = before[0], Leaf(ir.ONE)
        for operand in before[1:]:
            state = row.step(apply, *state, operand)

        def visit(known: Known, *state: Value) -> Value:
            if known.kind is not PAIR_KIND:
                last: Value = row.step(apply, state[0], state[1], known)[0]
                return last
            following = row.step(apply, state[0], state[1], known.parts[0])
            return self.basis.walk(f"{row.name} of arrays", visit, known.parts[1], *following)

        return self.basis.walk(f"{row.name} of arrays", visit, rest, *state)

    def all_of(self, wanted: Callable[[Kind], bool], run: Value) -> Value:
        def visit(known: Known) -> Value:
            if known.kind is not PAIR_KIND:
                return TRUE if wanted(known.kind) else FALSE
            fits = self.emitter.test(known.parts[0], wanted)
            return self.emitter.branch(fits, lambda: self.all_of(wanted, known.parts[1]), lambda: FALSE)

        return self.basis.walk(wanted.__name__, visit, run)

    def step(self, state: Value, x: ir.Operand) -> Value:
        so_far, memory = self.emitter.view(state, PAIR_KIND).parts
        previous = self.real(memory, unreachable)
        if isinstance(self.row, Comparison):
            return pair(
                boolean(self.op("select", tag_of(so_far), self.op(self.row.test, previous, x), ir.FALSE)), Leaf(x)
            )
        result, ties = self.row.step(self.op, self.real(so_far, unreachable), previous, x)
        return pair(Leaf(result), Leaf(ties))
