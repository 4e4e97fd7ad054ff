"""What the passes over array code share: making a parallel loop, and finding what it reduces, reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.builder import Builder
from vlad.ir.caches import cached
from vlad.ir.traversal import reachable, use_counts, walk

_ON_ARRAYS = ops.having(ops.Memory.LOAD, ops.Memory.NEW_ARRAY, ops.Memory.MAYBE_NEW_ARRAY, ops.Memory.UPDATE)
_FEW_ITERATIONS = 8


def for_each(
    code: Builder, count: ir.Operand, starts: Sequence[ir.Operand], body: Callable[..., Sequence[ir.Operand]]
) -> Sequence[ir.Operand]:
    """Emit a parallel loop. `body(index, *carried)` gives what is carried next."""
    if count is ir.FALSE:
        return starts
    index, carried = ir.Var(ir.INT), ir.fresh(ir.types_of(starts))
    count = code.open_iteration(index, count)
    return close_iteration(code, count, (index, *carried), starts, body(index, *carried))


def close_iteration(
    code: Builder,
    count: ir.Operand,
    outs: tuple[ir.Var, ...],
    starts: Sequence[ir.Operand],
    following: Sequence[ir.Operand],
) -> Sequence[ir.Operand]:
    """Emit the loop whose body `Builder.open_iteration` opened. Gives what it carries."""
    body = code.close([code.op("iadd", outs[0], ir.TRUE), *following])
    code.append(ir.Parallel(outs, (ir.FALSE, *starts, count), body))
    return outs[1:]


def volume(code: Builder, lengths: Iterable[ir.Operand]) -> ir.Operand:
    """The number of elements of an array with these lengths."""
    total: ir.Operand = ir.TRUE
    for length in lengths:
        total = code.op("size_mul", total, length)
    return total


def is_short(loop: ir.Loop) -> bool:
    """Whether it is known to have so few iterations that it is as good as unrolled."""
    return type(loop) is ir.Parallel and type(loop.count) is ir.Const and loop.count.value <= _FEW_ITERATIONS


def reductions(loop: ir.Parallel) -> list[ir.Op] | None:
    """The one operation that reduces into each variable but the index. None if the loop carries anything else."""
    makers: dict[ir.Operand, ir.Op] = {
        op.outs[0]: op for op in loop.body.statements if type(op) is ir.Op and op.name in ops.REDUCTIONS
    }
    uses = use_counts(loop.body)
    found = []
    for carried, following in zip(loop.outs[1:], (loop.body.results or ())[1:], strict=False):
        op = makers.get(following)
        if op is None or op.args[0] is not carried or uses[carried] != 1 or uses[following] != 1:
            return None
        found.append(op)
    return None if loop.body.results is None else found


@cached
def uses_arrays(function: ir.Function) -> bool:
    """Whether it, or anything that it calls, has an array or a parallel loop."""
    return _has_arrays(function) or any(map(_has_arrays, reachable(function)))


@cached
def _has_arrays(function: ir.Function) -> bool:
    return any(
        s.name in _ON_ARRAYS if type(s) is ir.Op else type(s) is ir.Parallel for s in walk(function.body.statements)
    )


def picked_arrays(statements: Sequence[ir.Statement]) -> list[ir.Var]:
    """The refs that run time picks here. To write out the derivative of one for a single read would cost its length."""
    picks = [
        s for s in statements if (s.name == "select" if type(s) is ir.Op else isinstance(s, ir.If | ir.Unbox | ir.Call))
    ]
    return [out for s in picks for out in s.outs if out.type == ir.REF]


def updated_arrays(loop: ir.While) -> set[ir.Operand]:
    """Each state of the arrays that a loop carries, and in which it replaces elements."""
    statements = walk([loop]) if ir.REF in ir.types_of(loop.outs) else []
    replaced = [op.args[0] for op in statements if type(op) is ir.Op and op.name == "update"]
    if not replaced:
        return set()
    origins = Origins(loop.iteration)
    carried = set(map(origins.of, replaced)).intersection(loop.outs)
    return {out for s in statements for out in s.outs if origins.of(out) in carried}


def may_be_parallel(body: Sequence[ir.Statement], may_fail: bool) -> bool:
    """Whether a loop's body has no effect, and is no part of a recursion that would be run again at each level."""
    called = {f: None for s in walk(body) if type(s) is ir.Call for f in reachable(s.function)}
    statements = [s for some in (body, *[function.body.statements for function in called]) for s in walk(some)]
    if not may_fail and any(block.results is None for s in statements for block in s.blocks):
        return False
    if not may_fail and any(function.attributes.rules for function in called):
        # A rule may fail too, and is not known yet.
        return False
    return all(f.finished for f in called) and all(s.site.fatal for s in statements if type(s) is ir.Host)


class Subscripts:
    """The dependence test: tells whether two iterations of a parallel loop can name the same element.

    In a[i, j] and a[i, k] the loop's index i is on the same axis, so different iterations touch different rows.
    In a[i, j] and a[k, i] it is not.
    """

    def __init__(self, loop: ir.Parallel) -> None:
        statements = walk(loop.body.statements)
        self._inside: set[ir.Operand] = {out for s in statements for out in s.outs}
        self._makers: dict[ir.Operand, ir.Op] = {
            s.outs[0]: s for s in statements if type(s) is ir.Op and s.name == "index"
        }
        # The loop's index, and each sum of it and something fixed, with that offset.
        self._offsets: dict[ir.Operand, ir.Operand] = {loop.index: ir.FALSE}
        for s in statements:
            if type(s) is ir.Op and s.name == "iadd" and s.args[0] is loop.index and s.args[1] not in self._inside:
                self._offsets[s.outs[0]] = s.args[1]

    def axis(self, position: ir.Operand) -> Hashable:
        """Equal for positions that have the loop's index on the same axis, at one offset. None if it is on no axis."""
        lengths: list[ir.Operand] = []
        while maker := self._makers.get(position):
            position, length, item = maker.args
            if length in self._inside:
                return None
            lengths.append(length)
            if item in self._offsets:
                return ("inner", self._offsets[item], *lengths)
        return ("outer", self._offsets[position], *lengths) if position in self._offsets else None


class Origins:
    """Traces an array back through its updates, to the variable that it is a later state of."""

    def __init__(self, statements: Sequence[ir.Statement], through: frozenset[str] = ops.UPDATES) -> None:
        self._through = through
        self._earlier: dict[ir.Operand, ir.Operand] = {}
        self._trace(statements)

    def of(self, array: ir.Operand) -> ir.Operand:
        while array in self._earlier:
            array = self._earlier[array]
        return array

    def _trace(self, statements: Sequence[ir.Statement]) -> None:
        for s in statements:
            if type(s) is ir.Op:
                if s.name in self._through:
                    self._earlier[s.outs[0]] = self.of(s.args[0])
                continue
            for inner in s.blocks:
                self._trace(inner.statements)
            if type(s) is ir.If:
                for out, a, b in zip(s.outs, s.yes.results or (), s.no.results or (), strict=False):
                    if self.of(a) is self.of(b):
                        self._earlier[out] = self.of(a)
            elif isinstance(s, ir.Loop):
                for out, start, following in zip(s.outs, s.starts, s.body.results or (), strict=False):
                    if self.of(following) is out:
                        self._earlier[out] = self.of(start)
