"""Which variables a block needs: dead steps go, and what is left over is what a closure must save."""

from __future__ import annotations

from collections.abc import Iterator
from typing import assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.steps import Atom, Block, Return, Step, Var


def prune(block: Block) -> Block:
    """Without the steps that have no effect and whose results nothing uses."""
    return _prune(block, set())


def _prune(block: Block, live: set[Atom]) -> Block:
    end = block.end
    if isinstance(end, st.If):
        end = end._replace(yes=_prune(end.yes, live), no=_prune(end.no, live))
    live.update(end.operands)
    needed = []
    for step in reversed(block.steps):
        if isinstance(step, st.If):
            step = _prune_if(step, live)
        if _has_effect(step) or not live.isdisjoint(step.results):
            live.update(step.operands)
            needed.append(step)
    return Block(tuple(reversed(needed)), end)


def _prune_if(step: st.If, live: set[Atom]) -> st.If:
    used = [index for index, result in enumerate(step.results) if result in live]
    yes, no = [
        _prune(Block(arm.steps, Return(tuple([arm.end.operands[index] for index in used]))), live)
        for arm in (step.yes, step.no)
    ]
    return st.If(tuple([step.results[index] for index in used]), step.operands, yes, no)


def _has_effect(step: Step) -> bool:
    match step:
        case st.Call() | st.Check():
            return True
        case st.Apply() | st.Unzip() | st.Elementwise() | st.Operation():
            return step.site is not None
        case st.If():
            return bool(step.yes.steps or step.no.steps)
        case st.Arithmetic() | st.Make() | st.Unpack() | st.Add() | st.Zip() | st.NanCheck():
            return False
        case _:
            assert_never(step)


def everything_in(block: Block) -> Iterator[Step | Return]:
    """Every step and end, those in arms too."""
    pending = [block]
    while pending:
        block = pending.pop()
        for step in (*block.steps, block.end):
            yield step
            if isinstance(step, st.If):
                pending += (step.no, step.yes)


def free_variables(block: Block) -> list[Var]:
    used: dict[Atom, None] = {}
    defined: set[Var] = set()
    for step in everything_in(block):
        used.update(dict.fromkeys(step.operands))
        if not isinstance(step, Return):
            defined.update(step.results)
    return [atom for atom in used if isinstance(atom, Var) and atom not in defined]


def with_tail_calls(block: Block) -> Block:
    """Turn a last call that only hands on its results into the block's end, unless errors must see it pending."""
    if block.steps and (last := block.steps[-1]).results == block.end.operands:
        if isinstance(last, st.If):
            return Block(
                block.steps[:-1], st.If((), last.operands, with_tail_calls(last.yes), with_tail_calls(last.no))
            )
        if isinstance(last, st.Call) and not last.site:
            return Block(block.steps[:-1], last._replace(results=()))
    return block


def finished(block: Block) -> Block:
    return with_tail_calls(prune(block))
