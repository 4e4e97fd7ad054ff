"""Makes guards of the marks that say that a derivative is assumed to be finite (see `ir.partials`).

    a = assume_finite p;  b = assume_finite q      becomes      if p + q is not finite: deoptimise

Until now a mark has been a pure operation, so that it goes if its derivative is not wanted. A sum is finite only if its
terms are, so one guard serves a straight run of operations. So does one test for its marks of `assume_ordinary`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.amortisation import Amortisation
from vlad.ir.assumptions import FINITE_DERIVATIVES, guard
from vlad.ir.builder import Builder
from vlad.ir.parallel import for_each
from vlad.ir.rewriter import Rewriter
from vlad.ir.target import Target
from vlad.ir.traversal import placed, reachable

_MARKS = ("assume_finite", "assume_all_finite")
_PROPAGATING = ops.having(ops.Trait.PROPAGATES_NAN)


def guard_finite(root: ir.Function, target: Target) -> ir.Function:
    marks = {
        f: [(s, block) for s, block in placed(f.body) if type(s) is ir.Op and s.name in (*_MARKS, "assume_ordinary")]
        for f in reachable(root)
    }
    unpaid: set[ir.Statement] = set()
    if on_arrays := [(op, block) for own in marks.values() for op, block in own if op.name == "assume_all_finite"]:
        costs = Amortisation(root, target.longest_eager)
        unpaid = {op for op, block in on_arrays if not costs.pays(block, costs.amount(op.args[1]))}
    for function in filter(marks.get, marks):
        function.body = _Guarding(unpaid).copy(function.body)
    return root


class _Guarding(Rewriter):
    """Where a loop over a whole array is `unpaid` for, the array may be lazy, and only its pages are looked at."""

    def __init__(self, unpaid: set[ir.Statement]) -> None:
        super().__init__(Builder(), tail=True)
        self.unpaid = unpaid
        self.in_parallel = False

    def loop(self, loop: ir.Loop) -> None:
        around, self.in_parallel = self.in_parallel, self.in_parallel or type(loop) is ir.Parallel
        try:
            super().loop(loop)
        finally:
            self.in_parallel = around

    def run(self, statements: Sequence[ir.Statement]) -> None:
        suspects: dict[ir.Operand, None] = {}
        ordinary: list[tuple[ir.Operand, ir.Operand]] = []
        for s in statements:
            if type(s) is ir.Op and s.name == "assume_ordinary":
                value, exempt = self.get(s.args)
                self.bind(s.outs, [value])
                ordinary += [] if self.code.truth(exempt) else [(value, exempt)]
                continue
            if type(s) is ir.Op and s.name in _MARKS:
                value, *size = self.get(s.args)
                self.bind(s.outs, [value])
                if size and self.in_parallel and s not in self.unpaid:
                    # A call would keep the loop around it out of SIMD lanes.
                    suspects[self.total(value, *size)] = None
                elif size and (total := self.total_as_it_is_filled(value, *size)):
                    suspects[total] = None
                elif value.type == ir.REAL:
                    suspects[value] = None
                else:
                    guard(self.code, self.code.op("all_finite", value), FINITE_DERIVATIVES)
                continue
            # A NaN must not reach an effect, an error or the test of a loop.
            if not isinstance(s, ir.Op | ir.Box | ir.Unbox):
                self.guard_ordinary(ordinary)
                self.guard(suspects)
            self.statement(s)
        self.guard_ordinary(ordinary)
        self.guard(suspects)

    def guard_ordinary(self, marks: list[tuple[ir.Operand, ir.Operand]]) -> None:
        """Each is a value and whether it is exempt, which is asked only once some value has proved extreme."""
        code = self.code
        extreme = [(code.op("is_extreme", x), exempt) for x, exempt in marks]
        marks.clear()

        def each() -> list[ir.Operand]:
            for test, exempt in extreme:
                guard(code, code.op("select", test, exempt, ir.TRUE), FINITE_DERIVATIVES)
            return []

        if extreme:
            code.provided(reduce(partial(code.op, "or"), [test for test, _ in extreme]), each, [])

    def total(self, array: ir.Operand, size: ir.Operand) -> ir.Operand:
        def add(index: ir.Operand, total: ir.Operand) -> list[ir.Operand]:
            return [self.code.op("reduce_add", total, self.code.op("load", array, index, size))]

        return for_each(self.code, size, [ir.ZERO], add)[0]

    def total_as_it_is_filled(self, array: ir.Operand, size: ir.Operand) -> ir.Var | None:
        """Has the loop that made the array add it up too, if that loop is so cheap that reading it again would show."""
        loop = next((s for s in reversed(self.code.statements) if array in s.outs), None)
        if type(loop) is not ir.Parallel or loop.count is not size or loop.starts[0] is not ir.FALSE:
            return None
        body = [s for s in loop.iteration if type(s) is ir.Op]
        following = dict[ir.Operand, ir.Operand](zip(loop.outs, loop.body.results or (), strict=False))
        fill = next((op for op in body if op.outs[0] is following.get(array)), None)
        if (
            len(body) < len(loop.iteration)
            or not fill
            or (fill.name, *fill.args[:3]) != ("init", array, loop.index, size)
        ):
            return None
        total, more = ir.fresh([ir.REAL, ir.REAL])
        loop.outs, loop.args = (*loop.outs, total), (*loop.starts, ir.ZERO, size)
        loop.body = ir.Block([*body, ir.Op((more,), (total, fill.args[3]), "reduce_add")], (*following.values(), more))
        return total

    def guard(self, suspects: dict[ir.Operand, None]) -> None:
        code, pending, covered = self.code, list(suspects), set[ir.Operand]()
        # One that is a term or a factor of another needs no test of its own.
        while pending and len(suspects) > 1:
            if (op := code.maker(pending.pop())) and op.name in _PROPAGATING:
                pending += set(op.args) - covered
                covered.update(op.args)
        terms = [value for value in suspects if value not in covered]
        suspects.clear()
        while len(terms) > 1:
            terms = [*terms[2:], code.op("+", *terms[:2])]
        for total in terms:
            # x − x is NaN just when x is not finite.
            difference = code.op("-", total, total)
            guard(code, code.op("ieq", code.op("%unordered", difference, difference), ir.FALSE), FINITE_DERIVATIVES)
