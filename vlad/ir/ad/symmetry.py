"""Reverse mode over a gradient, by forward mode: a Hessian is its own transpose.

    g = ∇f(x)      has the adjoint      x̄ += ∇f'(x, ḡ)

That takes two sweeps of f's loops with one tape, where the adjoint of the adjoint takes four with three. A gradient
passes through a function that only hands it on, and whose attribute `gradient` says how to find it again. Only plain
derivatives do this, since it changes the order of the products.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.analysis.activity import bits, chosen, varied_results
from vlad.ir.attributes import Attributes, Gradient
from vlad.ir.builder import Builder
from vlad.ir.parallel import uses_arrays
from vlad.ir.traversal import effects, has_loop, reachable, walk

# Their slopes are not those of their values, so what passes through one is the gradient of no function.
_STEERING = frozenset({"stop_gradient", "%stand-in", "%with-slope"})


def gains_by_symmetry(function: ir.Function, varied: int, seeded: int) -> bool:
    """Whether it loops over reals, may run again unseen, and has only its own derivatives."""
    moving = (*ir.types_of(chosen(function.parameters, varied)), *chosen(function.result_types or (), seeded))
    if ir.REF in moving or uses_arrays(function) or not has_loop(function) or effects(function):
        return False
    return not any(map(_steers, reachable(function)))


def _steers(function: ir.Function) -> bool:
    if not function.finished or function.attributes.steers_derivatives or function.attributes.sealed:
        return True
    return any(type(s) is ir.Op and s.name in _STEERING for s in walk(function.body.statements))


def marker_of(gradient: Gradient) -> ir.Function:
    """It takes the arguments of `gradient.function` and then its results, and returns those."""
    args, totals = ir.fresh(ir.types_of(gradient.function.parameters)), ir.fresh(gradient.function.result_types or ())
    marker = ir.Function("gradient", (*args, *totals), ir.types_of(totals), Attributes(gradient=gradient))
    return marker.finish(ir.Block([], totals))


def by_symmetry(
    code: Builder,
    call: ir.Call,
    changes: Sequence[ir.Operand | None],
    active: Container[ir.Operand],
    simplify: Callable[[ir.Function], ir.Function],
) -> list[tuple[ir.Operand, ir.Operand]] | None:
    """Each argument with its sensitivity, if this is a marker, and all that moves is what the gradient is taken by."""
    gradient = call.function.attributes.gradient
    args = call.args[: len(call.args) - len(call.outs)]
    if gradient is None or bits(arg in active for arg in args) & ~gradient.reached:
        return None
    function, places = simplify(gradient.function), chosen(range(len(args)), gradient.reached)
    direction = sum(1 << place for place in chosen(places, bits(changes)))
    outs = code.call(forward(function, direction), [*args, *filter(None, changes)], call.trace)
    moved = chosen(places, varied_results(function, direction))
    return [(args[place], change) for place, change in zip(moved, outs[len(places) :], strict=True)]
