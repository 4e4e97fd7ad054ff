"""The steps of the primitives that take a run of reals: arithmetic and comparisons.

Any operand may be an array, and the last may itself be a run unless the call takes its operands as written (see
`values.arguments`). Both are rare, so code is first written on the speculation that neither happens, and is written
again if one does: see `run.MetOperandRun` and `run.MetArrays`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

from vlad.evaluator.builder import Builder
from vlad.evaluator.invocation import Invocation, packing, unpacked
from vlad.evaluator.run import MetArrays, MetOperandRun
from vlad.evaluator.steps import (
    IS_NULL,
    IS_PAIR,
    IS_REAL,
    Atom,
    Block,
    Const,
    Return,
    Routine,
    Site,
    fresh,
)
from vlad.primitives.procedures import COMPARISONS, NUMERICS, Comparison, Numeric
from vlad.primitives.scalar import TESTS
from vlad.syntax.data import is_array, spread
from vlad.syntax.failures import Failure
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import DerivedCode, Procedure, Value


def on_written_operands(use: Invocation) -> Atom:
    use.builder.origin = use.site
    require_written_operands(use)
    return _compute(use.builder, use.name, use.arguments, use.site if _allows_arrays(use) else None)


def require_written_operands(use: Invocation) -> None:
    def describe_fault(operand: Value) -> Failure:
        if use.name in NUMERICS and is_array(operand):
            assert use.speculative is not None and use.speculative.linker is not None
            raise MetArrays(use.speculative.linker)
        return messages.wrong_type(use.name, "real", operand, use.owner)

    require = use.builder.require_numeric if _allows_arrays(use) else partial(use.builder.require, IS_REAL)
    for operand in use.arguments:
        require(operand, describe_fault, [operand], use.site)


def _allows_arrays(use: Invocation) -> bool:
    """Whether the steps are to take arrays too. Until its linker allows them, the code is noted as relying on that."""
    linker = None if use.speculative is None else use.speculative.linker
    if use.speculative is not None and linker is not None and not linker.arrays_allowed:
        linker.for_reals_alone.add(use.speculative)
        return False
    return use.name in NUMERICS


def on_reals(use: Invocation, primitive: Numeric | Comparison) -> Atom:
    builder, name = use.builder, use.name
    argument = use.argument()
    run = [] if builder.outcome(IS_NULL, argument) else [argument]
    while run and builder.outcome(IS_PAIR, run[-1]):
        run[-1:] = builder.halves(run[-1])
    linker = None if use.speculative is None else use.speculative.linker
    on_arrays = _allows_arrays(use)

    def describe_fault(packed: Value) -> Failure:
        message = messages.bad_operands(name, packed, use.owner)
        if message is None:
            # The operands are valid, so it is the speculation that failed.
            assert use.speculative is not None and linker is not None
            if not linker.arrays_allowed and any(map(is_array, spread(packed))):
                raise MetArrays(linker)
            raise MetOperandRun(use.speculative)
        return message

    complain, evidence = packing(describe_fault, use.arguments, argument)
    if run and primitive.fewest == primitive.most:
        unpacked(builder, run, primitive.fewest, complain, evidence, use.site)
    elif run and builder.outcome(IS_REAL, run[-1]) is None and not builder.is_numeric(run[-1]):
        # A lone operand of + is probably a run, as in (+ pair). A lone operand of - is probably one real.
        meant_as_a_run = len(run) == 1 and name not in ("-", "/", "atan")
        if use.speculative is None or meant_as_a_run:
            return _on_any_run(use, argument)
    if not primitive.fewest <= len(run) <= (primitive.most or len(run)):
        return builder.fail(complain, evidence, use.site)
    require = builder.require_numeric if on_arrays else partial(builder.require, IS_REAL)
    for operand in run:
        require(operand, complain, evidence, use.site)
    return _compute(builder, name, run, use.site if on_arrays else None)


def _compute(builder: Builder, name: str, reals: Sequence[Atom], array_site: Site | None = None) -> Atom:
    """With a site at which to fail, the operands of arithmetic may be arrays too."""
    if name in NUMERICS:
        apply = builder.arithmetic if array_site is None else partial(builder.elementwise, site=array_site)
        result: Atom | float = NUMERICS[name].expand(apply, reals)
        return Const(result) if isinstance(result, float) else result
    comparison = COMPARISONS[name]
    chain = reals if comparison.against is None else [*reals, Const(comparison.against)]
    truths = [builder.apply(TESTS[comparison.test].evaluate, a, b) for a, b in pairwise(chain)]
    verdict: Atom = truths[0] if truths else Const(True)
    for truth in truths[1:]:
        verdict = builder.apply("{0} and {1}", verdict, truth)
    return verdict


def _on_any_run(use: Invocation, argument: Atom) -> Atom:
    """The number of operands is known only at run time. Two is usual; any other has code made for it."""
    builder = use.builder

    def by_count() -> list[Atom]:
        procedure = builder.apply(partial(_for_this_run, use.name, use.owner), argument, site=use.site)
        return [builder.call((procedure, argument), None, None, use.site)]

    is_two = builder.decide("type({0}) is tuple and type({0}[0]) is float and type({0}[1]) is float", argument)
    two = builder.arm(lambda: [_compute(builder, use.name, builder.halves(argument))])
    return builder.join(is_two, two, builder.arm(by_count))[0]


def _for_this_run(name: str, owner: str, argument: Value) -> Procedure:
    if (message := messages.bad_operands(name, argument, owner)) is not None:
        raise Fault(message)
    operands = spread(argument)
    return _for_count(name, len(operands), any(map(is_array, operands)))


@cache
def _for_count(name: str, count: int, on_arrays: bool) -> Procedure:
    builder = Builder()
    _, argument = parameters = fresh(2)
    run: list[Atom] = [argument] if count else []
    while len(run) < count:
        run[-1:] = builder.halves(run[-1])
    result = _compute(builder, name, run, () if on_arrays else None)
    return [DerivedCode(name, Routine(parameters, Block(tuple(builder.steps), Return((result,)))))]
