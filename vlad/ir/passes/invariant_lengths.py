"""Compares once, before a sequential loop, the lengths that it would compare in each iteration.

    loop n = a:  check n = m;  ...  next b      becomes      guard a = b;  guard a = m;  loop: ...

A loop that carries an array carries its lengths, though they seldom change. Once they are known not to, the loops
inside count to one name, and can be fused. If the loop goes round twice, these guards pass where its checks did.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.assumptions import deoptimising, is_check
from vlad.ir.builder import Builder
from vlad.ir.traversal import replace_loops, walk


def invariant_lengths(body: ir.Block) -> ir.Block:
    tests: dict[ir.Operand, ir.Op] = {
        s.outs[0]: s for s in walk(body.statements) if type(s) is ir.Op and s.name == "ieq"
    }

    def guarded(loop: ir.Loop) -> list[ir.Statement]:
        if type(loop) is ir.While and loop.body.results is not None and ir.REF in ir.types_of(loop.outs):
            return [*_guards_before(loop, tests), loop]
        return [loop]

    if tests:
        replace_loops(body, guarded)
    return body


def _compared(check: ir.If, tests: dict[ir.Operand, ir.Op]) -> tuple[Sequence[ir.Operand], bool]:
    """The two variables that must be equal for it to pass, if any, and whether its test is then true."""
    passes = holds = check.no.results is None
    test = tests.get(check.args[0])
    while test and test.args[1] is ir.FALSE:
        test, passes = tests.get(test.args[0]), not passes
    are_lengths = test and passes and all(type(x) is ir.Var and x.type == ir.INT for x in test.args)
    return (test.args if test and are_lengths else ()), holds


def _guards_before(loop: ir.While, tests: dict[ir.Operand, ir.Op]) -> list[ir.Statement]:
    """The loop loses those checks, and hands on unchanged each length that they are about."""
    inside: set[ir.Operand] = {out for s in walk([loop]) for out in s.outs}
    following = dict[ir.Operand, ir.Operand](zip(loop.outs, loop.body.results or (), strict=True))
    starts = dict[ir.Operand, ir.Operand](zip(loop.outs, loop.starts, strict=True))
    code, staying = Builder(), []
    for s in loop.body.statements:
        lengths, holds = _compared(s, tests) if type(s) is ir.If and is_check(s) else ((), False)
        carried, pending = dict[ir.Operand, None](), list(lengths)
        while pending and (pending[-1] not in inside or pending[-1] in following):
            if (x := pending.pop()) in following and x not in carried:
                carried[x] = None
                pending.append(following[x])
        if pending or not lengths:
            staying.append(s)
            continue
        pairs = [(x, following[x]) for x in carried] + [(lengths[0], lengths[1])]
        following |= {x: x for x in carried}
        for pair in pairs:
            equal = code.op("ieq", *[starts.get(x, x) for x in pair])
            test = equal if holds else code.op("ieq", equal, ir.FALSE)
            code.statements += deoptimising(ir.Block([ir.If((), (test,), *s.blocks)], ())).statements
    loop.body = ir.Block(staying, tuple(following.values()))
    return code.statements
