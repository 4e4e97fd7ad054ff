"""The derivatives of the operations on arrays.

For each operand that a derivative flows through, a row has a linear map and its transpose: `push` takes the
operand's tangent to its part in the result's, and `pull` takes the result's sensitivity to the operand's. Both
write steps that have rows themselves, so they can be differentiated again. The matrix rules are those of Giles,
"Collected matrix derivative results" (2008), and of Murray, "Differentiation of the Cholesky decomposition" (2016).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Final, NamedTuple, TypeAlias

from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import ZERO, Atom, Const, Operation

Linear: TypeAlias = Callable[[Builder, Operation, Atom], Atom]


class Rule(NamedTuple):
    push: Linear
    pull: Linear


def rules_of(step: Operation) -> tuple[Rule, ...]:
    """One for each of the first operands. The others are shapes and indices."""
    if step.kernel == "linalg.cofactors":
        return tuple([_cofactor_rule(index) for index in range(len(step.operands))])
    return _RULES[step.kernel]


def pushed(builder: Builder, step: Operation, tangents: Sequence[Atom]) -> Atom:
    """The result's tangent, from those of the first operands."""
    pairs = zip(rules_of(step), tangents, strict=False)
    terms = [rule.push(builder, step, tangent) for rule, tangent in pairs if tangent is not ZERO]
    return reduce(builder.add, terms) if terms else ZERO


# Moving elements


def _by(kernel: str, *kept: int) -> Linear:
    """`kernel` on the shadow, and on the step's operands at the places `kept`."""
    return lambda builder, step, shadow: builder.operate(kernel, shadow, *[step.operands[place] for place in kept])


def _erase(builder: Builder, step: Operation, shadow: Atom) -> Atom:
    return builder.operate("layout.replace", shadow, Const(0.0), *step.operands[2:])


def _pick_back(builder: Builder, step: Operation, shadow: Atom) -> Atom:
    _, like, picks = step.operands
    return builder.operate("coefficients.picked", shadow, like, builder.apply("{0}.transposed()", picks))


def _appended(span: str) -> Rule:
    def by(kernel: str) -> Linear:
        def write(builder: Builder, step: Operation, shadow: Atom) -> Atom:
            index = builder.apply(span, step.operands[0])
            return builder.operate(kernel, shadow, index, builder.apply("{0}.shape", *step.results))

        return write

    return Rule(by("layout.put"), by("layout.take"))


def _weighted_sum(weights: Callable[[Builder, Operation], Atom]) -> Rule:
    """For a reduction, whose partial derivatives are the array of `weights`."""

    def weigh(builder: Builder, step: Operation, shadow: Atom) -> Atom:
        return builder.elementwise("%scale", shadow, weights(builder, step))

    return Rule(lambda builder, step, tangent: builder.conform(weigh(builder, step, tangent), *step.results), weigh)


def _shares(builder: Builder, step: Operation) -> Atom:
    return builder.apply("layout.shares({0}, {1}, {2})", step.operands[0], *step.results, step.operands[1])


# Matrices


def times_matrices(builder: Builder, a: Atom, b: Atom) -> Atom:
    return builder.operate("linalg.guarded_product", a, b)


def _under(builder: Builder, m: Atom, b: Atom) -> Atom:
    """m⁻¹ b"""
    return builder.operate("linalg.guarded_solve", m, b)


def _turned(builder: Builder, m: Atom) -> Atom:
    return builder.operate("layout.transpose", m)


_PRODUCT: Final = (
    Rule(
        lambda builder, step, da: times_matrices(builder, da, step.operands[1]),
        lambda builder, step, dr: times_matrices(builder, dr, _turned(builder, step.operands[1])),
    ),
    Rule(
        lambda builder, step, db: times_matrices(builder, step.operands[0], db),
        lambda builder, step, dr: times_matrices(builder, _turned(builder, step.operands[0]), dr),
    ),
)


def _push_right_side(builder: Builder, step: Operation, db: Atom) -> Atom:
    return _under(builder, step.operands[0], db)


def _pull_right_side(builder: Builder, step: Operation, dx: Atom) -> Atom:
    return _under(builder, _turned(builder, step.operands[0]), dx)


def _push_system(builder: Builder, step: Operation, dm: Atom) -> Atom:
    """m x = b, so dx = -m⁻¹ dm x."""
    return builder.elementwise("-", 0.0, _push_right_side(builder, step, times_matrices(builder, dm, *step.results)))


def _pull_system(builder: Builder, step: Operation, dx: Atom) -> Atom:
    outer = times_matrices(builder, _pull_right_side(builder, step, dx), _turned(builder, *step.results))
    return builder.elementwise("-", 0.0, outer)


_SOLVE: Final = (Rule(_push_system, _pull_system), Rule(_push_right_side, _pull_right_side))


def _half_lower(builder: Builder, step: Operation, m: Atom) -> Atom:
    """Φ: the lower triangle, with half the diagonal."""
    return builder.elementwise("%scale", m, builder.apply("linalg.half_lower({0})", *step.results))


def _symmetric_between(builder: Builder, m: Atom, x: Atom) -> Atom:
    """m⁻¹ (x + xᵀ) m⁻ᵀ"""
    return _under(builder, m, _turned(builder, _under(builder, m, builder.add(x, _turned(builder, x)))))


def _push_cholesky(builder: Builder, step: Operation, dm: Atom) -> Atom:
    """dL = L Φ(L⁻¹ S L⁻ᵀ), where S = Φ(dm) + Φ(dm)ᵀ is the symmetric matrix with the lower triangle of dm."""
    (factor,) = step.results
    between = _symmetric_between(builder, factor, _half_lower(builder, step, dm))
    return times_matrices(builder, factor, _half_lower(builder, step, between))


def _pull_cholesky(builder: Builder, step: Operation, dl: Atom) -> Atom:
    upper = _turned(builder, *step.results)
    inner = _half_lower(builder, step, times_matrices(builder, upper, dl))
    return _half_lower(builder, step, _symmetric_between(builder, upper, inner))


def _inverse_transposed(builder: Builder, step: Operation) -> Atom:
    (m,) = step.operands
    return _under(builder, _turned(builder, m), builder.apply("linalg.identity({0})", m))


def _cofactor_rule(index: int) -> Rule:
    """A derivative of det is symmetric in its directions, so each of these maps is its own transpose."""

    def along(builder: Builder, step: Operation, shadow: Atom) -> Atom:
        kept = [operand for place, operand in enumerate(step.operands) if place == 0 or place != index]
        return builder.operate("linalg.cofactors", *kept, shadow)

    return Rule(along, along)


_RULES: Final[dict[str, tuple[Rule, ...]]] = {
    "layout.take": (Rule(_by("layout.take", 1, 2), _by("layout.put", 1, 2)),),
    "layout.put": (Rule(_by("layout.put", 1, 2), _by("layout.take", 1, 2)),),
    "layout.replace": (Rule(_erase, _erase), Rule(_by("layout.put", 2, 3), _by("layout.take", 2, 3))),
    "layout.append": (_appended("slice(len({0}))"), _appended("slice(len({0}), None)")),
    "layout.stack": (Rule(_by("layout.stack", 1, 2), _by("layout.unstack", 1, 2)),),
    "layout.unstack": (Rule(_by("layout.unstack", 1, 2), _by("layout.stack", 1, 2)),),
    "layout.by_order": (Rule(_by("layout.by_order", 1, 2), _by("layout.by_item", 1, 2)),),
    "layout.by_item": (Rule(_by("layout.by_item", 1, 2), _by("layout.by_order", 1, 2)),),
    "coefficients.picked": (Rule(_by("coefficients.picked", 1, 2), _pick_back),),
    "layout.reshape": (Rule(_by("layout.reshape", 1, 2), _by("layout.reshape", 2, 1)),),
    "layout.transpose": (Rule(_by("layout.transpose"), _by("layout.transpose")),),
    "layout.conform": (
        Rule(
            lambda builder, step, tangent: builder.conform(tangent, step.operands[1]),
            lambda builder, step, sensitivity: builder.conform(sensitivity, step.operands[0]),
        ),
    ),
    "layout.greatest": (_weighted_sum(_shares),),
    "linalg.product": _PRODUCT,
    "linalg.guarded_product": _PRODUCT,
    "linalg.solve": _SOLVE,
    "linalg.guarded_solve": _SOLVE,
    "linalg.cholesky": (Rule(_push_cholesky, _pull_cholesky),),
    "linalg.det": (_weighted_sum(lambda builder, step: builder.operate("linalg.cofactors", *step.operands)),),
    "linalg.log_det": (_weighted_sum(_inverse_transposed),),
}
