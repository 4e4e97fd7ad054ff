"""The loop under `%build` and `%sum`, as a routine, so that the transforms treat it like any other.

    (name, f, n, i, shape, so_far):  if i < n:  x = f (i);  check x against shape;  tail call itself with x added
                                     else:      return so_far

The first item sets `shape`. `so_far` is a list of the items, or their sum.
"""

from __future__ import annotations

import operator
from functools import cache

from vlad.evaluator.builder import Builder
from vlad.evaluator.liveness import finished
from vlad.evaluator.steps import RUN, Atom, Block, Const, Return, Routine, Site, Var, fresh
from vlad.syntax.data import NIL
from vlad.values.representation import Code


def items_backwards(builder: Builder, name: Atom, count: Atom, f: Atom, site: Site) -> Atom:
    """The list of each (f i), from the last."""
    return builder.call((name, f, count, Const(0.0), Const(False), Const(NIL)), _loop(listing=True), None, site)


def sum_of_items(builder: Builder, name: Atom, count: Atom, f: Atom, site: Site) -> Atom:
    return builder.call((name, f, count, Const(0.0), Const(False), Const(0.0)), _loop(listing=False), None, site)


@cache
def _loop(listing: bool) -> Code:
    builder, code = Builder(), Code("loop")
    name, f, count, shape, so_far = fresh(5)
    i = Var(real=True)

    def iteration() -> list[Atom]:
        item = builder.call((f, i), None, None, ())
        stored = count if listing else Const(1.0)
        checked = builder.apply("layout.item_shape({0}, {1}, {2}, {3}, {4})", RUN, name, item, shape, stored, site=())
        more = builder.cons(item, so_far) if listing else builder.elementwise("+", so_far, item)
        # An Apply carries no derivative, and the index needs none.
        following = builder.apply("{0} + 1.0", i)
        return [builder.call((name, f, count, following, checked, more), code, None, ())]

    unfinished = builder.apply(operator.lt, i, count)
    result = builder.join(unfinished, builder.arm(iteration), Block((), Return((so_far,))))
    body = finished(Block(tuple(builder.steps), Return(result)))
    code.routines[""] = Routine((name, f, count, i, shape, so_far), body)
    return code
