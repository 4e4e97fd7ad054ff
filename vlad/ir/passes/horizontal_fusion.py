"""Horizontal fusion: joins parallel loops of one count, if iteration i needs only iteration i of the others.

    t = build i: f a[i];  u = build i: t[i] * t[i];  v = build i: t[i] + u[i]      becomes one loop that fills all three

The reads then fold away, and `simplify` drops the arrays that nothing else reads. Reverse mode requires that no
iteration reads what its loop carries. So until AD is done, only loops whose reads are certain to fold away are fused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.assumptions import deoptimising
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, Subscripts
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import code_size, defined, free_variables, use_counts, walk

_LARGEST = 300
_FARTHEST = 60


def horizontal_fusion(body: ir.Block, ad_done: bool) -> ir.Block:
    # Fusing two nests brings their inner loops side by side, so those get another try.
    while (fuser := _Fuser(body, ad_done)).block(body):
        body = Rewriter(Builder()).copy(body)
        if not fuser.nested:
            break
    return body


class _Accesses:
    """What one parallel loop reads and writes. An array that it carries goes by the name of its last state."""

    def __init__(self, loop: ir.Parallel) -> None:
        self.loop = loop
        statements = walk(loop.body.statements)
        self.size = code_size(statements)
        self.inner = frozenset([s.count for s in statements if type(s) is ir.Parallel])
        self.is_plain = loop.body.results is not None and all(map(_is_plain, statements))
        self.reads: dict[ir.Operand, list[ir.Op]] = {}
        self.writes: dict[ir.Operand, list[ir.Op]] = {}
        origins = Origins(loop.body.statements)
        for op in statements:
            if type(op) is ir.Op and (op.name == "load" or op.name in ops.UPDATES):
                array = origins.of(op.args[0])
                (self.reads if op.name == "load" else self.writes).setdefault(array, []).append(op)
        self.subscripts = Subscripts(loop)

    def axes(self, ops: Sequence[ir.Op]) -> set[Hashable]:
        return {self.subscripts.axis(op.args[1]) for op in ops}


def _is_plain(s: ir.Statement) -> bool:
    if type(s) is ir.Op:
        return s.name not in ops.ALLOCATING and s.name != "update"
    return isinstance(s, ir.Parallel | ir.If | ir.Host)


def _is_barrier(statement: ir.Statement) -> bool:
    """Whether it may change in place what a loop before it reads, other than by adding to what it carries."""
    changes = ("update",) if isinstance(statement, ir.Loop) else ("update", "scatter_add", "deep_add")
    return any(s.name in changes if type(s) is ir.Op else isinstance(s, ir.While | ir.Call) for s in walk([statement]))


class _Fuser:
    def __init__(self, body: ir.Block, ad_done: bool) -> None:
        self.ad_done = ad_done
        self.uses: Counter[ir.Operand] = use_counts(body)
        self.nested = False
        self.origins = Origins(body.statements)
        # If a fused loop read an array that is later overwritten, its adjoint would need a copy of the whole array.
        updates = [op for op in walk(body.statements) if type(op) is ir.Op and op.name == "update"]
        self.overwritten = set() if ad_done else {self.origins.of(op.args[0]) for op in updates}

    def block(self, block: ir.Block) -> bool:
        changed, statements = False, list[ir.Statement]()
        for s in block.statements:
            changed |= any([self.block(inner) for inner in s.blocks])
            if type(s) is ir.Parallel and self.joined(statements, s):
                changed = True
            else:
                statements.append(s)
        block.statements = statements
        return changed

    def joined(self, statements: list[ir.Statement], loop: ir.Parallel) -> bool:
        """Fuse a loop into one of the statements before it, if any will take it."""
        second = None
        for place in reversed(range(max(len(statements) - _FARTHEST, 0), len(statements))):
            earlier = statements[place]
            if type(earlier) is ir.Parallel and earlier.count is loop.count:
                second = second or _Accesses(loop)
                partitioned = self.partitioned(earlier, statements[place + 1 :], loop)
                if partitioned and self.fit(_Accesses(earlier), second, partitioned[0]):
                    statements[place:] = [*partitioned[0], self.both(earlier, loop), *partitioned[1]]
                    self.nested |= bool(second.inner)
                    return True
            if _is_barrier(earlier):
                break
        return False

    def partitioned(
        self, first: ir.Parallel, between: Sequence[ir.Statement], second: ir.Parallel
    ) -> tuple[list[ir.Statement], list[ir.Statement]] | None:
        """The statements between two loops: those that go before both, and those that need the first."""
        later: set[ir.Operand] = set(first.outs)
        before: list[ir.Statement] = []
        after: list[ir.Statement] = []
        for s in between:
            if later.isdisjoint(s.args if type(s) is ir.Op else free_variables([s])):
                before.append(s)
            elif any(type(each) is ir.Host for each in walk([s])):
                return None
            else:
                after.append(s)
                later.update(defined([s]))
        if any(type(s) is ir.Host for s in walk([first])):
            # The first may fail, and then nothing that was written after it may show.
            if any(type(s) is ir.Host and not s.site.fatal for s in walk(before)):
                return None
            before = deoptimising(ir.Block(before, ())).statements
        needed = free_variables([second])
        crossed = free_variables(after).keys() & second.starts or needed.keys() & defined(after)
        # What goes after the second would read an array that has changed, or hold up its being changed in place.
        return None if crossed else (before, after)

    def fit(self, first: _Accesses, second: _Accesses, before: Sequence[ir.Statement]) -> bool:
        """Whether running both bodies in each iteration gives what running the loops in sequence does.

        Only what the first loop gives to the second matters. The second may go on writing such an array: that is safe
        if both only add, or both only initialise. Or it may read it. Otherwise, and in that case, every access of both
        must have the index on the same axis, so that an iteration meets only its own elements.
        """
        a, b = first.loop, second.loop
        if (
            not (first.is_plain and second.is_plain)
            or first.inner != second.inner
            or first.size + second.size > _LARGEST
        ):
            return False
        changed = {start for s in (*before, b) if isinstance(s, ir.Loop) for start in s.starts}
        read = [self.origins.of(array) for array in (*first.reads, *second.reads)]
        if not changed.isdisjoint(first.reads) or not self.overwritten.isdisjoint(read):
            return False
        inside = use_counts(ir.Block([ir.Parallel(b.outs, (b.count,), b.body)], ()))
        own = use_counts(a.body)
        for out, following in zip(a.outs, a.body.results or (), strict=True):
            writes, reads = first.writes.get(out, []), second.reads.get(out, [])
            if out in b.starts:
                others = second.writes.get(b.outs[b.starts.index(out)], [])
                if not writes or self.uses[out] != own[out] + 1 or b.outs[b.starts.index(out)] in second.reads:
                    return False
                if all(op.name == "scatter_add" for op in writes + others) or all(
                    op.name == "init" for op in writes + others
                ):
                    continue
                axes = first.axes(writes) | second.axes(others)
            elif inside[out]:
                axes = first.axes(writes) | second.axes(reads)
                if inside[out] != len(reads) or not (self.ad_done or _folds(a, out, following, writes, b, reads)):
                    return False
            else:
                continue
            if None in axes or len(axes) != 1:
                return False
        return True

    def both(self, a: ir.Parallel, b: ir.Parallel) -> ir.Parallel:
        """The second loop's variables outlive it, so those that go on from the first's take their place."""
        outs, starts, following = list(a.outs), list(a.starts), list(a.body.results or ())
        given = dict[ir.Operand, ir.Operand](zip(a.outs[1:], following[1:], strict=True))
        given[b.index] = a.index
        renamed: dict[ir.Operand, ir.Operand] = {}
        for out, start, new in list(zip(b.outs, b.starts, b.body.results or (), strict=True))[1:]:
            if type(start) is ir.Var and start in a.outs:
                place = a.outs.index(start)
                given[out], outs[place], following[place] = given[start], out, new
                renamed[start] = out
            else:
                outs.append(out)
                starts.append(start)
                following.append(new)
        self.uses.subtract(use_counts(ir.Block([a, b], ())))
        second = _substituted(deoptimising(b.body), given)
        results = [given.get(new, new) if new in b.outs else new for new in following]
        body = ir.Block([*_substituted(deoptimising(a.body), renamed).statements, *second.statements], tuple(results))
        loop = ir.Parallel(tuple(outs), (*starts, a.count), body)
        self.uses.update(use_counts(ir.Block([loop], ())))
        return loop


def _folds(
    a: ir.Parallel, out: ir.Var, following: ir.Operand, writes: list[ir.Op], b: ir.Parallel, reads: list[ir.Op]
) -> bool:
    """Whether the second loop reads just the element that the first has initialised, so that the builder folds it."""
    placed = len(writes) == 1 and writes[0].name == "init" and writes[0].outs[0] is following
    return placed and writes[0].args[1] is a.index and all(op.args[1] is b.index for op in reads)


def _substituted(block: ir.Block, given: dict[ir.Operand, ir.Operand]) -> ir.Block:
    def get(operands: Sequence[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([given.get(operand, operand) for operand in operands])

    for s in walk(block.statements):
        s.args = get(s.args)
        for inner in s.blocks:
            inner.results = inner.results and get(inner.results)
    return block
