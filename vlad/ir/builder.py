"""Emits statements, simplifying as it goes: folding, common subexpressions, branches already decided."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from vlad.ir.folding import COMMUTATIVE, fold
from vlad.ir.indices import ON_LENGTHS, is_whole
from vlad.ir.nodes import (
    FALSE,
    INT,
    NULL,
    OPERATIONS,
    REF,
    TRUE,
    UNUSED,
    UPDATES,
    ZERO,
    ZEROS,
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
    Var,
    defined,
    fresh,
    walk,
)

_GIVE_AN_ARRAY = UPDATES | {"blank", "zeros", "dense"}

_CHEAP_TESTS = frozenset({"<", ">", "<=", ">=", "=", "same", "less", "below"})


class Unreachable(Exception):
    """Control cannot get past what was just emitted. Whoever opened the block catches this."""


class Builder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.emitted = 0
        self._outer: list[tuple[list[Statement], int]] = []
        # What is available here, in order of arrival, so that closing a block pops its entries.
        self._known: dict[Hashable, Any] = {}
        self._origin: dict[Operand, Op | Box] = {}
        self._filled: set[Operand] = set()

    def open(self, statements: Sequence[Statement] = ()) -> None:
        self._outer.append((self.statements, len(self._known)))
        self.statements = list(statements)

    def close(self, results: Sequence[Operand] | None) -> Block:
        block = Block(self.statements, None if results is None else tuple(results))
        self.statements, known = self._outer.pop()
        self._forget(known)
        return block

    def attempt(self, emit: Callable[[], Sequence[Operand]]) -> Block:
        """Fill the block just opened, and close it."""
        try:
            return self.close(emit())
        except Unreachable:
            return self.close(None)

    def detach(self, results: Sequence[Operand]) -> Block:
        """Close a loop's head, whose values stay available."""
        block = Block(self.statements, tuple(results))
        self.statements, _ = self._outer.pop()
        return block

    def mark(self) -> tuple[int, int, int]:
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

    def append(self, statement: Statement) -> None:
        self.statements.append(statement)
        self.emitted += 1
        if type(statement) is Loop and statement.parallel:
            pairs = zip(statement.outs, statement.args, strict=True)
            self._filled.update(
                [out for out, start in pairs if self.never_null(start) and _stays_an_array(statement, out)]
            )

    def never_null(self, array: Operand) -> bool:
        origin = self._origin.get(array)
        return array in self._filled or (type(origin) is Op and origin.name in _GIVE_AN_ARRAY)

    def know(self, op: Op) -> None:
        """Take note of an operation that is emitted some other way."""
        self._known.setdefault((op.name, *op.args), op.outs[0])
        self._origin[op.outs[0]] = op

    def made_by(self, operand: Operand, name: str) -> Op | None:
        origin = self._origin.get(operand)
        return origin if type(origin) is Op and origin.name == name else None

    def truth(self, test: Operand) -> bool | None:
        return bool(test.value) if type(test) is Const else self._known.get(test)

    def assume(self, test: Operand, holds: bool) -> None:
        self._known.setdefault(test, holds)
        if holds:
            self._known.setdefault(("is not", test, FALSE), True)
        else:
            self._known.setdefault(("is", test), FALSE)
        origin = self._origin.get(test)
        if type(origin) is not Op:
            return
        if origin.name == "either" and not holds:
            for part in origin.args:
                self.assume(part, False)
        elif origin.name == "select" and holds and origin.args[2] is FALSE:
            for part in origin.args[:2]:
                self.assume(part, True)
        elif origin.name == "below" and holds:
            self._known.setdefault(("natural", origin.args[0]), True)
        elif origin.name == ("same" if holds else "differ") and type(origin.args[1]) is Var:
            if origin.args[0].type == INT:
                self._known.setdefault(("is like", origin.args[1]), origin.args[0])
        elif origin.name in ("same", "differ") and type(origin.args[1]) is Const:
            subject, value = origin.args
            equal = holds == (origin.name == "same")
            if value is FALSE:
                self.assume(subject, not equal)
            elif equal:
                self._known.setdefault(("is", subject), value)
            else:
                self._known.setdefault(("is not", subject, value), True)

    def may_equal(self, subject: Operand, value: Const) -> bool:
        """False where the branches around here have ruled it out."""
        if type(subject) is Const:
            return subject is value
        return self._known.get(("is", subject), value) is value and ("is not", subject, value) not in self._known

    def canonical(self, operand: Operand) -> Operand:
        """One name for all the ints that the branches around here have found equal."""
        while other := self._known.get(("is", operand)) or self._known.get(("is like", operand)):
            operand = other
        return operand

    def op(self, name: str, *args: Operand) -> Operand:
        if name in ON_LENGTHS:
            args = tuple([self.canonical(arg) if arg.type == INT else arg for arg in args])
        key = (name, *args)
        result: Operand | None = self._known.get(key)
        if result is None and name in COMMUTATIVE:
            result = self._known.get((name, args[1], args[0]))
        if result is None:
            result_type = OPERATIONS[name] or args[-1].type
            result = fold(self, name, args, result_type)
            if result is None:
                result = Var(result_type)
                # Each of these is about to be written in.
                if name not in ("blank", "zeros"):
                    self._known[key] = result
                statement = self._origin[result] = Op((result,), args, name)
                self.statements.append(statement)
                self.emitted += 1
        return result

    def box(self, fields: Sequence[Operand]) -> Operand:
        if all(field is ZERO or field is NULL for field in fields):
            return NULL
        record: Var | None = self._known.get(("box", *fields))
        if record is None:
            record = self._known["box", *fields] = Var(REF)
            statement = self._origin[record] = Box((record,), tuple(fields))
            self.append(statement)
        return record

    def unbox(self, record: Operand, types: Sequence[Type]) -> Sequence[Operand]:
        if record is NULL:
            return [ZEROS[type] for type in types]
        origin = self._origin.get(record)
        # A layout that differs belongs to an arm that cannot be taken.
        if type(origin) is Box and [field.type for field in origin.args[: len(types)]] == list(types):
            return origin.args[: len(types)]
        key = ("unbox", record, *types)
        outs: tuple[Var, ...] | None = self._known.get(key)
        if outs is None:
            outs = self._known[key] = fresh(types)
            self.append(Unbox(outs, (record,)))
        return outs

    def call(self, function: Function, args: Sequence[Operand], trace: Trace = (), tail: bool = False) -> Sequence[Var]:
        if not function.finished:
            function.recursive = True
        outs = fresh(function.result_types or ())
        self.append(Call(outs, tuple(args), function, trace, tail))
        if function.result_types is None:
            raise Unreachable
        return outs

    def host(self, site: Any, args: Sequence[Operand], types: Sequence[Type], trace: Trace) -> Sequence[Var]:
        outs = fresh(types)
        self.append(Host(outs, tuple(args), site, trace))
        return outs

    def branch(self, test: Operand, yes: Block, no: Block) -> Sequence[Operand]:
        """Emit an `If` of two closed blocks, and give its results."""
        if yes.results is None or no.results is None:
            return self._guard(test, yes, no)
        pairs = list(zip(yes.results, no.results, strict=True))
        ops = [s for s in yes.statements[:3] + no.statements[:3] if type(s) is Op and self._is_free(s)]
        if len(ops) == len(yes.statements) + len(no.statements) <= 2:
            for op in ops:
                self.know(op)
                self.append(op)
            return [self.op("select", test, a, b) for a, b in pairs]
        inner = {*defined(yes.statements), *defined(no.statements)}
        joined: dict[tuple[Operand, Operand], Var] = {}
        results: list[Operand] = []
        for a, b in pairs:
            if a not in inner and b not in inner and (a is b or UNUSED in (a, b) or {a, b} == {TRUE, FALSE}):
                results.append(self.op("select", test, a, b))
            else:
                results.append(joined.setdefault((a, b), Var(a.type)))
        yes = Block(yes.statements, tuple([a for a, _ in joined]))
        no = Block(no.statements, tuple([b for _, b in joined]))
        self.append(If(tuple(joined.values()), (test,), yes, no))
        return results

    def provided(
        self, test: Operand, emit: Callable[[], Sequence[Operand]], otherwise: Sequence[Operand]
    ) -> Sequence[Operand]:
        """A branch whose second arm does nothing."""
        known = self.truth(test)
        if known is not None:
            return emit() if known else otherwise
        self.open()
        self.assume(test, True)
        return self.branch(test, self.attempt(emit), Block([], tuple(otherwise)))

    def _is_free(self, op: Op) -> bool:
        """Arms of these are done without a branch, so that an `and` has one name, and an index stays an int."""
        return op.name in _CHEAP_TESTS or (op.name in ("+", "-") and is_whole(self, op.outs[0]))

    def _guard(self, test: Operand, yes: Block, no: Block) -> Sequence[Operand]:
        """An arm that never ends leaves the other to run unconditionally, after the test."""
        if yes.results is None and no.results is None:
            self.append(If((), (test,), yes, no))
            raise Unreachable
        live, empty = (no if yes.results is None else yes), Block([], ())
        self.append(If((), (test,), empty if live is yes else yes, empty if live is no else no))
        self.assume(test, live is yes)
        self.statements += live.statements
        return live.results or ()


def _stays_an_array(loop: Loop, carried: Var) -> bool:
    """Whether each turn hands on an array if it is given one. A merge, here or in a call, may give a pending sum."""
    makers: dict[Operand, Statement] = {out: s for s in walk([loop]) for out in s.outs}
    pending: list[Operand] = [carried]
    seen: set[Operand] = set()
    while pending:
        if (array := pending.pop()) in seen:
            continue
        seen.add(array)
        s = makers.get(array)
        if isinstance(s, If | Loop):
            starts = s.args if type(s) is Loop and array is not carried else None
            given = (s.yes.results, s.no.results) if isinstance(s, If) else (starts, s.step.results)
            pending += [operands[s.outs.index(array)] for operands in given if operands]
        elif type(s) is Op and s.name == "copy":
            pending += s.args
        elif not (type(s) is Op and s.name in _GIVE_AN_ARRAY):
            return False
    return True
