"""Which variables a block needs: dead steps go, and what is left over is what a closure must save."""

from __future__ import annotations

from collections.abc import Iterator

from vlad.evaluator.steps import Apply, Atom, Block, Call, Check, Elementwise, If, Operation, Return, Step, Unzip, Var


def prune(block: Block) -> Block:
    """Without the steps that have no effect and whose results nothing uses."""
    return _prune(block, set())


def _prune(block: Block, live: set[Atom]) -> Block:
    end = block.end
    if isinstance(end, If):
        end = end._replace(yes=_prune(end.yes, live), no=_prune(end.no, live))
    live.update(end.operands)
    kept = []
    for step in reversed(block.steps):
        if isinstance(step, If):
            step = _prune_if(step, live)
        if _has_effect(step) or not live.isdisjoint(step.results):
            live.update(step.operands)
            kept.append(step)
    return Block(tuple(reversed(kept)), end)


def _prune_if(step: If, live: set[Atom]) -> If:
    used = [index for index, result in enumerate(step.results) if result in live]
    yes, no = [
        _prune(Block(arm.steps, Return(tuple([arm.end.operands[index] for index in used]))), live)
        for arm in (step.yes, step.no)
    ]
    return If(tuple([step.results[index] for index in used]), step.operands, yes, no)


def _has_effect(step: Step) -> bool:
    match step:
        case Call() | Check():
            return True
        case Apply() | Unzip() | Elementwise() | Operation():
            return step.site is not None
        case If():
            return bool(step.yes.steps or step.no.steps)
        case _:
            return False


def everything_in(block: Block) -> Iterator[Step | Return]:
    """Every step and end, those in arms too."""
    pending = [block]
    while pending:
        block = pending.pop()
        for step in (*block.steps, block.end):
            yield step
            if isinstance(step, If):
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
        if isinstance(last, If):
            return Block(block.steps[:-1], If((), last.operands, with_tail_calls(last.yes), with_tail_calls(last.no)))
        if isinstance(last, Call) and not last.site:
            return Block(block.steps[:-1], last._replace(results=()))
    return block


def finished(block: Block) -> Block:
    return with_tail_calls(prune(block))
