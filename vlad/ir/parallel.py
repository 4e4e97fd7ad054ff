"""What the passes over array code share: making a parallel loop, and finding its parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.traversal import blocks_of, reachable, walk

_ON_ARRAYS = frozenset({"load", "alloc", "zeros", "instantiate", "one_hot", "gemm", *ir.UPDATES})


def for_each(
    code: Builder, count: ir.Operand, starts: Sequence[ir.Operand], turn: Callable[..., Sequence[ir.Operand]]
) -> Sequence[ir.Operand]:
    """Emit a parallel loop. `turn(index, *carried)` gives what is carried next."""
    if count is ir.FALSE:
        return starts
    index, carried = ir.Var(ir.INT), ir.fresh(ir.types_of(starts))
    head = open_turn(code, index, count)
    return close_turn(code, head, (index, *carried), starts, turn(index, *carried))


def open_turn(code: Builder, index: ir.Var, count: ir.Operand) -> ir.Block:
    """Give the head of a parallel loop, and open its step."""
    code.open()
    test = code.op("ult", index, count)
    head = code.detach([test])
    code.open()
    code.assume(test, True)
    return head


def close_turn(
    code: Builder,
    head: ir.Block,
    outs: tuple[ir.Var, ...],
    starts: Sequence[ir.Operand],
    following: Sequence[ir.Operand],
) -> Sequence[ir.Operand]:
    step = code.close([code.op("iadd", outs[0], ir.TRUE), *following])
    code.append(ir.Loop(outs, (ir.FALSE, *starts), head, step, parallel=True))
    return outs[1:]


def volume(code: Builder, lengths: Iterable[ir.Operand]) -> ir.Operand:
    total: ir.Operand = ir.TRUE
    for length in lengths:
        total = code.op("size_mul", total, length)
    return total


def count_of(loop: ir.Loop) -> ir.Operand:
    return loop.header.statements[0].args[1]


def uses_arrays(function: ir.Function) -> bool:
    """Whether it, or anything that it calls, has an array or a parallel loop."""
    if "arrays" not in function.memo:
        function.memo["arrays"] = has_arrays(function) or any(map(has_arrays, reachable(function)))
    return bool(function.memo["arrays"])


def has_arrays(function: ir.Function) -> bool:
    if "own arrays" not in function.memo:
        function.memo["own arrays"] = any(
            s.name in _ON_ARRAYS if type(s) is ir.Op else type(s) is ir.Loop and s.parallel
            for s in walk(function.body.statements)
        )
    return bool(function.memo["own arrays"])


def picked_arrays(statements: Sequence[ir.Statement]) -> list[ir.Var]:
    """The refs that run time picks here. To write out the derivative of one for a single read would cost its length."""
    picks = [
        s for s in statements if isinstance(s, ir.If | ir.Unbox | ir.Call) or (type(s) is ir.Op and s.name == "select")
    ]
    return [out for s in picks for out in s.outs if out.type == ir.REF]


def may_be_parallel(turn: Sequence[ir.Statement], may_fail: bool) -> bool:
    """Whether a turn has no effect, and is no part of a recursion that would be run again at each level."""
    called = {f: None for s in walk(turn) if type(s) is ir.Call for f in reachable(s.function)}
    statements = [s for body in (turn, *[function.body.statements for function in called]) for s in walk(body)]
    if not may_fail and any(block.results is None for s in statements for block in blocks_of(s)):
        return False
    if not may_fail and any(function.rules for function in called):
        # A rule may fail too, and is not known yet.
        return False
    return all(f.finished for f in called) and all(s.site.fatal for s in statements if type(s) is ir.Host)


class Turns:
    """Tells which turn of a parallel loop a cell belongs to."""

    def __init__(self, loop: ir.Loop) -> None:
        self._counter = loop.outs[0]
        statements = walk(loop.body.statements)
        self._inside: set[ir.Operand] = {out for s in statements for out in s.outs}
        self._cells: dict[ir.Operand, ir.Op] = {
            s.outs[0]: s for s in statements if type(s) is ir.Op and s.name == "index"
        }

    def owner(self, index: ir.Operand) -> Hashable:
        """Equal for indices that have the counter on the same axis, so that only one turn can name a cell by
        them. None if the counter is on no axis."""
        lengths: list[ir.Operand] = []
        while cell := self._cells.get(index):
            index, length, item = cell.args
            if length in self._inside:
                return None
            lengths.append(length)
            if item is self._counter:
                return ("inner", *lengths)
        return ("outer", *lengths) if index is self._counter else None


class Origins:
    """Traces an array back through its updates, to the variable that it is a later state of."""

    def __init__(self, statements: Sequence[ir.Statement], through: frozenset[str] = ir.UPDATES) -> None:
        self._through = through
        self._earlier: dict[ir.Operand, ir.Operand] = {}
        self._trace(statements)

    def of(self, array: ir.Operand) -> ir.Operand:
        while array in self._earlier:
            array = self._earlier[array]
        return array

    def _trace(self, statements: Sequence[ir.Statement]) -> None:
        for s in statements:
            for inner in blocks_of(s):
                self._trace(inner.statements)
            if type(s) is ir.Op and s.name in self._through:
                self._earlier[s.outs[0]] = self.of(s.args[0])
            elif type(s) is ir.If:
                for out, a, b in zip(s.outs, s.yes.results or (), s.no.results or (), strict=False):
                    if self.of(a) is self.of(b):
                        self._earlier[out] = self.of(a)
            elif type(s) is ir.Loop:
                for out, start, following in zip(s.outs, s.args, s.body.results or (), strict=False):
                    if self.of(following) is out:
                        self._earlier[out] = self.of(start)
