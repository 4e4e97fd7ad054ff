"""Which arithmetic `--fast-math` may reassociate and fuse: only that on which the results depend continuously.

    q = x * y + z;  floor q          a last bit of q may move the floor by 1, so both operations stay as written

A *jump* is an operation whose result can leap when an argument moves by a last bit: a comparison, a rounding, a
conversion to an index. Whatever reaches one is in its backward slice, which is taken through branches, loops, calls and
memory. Refs that may point into one structure count as one value, which depends on all that is stored there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import assert_never

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import walk

# The other jumps are flat wherever they do not leap, so the table of derivatives shows them. These have a slope too.
# A negative base has a power only at a whole exponent.
_SLOPING_JUMPS = {"modulo": (0, 1), "%atan2": (0, 1), "expt": (1,)}
_WRITES = ops.having(ops.Memory.STORE, ops.Memory.ADD_IN_PLACE)


def strict_values(functions: Sequence[ir.Function], outliving: Iterable[ir.Operand] = ()) -> set[ir.Operand]:
    """The reals that must be computed as written, and the refs that hold any. Later code may jump at `outliving`."""
    graph = _Dependences()
    for function in functions:
        for statement in walk(function.body.statements):
            graph.add(statement)
    strict: set[ir.Operand] = set()
    pending = [*graph.jumping, *outliving]
    while pending:
        if (value := pending.pop()) not in strict:
            strict.add(value)
            pending += graph.sources[value]
    return strict | graph.tested_for_nan


class _Dependences:
    """Ints are left out, since only a jump makes one from a real."""

    def __init__(self) -> None:
        self.sources: defaultdict[ir.Operand, list[ir.Operand]] = defaultdict(list)
        self.jumping: list[ir.Operand] = []
        # No last bit makes a NaN, so the slice stops at these. But x − x, which tests x, must not become 0.
        self.tested_for_nan: set[ir.Operand] = set()

    def add(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Op():
                self._op(statement)
            case ir.Box() | ir.Unbox():
                self._mix(statement.outs, statement.args)
            case ir.If():
                for arm in statement.blocks:
                    self._pass(statement.outs, arm.results)
            case ir.While() | ir.Parallel():
                self._pass(statement.outs, statement.starts)
                self._pass(statement.outs, statement.body.results)
            case ir.Call():
                self._pass(statement.function.parameters, statement.args)
                self._pass(statement.outs, statement.function.body.results)
            case ir.Host():
                pass
            case _:
                assert_never(statement)

    def _op(self, op: ir.Op) -> None:
        if op.name == "%unordered":
            self.tested_for_nan.update(op.args)
            return
        sloping, leaping = ops.OPS[op.name].derivative.arguments, _SLOPING_JUMPS.get(op.name, ())
        self.jumping += [x for i, x in enumerate(op.args) if x.type == ir.REAL and (i in leaping or i not in sloping)]
        self._mix((*op.outs, op.args[0]) if op.name in _WRITES else op.outs, op.args)

    def _mix(self, outs: Sequence[ir.Operand], args: Sequence[ir.Operand]) -> None:
        for out in outs:
            for arg in args:
                self._depend(out, arg)

    def _pass(self, outs: Sequence[ir.Operand], args: Sequence[ir.Operand] | None) -> None:
        for out, arg in zip(outs, args, strict=True) if args is not None else ():
            self._depend(out, arg)

    def _depend(self, out: ir.Operand, arg: ir.Operand) -> None:
        if type(out) is type(arg) is ir.Var and ir.INT not in (out.type, arg.type):
            self.sources[out].append(arg)
            if out.type == arg.type == ir.REF:
                self.sources[arg].append(out)
