"""The derivatives of the operations on arrays.

For each operand that a derivative flows through, a row has a linear map and its transpose: `push` takes the
operand's tangent to its part in the result's, and `pull` takes the result's sensitivity to the operand's. Both
write steps that have rows themselves, so they can be differentiated again. The matrix rules are those of Giles,
"Collected matrix derivative results" (2008), and of Murray, "Differentiation of the Cholesky decomposition" (2016).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Final, NamedTuple, TypeAlias

from vlad.evaluator.arrays import Kernel
from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import ZERO, Atom, Const, Operation

Linear: TypeAlias = Callable[[Builder, Operation, Atom], Atom]


class Rule(NamedTuple):
    push: Linear
    pull: Linear


def rules_of(step: Operation) -> tuple[Rule, ...]:
    """A rule for each of the first operands. The other operands are shapes and indices."""
    if step.kernel is Kernel.COFACTORS:
        return tuple([_cofactor_rule(index) for index in range(len(step.operands))])
    return RULES[step.kernel]


def pushed(builder: Builder, step: Operation, tangents: Sequence[Atom]) -> Atom:
    """The result's tangent, from those of the first operands."""
    pairs = zip(rules_of(step), tangents, strict=False)
    terms = [rule.push(builder, step, tangent) for rule, tangent in pairs if tangent is not ZERO]
    return reduce(builder.add, terms) if terms else ZERO


# Moving elements


def _by(kernel: Kernel, *places: int) -> Linear:
    """`kernel` on the shadow, and on the step's operands at `places`."""
    return lambda builder, step, shadow: builder.operate(kernel, shadow, *[step.operands[place] for place in places])


def _erase(builder: Builder, step: Operation, shadow: Atom) -> Atom:
    return builder.operate(Kernel.REPLACE, shadow, ZERO, *step.operands[2:])


def _pick_back(builder: Builder, step: Operation, shadow: Atom) -> Atom:
    _, like, picks = step.operands
    return builder.operate(Kernel.PICKED, shadow, like, builder.apply("{0}.transposed()", picks))


def _appended(span: str) -> Rule:
    def by(kernel: Kernel) -> Linear:
        def write(builder: Builder, step: Operation, shadow: Atom) -> Atom:
            index = builder.apply(span, step.operands[0])
            return builder.operate(kernel, shadow, index, builder.apply("{0}.shape", *step.results))

        return write

    return Rule(by(Kernel.PUT), by(Kernel.TAKE))


def _weighted_sum(weights: Callable[[Builder, Operation], Atom], selects: bool = False) -> Rule:
    """For a reduction, whose partial derivatives are the array of `weights`."""

    def weigh(builder: Builder, step: Operation, shadow: Atom, row: str) -> Atom:
        return builder.elementwise(row, weights(builder, step), *(() if selects else (1.0,)), shadow)

    def push(builder: Builder, step: Operation, tangent: Atom) -> Atom:
        return builder.conform(weigh(builder, step, tangent, "%share" if selects else "%push"), *step.results)

    return Rule(push, partial(weigh, row="%share" if selects else "%pull"))


def _shares(builder: Builder, step: Operation) -> Atom:
    return builder.apply("layout.shares({0}, {1}, {2})", step.operands[0], *step.results, step.operands[1])


# Matrices


def times_matrices(builder: Builder, a: Atom, b: Atom, row: str = "%scale", changed: int = 0) -> Atom:
    """A matrix product in which elements meet by a row of `chain_rule`. `changed` is the place of the shadow."""
    return builder.operate(Kernel.GUARDED_PRODUCT, a, b, Const((row, changed)))


def _negated(builder: Builder, shadow: Atom) -> Atom:
    """Its zeros keep their marks."""
    return builder.elementwise("%pull", -1.0, 1.0, shadow)


def _solved(builder: Builder, m: Atom, b: Atom) -> Atom:
    """m⁻¹ b"""
    return builder.operate(Kernel.GUARDED_SOLVE, m, b)


def _transposed(builder: Builder, m: Atom) -> Atom:
    return builder.operate(Kernel.TRANSPOSE, m)


def _product(push: str) -> tuple[Rule, Rule]:
    def by_a(builder: Builder, step: Operation, dr: Atom) -> Atom:
        return times_matrices(builder, dr, _transposed(builder, step.operands[1]), "%pull", 0)

    def by_b(builder: Builder, step: Operation, dr: Atom) -> Atom:
        return times_matrices(builder, _transposed(builder, step.operands[0]), dr, "%pull", 1)

    return (
        Rule(lambda builder, step, da: times_matrices(builder, da, step.operands[1], push, 0), by_a),
        Rule(lambda builder, step, db: times_matrices(builder, step.operands[0], db, push, 1), by_b),
    )


def _push_right_side(builder: Builder, step: Operation, db: Atom) -> Atom:
    return _solved(builder, step.operands[0], db)


def _pull_right_side(builder: Builder, step: Operation, dx: Atom) -> Atom:
    return _solved(builder, _transposed(builder, step.operands[0]), dx)


def _push_system(builder: Builder, step: Operation, dm: Atom) -> Atom:
    """m x = b, so dx = -m⁻¹ dm x."""
    return _negated(builder, _push_right_side(builder, step, times_matrices(builder, dm, step.results[0], "%push")))


def _pull_system(builder: Builder, step: Operation, dx: Atom) -> Atom:
    db = _pull_right_side(builder, step, dx)
    return _negated(builder, times_matrices(builder, db, _transposed(builder, *step.results), "%pull"))


_SOLVE: Final = (Rule(_push_system, _pull_system), Rule(_push_right_side, _pull_right_side))


def _half_lower(builder: Builder, step: Operation, m: Atom) -> Atom:
    """Φ: the lower triangle, with half the diagonal."""
    return builder.elementwise("%share", builder.apply("linalg.half_lower({0})", *step.results), m)


def _symmetric_between(builder: Builder, m: Atom, x: Atom) -> Atom:
    """m⁻¹ (x + xᵀ) m⁻ᵀ"""
    return _solved(builder, m, _transposed(builder, _solved(builder, m, builder.add(x, _transposed(builder, x)))))


def _push_cholesky(builder: Builder, step: Operation, dm: Atom) -> Atom:
    """dL = L Φ(L⁻¹ S L⁻ᵀ), where S = Φ(dm) + Φ(dm)ᵀ is the symmetric matrix with the lower triangle of dm."""
    (factor,) = step.results
    between = _symmetric_between(builder, factor, _half_lower(builder, step, dm))
    return times_matrices(builder, factor, _half_lower(builder, step, between))


def _pull_cholesky(builder: Builder, step: Operation, dl: Atom) -> Atom:
    upper = _transposed(builder, *step.results)
    inner = _half_lower(builder, step, times_matrices(builder, upper, dl, "%pull", 1))
    return _half_lower(builder, step, _symmetric_between(builder, upper, inner))


def _inverse_transposed(builder: Builder, step: Operation) -> Atom:
    (m,) = step.operands
    return _solved(builder, _transposed(builder, m), builder.apply("linalg.identity({0})", m))


def _cofactor_rule(index: int) -> Rule:
    """A derivative of det is symmetric in its directions, so each of these maps is its own transpose."""

    def along(builder: Builder, step: Operation, shadow: Atom) -> Atom:
        others = [operand for place, operand in enumerate(step.operands) if place == 0 or place != index]
        return builder.operate(Kernel.COFACTORS, *others, shadow)

    return Rule(along, along)


RULES: Final[dict[Kernel, tuple[Rule, ...]]] = {
    Kernel.TAKE: (Rule(_by(Kernel.TAKE, 1, 2), _by(Kernel.PUT, 1, 2)),),
    Kernel.PUT: (Rule(_by(Kernel.PUT, 1, 2), _by(Kernel.TAKE, 1, 2)),),
    Kernel.REPLACE: (Rule(_erase, _erase), Rule(_by(Kernel.PUT, 2, 3), _by(Kernel.TAKE, 2, 3))),
    Kernel.APPEND: (_appended("slice(len({0}))"), _appended("slice(len({0}), None)")),
    Kernel.STACK: (Rule(_by(Kernel.STACK, 1, 2), _by(Kernel.UNSTACK, 1, 2)),),
    Kernel.UNSTACK: (Rule(_by(Kernel.UNSTACK, 1, 2), _by(Kernel.STACK, 1, 2)),),
    Kernel.BY_ORDER: (Rule(_by(Kernel.BY_ORDER, 1, 2), _by(Kernel.BY_ITEM, 1, 2)),),
    Kernel.BY_ITEM: (Rule(_by(Kernel.BY_ITEM, 1, 2), _by(Kernel.BY_ORDER, 1, 2)),),
    Kernel.PICKED: (Rule(_by(Kernel.PICKED, 1, 2), _pick_back),),
    Kernel.RESHAPE: (Rule(_by(Kernel.RESHAPE, 1, 2), _by(Kernel.RESHAPE, 2, 1)),),
    Kernel.TRANSPOSE: (Rule(_by(Kernel.TRANSPOSE), _by(Kernel.TRANSPOSE)),),
    Kernel.CONFORM: (
        Rule(
            lambda builder, step, tangent: builder.conform(tangent, step.operands[1]),
            lambda builder, step, sensitivity: builder.conform(sensitivity, step.operands[0]),
        ),
    ),
    Kernel.GREATEST: (_weighted_sum(_shares, selects=True),),
    Kernel.PRODUCT: _product("%push"),
    Kernel.GUARDED_PRODUCT: _product("%scale"),
    Kernel.SOLVE: _SOLVE,
    Kernel.GUARDED_SOLVE: _SOLVE,
    Kernel.CHOLESKY: (Rule(_push_cholesky, _pull_cholesky),),
    Kernel.DET: (_weighted_sum(lambda builder, step: builder.operate(Kernel.COFACTORS, *step.operands)),),
    Kernel.LOG_DET: (_weighted_sum(_inverse_transposed),),
}
