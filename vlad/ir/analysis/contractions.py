"""Finds the sums in a nest of three loops that are matrix products, and takes them out of the inner two.

    for i: for j: s = 0                      for i: t = zeros
                  for k: s += a[i,k] b[k,j]  becomes        t[j] += Σₖ a[i,k] b[k,j]       a `Contraction`
                  c[i,j] = tanh s                           for j: c[i,j] = tanh t[j]

A *contraction* adds to an element that depends on two of the indices a product of two factors, each of which depends
on the third index and on one of those two. Any of the three may be the one that is summed over, so the adjoints of a
product are found in the same way. A factor that is not simply an element of an array is first written to one.

Nothing is multiplied out, so no sum comes to cancel that did not. Only a derivative's factors are regrouped.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import NamedTuple, TypeAlias

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.ordered import copied, emit, has_effect, pruned, sweep
from vlad.ir.parallel import reductions
from vlad.ir.traversal import defined, needed_for, use_counts, walk

_PURE = ops.having(ops.Memory.NONE)
_AFFINE = ("iadd", "isub", "imul", "index")
_ADDS_FIRST, _ADDS_LAST = ops.having(ops.Trait.ADDS_FIRST), ops.having(ops.Trait.ADDS_LAST)
_MINUS_ONE = ir.constant(ir.REAL, -1.0)


class Axes(Flag):
    """The loops on whose iteration a value depends."""

    OUTER = auto()
    MIDDLE = auto()
    INNER = auto()


_NO_AXES, _ALL_AXES = Axes(0), ~Axes(0)
SHARED = Axes.MIDDLE | Axes.INNER  # by all iterations of the outer loop


class Matrix(NamedTuple):
    """The elements of an array at a `position` that is affine in the indices of two loops."""

    array: ir.Operand
    position: ir.Operand


@dataclass(slots=True, eq=False)
class Contraction:
    """Of its three matrices, each under the axes that it has, one gains the product of the others, times the `scale`.

    Each iteration of the outer loop has a share in it, which is due where this stands among the loop's statements.
    `setup` makes the shared matrix, if that is no array yet, and needs nothing from inside the loop. There is one
    product for each iteration of the `repeats`, which are loops around the inner one, as over a convolution's window.
    """

    matrices: dict[Axes, Matrix]
    result: Axes
    scale: list[ir.Operand]
    middle: ir.Parallel
    inner: ir.Parallel
    setup: list[ir.Statement]
    repeats: list[ir.Parallel]


Step: TypeAlias = ir.Statement | Contraction


class _Term(NamedTuple):
    scale: list[ir.Operand]
    factors: dict[Axes, list[ir.Operand]]
    weights: list[ir.Operand]  # factors that are the same for all terms of one total


def _uses(statements: Sequence[ir.Statement]) -> defaultdict[ir.Operand, set[str]]:
    """The operations that take each ref. Any other use is named by the empty string."""
    uses = defaultdict[ir.Operand, set[str]](set)
    for s in walk(statements):
        for arg in s.args if type(s) is ir.Op else [*s.args, *[x for block in s.blocks for x in block.results or ()]]:
            if arg.type == ir.REF:
                uses[arg].add(s.name if type(s) is ir.Op else "")
    return uses


def _is_plain(loop: ir.Parallel) -> bool:
    return all(type(s) is ir.Op for s in loop.body.statements)


def _flattened(loop: ir.Parallel) -> tuple[ir.Parallel, list[ir.Parallel]] | None:
    """Of a nest that does nothing but run its innermost loop and add up the totals: that loop, and those around it.

    The loop is given the operations of the others, and their totals.
    """
    others = [s for s in loop.body.statements if type(s) is not ir.Op]
    if not others:
        return loop, []
    found = _flattened(others[0]) if len(others) == 1 and type(others[0]) is ir.Parallel else None
    reducing = reductions(loop)
    if found is None or reducing is None:
        return None
    (inner, repeats), own = found, [s for s in loop.body.statements if type(s) is ir.Op and s not in reducing]
    totals = {op.args[1]: place for place, op in enumerate(reducing, 1) if op.name == "reduce_add"}
    if not len(totals) == len(reducing) == len(inner.outs) - 1 or not all(map(totals.get, inner.outs[1:])):
        return None
    if any(has_effect(op) or not totals.keys().isdisjoint(op.args) for op in own) or {*inner.starts[1:]} - {ir.ZERO}:
        return None
    places = [totals[total] for total in inner.outs[1:]]
    outs = (inner.index, *[loop.outs[place] for place in places])
    renamed = dict[ir.Operand, ir.Operand](zip(inner.outs, outs, strict=True))
    body = [replace(s, args=tuple(map(renamed.get, s.args, s.args))) for s in inner.body.statements]
    args = (inner.starts[0], *[loop.starts[place] for place in places], inner.count)
    return ir.Parallel(outs, args, ir.Block([*own, *body], inner.body.results)), [loop, *repeats]


def _may_fail(statement: ir.Statement) -> bool:
    """A check may be all that keeps a later load inside its array."""
    return any(block.results is None for s in walk([statement]) for block in s.blocks)


class Nest:
    """`steps` are the statements of one iteration of the outer loop, with the contractions taken out of them.

    Each result has one of the `wanted` axes. A loop that is known to have under `fewest` iterations is left alone.
    """

    spare = _NO_AXES  # on which a value need not depend, since the loop has one iteration

    def __init__(self, loop: ir.Loop, wanted: Sequence[Axes], fewest: int) -> None:
        statements = walk([loop])
        self.wanted, self.fewest = wanted, fewest
        self.makers: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in statements if type(s) is ir.Op}
        self.uses = _uses([loop])
        self.is_parallel = type(loop) is ir.Parallel
        self.indices: dict[ir.Operand, Axes] = {loop.outs[0]: Axes.OUTER} if self.is_parallel else {}
        self.axes = defaultdict[ir.Operand, Axes](lambda: _NO_AXES)
        self.axes.update({out: Axes.OUTER for s in statements for out in s.outs})
        # Each array of totals, and the arrays that it is the product of, for as long as those stay as they were.
        self.found: dict[Hashable, tuple[ir.Operand, set[ir.Operand]]] = {}
        self.steps = self.taken_apart(loop.body.statements)

    def taken_apart(self, statements: Sequence[ir.Statement]) -> list[Step]:
        steps: list[Step] = []
        for s in statements:
            steps += _Middle(self, s).steps() if type(s) is ir.Parallel and self.suits(s) else [s]
            changed = {array for array, uses in _uses([s]).items() if uses != {"load"}} if self.found else set()
            self.found = {key: known for key, known in self.found.items() if changed.isdisjoint(known[1])}
        return steps

    def suits(self, loop: ir.Parallel) -> bool:
        return self.is_rectangular(loop) and not (type(loop.count) is ir.Const and loop.count.value < self.fewest)

    def is_rectangular(self, loop: ir.Parallel) -> bool:
        return loop.starts[0] is ir.FALSE and not self.axes[loop.count]

    def is_affine(self, position: ir.Operand) -> bool:
        if position in self.indices or not self.axes[position]:
            return True
        op = self.makers.get(position)
        if op is None or op.name not in _AFFINE:
            return False
        multiplies_two = op.name in ("imul", "index") and all(self.axes[arg] for arg in op.args[:2])
        return not multiplies_two and all(map(self.is_affine, op.args))

    def form_of(self, position: ir.Operand) -> Hashable:
        """Equal for affine positions that are alike but for the names of the indices."""
        if position in self.indices or not self.axes[position]:
            return self.indices.get(position, position)
        return self.makers[position].name, *map(self.form_of, self.makers[position].args)

    def is_at_hand(self, access: ir.Op) -> bool:
        """Whether the elements that all iterations access can be named together, between two of their statements."""
        array, position = access.args[:2]
        if self.axes[array]:
            made = self.makers.get(array)
            is_fit = bool(self.is_parallel and made and made.name in ("alloc", "zeros"))
        else:
            is_fit = self.uses[array] == {access.name}
        return is_fit and self.is_affine(position)


class VectorNest(Nest):
    """For the products of a matrix and a vector, in a nest of two loops. The middle loop is one of a single iteration.

    The matrix must be an array from outside, so each product comes before all the other steps, or after them.
    """

    spare = Axes.MIDDLE

    def taken_apart(self, statements: Sequence[ir.Statement]) -> list[Step]:
        before, between, after = list[Step](), list[Step](), list[Step]()
        is_checked = False
        for s in statements:
            is_checked |= _may_fail(s)
            if type(s) is ir.Parallel and not is_checked and _is_plain(s) and self.suits(s):
                middle = _Middle(self, sweep(index := ir.Var(ir.INT), ir.TRUE, [s]))
                if middle.take_all():
                    before += middle.before
                    between += [ir.Op((index,), (ir.FALSE,), "copy"), *pruned(middle.body, s.outs[1:])]
                    after += middle.after
                    continue
            between.append(s)
        return [*before, *between, *after]

    def is_at_hand(self, access: ir.Op) -> bool:
        """And side by side along one axis. A window that slides has them so along both, and is better left in lanes."""
        is_outside = not self.axes[access.args[0]]
        return is_outside and super().is_at_hand(access) and len(self.side_by_side(access.args[1])) == 1

    def side_by_side(self, position: ir.Operand) -> Axes:
        """The axes along which an affine position goes up by one."""
        axes = self.indices.get(position, _NO_AXES)
        if not axes and self.axes[position]:
            op = self.makers[position]
            axes |= self.side_by_side(op.args[0]) if op.name in _ADDS_FIRST else _NO_AXES
            axes |= self.side_by_side(op.args[-1]) if op.name in _ADDS_LAST else _NO_AXES
        return axes


class _Middle:
    """Takes the contractions out of one middle loop."""

    def __init__(self, nest: Nest, loop: ir.Parallel) -> None:
        self.nest, self.loop, self.axes = nest, loop, nest.axes
        self.before: list[Step] = []
        self.after: list[Step] = []
        self.body: list[ir.Statement] = []
        self.written: dict[tuple[frozenset[ir.Operand], int, ir.Operand], Matrix] = {}
        self.repeats: list[ir.Parallel] = []  # around the inner loop that is being looked at
        self.repeated: set[ir.Var] = set()  # what they define, which is not to be written out

    def steps(self) -> list[Step]:
        loop = self.loop
        if not self.take_all():
            return [loop]
        body = ir.Block(pruned(self.body, loop.body.results or ()), loop.body.results)
        return [*self.before, *pruned([ir.Parallel(loop.outs, loop.args, body)], loop.outs[1:]), *self.after]

    def take_all(self) -> bool:
        """Gives whether there were any."""
        nest, loop = self.nest, self.loop
        inner: dict[ir.Statement, tuple[ir.Parallel, list[ir.Parallel]]] = {
            s: found
            for s in loop.body.statements
            if type(s) is ir.Parallel and (found := _flattened(s))
            if nest.suits(found[0]) and all(map(nest.is_rectangular, found[1]))
        }
        if not inner or _may_fail(loop):
            return False
        self.uses = _uses([loop])
        self.own = set(defined(loop.body.statements))
        self.survey(loop, Axes.MIDDLE)
        for s in loop.body.statements:
            self.body += (self.take_from(*inner[s]) if s in inner else []) or [s]
        self.axes.update(dict.fromkeys([*loop.outs, *self.own] if nest.spare else loop.outs, Axes.OUTER))
        return self.body != loop.body.statements

    def survey(self, loop: ir.Parallel, axis: Axes) -> None:
        """What cannot be computed apart from the loop depends on it, and on all those around it."""
        bound = _ALL_AXES if axis is Axes.INNER else Axes.OUTER | Axes.MIDDLE
        self.axes.update(dict.fromkeys(loop.outs, bound))
        self.axes[loop.index] = self.nest.indices[loop.index] = axis
        for s in loop.body.statements:
            axes = bound
            if type(s) is ir.Op and (s.name in _PURE or (s.name == "load" and self.uses[s.args[0]] == {"load"})):
                axes = Axes.OUTER if s.name == "load" and self.nest.uses[s.args[0]] != {"load"} else _NO_AXES
                for arg in s.args:
                    axes |= self.axes[arg]
            self.axes.update(dict.fromkeys(defined([s]), axes or axis))

    def take_from(self, inner: ir.Parallel, repeats: list[ir.Parallel]) -> list[ir.Statement]:
        """Gives what takes the place of an inner loop, if anything does."""
        reducing, self.repeats = reductions(inner), repeats
        if reducing is None:
            return []
        self.repeated = set(defined(inner.body.statements) if repeats else ())
        self.axes.update({loop.index: _NO_AXES for loop in repeats})
        self.survey(inner, Axes.INNER)
        if repeats and not all(self.is_taken_whole(s) for s in inner.body.statements if s in reducing or has_effect(s)):
            self.axes.update(dict.fromkeys(inner.outs, ~Axes.INNER))
            return []
        taken, finishing = set[ir.Statement](), list[ir.Statement]()
        for op, total, start in zip(reducing, inner.outs[1:], inner.starts[1:], strict=True):
            if op.name == "reduce_add" and (terms := self.terms(op.args[1], ~Axes.INNER, may_weigh=True)):
                taken.add(op)
                weights = terms[0].weights
                if not weights and (place := self.destination(total)):
                    self.contract(inner, terms, ~Axes.INNER, place, self.after)
                    finishing.append(ir.Op((total,), (start,), "copy"))
                else:
                    found = emit(finishing, "load", self.sums(inner, terms), self.loop.index, self.loop.count)
                    for weight in weights:
                        found = emit(finishing, "d*", weight, found)
                    finishing.append(ir.Op((total,), (start, found), "+"))
        for s in inner.body.statements:
            if type(s) is ir.Op and s.name == "store_add" and self.take_addition(inner, s):
                taken.add(s)
        self.axes.update(dict.fromkeys(inner.outs, ~Axes.INNER))
        if not taken:
            return []
        places = [0, *[place for place, op in enumerate(reducing, 1) if op not in taken]]
        results = tuple([(inner.body.results or ())[place] for place in places])
        body = ir.Block(pruned([s for s in inner.body.statements if s not in taken], results), results)
        args = (*[inner.args[place] for place in places], inner.count)
        return [ir.Parallel(tuple([inner.outs[place] for place in places]), args, body), *finishing]

    def is_taken_whole(self, s: ir.Statement) -> bool:
        if type(s) is ir.Op and s.name == "store_add":
            return bool(self.terms_added(s)) and self.nest.is_at_hand(s)
        return type(s) is ir.Op and s.name == "reduce_add" and bool(self.terms(s.args[1], ~Axes.INNER))

    def destination(self, total: ir.Var) -> Matrix | None:
        """Where a total goes, if it is only stored. The product can then be added there."""
        uses = use_counts(self.loop.body)
        for s in self.loop.body.statements:
            if type(s) is ir.Op and s.name == "store" and s.args[3] is total and uses[total] == 2:
                array, position = s.args[:2]
                is_alone = uses[array] == 1 and array not in self.own
                if is_alone and self.axes_of(s.args[:2]) is ~Axes.INNER and self.nest.is_at_hand(s):
                    return Matrix(array, position)
        return None

    def sums(self, inner: ir.Parallel, terms: list[_Term]) -> ir.Operand:
        """An array of the inner loop's totals. An adjoint computes those of its primal again, and may share them."""
        nest, steps = self.nest, list[Step]()
        array = ir.Var(ir.REF)
        self.contract(inner, terms, ~Axes.INNER, Matrix(array, self.loop.index), steps)
        products = [step for step in steps if type(step) is Contraction]
        factors = [product.matrices[axes] for product in products for axes in (~Axes.MIDDLE, SHARED)]
        named = [(matrix.array, nest.form_of(matrix.position)) for matrix in factors]
        key = self.loop.count, inner.count, *self.repeats, *named, *[tuple(product.scale) for product in products]
        if key not in nest.found:
            nest.found[key] = array, {matrix.array for matrix in factors}
            self.before += [ir.Op((array,), (self.loop.count,), "zeros"), *steps]
        return nest.found[key][0]

    def take_addition(self, inner: ir.Parallel, op: ir.Op) -> bool:
        (array, position, size, _), terms = op.args, self.terms_added(op)
        if not terms:
            return False
        axes = self.axes_of([array, position]) | self.nest.spare
        if self.nest.is_at_hand(op):
            self.contract(inner, terms, axes, Matrix(array, position), self.after)
        elif axes is ~Axes.MIDDLE:
            # Such as a row that another array picks.
            sums = Matrix(self.new_array("zeros", inner.count), inner.index)
            self.contract(inner, terms, axes, sums, self.after)
            adding = self.steps_for(inner, [position, size])
            emit(adding, "store_add", array, position, size, emit(adding, "load", *sums, inner.count))
            self.after += copied([sweep(inner.index, inner.count, adding)], {})
        else:
            return False
        return True

    def terms_added(self, op: ir.Op) -> list[_Term]:
        if op.args[0] in self.own or self.uses[op.args[0]] != {"store_add"}:
            return []
        return self.terms(op.args[3], self.axes_of(op.args[:2]) | self.nest.spare)

    def terms(
        self, x: ir.Operand, result: Axes, scale: Sequence[ir.Operand] = (), may_weigh: bool = False
    ) -> list[_Term]:
        """x as a sum of products that each suit a contraction with this result. Empty if it is not one."""
        op = self.nest.makers.get(x)
        if op is None or result not in self.nest.wanted or self.axes[x] | self.nest.spare is not _ALL_AXES:
            return []
        if op.name in ("d+", "d-"):
            first = self.terms(op.args[0], result, scale)
            second = self.terms(op.args[1], result, [*scale, *[_MINUS_ONE] * (op.name == "d-")])
            return first and second and first + second
        # A factor that both could take goes to the first, which is the vector if there is one.
        axes_in_order = sorted(result, key=lambda axis: axis is not Axes.MIDDLE)
        term = _Term([*scale], {axis | ~result: [] for axis in axes_in_order}, [])
        if op.name == "*":
            is_fit = all(self.place(arg, term) for arg in op.args) and not term.scale and not term.weights
        else:
            is_fit = self.is_derivative(x) and self.regroup(x, term) and (may_weigh or not term.weights)
        return [term] if is_fit and all(self.fills(some, axes) for axes, some in term.factors.items()) else []

    def fills(self, factors: list[ir.Operand], axes: Axes) -> bool:
        """Whether these depend on both axes. To write out a matrix for one product with a vector would gain nothing."""
        spare = self.nest.spare
        if not factors or self.axes_of(factors) | (axes & spare) is not axes:
            return False
        is_repeated = not self.repeated.isdisjoint(factors)
        return (spare in axes and not is_repeated) or self.element(factors) is not None

    def element(self, factors: list[ir.Operand]) -> Matrix | None:
        """The array that holds their product already."""
        load = self.nest.makers.get(factors[0])
        if len(factors) > 1 or load is None or load.name != "load" or self.uses[load.args[0]] != {"load"}:
            return None
        return Matrix(*load.args[:2]) if load.args[0] not in self.own and self.nest.is_at_hand(load) else None

    def is_derivative(self, x: ir.Operand) -> bool:
        op = self.nest.makers.get(x)
        return op is not None and (self.is_derivative(op.args[0]) if op.name == "%negate" else op.name == "d*")

    def regroup(self, x: ir.Operand, term: _Term) -> bool:
        op = self.nest.makers.get(x)
        if op is None or op.name not in ("d*", "*", "%negate"):
            return self.place(x, term)
        if self.axes[x] | self.nest.spare is not _ALL_AXES and self.place(x, term):
            return True
        term.scale.extend([_MINUS_ONE] * (op.name == "%negate"))
        return all(self.regroup(arg, term) for arg in op.args)

    def place(self, factor: ir.Operand, term: _Term) -> bool:
        own = self.axes[factor]
        homes = [some for axes, some in term.factors.items() if own in axes] if own else [term.scale]
        if not homes and factor in self.own and Axes.INNER not in own:
            homes = [term.weights]
        if homes:
            homes[0].append(factor)
        return bool(homes)

    def axes_of(self, factors: Sequence[ir.Operand]) -> Axes:
        axes = _NO_AXES
        for factor in factors:
            axes |= self.axes[factor]
        return axes

    def contract(self, inner: ir.Parallel, terms: list[_Term], axes: Axes, result: Matrix, steps: list[Step]) -> None:
        for scale, factors, _ in terms:
            setup: list[ir.Statement] = []
            matrices = {own: self.matrix(inner, own, some, setup) for own, some in factors.items()}
            steps.append(Contraction(matrices | {axes: result}, axes, scale, self.loop, inner, setup, self.repeats))

    def matrix(self, inner: ir.Parallel, axes: Axes, factors: list[ir.Operand], setup: list[ir.Statement]) -> Matrix:
        """One whose elements are the products of these factors."""
        nest, middle = self.nest, self.loop
        if found := self.element(factors):
            return found
        key = frozenset(factors), len(factors), inner.index if Axes.INNER in axes else middle.index
        if key in self.written:
            return self.written[key]
        steps = self.steps_for(inner, factors, here=axes is ~Axes.INNER)
        product = factors[0]
        for factor in factors[1:]:
            product = emit(steps, "d*", product, factor)
        if axes is SHARED:
            size = emit(setup, "size_mul", middle.count, inner.count)
            array, position = emit(setup, "alloc", size), emit(steps, "index", middle.index, inner.count, inner.index)
            nest.makers[position], self.axes[position] = ir.Op((position,), steps[-1].args, "index"), SHARED
            emit(steps, "store", array, position, size, product)
            setup += copied([sweep(middle.index, middle.count, [sweep(inner.index, inner.count, steps)])], {})
            return Matrix(array, position)
        loop = inner if Axes.INNER in axes else middle
        matrix = Matrix(self.new_array("alloc", loop.count), loop.index)
        emit(steps, "store", *matrix, loop.count, product)
        if loop is inner:
            # If the middle loop is empty, nothing may have checked what this reads.
            counting: list[ir.Statement] = []
            count = emit(counting, "select", emit(counting, "ult", ir.FALSE, middle.count), inner.count, ir.FALSE)
            self.before += copied([*counting, sweep(inner.index, count, steps)], {})
        else:
            self.body += copied(steps, {})
        self.written |= {key: matrix} if len(set(factors)) == len(factors) else {}
        return matrix

    def steps_for(self, inner: ir.Parallel, values: Sequence[ir.Operand], here: bool = False) -> list[ir.Statement]:
        """What computes them outside the middle loop or, if `here`, just before the inner one."""
        return needed_for([*([] if here else self.body), *inner.body.statements], values)

    def new_array(self, how: str, size: ir.Operand) -> ir.Operand:
        array = ir.Var(ir.REF)
        self.before.append(ir.Op((array,), (size,), how))
        return array
