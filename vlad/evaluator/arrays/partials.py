"""The derivatives of the operations on arrays.

For each operand that a derivative flows through, a row has a linear map and its transpose: `push` takes the
operand's tangent to its part in the result's, and `pull` takes the result's sensitivity to the operand's. Both
write steps that have rows themselves, so they can be differentiated again.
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


def _selection(weights: Callable[[Builder, Operation], Atom]) -> Rule:
    """For a reduction that selects, whose partial derivatives are the array of `weights`."""

    def weigh(builder: Builder, step: Operation, shadow: Atom, row: str) -> Atom:
        return builder.elementwise(row, weights(builder, step), shadow)

    def push(builder: Builder, step: Operation, tangent: Atom) -> Atom:
        return builder.conform(weigh(builder, step, tangent, "%share"), *step.results)

    return Rule(push, partial(weigh, row="%share"))


def _shares(builder: Builder, step: Operation) -> Atom:
    return builder.apply("layout.shares({0}, {1}, {2})", step.operands[0], *step.results, step.operands[1])


# Matrices


def times_matrices(builder: Builder, a: Atom, b: Atom, row: str = "%scale", changed: int = 0) -> Atom:
    """A matrix product in which elements meet by a row of `chain_rule`. `changed` is the place of the shadow."""
    return builder.operate(Kernel.GUARDED_PRODUCT, a, b, Const((row, changed)))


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
    Kernel.GREATEST: (_selection(_shares),),
    Kernel.PRODUCT: _product("%push"),
    Kernel.GUARDED_PRODUCT: _product("%scale"),
}
