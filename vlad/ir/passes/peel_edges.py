"""Index-set splitting: takes the first and last iterations of a stencil apart, so that the rest test for no edge.

    parallel i < n: if i = 0 then a else b[modulo (i + 1) n]

becomes a loop over the *interior*, 1 ≤ i < n − 1, whose body is only b[i + 1], and a short one over both *edges*, which
has the old body. A comparison of the index with 0 or with the count, give or take a little, has one answer throughout
the interior. So do those inside `min`, `max`, `abs` and `modulo`, by which programs clamp, reflect and wrap an index.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir.analysis.affine import Affine, Forms, is_int
from vlad.ir.assumptions import deoptimising
from vlad.ir.builder import Builder
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.parallel import for_each
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import code_size, walk

_WIDEST_EDGE = 16
_FEWEST_ITERATIONS = 12
_LARGEST = 600  # statements

_Test: TypeAlias = Callable[[int, int], bool]
_COMPARISONS: dict[str, _Test] = {
    **dict.fromkeys(("=", "ieq"), operator.eq),
    **dict.fromkeys(("<", "slt"), operator.lt),
    **{"ine": operator.ne, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
}
# What an operation comes to in the interior, given its new arguments.
_Outcome: TypeAlias = Callable[[Builder, Sequence[ir.Operand]], ir.Operand]


class _Bound(NamedTuple):
    """The interior starts at or after `place`, or else ends at or before it."""

    is_start: bool
    place: Affine


def peel_edges(body: ir.Block, ad_done: bool) -> ir.Block:
    """It waits until AD is done, since fusion knows only loops over whole arrays."""
    if not ad_done:
        return body
    interiors: dict[ir.Statement, _Interior] = {}
    _find(body, Forms(body.statements), set(), interiors)
    return _Peeler(interiors).copy(body) if interiors else body


def _find(block: ir.Block, forms: Forms, around: set[Hashable], interiors: dict[ir.Statement, _Interior]) -> None:
    """Only one loop of a nest is split: the innermost that has edges. `around` is what the loops around here define."""
    for s in block.statements:
        known = len(interiors)
        if type(s) is not ir.Parallel:
            for inner in s.blocks:
                _find(inner, forms, around, interiors)
            continue
        statements = walk([s])
        inside: set[Hashable] = {out for each in statements for out in each.outs}
        _find(s.body, forms, around | inside, interiors)
        is_few = type(s.count) is ir.Const and s.count.value < _FEWEST_ITERATIONS
        # A split loop deoptimises where it fails. A failure that `attempt` may catch must not cost that.
        is_left = is_few or any(type(each) is ir.Host and each.site.numerical for each in statements)
        if len(interiors) == known and not is_left and code_size(statements) <= _LARGEST and forms.of(s.count):
            interior = _Interior(s, statements, forms, around | inside)
            interiors |= {s: interior} if interior.outcomes else {}


class _Interior:
    def __init__(
        self, loop: ir.Parallel, statements: Sequence[ir.Statement], forms: Forms, changing: set[Hashable]
    ) -> None:
        self.index, self.forms, self.changing = loop.index, forms, changing
        # The count and, if that is a real made into a length, the real too.
        maker = forms.makers.get(loop.count)
        names = [loop.count, *(maker.args if maker and maker.name == "to_length" else ())]
        self.counts = [form for name in names if (form := forms.of(name))]
        self.inner_counts: dict[Hashable, Affine] = {
            s.index: form
            for s in statements
            if type(s) is ir.Parallel and s is not loop and (form := forms.of(s.count)) and self.is_fixed(form)
        }
        self.bounds: list[_Bound] = []
        self.outcomes: dict[ir.Statement, _Outcome] = {}
        self.reals: list[ir.Var] = []  # all that was found holds only if these are whole
        for op in statements:
            known, reals = len(self.bounds), len(self.reals)
            if type(op) is ir.Op and (outcome := self.outcome_of(op)) and len(self.bounds) > known:
                self.outcomes[op] = outcome
            else:
                del self.bounds[known:], self.reals[reals:]

    def is_fixed(self, form: Affine) -> bool:
        return all(type(term) is ir.Var and term not in self.changing for term in form.terms)

    def outcome_of(self, op: ir.Op) -> _Outcome | None:
        if op.name not in (*_COMPARISONS, "ult", "min", "max", "abs", "modulo") or op.args[0].type == ir.REF:
            return None
        a, b = self.forms.of(op.args[0]), self.forms.of(op.args[-1])
        if a is None or b is None or not (self.index in a.terms or self.index in b.terms):
            return None
        for term in (*a.terms, *b.terms):
            if not is_int(term):
                if type(term) is not ir.Var or term in self.changing:
                    return None
                self.reals.append(term)
        passed_on = op.args[:1] if op.name == "modulo" else op.args if op.name in ("min", "max") else ()
        if any(map(self.may_be_minus_zero, passed_on)):
            return None
        if op.name == "modulo":
            turns = next((k for k in (0, 1, -1) if self.is_within(a.plus(b, -k), b)), None)
            return None if turns is None else lambda code, args: _less_turns(code, args, turns)
        if op.name == "ult":
            return (lambda code, args: ir.TRUE) if self.is_within(a, b) else None
        truth = self.truth(a if op.name == "abs" else a.plus(b, -1), _COMPARISONS.get(op.name, operator.le))
        if truth is None:
            return None
        if op.name == "abs":
            return lambda code, args: code.op("-", ir.ZERO, args[0]) if truth else args[0]
        if op.name in ("min", "max"):
            return lambda code, args: args[truth == (op.name == "max")]
        return lambda code, args: ir.TRUE if truth else ir.FALSE

    def may_be_minus_zero(self, x: ir.Operand) -> bool:
        if type(x) is ir.Const:
            return x is MINUS_ZERO
        op = self.forms.makers.get(x)
        if op and op.name == "+":
            return all(map(self.may_be_minus_zero, op.args))
        if op and op.name == "-":
            return self.may_be_minus_zero(op.args[0]) and not (type(y := op.args[1]) is ir.Const and y.value)
        return not (op and op.name in ("to_real", "signed_to_real"))

    def is_within(self, x: Affine, length: Affine) -> bool:
        known = len(self.bounds)
        holds = self.truth(x, operator.ge) and self.truth(x.plus(length, -1), operator.lt)
        del self.bounds[len(self.bounds) if holds else known :]
        return bool(holds)

    def truth(self, difference: Affine, test: _Test) -> bool | None:
        """What the test of this against 0 gives in the interior, which is narrowed as far as that takes."""
        sign = difference.terms.get(self.index, 0)
        if abs(sign) != 1:
            return None if difference.terms else test(difference.constant, 0)
        # The difference is 0 where the index is at `crossing`, less what the indices of inner loops add.
        crossing = Affine(0, {self.index: 1}).plus(difference, -sign)
        inner = {term: k for term, k in crossing.terms.items() if term in self.inner_counts}
        crossing = crossing.plus(Affine(0, inner), -1)
        is_start = self.edge_at(crossing, bool(inner))
        if is_start is None:
            return None
        side = 1 if is_start else -1
        for term, k in inner.items():
            crossing = crossing.plus(self.inner_counts[term].plus(Affine(-1)), k) if k * side > 0 else crossing
        truth = test(sign * side, 0)
        is_strict = truth != test(0, 0)
        self.reals += [term for term in crossing.terms if type(term) is ir.Var and term.type == ir.REAL]
        self.bounds.append(_Bound(is_start, crossing.plus(Affine(int(is_strict == is_start)))))
        return truth

    def edge_at(self, place: Affine, in_a_window: bool) -> bool | None:
        """Whether it is near the start, rather than the end. None if it may be anywhere, and so make edges long."""
        if not self.is_fixed(place):
            return None
        distances = [(True, place), *[(False, place.plus(count, -1)) for count in self.counts]]
        near = [(abs(by.constant), is_start) for is_start, by in distances if not by.terms]
        if near and min(near)[0] <= _WIDEST_EDGE:
            return min(near)[1]
        # An inner loop that slides over the data is taken to be much the shorter.
        lengths = [(term, k) for count in self.counts for term, k in count.terms.items() if k > 0]
        return place.terms.items().isdisjoint(lengths) if in_a_window and lengths else None

    def tightest(self, is_start: bool) -> list[Affine]:
        """Those bounds of one side that no other is sure to be inside."""
        places = sorted([place for at, place in self.bounds if at == is_start], key=lambda place: place.constant)
        return list({place.unknown: place for place in (places if is_start else reversed(places))}.values())

    def most_edges(self) -> int | None:
        """The iterations outside the interior, if a constant bounds them."""
        if self.reals:
            return None
        starts = self.tightest(True)
        ends = [
            min([n.plus(end, -1) for n in self.counts], key=lambda by: len(by.terms)) for end in self.tightest(False)
        ]
        if any(width.terms for width in starts + ends):
            return None
        return sum(max([0, *[width.constant for width in side]]) for side in (starts, ends))


def _less_turns(code: Builder, args: Sequence[ir.Operand], turns: int) -> ir.Operand:
    return code.op("-" if turns > 0 else "+", *args) if turns else args[0]


class _Peeler(Rewriter):
    def __init__(self, interiors: dict[ir.Statement, _Interior]) -> None:
        super().__init__(Builder())
        self.interiors = interiors
        self.outcomes: dict[ir.Statement, _Outcome] = {}

    def op(self, op: ir.Op) -> None:
        if outcome := self.outcomes.get(op):
            self.bind(op.outs, [outcome(self.code, self.get(op.args))])
        else:
            super().op(op)

    def loop(self, loop: ir.Loop) -> None:
        if type(loop) is not ir.Parallel or not (interior := self.interiors.get(loop)):
            super().loop(loop)
            return
        # The iterations now run in another order, so they cannot tell which would have failed first.
        code, body, (count,) = self.code, deoptimising(loop.body), self.get([loop.count])
        first, end = self.range_of(interior, count)
        edges, most = code.op("iadd", first, code.op("isub", count, end)), interior.most_edges()
        inside = code.op("isub", count, edges)

        def iteration(index: ir.Operand, carried: Sequence[ir.Operand]) -> Sequence[ir.Operand]:
            self.bind(loop.outs, [index, *carried])
            return self.splice(body, loop.outs)[1:]

        def on_an_edge(k: ir.Operand, *carried: ir.Operand) -> Sequence[ir.Operand]:
            index = code.op("iadd", k, code.op("select", code.op("ult", k, first), ir.FALSE, inside))
            exists = ir.TRUE if most is None else code.op("ult", k, edges)
            return code.provided(exists, lambda: iteration(index, carried), carried)

        # A constant count tells the scheduler that the edges are few.
        carried = for_each(
            code, edges if most is None else ir.constant(ir.INT, most), self.get(loop.starts[1:]), on_an_edge
        )
        self.outcomes = interior.outcomes
        carried = for_each(code, inside, carried, lambda k, *so_far: iteration(code.op("iadd", k, first), so_far))
        self.outcomes = {}
        self.bind(loop.outs, [count, *carried])

    def range_of(self, interior: _Interior, count: ir.Operand) -> tuple[ir.Operand, ir.Operand]:
        """The interior's first index, and the one after its last. They are in order, and between 0 and the count."""
        code = self.code

        def greater(a: ir.Operand, b: ir.Operand) -> ir.Operand:
            return code.op("select", code.op("slt", a, b), b, a)

        def lesser(a: ir.Operand, b: ir.Operand) -> ir.Operand:
            return code.op("select", code.op("slt", a, b), a, b)

        starts, ends = [map(self.emitted, interior.tightest(side)) for side in (True, False)]
        first = lesser(reduce(greater, starts, self.emitted(Affine())), count)
        end = greater(reduce(lesser, ends, count), first)
        for x in self.get(dict.fromkeys(interior.reals)):
            # Sums of vast numbers round, though they are whole.
            is_small = code.op("<", code.op("abs", x), ir.constant(ir.REAL, 2.0**40))
            end = code.op("select", code.op("select", is_small, code.op("is_whole", x), ir.FALSE), end, first)
        return first, end

    def emitted(self, form: Affine) -> ir.Operand:
        code = self.code
        total: ir.Operand = ir.constant(ir.INT, form.constant)
        for term, k in form.terms.items():
            assert type(term) is ir.Var
            (x,) = self.get([term])
            whole = x if x.type == ir.INT else code.op("to_int", x)
            total = code.op("iadd", whole if k == 1 else code.op("imul", whole, ir.constant(ir.INT, k)), total)
        return total
