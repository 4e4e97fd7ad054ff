"""Takes out of loops what need be done only once.

    parallel i < n:  check k < m;  check i + 1 < m;  x = load a k;  ...
    becomes          check k < m;  check 1 < m and n < m;  x = load a k;  parallel i < n: ...

A check that has moved no longer knows which turn would have failed, so it retreats. An accumulator that
may be null is written out before the loop. Any loop loses its constant index arithmetic; only a parallel
one, whose turns all run, loses checks, reads and inner loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir.assumptions import deoptimising, guard, is_check, is_guard
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, count_of
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import blocks_of, defined, free_variables, needed_for, walk

_STEADY = frozenset({"iadd", "isub", "imul"})


def hoisted(block: ir.Block) -> ir.Block:
    """Changes a block that nothing else shares."""
    statements: list[ir.Statement] = []
    for statement in block.statements:
        for inner in blocks_of(statement):
            hoisted(inner)
        if type(statement) is ir.Loop and statement.body.results is not None:
            statements += _Hoister(statement).before
        statements.append(statement)
    block.statements = statements
    return block


def hoist_guards(body: ir.Block) -> ir.Block:
    """Bets on equal lengths are made as early as can be, so that all the loops after them count to one length."""
    tests: dict[ir.Operand, ir.Op] = {
        s.outs[0]: s for s in walk(body.statements) if type(s) is ir.Op and s.name == "ieq"
    }

    def lift(statement: ir.Statement, statements: list[ir.Statement]) -> None:
        place = len(statements)
        while place and set(statement.args).isdisjoint(defined(statements[place - 1 : place])):
            place -= 1
        statements.insert(place, statement)

    for block in [body, *[inner for s in walk(body.statements) for inner in blocks_of(s)]] if tests else ():
        statements: list[ir.Statement] = []
        for s in block.statements:
            if type(s) is ir.If and (test := tests.get(s.args[0])) and is_guard(s):
                if test in statements:
                    statements.remove(test)
                    lift(test, statements)
                lift(s, statements)
            else:
                statements.append(s)
        block.statements = statements
    return body


def _only_computes(branch: ir.If) -> bool:
    """Whether it cannot fail, loop, call, read a cell or make a ref."""
    return all(
        all(arm.results is not None for arm in blocks_of(s))
        and (type(s) is ir.If or (type(s) is ir.Op and s.name != "load" and s.outs[0].type != ir.REF))
        for s in walk([branch])
    )


class _Hoister:
    def __init__(self, loop: ir.Loop) -> None:
        self.loop = loop
        self.before: list[ir.Statement] = []
        self.inside: set[ir.Operand] = {out for statement in walk([loop]) for out in statement.outs}
        self.makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in loop.body.statements if type(op) is ir.Op}
        if loop.parallel:
            self.from_turn()
        else:
            self.index_arithmetic(loop.body)
        self.accumulators()

    def invariant(self, statement: ir.Statement) -> bool:
        return self.inside.isdisjoint(statement.args if type(statement) is ir.Op else free_variables([statement]))

    def move(self, statement: ir.Statement) -> None:
        self.before.append(statement)
        self.inside.difference_update(defined([statement]))

    def index_arithmetic(self, block: ir.Block) -> None:
        kept = []
        for s in block.statements:
            if (
                type(s) is ir.Op
                and s.outs[0].type == ir.INT
                and ir.REF not in [a.type for a in s.args]
                and self.invariant(s)
            ):
                self.move(s)
                continue
            if type(s) is ir.If and not is_check(s):
                self.index_arithmetic(s.yes)
                self.index_arithmetic(s.no)
            kept.append(s)
        block.statements = kept

    def from_turn(self) -> None:
        kept: list[ir.Statement] = []
        # A read must stay behind whatever may have checked its index.
        may_read = True
        for s in self.loop.body.statements:
            if type(s) is ir.If and is_check(s):
                if self.check(s):
                    continue
            elif type(s) is ir.Op:
                fixed = s.name in ir.UPDATES or (s.name in ir.ALLOCATING and s.name != "instantiate")
                if not fixed and (may_read or s.name != "load") and self.invariant(s):
                    self.move(s)
                    continue
            elif type(s) is ir.Loop and may_read and self.inner_loop(s, kept):
                continue
            elif type(s) is ir.If and _only_computes(s) and self.invariant(s):
                self.move(s)
                continue
            elif type(s) is ir.If:
                may_read &= _only_computes(s) or not self.invariant(s)
                self.index_arithmetic(s.yes)
                self.index_arithmetic(s.no)
            may_read &= type(s) is not ir.Call
            kept.append(s)
        self.loop.body.statements = kept

    def inner_loop(self, inner: ir.Loop, earlier: list[ir.Statement]) -> bool:
        """Move it, with the arrays that it fills, if it is sure to end."""
        if any(type(s) is ir.Call or (type(s) is ir.Loop and not s.parallel) for s in walk([inner])):
            return False
        made = [s for s in earlier if type(s) is ir.Op and s.name in ("alloc", "zeros") and s.outs[0] in inner.args]
        needed = self.inside.intersection(free_variables([inner])).difference(defined(made))
        if needed or not all(map(self.invariant, made)):
            return False
        earlier[:] = [statement for statement in earlier if statement not in made]
        for statement in made:
            self.move(statement)
        self.move(replace(inner, body=deoptimising(inner.body)))
        return True

    def check(self, check: ir.If) -> bool:
        test: ir.Operand = check.args[0]
        passes = check.no.results is None
        if test not in self.inside:
            self.before += deoptimising(ir.Block([check], ())).statements
            return True
        while (op := self.makers.get(test)) and op.name in ("ieq", "ine") and op.args[1] is ir.FALSE:
            test, passes = op.args[0], passes == (op.name == "ine")
        if not (op and passes and op.name == "ult" and op.args[1] not in self.inside and self.steady(op.args[0])):
            return False
        code, count = Builder(), count_of(self.loop)
        steps = [s for s in needed_for(self.loop.body.statements, [test]) if s.outs[0] in self.inside]
        ends = []
        for index in ir.FALSE, code.op("isub", count, ir.TRUE):
            copy = Rewriter(code)
            copy.bind(self.loop.outs[:1], [index])
            ends += copy.splice(ir.Block(steps, (test,)), ())
        holds = [code.op("or", end, code.op("ieq", count, ir.FALSE)) for end in ends]
        if ir.FALSE in holds:
            return False
        for each in holds:
            guard(code, each)
        self.before += code.statements
        return True

    def steady(self, index: ir.Operand) -> bool:
        """Whether it moves by equal steps from turn to turn, so that its ends are its extremes."""
        if index not in self.inside or index is self.loop.outs[0]:
            return True
        op = self.makers.get(index)
        if op is None or op.name not in _STEADY or not all(map(self.steady, op.args)):
            return False
        return op.name != "imul" or not self.inside.issuperset(op.args)

    def accumulators(self) -> None:
        loop = self.loop
        turn: Sequence[ir.Statement] = loop.header.statements + loop.body.statements
        written_out = [op for op in walk(turn) if type(op) is ir.Op and op.name == "instantiate"]
        if not written_out:
            return
        origins, starts = Origins(turn, ir.UPDATES | {"instantiate", "copy"}), list(loop.args)
        for place, (carried, following) in enumerate(zip(loop.outs, loop.body.results or (), strict=True)):
            if carried.type == ir.REF and origins.of(following) is carried:
                own = [op for op in written_out if origins.of(op.args[0]) is carried]
                if size := next((op.args[1] for op in own if op.args[1] not in self.inside), None):
                    starts[place] = start = ir.Var(ir.REF)
                    self.before.append(ir.Op((start,), (loop.args[place], size), "instantiate"))
                    for op in own:
                        op.name, op.args = "copy", op.args[:1]
        loop.args = tuple(starts)
