"""Emits statements, simplifying as it goes: folding, common subexpressions, branches already decided."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.actions import Site
from vlad.ir.folding import fold
from vlad.ir.indices import is_whole
from vlad.ir.traversal import defined, walk

_COMMUTATIVE = ops.having(ops.Trait.COMMUTATIVE)
_IF_CONVERTED = ops.having(ops.Trait.IF_CONVERTED)
_NEVER_NULL = ops.having(ops.Trait.NEVER_NULL)
_TAKES_LENGTHS = ops.having(ops.Trait.TAKES_LENGTHS)


class Unreachable(Exception):
    """Control cannot get past what was just emitted. Whoever opened the block catches this."""


class Builder:
    def __init__(self) -> None:
        self.statements: list[ir.Statement] = []
        self.emitted = 0
        self._outer: list[tuple[list[ir.Statement], int]] = []
        # What is available here, in order of arrival, so that closing a block pops its entries.
        self._known: dict[Hashable, Any] = {}
        self._origin: dict[ir.Operand, ir.Op | ir.Box] = {}
        self._never_null: set[ir.Operand] = set()

    def open(self, statements: Sequence[ir.Statement] = ()) -> None:
        self._outer.append((self.statements, len(self._known)))
        self.statements = list(statements)

    def open_iteration(self, index: ir.Var, count: ir.Operand) -> ir.Operand:
        """Open the body of a parallel loop, in which the index is known to be in range. Gives the count's name."""
        count = self.canonical(count)
        self.open()
        self._known["ult", index, count], self._known["natural", index] = ir.TRUE, True
        self.emitted += 1  # for the test of the index
        return count

    def close(self, results: Sequence[ir.Operand] | None) -> ir.Block:
        block = ir.Block(self.statements, None if results is None else tuple(results))
        self.statements, known = self._outer.pop()
        self._forget(known)
        return block

    def attempt(self, emit: Callable[[], Sequence[ir.Operand]]) -> ir.Block:
        """Fill the block just opened, and close it."""
        try:
            return self.close(emit())
        except Unreachable:
            return self.close(None)

    def detach(self, results: Sequence[ir.Operand]) -> ir.Block:
        """Close a loop's header, whose values stay available."""
        block = ir.Block(self.statements, tuple(results))
        self.statements, _ = self._outer.pop()
        return block

    def mark(self) -> tuple[int, int, int]:
        """A place to `rewind` to."""
        return len(self._outer), len(self.statements), len(self._known)

    def rewind(self, mark: tuple[int, int, int]) -> None:
        depth, statements, known = mark
        while len(self._outer) > depth:
            self.statements, _ = self._outer.pop()
        del self.statements[statements:]
        self._forget(known)

    def _forget(self, keep: int) -> None:
        for _ in range(len(self._known) - keep):
            self._known.popitem()

    def recall(self, key: Hashable) -> Any:
        return self._known.get(key)

    def remember(self, key: Hashable, fact: Any) -> None:
        """Keep a fact until the current block closes."""
        self._known.setdefault(key, fact)

    def append(self, statement: ir.Statement) -> None:
        self.statements.append(statement)
        self.emitted += 1
        if type(statement) is ir.Parallel:
            pairs = zip(statement.outs, statement.starts, strict=True)
            self._never_null.update(
                [out for out, start in pairs if self.never_null(start) and _stays_an_array(statement, out)]
            )

    def never_null(self, array: ir.Operand) -> bool:
        origin = self._origin.get(array)
        return array in self._never_null or (type(origin) is ir.Op and origin.name in _NEVER_NULL)

    def know(self, op: ir.Op) -> None:
        """Take note of an operation that is emitted some other way."""
        self._known.setdefault((op.name, *op.args), op.outs[0])
        self._origin[op.outs[0]] = op

    def maker(self, operand: ir.Operand) -> ir.Op | None:
        origin = self._origin.get(operand)
        return origin if type(origin) is ir.Op else None

    def made_by(self, operand: ir.Operand, name: str) -> ir.Op | None:
        origin = self._origin.get(operand)
        return origin if type(origin) is ir.Op and origin.name == name else None

    def truth(self, test: ir.Operand) -> bool | None:
        return bool(test.value) if type(test) is ir.Const else self._known.get(test)

    def assume(self, test: ir.Operand, holds: bool) -> None:
        """Note which way a branch went, and all that follows from that, until the current block closes."""
        self._known.setdefault(test, holds)
        if holds:
            self._known.setdefault(("is not", test, ir.FALSE), True)
        else:
            self._known.setdefault(("is", test), ir.FALSE)
        origin = self._origin.get(test)
        if type(origin) is not ir.Op:
            return
        if origin.name == "or" and not holds:
            for part in origin.args:
                self.assume(part, False)
        elif origin.name == "select" and holds and origin.args[2] is ir.FALSE:
            for part in origin.args[:2]:
                self.assume(part, True)
        elif origin.name == "ult" and holds:
            self._known.setdefault(("natural", origin.args[0]), True)
        elif origin.name == ("ieq" if holds else "ine") and type(origin.args[1]) is ir.Var:
            if origin.args[0].type == ir.INT:
                self._known.setdefault(("is like", origin.args[1]), origin.args[0])
        elif origin.name in ("ieq", "ine") and type(origin.args[1]) is ir.Const:
            subject, value = origin.args
            equal = holds == (origin.name == "ieq")
            if value is ir.FALSE:
                self.assume(subject, not equal)
            elif equal:
                self._known.setdefault(("is", subject), value)
            else:
                self._known.setdefault(("is not", subject, value), True)

    def may_equal(self, subject: ir.Operand, value: ir.Const) -> bool:
        """False where the branches around here have ruled it out."""
        if type(subject) is ir.Const:
            return subject is value
        return self._known.get(("is", subject), value) is value and ("is not", subject, value) not in self._known

    def canonical(self, operand: ir.Operand) -> ir.Operand:
        """One name for all the ints that the branches around here have found equal."""
        while other := self._known.get(("is", operand)) or self._known.get(("is like", operand)):
            operand = other
        return operand

    def op(self, name: str, *args: ir.Operand) -> ir.Operand:
        if name in _TAKES_LENGTHS:
            args = tuple([self.canonical(arg) if arg.type == ir.INT else arg for arg in args])
        key = (name, *args)
        result: ir.Operand | None = self._known.get(key)
        if result is None and name in _COMMUTATIVE:
            result = self._known.get((name, args[1], args[0]))
        if result is None:
            result_type = ops.OPS[name].result or args[-1].type
            result = fold(self, name, args, result_type)
            if result is None:
                result = ir.Var(result_type)
                # A new array is about to be written in, so two of one size are not the same.
                if name not in ("alloc", "zeros"):
                    self._known[key] = result
                statement = self._origin[result] = ir.Op((result,), args, name)
                self.statements.append(statement)
                self.emitted += 1
        return result

    def box(self, fields: Sequence[ir.Operand]) -> ir.Operand:
        if all(field is ir.ZERO or field is ir.NULL for field in fields):
            return ir.NULL
        box: ir.Var | None = self._known.get(("box", *fields))
        if box is None:
            box = self._known["box", *fields] = ir.Var(ir.REF)
            statement = self._origin[box] = ir.Box((box,), tuple(fields))
            self.append(statement)
        return box

    def unbox(self, box: ir.Operand, types: Sequence[ir.Type]) -> Sequence[ir.Operand]:
        if box is ir.NULL:
            return [ir.ZEROS[type] for type in types]
        origin = self._origin.get(box)
        # A layout that differs belongs to an arm that cannot be taken.
        if type(origin) is ir.Box and [field.type for field in origin.args[: len(types)]] == list(types):
            return origin.args[: len(types)]
        key = ("unbox", box, *types)
        outs: tuple[ir.Var, ...] | None = self._known.get(key)
        if outs is None:
            outs = self._known[key] = ir.fresh(types)
            self.append(ir.Unbox(outs, (box,)))
        return outs

    def call(
        self, function: ir.Function, args: Sequence[ir.Operand], trace: ir.Trace = (), tail: bool = False
    ) -> Sequence[ir.Var]:
        if not function.finished:
            function.recursive = True
        outs = ir.fresh(function.result_types or ())
        self.append(ir.Call(outs, tuple(args), function, trace, tail))
        if function.result_types is None:
            raise Unreachable
        return outs

    def host(
        self, site: Site, args: Sequence[ir.Operand], types: Sequence[ir.Type], trace: ir.Trace
    ) -> Sequence[ir.Var]:
        outs = ir.fresh(types)
        self.append(ir.Host(outs, tuple(args), site, trace))
        return outs

    def branch(self, test: ir.Operand, yes: ir.Block, no: ir.Block) -> Sequence[ir.Operand]:
        """Emit an `If` of two closed blocks, and give its results."""
        if yes.results is None or no.results is None:
            return self._check(test, yes, no)
        pairs = list(zip(yes.results, no.results, strict=True))
        ops = [s for s in yes.statements[:3] + no.statements[:3] if type(s) is ir.Op and self._is_free(s)]
        if len(ops) == len(yes.statements) + len(no.statements) <= 2:
            for op in ops:
                self.know(op)
                self.append(op)
            return [self.op("select", test, a, b) for a, b in pairs]
        inner = {*defined(yes.statements), *defined(no.statements)}
        joined: dict[tuple[ir.Operand, ir.Operand], ir.Var] = {}
        results: list[ir.Operand] = []
        for a, b in pairs:
            if a not in inner and b not in inner and (a is b or ir.UNUSED in (a, b) or {a, b} == {ir.TRUE, ir.FALSE}):
                results.append(self.op("select", test, a, b))
            else:
                results.append(joined.setdefault((a, b), ir.Var(a.type)))
        yes = ir.Block(yes.statements, tuple([a for a, _ in joined]))
        no = ir.Block(no.statements, tuple([b for _, b in joined]))
        self.append(ir.If(tuple(joined.values()), (test,), yes, no))
        return results

    def provided(
        self, test: ir.Operand, emit: Callable[[], Sequence[ir.Operand]], otherwise: Sequence[ir.Operand]
    ) -> Sequence[ir.Operand]:
        """A branch whose second arm does nothing."""
        known = self.truth(test)
        if known is not None:
            return emit() if known else otherwise
        self.open()
        self.assume(test, True)
        return self.branch(test, self.attempt(emit), ir.Block([], tuple(otherwise)))

    def _is_free(self, op: ir.Op) -> bool:
        """Arms of these are done without a branch, so that an `and` has one name, and an index stays an int."""
        return op.name in _IF_CONVERTED or (op.name in ("+", "-") and is_whole(self, op.outs[0]))

    def _check(self, test: ir.Operand, yes: ir.Block, no: ir.Block) -> Sequence[ir.Operand]:
        """An arm that never ends leaves the other to run unconditionally, after the test."""
        if yes.results is None and no.results is None:
            self.append(ir.If((), (test,), yes, no))
            raise Unreachable
        live, empty = (no if yes.results is None else yes), ir.Block([], ())
        self.append(ir.If((), (test,), empty if live is yes else yes, empty if live is no else no))
        self.assume(test, live is yes)
        self.statements += live.statements
        return live.results or ()


def _stays_an_array(loop: ir.Parallel, carried: ir.Var) -> bool:
    """Whether each iteration hands on an array if it is given one. A `deep_add` or a call may give a sparse one."""
    makers: dict[ir.Operand, ir.Statement] = {out: s for s in walk([loop]) for out in s.outs}
    pending: list[ir.Operand] = [carried]
    seen: set[ir.Operand] = set()
    while pending:
        if (array := pending.pop()) in seen:
            continue
        seen.add(array)
        s = makers.get(array)
        if isinstance(s, ir.If | ir.Loop):
            starts = s.starts if isinstance(s, ir.Loop) and array is not carried else None
            given = (s.yes.results, s.no.results) if isinstance(s, ir.If) else (starts, s.body.results)
            pending += [operands[s.outs.index(array)] for operands in given if operands]
        elif type(s) is ir.Op and s.name == "copy":
            pending += s.args
        elif not (type(s) is ir.Op and s.name in _NEVER_NULL):
            return False
    return True
