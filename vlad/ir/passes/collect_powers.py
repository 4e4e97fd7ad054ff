"""Collects the powers of a length in hot derivatives, as one would by hand.

    q = 1 / s;  u = 1 / √s;  q * (u * t) - 2 * (u * x) * (q * (q * w))

becomes p₃ * t - 2 * (p₅ * w) * x, where pₖ is the k-th power of 1/√s, and like terms are added up. So the directions
share the powers, and fewer products wait for the root. The square of a `magnitude` is neither vast nor tiny, so these
powers are in range. Or else it is 0, and then no term is finite, before or after.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.builder import Builder
from vlad.ir.folding import is_power_of_two
from vlad.ir.traversal import needed_for, placed, reachable, use_counts, walk

_HIGHEST_DEGREE = 7
_MOST_TERMS = _MOST_FACTORS = 3
_DIVISIONS = ops.having(ops.Work.DIVISION)
_PRODUCTS_IN_A_DIVISION = 4


class _Term(NamedTuple):
    """`scale` times 1/√s to the `degree`, and then times each of the `factors` in turn."""

    scale: float
    degree: int
    factors: tuple[ir.Operand, ...] = ()


class _Sum(NamedTuple):
    square: ir.Operand
    terms: tuple[_Term, ...]


def collect_powers(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        statements = walk(function.body.statements) if function.attributes.hot else []
        makers: dict[ir.Operand, ir.Op] = {s.outs[0]: s for s in statements if type(s) is ir.Op}
        if any(op.name == "assume_ordinary" for op in makers.values()):
            uses = use_counts(function.body)
            for block in dict.fromkeys([block for _, block in placed(function.body)]):
                _collect_within(block, makers, uses)
    return root


def _collect_within(block: ir.Block, makers: dict[ir.Operand, ir.Op], uses: Counter[ir.Operand]) -> None:
    sums: dict[ir.Operand, _Sum] = {}
    roots: dict[ir.Operand, ir.Operand] = {}
    groups: defaultdict[ir.Operand, list[ir.Op]] = defaultdict(list)
    for op in block.statements:
        if type(op) is not ir.Op:
            continue
        if op.name == "%length":
            roots.setdefault(op.args[0], op.outs[0])
        elif (found := _as_sum(op, sums, makers)) and found.square in roots:
            sums[op.outs[0]] = found
            groups[found.square].append(op)
    replaced: dict[ir.Statement, Sequence[ir.Statement]] = {}
    for square, group in groups.items():
        replaced |= _rewritten(group, sums, roots[square], uses)
    block.statements = [new for old in block.statements for new in replaced.get(old, (old,))]


def _as_sum(op: ir.Op, sums: dict[ir.Operand, _Sum], makers: dict[ir.Operand, ir.Op]) -> _Sum | None:
    if op.name == "%reciprocal":
        root = makers.get(op.args[0])
        square, degree = (root.args[0], 1) if root and root.name == "%length" else (op.args[0], 2)
        mark = makers.get(square)
        return _Sum(square, (_Term(1.0, degree),)) if mark and mark.name == "assume_ordinary" else None
    known = [sums[x] for x in op.args if x in sums]
    if op.name not in ("d*", "d+", "d-") or len({each.square for each in known}) != 1:
        return None
    if op.name == "d*":
        terms = _product(*[sums[x].terms if x in sums else (_plain(x),) for x in op.args])
    else:
        terms = _total(known[0].terms, known[1].terms, 1.0 if op.name == "d+" else -1.0) if len(known) == 2 else ()
    fits = all(t.scale and t.degree <= _HIGHEST_DEGREE and len(t.factors) <= _MOST_FACTORS for t in terms)
    return _Sum(known[0].square, terms) if fits and 0 < len(terms) <= _MOST_TERMS else None


def _plain(x: ir.Operand) -> _Term:
    return _Term(x.value, 0) if type(x) is ir.Const and is_power_of_two(x) else _Term(1.0, 0, (x,))


def _product(left: Sequence[_Term], right: Sequence[_Term]) -> tuple[_Term, ...]:
    """Only a bare power goes into each term of a sum, since that costs no product."""
    (first, *others), many = sorted((left, right), key=len)
    if others or (len(many) > 1 and first.factors):
        return ()
    products = []
    for term in many:
        # The factors that have met a power already stay first, since other values may share those products.
        a, b = sorted((first, term), key=lambda each: -each.degree)
        products.append(_Term(a.scale * b.scale, a.degree + b.degree, a.factors + b.factors))
    return tuple(products)


def _total(left: Sequence[_Term], right: Sequence[_Term], sign: float) -> tuple[_Term, ...]:
    terms = list(left)
    for term in right:
        alike = [t for t in terms if t.degree == term.degree and Counter(t.factors) == Counter(term.factors)]
        if alike:
            terms[terms.index(alike[0])] = alike[0]._replace(scale=alike[0].scale + sign * term.scale)
        else:
            terms.append(term._replace(scale=sign * term.scale))
    return tuple(terms)


def _rewritten(
    group: Sequence[ir.Op], sums: dict[ir.Operand, _Sum], root: ir.Operand, uses: Counter[ir.Operand]
) -> dict[ir.Statement, Sequence[ir.Statement]]:
    """What stands for each of the operations on the powers of one length. It is empty if that would be more work."""
    code, inner_uses = Builder(), Counter([x for op in group for x in op.args])
    replaced: dict[ir.Statement, Sequence[ir.Statement]] = {}
    for op in group:
        (out,), first = op.outs, len(code.statements)
        if uses[out] > inner_uses[out]:
            square, terms = sums[out]
            total: ir.Operand = ir.ZERO
            for term in terms:
                total = code.op("d+", total, _value(code, term, square, root))
            code.append(ir.Op(op.outs, (total,), "copy"))
        replaced[op] = code.statements[first:]
    new = needed_for(code.statements, [op.outs[0] for op in group])
    return replaced if _work(new) <= _work(group) else {}


def _value(code: Builder, term: _Term, square: ir.Operand, root: ir.Operand) -> ir.Operand:
    def power(degree: int) -> ir.Operand:
        if degree <= 2:
            return code.op("%reciprocal", root if degree == 1 else square)
        # The root takes longest, so it comes last.
        return code.op("d*", power(4), root) if degree == 3 else code.op("d*", power(degree - 2), power(2))

    scale = ir.constant(ir.REAL, term.scale)
    if term.degree > 3:
        value = code.op("d*", power(term.degree - 2), code.op("d*", power(2), scale))
    else:
        value = code.op("d*", power(term.degree), scale)
    for factor in term.factors:
        value = code.op("d*", value, factor)
    return value


def _work(statements: Sequence[ir.Statement]) -> int:
    names = [s.name for s in statements if type(s) is ir.Op and s.name not in ("copy", "%negate")]
    return sum(_PRODUCTS_IN_A_DIVISION if name in _DIVISIONS else 1 for name in names)
