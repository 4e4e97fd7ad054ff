"""RULED[T]: Taylor mode through a call that has rules. Its fourth procedure says how.

    #f                        y = y₀ + ∫ forward (x, y₀, x′), in Taylor mode at one order less
    (residual . correction)   y[k] = correction (x₀, y₀, coefficient k of residual (x, y)), for k = 1, 2, and so on
    (steps)                   y[k] = coefficient k of steps (x, x[1], k)
    (reals along)             y[1..n] = along (x₀, coefficients 1 to n of reals (x))

A procedure in that place, which Taylor mode passes through, is only for the compiler's matrix procedures.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from vlad.evaluator.arrays import Kernel
from vlad.evaluator.arrays.coefficients import Picks, order_of
from vlad.evaluator.builder import Builder
from vlad.evaluator.custom_rules import car_may_vary, parts_of
from vlad.evaluator.expansions import fill, marked
from vlad.evaluator.run import Run
from vlad.evaluator.steps import RUN, ZERO, Atom, Block, Const, Return, Routine, fresh
from vlad.evaluator.taylor_arithmetic import procedure_of
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.data import NIL
from vlad.values.representation import RULED, Procedure, Shadow, Value


def by_series_rule(base: str) -> Routine:
    builder = Builder()
    procedure, argument, _, shadow = parameters = fresh(4)
    _, forward, _, rule, x = parts_of(builder.halves, argument, 5)
    xs = parts_of(lambda whole: builder.split(whole, 2), shadow, 5)[-1]
    (y,) = builder.call_for(1, (procedure, argument), base, RULED)

    def choose(rule: Value, x: Value, xs: Shadow) -> Procedure:
        return with_limit(UNLIMITED, lambda: _for_order(_writer_for(rule), base, order_of(x, xs)))

    builder.apply(Run.mute, RUN, site=())
    (ys,) = builder.call_for(1, (builder.apply(choose, rule, x, xs), forward, rule, x, y, xs), "")
    builder.apply(Run.unmute, RUN, site=())
    return Routine(parameters, Block(tuple(builder.steps), Return((y, ys))))


def _writer_for(rule: Value) -> Callable[..., Atom]:
    if type(rule) is not tuple:
        return _by_slope
    return _by_order if rule[1] is NIL else _at_once if type(rule[1]) is tuple else _implicitly


@cache
def _for_order(write: Callable[..., Atom], base: str, n: int) -> Procedure:
    builder, parameters = Builder(), fresh(6)
    return procedure_of(builder, parameters, [write(builder, base, n, *parameters[1:]) if n else ZERO])


def _in_taylor_mode(
    builder: Builder, base: str, procedure: Atom, arguments: Sequence[Atom], series: Sequence[Atom]
) -> Sequence[Atom]:
    shadow = series[-1]
    for each in reversed(series[:-1]):
        shadow = builder.shadow((each, shadow))
    return builder.call_for(2, (procedure, builder.pack(arguments), ZERO, shadow), base + "T")


def _by_slope(builder: Builder, base: str, n: int, forward: Atom, rule: Atom, x: Atom, y: Atom, xs: Atom) -> Atom:
    def picked(shadow: Atom, like: Atom, picks: Picks) -> Atom:
        return builder.operate(Kernel.PICKED, shadow, like, Const(picks))

    lower = picked(xs, x, Picks(n, n - 1, tuple([(k, k, 1.0) for k in range(n - 1)])))
    dx = fill(builder, x, picked(xs, x, Picks(n, None, ((0, 0, 1.0),))))
    dxs = picked(xs, x, Picks(n, n - 1, tuple([(k, k - 1, k + 1.0) for k in range(1, n)])))
    varied = builder.apply(car_may_vary, x)
    dy, dys = _in_taylor_mode(builder, base, forward, (x, y, dx, varied), (lower, ZERO, dxs, ZERO))
    first = picked(marked(builder, dy, ZERO), y, Picks(None, n, ((0, 0, 1.0),)))
    return builder.add(first, picked(dys, y, Picks(n - 1, n, tuple([(k - 1, k, 1 / (k + 1)) for k in range(1, n)]))))


def _by_order(builder: Builder, base: str, n: int, forward: Atom, rule: Atom, x: Atom, y: Atom, xs: Atom) -> Atom:
    steps, _ = builder.halves(rule)
    first = fill(builder, x, builder.operate(Kernel.PICKED, xs, x, Const(Picks(n, None, ((0, 0, 1.0),)))))
    found = []
    for order in range(1, n + 1):
        picks = Picks(n, order, tuple([(k, k, 1.0) for k in range(order)]))
        shorter = builder.operate(Kernel.PICKED, xs, x, Const(picks))
        _, series = _in_taylor_mode(builder, base, steps, (x, first, Const(float(order))), (shorter, ZERO, ZERO))
        found.append(builder.split(series, order)[-1])
    return builder.shadow(found)


def _at_once(builder: Builder, base: str, n: int, forward: Atom, rule: Atom, x: Atom, y: Atom, xs: Atom) -> Atom:
    reals, along, _ = parts_of(builder.halves, rule, 3)
    vector, series = _in_taylor_mode(builder, base, reals, (x,), (xs,))
    items: Atom = ZERO
    for coefficient in builder.split(series, n):
        items = builder.shadow((coefficient, items))
    given = builder.operate(Kernel.STACK, items, builder.apply(f"({n}, len({{0}}))", vector), Const(-1))
    (found,) = builder.call_for(1, (along, builder.pack((x, builder.elementwise("+", given, 0.0)))), base)
    shape = builder.apply("{0}.shape", found)
    return builder.shadow(
        [marked(builder, builder.operate(Kernel.TAKE, found, Const(k), shape), ZERO) for k in range(n)]
    )


def _implicitly(builder: Builder, base: str, n: int, forward: Atom, rule: Atom, x: Atom, y: Atom, xs: Atom) -> Atom:
    """y is one real or one array."""
    residual, correction = builder.halves(rule)
    found: list[Atom] = [ZERO] * n
    for k in range(n):
        _, left = _in_taylor_mode(builder, base, residual, (x, y), (xs, builder.shadow(found)))
        error = fill(builder, y, builder.split(left, n)[k])
        (change,) = builder.call_for(1, (correction, builder.pack((x, y, error))), base)
        found[k] = marked(builder, change, ZERO)
    return builder.shadow(found)
