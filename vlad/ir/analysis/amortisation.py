"""Whether the work around a place in the program pays for going over a whole array there.

    loop:  b = clone a;  parallel i < n: load a i n         the clone costs no more than the iteration does anyway
    loop:  b = clone a;  load a i n                         the clone makes the loop quadratic

Sizes and amounts of work are products of lengths. A block pays for a size if its loops surely do that much. If it does
not, the block around it may, or each caller of its function, up to the nearest loop or recursion. What runs only once
needs no paying for. A wrong answer changes the cost of a program, and never its result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.ref_flow import handovers
from vlad.ir.parallel import is_short
from vlad.ir.traversal import reachable, walk

# Only so many amounts of work are kept for a block, since each level of calls may multiply them.
_MOST_AMOUNTS = 64

_CONVERSIONS = ("to_length", "to_int", "to_real", "signed_to_real", "copy")
_PRODUCTS = ("size_mul", "imul", "*")
_SUMS = ("iadd", "isub", "+", "-")
_COMPARISONS = ("ult", "slt", "ieq", "ine", "<", "<=", ">", ">=", "=")
_PASS_ON = ops.having(ops.Trait.PASSES_ON)
# For each operation that tells the size of its array, the place of the size among its arguments.
_SIZE_ARGUMENT = {"alloc": 0, "zeros": 0, "instantiate": 1, "one_hot": 1, "load": 2, **dict.fromkeys(ops.UPDATES, 2)}


class Amount(NamedTuple):
    """A constant times some lengths."""

    constant: float = 1
    lengths: tuple[ir.Operand, ...] = ()

    def times(self, other: Amount) -> Amount:
        return Amount(self.constant * other.constant, self.lengths + other.lengths)

    def pays_for(self, size: Amount, slack: int) -> bool:
        lengths, wanted = Counter(self.lengths), Counter(size.lengths)
        return wanted <= lengths and size.constant <= slack * self.constant


# Of an array whose size no operation tells.
UNKNOWN_SIZE = Amount(1, (ir.Var(ir.INT),))


class _Place(NamedTuple):
    function: ir.Function
    around: ir.Block | None
    repeats: bool  # it is the body or the header of a loop
    statements: Sequence[ir.Statement]  # all that run whenever it does


class Amortisation:
    """Functions may share variables but not blocks, so a block says which function is meant."""

    def __init__(self, root: ir.Function, slack: int) -> None:
        self._slack = slack  # the elements that one step of work pays for
        self._places: dict[ir.Block, _Place] = {}
        self._makers: dict[ir.Operand, ir.Op] = {}
        self._calls: dict[ir.Function, list[tuple[ir.Call, ir.Block]]] = {}
        self._work: dict[ir.Block, list[Amount]] = {}
        self._sizes: dict[ir.Function, dict[ir.Operand, Amount]] = {}
        self._paid: dict[tuple[ir.Block, Amount], bool] = {}
        for function in reachable(root):
            self._survey(function.body, _Place(function, None, function.recursive, function.body.statements))

    def _survey(self, block: ir.Block, place: _Place) -> None:
        self._places[block] = place
        for s in block.statements:
            if type(s) is ir.Op:
                self._makers[s.outs[0]] = s
            elif type(s) is ir.Call:
                self._calls.setdefault(s.function, []).append((s, block))
            repeats = isinstance(s, ir.Loop) and not is_short(s)
            for inner in s.blocks:
                statements = s.iteration if isinstance(s, ir.Loop) else inner.statements
                self._survey(inner, _Place(place.function, block, repeats, statements))

    def pays(self, block: ir.Block, size: Amount) -> bool:
        if (block, size) not in self._paid:
            self._paid[block, size] = self._pays(block, size)
        return self._paid[block, size]

    def callers(self, function: ir.Function) -> list[ir.Function]:
        return [self._places[block].function for _, block in self._calls.get(function, ())]

    def repeats(self, block: ir.Block) -> bool:
        return not self.pays(block, UNKNOWN_SIZE)

    def _pays(self, block: ir.Block, size: Amount) -> bool:
        place = self._places[block]
        if block.results is None and not place.repeats and place.around:
            return True  # it leads to an error
        if size is not UNKNOWN_SIZE and any(work.pays_for(size, self._slack) for work in self._work_of(block)):
            return True
        if place.repeats or place.around:
            return not place.repeats and self.pays(place.around or block, size)
        calls = self._calls.get(place.function, ())
        return all(self.pays(caller, self._outside(size, call)) for call, caller in calls)

    # Amounts

    def amount(self, count: ir.Operand) -> Amount:
        """A constant that is added makes no difference, and nor does what is taken away, such as a margin."""
        if type(count) is ir.Const:
            return Amount(abs(count.value))
        op = self._makers.get(count)
        if op and op.name in _PRODUCTS:
            return self.amount(op.args[0]).times(self.amount(op.args[1]))
        if op and op.name in (*_CONVERSIONS, *_SUMS):
            variables = [arg for arg in op.args if type(arg) is ir.Var]
            if len(variables) == 1 or (op.name in ("isub", "-") and len(variables) == 2):
                return self.amount(variables[0])
        return Amount(1, (count,))

    def _outside(self, amount: Amount, call: ir.Call) -> Amount:
        """An amount of the callee's, in the terms of its caller."""
        names: Mapping[ir.Operand, ir.Operand] = {
            **dict(zip(call.function.body.results or (), call.outs, strict=False)),
            **dict(zip(call.function.parameters, call.args, strict=True)),
        }
        if names.keys().isdisjoint(amount.lengths):
            return amount
        total = Amount(amount.constant)
        for length in amount.lengths:
            total = total.times(self.amount(names[length]) if length in names else Amount(1, (length,)))
        return total

    def _work_of(self, block: ir.Block) -> list[Amount]:
        if block not in self._work:
            self._work[block] = []  # for a recursion
            amounts = [amount for s in self._places[block].statements for amount in self._work_in(s)]
            self._work[block] = list(dict.fromkeys([Amount(), *amounts]))[:_MOST_AMOUNTS]
        return self._work[block]

    def _work_in(self, s: ir.Statement) -> Iterator[Amount]:
        if type(s) is ir.Op and s.name == "alloc":
            yield self.amount(s.args[0])
        elif type(s) is ir.Op and s.name == "foreign":
            yield self.amount(s.args[2])
        elif isinstance(s, ir.Loop):
            count = self.amount(s.count) if type(s) is ir.Parallel else self._iterations(s.sequential())
            yield from map(count.times, self._work_of(s.body))
        elif type(s) is ir.If:
            arms = [self._work_of(arm) for arm in s.blocks if arm.results is not None]
            for amount in [amount for arm in arms for amount in arm]:
                if all(any(other.pays_for(amount, self._slack) for other in arm) for arm in arms):
                    yield amount
        elif type(s) is ir.Call:
            yield from [self._outside(amount, s) for amount in self._work_of(s.function.body)]

    def _iterations(self, loop: ir.While) -> Amount:
        """Of a loop that counts by ones between a constant and a length, or that fills an array from a list."""
        test = self._makers.get((loop.header.results or ())[0])
        while test and test.name in ("ieq", "ine") and test.args[1] is ir.FALSE and test.args[0] in self._makers:
            test = self._makers[test.args[0]]
        if not test or test.name not in _COMPARISONS:
            return Amount()
        compared = list(map(self.amount, test.args))
        for counter, start, following in zip(loop.outs, loop.starts, loop.body.results or (), strict=False):
            own, step = Amount(1, (counter,)), self._makers.get(following)
            if not (step and step.name in _SUMS and {*map(self.amount, step.args)} == {own, Amount()}):
                continue
            if compared.count(own) == 1:
                return _distance(self.amount(start), compared[1 - compared.index(own)])
            if type(start) is ir.Const and test.name == "ieq" and type(test.args[1]) is ir.Const:
                for op in loop.body.statements:
                    if type(op) is ir.Op and op.name == "update" and op.args[1] is counter:
                        return self.amount(op.args[2])
        return Amount()

    # Sizes

    def size(self, function: ir.Function, array: ir.Operand) -> Amount:
        return self._sizes_in(function).get(array, UNKNOWN_SIZE)

    def _sizes_in(self, function: ir.Function) -> dict[ir.Operand, Amount]:
        """An array whose size is not told has that of the nearest that it comes from or goes to."""
        if function in self._sizes:
            return self._sizes[function]
        sizes: dict[ir.Operand, Amount] = self._sizes.setdefault(function, {})
        links = [(source[1], target[1]) for source, target, _ in handovers(function) if source[0] is target[0]]
        for s in walk(function.body.statements):
            if type(s) is ir.Op:
                arrays = [x for x in (*s.args, *s.outs) if x.type == ir.REF and type(x) is ir.Var]
                if s.name in _SIZE_ARGUMENT:
                    sizes |= dict.fromkeys(arrays, self.amount(s.args[_SIZE_ARGUMENT[s.name]]))
                elif s.name in (*_PASS_ON, "select", "clone", "deep_add_in_place"):
                    links += [(array, s.outs[0]) for array in arrays]
            elif type(s) is ir.Call:
                inner = dict(self._sizes_in(s.function))
                own = (*s.function.parameters, *(s.function.body.results or ()))
                for theirs, array in zip(own, (*s.args, *s.outs), strict=False):
                    if theirs in inner and type(array) is ir.Var:
                        sizes.setdefault(array, self._outside(inner[theirs], s))
        neighbours: dict[ir.Operand, list[ir.Operand]] = {}
        for a, b in links:
            if type(a) is ir.Var and type(b) is ir.Var:
                neighbours.setdefault(a, []).append(b)
                neighbours.setdefault(b, []).append(a)
        nearest_first = list(sizes)
        for array in nearest_first:
            for other in neighbours.get(array, ()):
                if other not in sizes:
                    sizes[other] = sizes[array]
                    nearest_first.append(other)
        return sizes


def _distance(a: Amount, b: Amount) -> Amount:
    """Two lengths may be as good as equal."""
    if a.lengths and b.lengths:
        return Amount()
    return a if a.lengths else b if b.lengths else Amount(max(abs(a.constant - b.constant), 1))
