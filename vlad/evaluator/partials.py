"""What the two transforms share: where a derivative can flow, and its factor across one row of arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from vlad.evaluator import steps
from vlad.evaluator.arrays.partials import rules_of
from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import ZERO, Arithmetic, Atom, Block, Elementwise, If, Routine, Step
from vlad.primitives.chain_rule import pull_term, push_term
from vlad.primitives.scalar import Term, partial_terms, term_value


def times_partial(builder: Builder, step: Arithmetic | Elementwise, index: int, shadow: Atom, backward: bool) -> Atom:
    """`shadow` times the step's partial derivative by one operand, as `chain_rule` says.

    Unlike a branch on a shadow of 0, these steps keep its derivative.
    """
    partial = partial_terms(step.row)[index]
    if shadow is ZERO or partial == 0.0:
        return ZERO
    if partial == 1.0:
        return shadow
    apply: Callable[..., Atom] = builder.arithmetic if isinstance(step, Arithmetic) else builder.elementwise
    known: dict[Term, Atom] = {"x": step.operands[0], "y": step.operands[-1], "r": step.results[0], "t": shadow}
    share = term_value((pull_term if backward else push_term)(step.row, index), known, apply)
    assert not isinstance(share, float)
    return share


def across_broadcast(builder: Builder, step: Elementwise, index: int, shadow: Atom, backward: bool) -> Atom:
    """`times_partial` in the shape of the result, for a tangent, or in that of the operand, for a sensitivity."""
    share = times_partial(builder, step, index, shadow, backward)
    # Beside reals alone, an operand has the shape of the result.
    stretched = not all(other.real for place, other in enumerate(step.operands) if place != index)
    return builder.conform(share, step.operands[index] if backward else step.results[0]) if stretched else share


def active_atoms(routine: Routine) -> set[Atom]:
    """Those that both depend on a parameter and bear on a result. Steps that make no such atom stay as they are."""
    varied: set[Atom] = set(routine.parameters)
    useful: set[Atom] = set()
    _mark_varied(routine.body, varied)
    _mark_useful(routine.body, useful)
    return varied & useful


def sources(step: Step) -> Sequence[Atom]:
    """The operands that a derivative passes through."""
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
        elif not varied.isdisjoint(sources(step)):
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
            useful.update(sources(step))
