"""The series of the operations on arrays, and the way into Taylor mode.

A linear operation acts on each coefficient, and a product convolves them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Final, TypeAlias

from vlad.evaluator.arrays import Kernel
from vlad.evaluator.arrays.partials import pushed, rules_of, times_matrices
from vlad.evaluator.builder import Builder
from vlad.evaluator.steps import ZERO, Atom, Call, Const, Operation, Var, fresh
from vlad.evaluator.taylor_arithmetic import Convolver, Write, procedure_of, series_call
from vlad.recursion import UNLIMITED, with_limit
from vlad.values.representation import Procedure, Shadow

Coefficients: TypeAlias = Sequence[Atom]
# From a step and the series of its operands, it writes the series of the result.
SeriesRule: TypeAlias = Callable[[Builder, Operation, Sequence[Atom]], Atom]


def _by(recur: Callable[..., Coefficients]) -> SeriesRule:
    """`recur` takes the coefficients of each differentiable operand, and gives those of the result."""
    return lambda builder, step, series: series_call(
        builder, _writer(step.kernel, recur), (*step.operands, *step.results), series[: len(rules_of(step))]
    )


def _moved_whole(builder: Builder, step: Operation, series: Sequence[Atom]) -> Atom:
    """For a kernel that moves a series just as it would a real."""
    return rules_of(step)[0].push(builder, step, series[0])


def _stacked(builder: Builder, step: Operation, series: Sequence[Atom]) -> Atom:
    count = builder.apply("{0}[0]", step.operands[1])
    lists = builder.operate(Kernel.BY_ORDER, series[0], count, builder.apply(_order_among, series[0]))
    return _by(_linear)(builder, step, [lists])


def _unstacked(builder: Builder, step: Operation, series: Sequence[Atom]) -> Atom:
    lists = _by(_linear)(builder, step, series)
    count, order = builder.apply("{0}[0]", step.operands[1]), builder.apply("len({0} or ())", lists)
    return builder.operate(Kernel.BY_ITEM, lists, count, order)


def _order_among(items: Shadow) -> int:
    """The order of the first series in a list that is not zero, or else 0."""
    while type(items) is tuple:
        series, items = items
        if type(series) is tuple:
            return len(series)
    return 0


@cache
def _writer(kernel: Kernel, recur: Callable[..., Coefficients]) -> Write:
    def write(builder: Builder, n: int, values: Sequence[Atom], series: Sequence[Atom]) -> Atom:
        *operands, result = values
        assert isinstance(result, Var)
        step = Operation((result,), tuple(operands), kernel)
        return builder.shadow(recur(builder, step, *[builder.split(each, n) for each in series]))

    return write


def _linear(builder: Builder, step: Operation, *series: Coefficients) -> Coefficients:
    return [pushed(builder, step, changes) for changes in zip(*series, strict=True)]


def _inner(convolver: Convolver, a: Coefficients, b: Coefficients, k: int) -> Atom:
    """The terms of coefficient k + 1 of a product that have neither factor's value in them."""
    return ZERO if ZERO in a[:1] or ZERO in b[:1] else convolver.of(a[:k], b[:k])


def _product(builder: Builder, step: Operation, a: Coefficients, b: Coefficients) -> Coefficients:
    convolver = Convolver(builder, times_matrices)
    return [builder.add(part, _inner(convolver, a, b, k)) for k, part in enumerate(_linear(builder, step, a, b))]


SERIES_RULES: Final[dict[Kernel, SeriesRule]] = {
    **dict.fromkeys((Kernel.TAKE, Kernel.PUT, Kernel.REPLACE, Kernel.APPEND), _by(_linear)),
    **dict.fromkeys((Kernel.RESHAPE, Kernel.TRANSPOSE, Kernel.CONFORM, Kernel.GREATEST), _by(_linear)),
    **dict.fromkeys((Kernel.BY_ORDER, Kernel.BY_ITEM, Kernel.PICKED), _moved_whole),
    **dict.fromkeys((Kernel.PRODUCT, Kernel.GUARDED_PRODUCT), _by(_product)),
    Kernel.STACK: _stacked,
    Kernel.UNSTACK: _unstacked,
}


def enter(builder: Builder, f: Atom, x: Atom, higher: Atom) -> Atom:
    """`%series`: call a routine that is made for the order, which is known only at run time."""
    procedure = builder.apply(lambda higher: with_limit(UNLIMITED, lambda: _entry(len(higher))), higher)
    return builder.call((procedure, f, x, higher), None, None, ())


@cache
def _entry(n: int) -> Procedure:
    builder = Builder()
    _, f, x, higher = parameters = fresh(4)
    shape = builder.apply("{0}.shape", higher)
    given = builder.shadow([builder.operate(Kernel.TAKE, higher, Const(k), shape) for k in range(n)])
    result, series = outs = fresh(2)
    builder.steps.append(Call(outs, (f, x, ZERO, given), path="T"))
    items: Atom = ZERO
    for coefficient in builder.split(builder.split(series, 2)[0], n):
        items = builder.shadow((coefficient, items))
    found = builder.operate(Kernel.STACK, items, builder.apply(f"({n}, len({{0}}[0]))", result), Const(-1))
    return procedure_of(builder, parameters, [builder.cons(result, builder.elementwise("+", found, 0.0))])
