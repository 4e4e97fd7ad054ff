"""Jacobians of IR functions: by each transform, and by finite differences, which judge them.

Each has a row for each real in the arguments, inside boxes and arrays too, and a column for each in the results.
"""

from functools import partial
from itertools import islice

import numpy as np

from tests.support.ir_interpreter import densify, results
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.ad.reverse import Mode, reverse
from vlad.ir.ad.taylor import taylor
from vlad.ir.ad.taylor_arithmetic import SeriesArithmetic
from vlad.ir.analysis.activity import bits, chosen, varied_results
from vlad.ir.checker import check


def reals_in(value):
    if isinstance(value, list | tuple):
        return [real for part in value for real in reals_in(part)]
    return [value] if type(value) is float else []


def with_reals(value, reals):
    """The same structure, with the next of these reals in the place of each of its own."""
    if isinstance(value, list | tuple):
        return type(value)([with_reals(part, reals) for part in value])
    return float(next(reals)) if type(value) is float else value


def units(values):
    """For each real in the values, their tangents with 1 there and 0 elsewhere."""
    return [[_without_ints(part) for part in with_reals(values, iter(row))] for row in np.eye(len(reals_in(values)))]


def _without_ints(value):
    return tuple(_without_ints(part) for part in value if type(part) is not int) if type(value) is tuple else value


def _written_out(values, mask, changes):
    """The reals of the changes of all the values, given those of the ones in the mask."""
    given = dict(zip(chosen(range(len(values)), mask), changes, strict=True))
    return reals_in([densify(value, given.get(place)) for place, value in enumerate(values)])


def all_but_ints(operands):
    return bits(operand.type != ir.INT for operand in operands)


def by_differences(function, *args, step=1e-6):
    def at(reals):
        return np.array(reals_in(results(function, *with_reals(args, iter(reals)))))

    point = np.array(reals_in(args))
    return np.array([(at(point + h) - at(point - h)) / (2 * step) for h in step * np.eye(len(point))])


def by_forward(function, *args, careful=False):
    mask, values = all_but_ints(function.parameters), results(function, *args)
    check(derivative := forward(function, mask, careful=careful), "forward mode")
    rows = []
    for tangents in units(args):
        outs = results(derivative, *args, *chosen(tangents, mask))
        assert outs[: len(values)] == values
        rows.append(_written_out(values, varied_results(function, mask), outs[len(values) :]))
    return np.array(rows)


def by_reverse(function, *args, careful=False):
    mask, values = all_but_ints(function.parameters), results(function, *args)
    seeded = varied_results(function, mask)
    adjoint = reverse(function, mask, seeded, Mode(SIMPLIFIER.simplify, careful))
    check(adjoint.save, "reverse mode")
    check(adjoint.back, "reverse mode")
    saved = results(adjoint.save, *args)
    assert saved[: len(values)] == values
    known, so_far = [(*args, *saved)[place] for place in adjoint.inputs], [None] * adjoint.threaded.bit_count()
    totals = [results(adjoint.back, *known, *chosen(seeds, seeded), *so_far) for seeds in units(values)]
    return np.array([_written_out(args, adjoint.reached, each) for each in totals]).T


def by_taylor(function, *args, careful=False):
    """At order 1, where a series holds just what a tangent does."""
    mask, values = all_but_ints(function.parameters), results(function, *args)
    check(derivative := taylor(function, mask, SeriesArithmetic(careful)), "Taylor mode")
    varied, rows = varied_results(function, mask), []
    for tangents in units(args):
        outs = results(derivative, *args, *map(_as_series, chosen(tangents, mask)), 1)
        found = map(_as_tangent, chosen(values, varied), islice(outs, len(values), None))
        rows.append(_written_out(values, varied, found))
    return np.array(rows)


def _as_series(tangent):
    return (
        tuple(map(_as_series, tangent)) if type(tangent) is tuple else [tangent] if type(tangent) is float else tangent
    )


def _as_tangent(value, series):
    if series is None or type(value) is list:
        return series
    return series[0] if type(value) is float else tuple(map(_as_tangent, value, series))


MODES = {"forward": by_forward, "reverse": by_reverse, "taylor": by_taylor}
MODES |= {f"careful {name}": partial(mode, careful=True) for name, mode in MODES.items()}


def assert_jacobian(found, expected):
    np.testing.assert_allclose(found, np.array(expected, dtype=float), rtol=1e-6, atol=1e-8, strict=True)
