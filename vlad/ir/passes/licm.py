"""Loop-invariant code motion: takes out of loops what need be done only once.

    parallel i < n:  check k < m;  check i + 1 < m;  x = load a k;  ...
    becomes          guard k < m;  guard 1 < m and n < m;  x = load a k;  parallel i < n: ...

A check that has moved no longer knows which iteration would have failed, so it deoptimises. A range check of an affine
index is made on the first and the last iteration alone. An accumulator that may be null is written out before the loop.
Any loop loses its invariant arithmetic, and its reads of small arrays; only a parallel one, whose iterations all run,
loses checks, other reads and inner loops.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.assumptions import deoptimising, guard, is_check
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins
from vlad.ir.passes.scalar_replacement import MOST_ELEMENTS
from vlad.ir.traversal import defined, free_variables, replace_loops, walk, with_blocks

_AFFINE = ops.having(ops.Trait.AFFINE)


def licm(block: ir.Block, sizes_hold: bool) -> ir.Block:
    """The size that an access names holds before its loop only once `guard_sizes` has seen to that."""
    replace_loops(
        block, lambda loop: [loop] if loop.body.results is None else [*_Hoister(loop, sizes_hold).before, loop]
    )
    return block


def _only_computes(branch: ir.If) -> bool:
    """Whether it cannot fail, loop, call, read an element or make a ref."""
    return all(
        all(arm.results is not None for arm in s.blocks)
        and (type(s) is ir.If or (type(s) is ir.Op and s.name != "load" and s.outs[0].type != ir.REF))
        for s in walk([branch])
    )


def _is_harmless(op: ir.Op, sizes_hold: bool) -> bool:
    """Whether it may run when the program would not run it. The first few words of any array can be read."""
    if op.name == "load":
        return sizes_hold and all(type(x) is ir.Const and 0 <= x.value <= MOST_ELEMENTS for x in op.args[1:])
    is_arithmetic = ir.REF not in ir.types_of((*op.outs, *op.args))
    return is_arithmetic and ops.OPS[op.name].derivative.rule in (ops.Rule.PARTIALS, ops.Rule.ZERO)


class _Hoister:
    def __init__(self, loop: ir.Loop, sizes_hold: bool) -> None:
        self.loop, self.sizes_hold = loop, sizes_hold
        self.before: list[ir.Statement] = []
        self.inside: set[ir.Operand] = {out for statement in walk([loop]) for out in statement.outs}
        self.makers: dict[ir.Operand, ir.Op] = {op.outs[0]: op for op in walk(loop.iteration) if type(op) is ir.Op}
        if type(loop) is ir.Parallel:
            self.from_parallel(loop)
        else:
            self.from_sequential(loop)
        if sizes_hold:
            self.accumulators()

    def invariant(self, statement: ir.Statement) -> bool:
        return self.inside.isdisjoint(statement.args if type(statement) is ir.Op else free_variables([statement]))

    def move(self, statement: ir.Statement) -> None:
        self.before.append(statement)
        self.inside.difference_update(defined([statement]))

    def index_arithmetic(self, block: ir.Block) -> None:
        staying = []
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
            staying.append(s)
        block.statements = staying

    def from_sequential(self, loop: ir.While) -> None:
        staying: list[ir.Statement] = []
        # The header runs at least once, so it loses reads and checks too, unless something before them may fail.
        is_sure = True
        for s in loop.header.statements:
            is_read = is_check(s) or (type(s) is ir.Op and s.name == "load")
            if ((is_read and is_sure) or (type(s) is ir.Op and _is_harmless(s, self.sizes_hold))) and self.invariant(s):
                self.move(s)
            else:
                staying.append(s)
                is_sure &= type(s) is ir.Op
        loop.header.statements, staying = staying, []
        for s in loop.body.statements:
            if type(s) is ir.Op and _is_harmless(s, self.sizes_hold) and self.invariant(s):
                self.move(s)
            else:
                staying.append(s)
        loop.body.statements = staying
        self.index_arithmetic(loop.body)

    def from_parallel(self, loop: ir.Parallel) -> None:
        staying: list[ir.Statement] = []
        # A read must stay behind whatever may have checked its index.
        may_read = True
        for s in loop.body.statements:
            if type(s) is ir.If and is_check(s):
                if self.check(s, loop, self.before):
                    continue
            elif type(s) is ir.Op:
                # To write out a null is to make an array, which each iteration would then have to copy.
                is_new = s.args[0] is ir.NULL if s.name == "instantiate" else s.name in ops.ALLOCATING
                fixed = is_new or s.name in ops.UPDATES
                if not fixed and (may_read or s.name != "load") and self.invariant(s):
                    self.move(s)
                    continue
            elif isinstance(s, ir.Loop) and may_read and self.inner_loop(s, staying):
                continue
            elif type(s) is ir.If and _only_computes(s) and self.invariant(s):
                self.move(s)
                continue
            elif type(s) is ir.If:
                may_read &= _only_computes(s) or not self.invariant(s)
                self.index_arithmetic(s.yes)
                self.index_arithmetic(s.no)
                self.before += self.checks_under(s, loop)
            may_read &= type(s) is not ir.Call
            staying.append(s)
        loop.body.statements = staying

    def inner_loop(self, inner: ir.Loop, earlier: list[ir.Statement]) -> bool:
        """Move it, with the arrays that it fills, if it is sure to end."""
        if any(type(s) is ir.Call or (type(s) is ir.While) for s in walk([inner])):
            return False
        made = [s for s in earlier if type(s) is ir.Op and s.name in ("alloc", "zeros") and s.outs[0] in inner.args]
        needed = self.inside.intersection(free_variables([inner])).difference(defined(made))
        if needed or not all(map(self.invariant, made)):
            return False
        earlier[:] = [statement for statement in earlier if statement not in made]
        for statement in made:
            self.move(statement)
        self.move(with_blocks(inner, deoptimising))
        return True

    def checks_under(self, branch: ir.If, loop: ir.Parallel) -> list[ir.Statement]:
        """If all iterations take the same arm, a branch like it that does the work of its checks."""
        if branch.args[0] in self.inside:
            return []
        arms = []
        for arm in branch.blocks:
            guards: list[ir.Statement] = []
            staying = []
            for s in arm.statements:
                if type(s) is ir.If and not is_check(s):
                    guards += self.checks_under(s, loop)
                if not (type(s) is ir.If and is_check(s) and self.check(s, loop, guards)):
                    staying.append(s)
            arm.statements = staying
            arms.append(ir.Block(guards, ()))
        return [ir.If((), branch.args, *arms)] if any(arm.statements for arm in arms) else []

    def check(self, check: ir.If, loop: ir.Parallel, guards: list[ir.Statement]) -> bool:
        """Add guards that do its work before the loop, if that can be done."""
        test: ir.Operand = check.args[0]
        passes = check.no.results is None
        if test not in self.inside:
            guards += deoptimising(ir.Block([check], ())).statements
            return True
        while (op := self.makers.get(test)) and op.name in ("ieq", "ine") and op.args[1] is ir.FALSE:
            test, passes = op.args[0], passes == (op.name == "ine")
        # The guard of an inner loop also passes if that loop is empty.
        while op and op.name == "or" and op.args[1] not in self.inside:
            op = self.makers.get(op.args[0])
        if not (op and passes and op.name == "ult" and op.args[1] not in self.inside and self.is_affine(op.args[0])):
            return False
        code, count = Builder(), loop.count
        ends = []
        for index in ir.FALSE, code.op("isub", count, ir.TRUE):
            ends.append(self.again(code, test, {loop.index: index}))
        holds = [code.op("or", end, code.op("ieq", count, ir.FALSE)) for end in ends]
        if ir.FALSE in holds:
            return False
        for each in holds:
            guard(code, each)
        guards += code.statements
        return True

    def again(self, code: Builder, x: ir.Operand, given: dict[ir.Operand, ir.Operand]) -> ir.Operand:
        """Emit the arithmetic that gives x."""
        if x not in given and x in self.inside:
            op = self.makers[x]
            given[x] = code.op(op.name, *[self.again(code, arg, given) for arg in op.args])
        return given.get(x, x)

    def is_affine(self, index: ir.Operand) -> bool:
        """Whether it moves by equal steps, so that its ends are its extremes."""
        if index not in self.inside or index is self.loop.outs[0]:
            return True
        op = self.makers.get(index)
        if op is None or op.name not in _AFFINE or not all(map(self.is_affine, op.args)):
            return False
        return op.name != "imul" or not self.inside.issuperset(op.args)

    def accumulators(self) -> None:
        """A tangent or a sensitivity that the loop adds to is written out once, before it."""
        loop = self.loop
        written_out = [op for op in walk(loop.iteration) if type(op) is ir.Op and op.name == "instantiate"]
        if not written_out:
            return
        origins, starts = Origins(loop.iteration, ops.UPDATES | {"instantiate", "copy"}), list(loop.args)
        for place, (carried, following) in enumerate(zip(loop.outs, loop.body.results or (), strict=True)):
            if carried.type == ir.REF and origins.of(following) is carried:
                own = [op for op in written_out if origins.of(op.args[0]) is carried]
                if size := next((op.args[1] for op in own if op.args[1] not in self.inside), None):
                    starts[place] = start = ir.Var(ir.REF)
                    self.before.append(ir.Op((start,), (loop.args[place], size), "instantiate"))
                    for op in own:
                        op.name, op.args = "copy", op.args[:1]
        loop.args = tuple(starts)
