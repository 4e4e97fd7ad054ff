"""What the two transforms share: where a derivative can flow, and its factor across one row of arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from vlad.evaluator import steps
from vlad.evaluator.arrays.partials import rules_of
from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import ZERO, Arithmetic, Atom, Block, Elementwise, If, Routine, Step
from vlad.primitives.scalar import Term, partial_terms, term_value


def times_partial(builder: Builder, step: Arithmetic | Elementwise, index: int, shadow: Atom) -> Atom:
    """`shadow` times the step's partial derivative by one operand.

    Every row multiplies by %scale, guarded or not. The shadow of an unused value is an ordinary 0.0 here, and
    it must add nothing even against a NaN. Unlike a branch on that 0.0, %scale keeps its derivative.
    """
    term = partial_terms(step.row)[index]
    if shadow is ZERO or term == 0.0:
        return ZERO
    if term == 1.0:
        return shadow
    apply: Callable[..., Atom] = builder.arithmetic if isinstance(step, Arithmetic) else builder.elementwise
    if term == -1.0:
        # Negating would turn a zero into -0.0.
        return apply("-", 0.0, shadow)
    known: dict[Term, Atom] = {"x": step.operands[0], "y": step.operands[-1], "r": step.results[0]}
    factor = term_value(term, known, apply)
    share = apply("%scale", shadow, factor)
    if step.unguarded:
        # This adds 0, except where an infinite shadow meets a zero factor.
        return apply("+", share, apply("%scale", apply("%tie", factor, 0.0), apply("*", 0.0, shadow)))
    return share


def across_broadcast(builder: Builder, step: Elementwise, index: int, shadow: Atom, like: Atom) -> Atom:
    """`times_partial` in the shape of `like`, which is the result for a tangent and the operand for a sensitivity."""
    share = times_partial(builder, step, index, shadow)
    # Beside reals alone, an operand has the shape of the result.
    stretched = not all(other.real for place, other in enumerate(step.operands) if place != index)
    return builder.conform(share, like) if stretched else share


def active_atoms(routine: Routine) -> set[Atom]:
    """Those that both depend on a parameter and bear on a result. Steps that make no such atom stay as they are."""
    varied: set[Atom] = set(routine.parameters)
    useful: set[Atom] = set()
    _mark_varied(routine.body, varied)
    _mark_useful(routine.body, useful)
    return varied & useful


def _sources(step: Step) -> Sequence[Atom]:
    match step:
        case steps.Operation():
            return step.operands[: len(rules_of(step))]
        case Arithmetic() | Elementwise():
            return [atom for atom, term in zip(step.operands, partial_terms(step.row), strict=True) if term != 0.0]
        case steps.Apply():
            return () if step.carries is None else (step.operands[step.carries],)
        case steps.NanCheck():
            return step.operands[:1]
        case steps.Zip() | steps.Unzip():
            return step.operands[1:]
        case steps.Check() | steps.Make() | steps.Unpack() | steps.Add() | steps.Call() | If():
            return step.operands
        case _:
            assert_never(step)


def _mark_varied(block: Block, varied: set[Atom]) -> None:
    for step in block.steps:
        if isinstance(step, If):
            for arm in (step.yes, step.no):
                _mark_varied(arm, varied)
                varied.update([out for out, atom in zip(step.results, arm.end.operands, strict=True) if atom in varied])
        elif not varied.isdisjoint(_sources(step)):
            varied.update(step.results)
    if isinstance(block.end, If):
        _mark_varied(block.end.yes, varied)
        _mark_varied(block.end.no, varied)


def _mark_useful(block: Block, useful: set[Atom]) -> None:
    if isinstance(block.end, If):
        _mark_useful(block.end.yes, useful)
        _mark_useful(block.end.no, useful)
    else:
        useful.update(block.end.operands)
    _mark_useful_steps(block.steps, useful)


def _mark_useful_steps(run: Sequence[Step], useful: set[Atom]) -> None:
    for step in reversed(run):
        if isinstance(step, If):
            for arm in (step.yes, step.no):
                useful.update([atom for out, atom in zip(step.results, arm.end.operands, strict=True) if out in useful])
                _mark_useful_steps(arm.steps, useful)
        elif not useful.isdisjoint(step.results):
            useful.update(_sources(step))
