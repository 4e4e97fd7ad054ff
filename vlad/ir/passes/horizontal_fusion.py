"""Makes one parallel loop of several that have as many turns, where each turn needs only the same turn of the last.

    t = build i: f a[i];  u = build i: t[i] * t[i];  v = build i: t[i] + u[i]      becomes one loop that fills all three

The reads then fold away, and `optimise` drops the arrays that nothing else reads. While derivatives may yet be
taken no turn may read what the loop carries, so until then only those whose reads are sure to fold are merged.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from vlad.ir import nodes as ir
from vlad.ir.assumptions import deoptimising
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, Turns, count_of
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import blocks_of, defined, free_variables, use_counts, walk

_LARGEST = 300
_FARTHEST = 60


def merged(body: ir.Block, settled: bool) -> ir.Block:
    """Changes a block that nothing else shares."""
    while (merger := _Merger(body, settled)).block(body):
        merger.copy.code.open()
        body = merger.copy.finish(body, ())
        if not merger.nested:
            break
    return body


class _Sweep:
    """What one parallel loop reads and writes. An array that it carries goes by the name of its last state."""

    def __init__(self, loop: ir.Loop) -> None:
        self.loop = loop
        statements = walk(loop.body.statements)
        self.size = len(statements)
        self.inner = frozenset([count_of(s) for s in statements if type(s) is ir.Loop and s.parallel])
        self.is_plain = loop.body.results is not None and all(map(_is_plain, statements))
        self.reads: dict[ir.Operand, list[ir.Op]] = {}
        self.writes: dict[ir.Operand, list[ir.Op]] = {}
        origins = Origins(loop.body.statements)
        for op in statements:
            if type(op) is ir.Op and (op.name == "load" or op.name in ir.UPDATES):
                array = origins.of(op.args[0])
                (self.reads if op.name == "load" else self.writes).setdefault(array, []).append(op)
        self.turns = Turns(loop)

    def owners(self, ops: Sequence[ir.Op]) -> set[Hashable]:
        return {self.turns.owner(op.args[1]) for op in ops}


def _is_plain(s: ir.Statement) -> bool:
    if type(s) is ir.Op:
        return s.name not in ir.ALLOCATING and s.name != "update"
    return s.parallel if type(s) is ir.Loop else type(s) is ir.If or type(s) is ir.Host


def _is_barrier(statement: ir.Statement) -> bool:
    """Whether it may change in place what a loop before it reads, other than by adding to what it carries."""
    changes = ("update",) if type(statement) is ir.Loop else ("update", "scatter_add", "record_add")
    return any(
        s.name in changes if type(s) is ir.Op else not s.parallel if type(s) is ir.Loop else type(s) is ir.Call
        for s in walk([statement])
    )


class _Merger:
    def __init__(self, body: ir.Block, settled: bool) -> None:
        self.settled = settled
        self.uses: Counter[ir.Operand] = use_counts(body)
        self.copy = Rewriter(Builder())
        self.nested = False
        # The adjoint of a loop that reads one of these would have it copied whole, not just what was read.
        self.origins = Origins(body.statements)
        puts = [op for op in walk(body.statements) if type(op) is ir.Op and op.name == "update"]
        self.overwritten = set() if settled else {self.origins.of(op.args[0]) for op in puts}

    def block(self, block: ir.Block) -> bool:
        changed, statements = False, list[ir.Statement]()
        for s in block.statements:
            changed |= any([self.block(inner) for inner in blocks_of(s)])
            if type(s) is ir.Loop and s.parallel and self.joined(statements, s):
                changed = True
            else:
                statements.append(s)
        block.statements = statements
        return changed

    def joined(self, statements: list[ir.Statement], loop: ir.Loop) -> bool:
        """Merge a loop into one of the statements before it, if any will take it."""
        second = None
        for place in reversed(range(max(len(statements) - _FARTHEST, 0), len(statements))):
            earlier = statements[place]
            if type(earlier) is ir.Loop and earlier.parallel and count_of(earlier) is count_of(loop):
                second = second or _Sweep(loop)
                parted = self.parted(earlier, statements[place + 1 :], loop)
                if parted and self.fit(_Sweep(earlier), second, parted[0]):
                    statements[place:] = [*parted[0], self.both(earlier, loop), *parted[1]]
                    self.nested |= bool(second.inner)
                    return True
            if _is_barrier(earlier):
                break
        return False

    def parted(
        self, first: ir.Loop, between: Sequence[ir.Statement], second: ir.Loop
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
        crossed = free_variables(after).keys() & second.args or needed.keys() & defined(after)
        # What goes after the second would read an array that has changed, or hold up its being changed in place.
        return None if crossed else (before, after)

    def fit(self, first: _Sweep, second: _Sweep, before: Sequence[ir.Statement]) -> bool:
        a, b = first.loop, second.loop
        if (
            not (first.is_plain and second.is_plain)
            or first.inner != second.inner
            or first.size + second.size > _LARGEST
        ):
            return False
        changed = {start for s in (*before, b) if type(s) is ir.Loop for start in s.args}
        read = [self.origins.of(array) for array in (*first.reads, *second.reads)]
        if not changed.isdisjoint(first.reads) or not self.overwritten.isdisjoint(read):
            return False
        inside = use_counts(ir.Block([ir.Loop(b.outs, (), b.header, b.body)], ()))
        own = use_counts(a.body)
        for out, following in zip(a.outs, a.body.results or (), strict=True):
            writes, reads = first.writes.get(out, []), second.reads.get(out, [])
            if out in b.args:
                others = second.writes.get(b.outs[b.args.index(out)], [])
                if not writes or self.uses[out] != own[out] + 1 or b.outs[b.args.index(out)] in second.reads:
                    return False
                if all(op.name == "scatter_add" for op in writes + others) or all(
                    op.name == "init" for op in writes + others
                ):
                    continue
                owners = first.owners(writes) | second.owners(others)
            elif inside[out]:
                owners = first.owners(writes) | second.owners(reads)
                if inside[out] != len(reads) or not (self.settled or _folds(a, out, following, writes, b, reads)):
                    return False
            else:
                continue
            if None in owners or len(owners) != 1:
                return False
        return True

    def both(self, a: ir.Loop, b: ir.Loop) -> ir.Loop:
        """The second loop's variables outlive it, so those that go on from the first's take their place."""
        outs, starts, following = list(a.outs), list(a.args), list(a.body.results or ())
        given = dict[ir.Operand, ir.Operand](zip(a.outs[1:], following[1:], strict=True))
        given |= {b.outs[0]: a.outs[0], (b.header.results or ())[0]: (a.header.results or ())[0]}
        renamed: dict[ir.Operand, ir.Operand] = {}
        for out, start, new in list(zip(b.outs, b.args, b.body.results or (), strict=True))[1:]:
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
        step = ir.Block([*_substituted(deoptimising(a.body), renamed).statements, *second.statements], tuple(results))
        loop = ir.Loop(tuple(outs), tuple(starts), a.header, step, parallel=True)
        self.uses.update(use_counts(ir.Block([loop], ())))
        return loop


def _folds(a: ir.Loop, out: ir.Var, following: ir.Operand, writes: list[ir.Op], b: ir.Loop, reads: list[ir.Op]) -> bool:
    placed = len(writes) == 1 and writes[0].name == "init" and writes[0].outs[0] is following
    return placed and writes[0].args[1] is a.outs[0] and all(op.args[1] is b.outs[0] for op in reads)


def _substituted(block: ir.Block, given: dict[ir.Operand, ir.Operand]) -> ir.Block:
    def get(operands: Sequence[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([given.get(operand, operand) for operand in operands])

    for s in walk(block.statements):
        s.args = get(s.args)
        for inner in blocks_of(s):
            inner.results = inner.results and get(inner.results)
    return block
