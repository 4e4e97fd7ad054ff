"""The watch transform, from IR to IR: see `primitives.switches`.

    f(x) = if x < 3 then a else b      becomes      f'(x, held, log) = d, log = decide (x < 3)
                                                                       if d > 0 then a else b,  log + d·(3 − x)

The activity analysis says which operations are switches. Whatever has none is left as it is, and is shared with the
plain code. The log is a chain of boxes, so a call that wants only the result pays nothing for the margins.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Final, NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.ad.taylor_arithmetic import in_order
from vlad.ir.analysis.activity import bits, varied_variables
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import walk
from vlad.primitives.scalar import Term, term_value
from vlad.primitives.switches import ORDER_MARGINS, SWITCHES

_MINUS_ONE: Final = ir.constant(ir.REAL, -1.0)
# A margin, its site, its decision, and the entry before.
_ENTRY: Final[tuple[ir.Type, ...]] = (ir.REAL, ir.REAL, ir.REAL, ir.REF)


class Held(NamedTuple):
    sites: ir.Operand
    decisions: ir.Operand
    length: ir.Operand
    reports_others: ir.Operand


class Log(NamedTuple):
    next_held: ir.Operand = ir.FALSE
    length: ir.Operand = ir.FALSE
    last: ir.Operand = ir.NULL


class Watcher:
    """It numbers the sites, so one serves a whole compilation."""

    def __init__(self) -> None:
        self.sites: Iterator[int] = count(1)
        self._made: dict[tuple[ir.Function, int], ir.Function] = {}
        self._has_switch: dict[tuple[ir.Function, int], bool] = {}

    def has_switch(self, function: ir.Function, varied: int) -> bool:
        """Whether it, or anything that it calls, has one that depends on the parameters in the mask."""
        if (root := (function, varied)) not in self._has_switch:
            pending, seen, found = [root], {root}, False
            while pending and not found:
                function, varied = pending.pop()
                if varied and function.result_types is not None and not function.attributes.rules:
                    statements, variables = walk(function.body.statements), _watched(function, varied)
                    found = any(_is_switch(s, variables) for s in statements)
                    calls = {(s.function, _mask(s, variables)) for s in statements if type(s) is ir.Call}
                    pending += calls - seen
                    seen |= calls
            self._has_switch.update(dict.fromkeys([root] if found else seen, found))
        return self._has_switch[root]

    def watched(self, function: ir.Function, varied: int) -> ir.Function:
        """The new function also takes a `Held` and a `Log`, and also returns the next `Log`."""
        if (function, varied) not in self._made:
            own, outs = ir.fresh(ir.types_of(function.parameters)), ir.fresh(function.result_types or ())
            held, log = ir.fresh((ir.REF, ir.REF, ir.INT, ir.INT)), ir.fresh(ir.types_of(Log()))
            new = self._made[function, varied] = function.derive(".watched", (*own, *held, *log), (*outs, *log))
            transform = _Watch(self, _watched(function, varied), Held(*held), Log(*log))
            transform.bind(function.parameters, own)
            new.finish(transform.copy(function.body, outs))
        return self._made[function, varied]


def columns(code: Builder, log: Log) -> Sequence[ir.Operand]:
    """The arrays of the margins, the sites and the decisions."""

    def iteration(index: ir.Operand, entry: ir.Operand, *arrays: ir.Operand) -> list[ir.Operand]:
        margin, *labels, earlier = code.unbox(entry, _ENTRY)
        place = code.op("isub", code.op("isub", log.length, ir.TRUE), index)
        row = [margin, *[code.op("stop_gradient", label) for label in labels]]
        return [earlier, *[code.op("update", a, place, log.length, x) for a, x in zip(arrays, row, strict=True)]]

    return in_order(code, log.length, [log.last, *[code.op("zeros", log.length) for _ in range(3)]], iteration)[1:]


def _watched(function: ir.Function, varied: int) -> set[ir.Operand]:
    """The varied variables, and each greatest element of a varied array, which has no derivative of its own."""
    variables = varied_variables(function, varied)
    for s in reversed(walk(function.body.statements)):
        if type(s) is ir.Op and s.name == "reduce_max" and s.args[1] in variables:
            variables.update([x for x in (s.args[0], *s.outs) if type(x) is ir.Var])
    return variables


def _is_switch(s: ir.Statement, varied: set[ir.Operand]) -> bool:
    if type(s) is not ir.Op or varied.isdisjoint(s.args):
        return False
    return s.name in SWITCHES or s.name in ORDER_MARGINS or s.name == "reduce_max"


def _mask(call: ir.Call, varied: set[ir.Operand]) -> int:
    return bits(arg in varied for arg in call.args)


class _Watch(Rewriter):
    """The log is passed into and out of each branch and loop that has a switch."""

    def __init__(self, watcher: Watcher, varied: set[ir.Operand], held: Held, log: Log) -> None:
        super().__init__(Builder())
        self.watcher = watcher
        self.varied = varied
        self.held = held
        self.log = log
        self.plain = Rewriter(self.code)
        self.plain.renamed = self.renamed

    def statement(self, statement: ir.Statement) -> None:
        if any(map(self._switches, walk([statement]))):
            super().statement(statement)
        else:
            self.plain.statement(statement)

    def _switches(self, s: ir.Statement) -> bool:
        if type(s) is ir.Call:
            return self.watcher.has_switch(s.function, _mask(s, self.varied))
        return _is_switch(s, self.varied)

    def passed(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> list[ir.Operand]:
        return [*self.get(operands), *self.log]

    def received(self, variables: Sequence[ir.Var], operands: Sequence[ir.Operand]) -> None:
        self.bind(variables, operands[: len(variables)])
        self.log = Log(*operands[len(variables) :])

    def finish(self, block: ir.Block, variables: Sequence[ir.Var]) -> ir.Block:
        # The other arm, or the code after a loop, starts from the same log as this block.
        before = self.log
        finished = super().finish(block, variables)
        self.log = before
        return finished

    def loop(self, loop: ir.Loop) -> None:
        super().loop(loop.sequential())

    def call(self, call: ir.Call) -> None:
        callee = self.watcher.watched(call.function, _mask(call, self.varied))
        self.received(call.outs, self.code.call(callee, [*self.get(call.args), *self.held, *self.log], call.trace))

    def op(self, op: ir.Op) -> None:
        code, args, site = self.code, self.get(op.args), ir.constant(ir.REAL, float(next(self.watcher.sites)))
        known: dict[Term, ir.Operand] = {"x": args[0], "y": args[-1]}
        if op.name in ORDER_MARGINS:
            natural = code.op("select", code.op(op.name, *args), ir.ONE, _MINUS_ONE)
            self._decide(site, natural, ORDER_MARGINS[op.name], known)
            self.bind(op.outs, [code.op(">", known["d"], ir.ZERO)])
            return
        switch = SWITCHES["max" if op.name == "reduce_max" else op.name]
        for margin in switch.margins:
            self._decide(site, self._value(switch.decision, known), margin, known)
        self.bind(op.outs, [self._value(switch.result, known)])

    def _value(self, term: Term, known: dict[Term, ir.Operand]) -> ir.Operand:
        def operand(x: ir.Operand | float) -> ir.Operand:
            return ir.constant(ir.REAL, x) if isinstance(x, float) else x

        return operand(term_value(term, known, lambda row, *xs: self.code.op(row, *map(operand, xs))))

    def _decide(self, site: ir.Operand, natural: ir.Operand, margin: Term, known: dict[Term, ir.Operand]) -> None:
        """Log one margin, and add its decision to `known`."""
        code, held, log = self.code, self.held, self.log

        def next_held() -> list[ir.Operand]:
            found, decision = [code.op("load", a, log.next_held, held.length) for a in (held.sites, held.decisions)]
            return [code.op("=", found, site), decision]

        is_held, decision = code.provided(code.op("ult", log.next_held, held.length), next_held, [ir.FALSE, ir.ZERO])
        known["d"] = decision = code.op("select", is_held, decision, natural)
        is_reported = code.op("or", is_held, held.reports_others)
        entry = code.box([self._value(margin, known), site, decision, log.last])
        place, length = code.op("iadd", log.next_held, is_held), code.op("iadd", log.length, is_reported)
        self.log = Log(place, length, code.op("select", is_reported, entry, log.last))
