"""The evals: how each one's input becomes the argument of its VLAD procedures, and each result an output.

Function F of eval E is the procedure `E-F` in benchmarks/gradbench/E.vlad. All the mathematics is there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from vlad.gradbench.fields import BadMessage, Fields, as_real
from vlad.syntax.data import NIL, items_of, packed, spread

_SPARSE_ITEMS_SHOWN = 30


class Eval(NamedTuple):
    argument: Callable[[Any], Any]
    # By a function's name, what makes JSON of its result. A value comes before its derivative.
    outputs: Mapping[str, Callable[[Any], Any]]
    # Whether its input is an object that says how often to run.
    has_run_count: bool = True


def _packed(*values: Any) -> Any:
    """`cons*`, with Python's counts as reals."""
    return packed([float(value) if type(value) is int else value for value in values])


# Arguments


def _llsq(given: Fields) -> Any:
    return _packed(given.array("x", None), given.count("n", least=2))


def _kmeans(given: Fields) -> Any:
    points = given.array("points", None, None)
    return _packed(points, given.array("centroids", None, points.shape[1]))


def _det(given: Fields) -> Any:
    ell = given.count("ell")
    return _packed(ell, given.array("A", ell * ell))


def _ode(given: Fields) -> Any:
    return _packed(given.array("x", None), given.count("s"))


def _gmm(given: Fields) -> Any:
    d, k, n = map(given.count, ("d", "k", "n"))
    parameters = given.array("alpha", k), given.array("mu", k, d), given.array("q", k, d)
    below_diagonal = given.array("l", k, d * (d - 1) // 2)
    return _packed(given.array("x", n, d), given.real("m"), given.real("gamma"), *parameters, below_diagonal)


def _ba(given: Fields) -> Any:
    """The eval sends one of each thing, and asks for copies to be made before timing."""
    n, m, p = map(given.count, ("n", "m", "p"))
    return _packed(
        np.tile(given.array("cam", 11), (n, 1)),
        np.tile(given.array("x", 3), (m, 1)),
        np.full(p, given.real("w")),
        np.tile(given.array("feat", 2), (p, 1)),
    )


def _ht(given: Fields) -> Any:
    data = given.within("data")
    model = data.within("model")
    bones = model.count("bone_count")
    points, positions = data.array("points", None, 3), model.array("base_positions", None, 4)
    has_us = given["us"] != []
    return _packed(
        given.array("theta", 26),
        given.array("us", len(points), 2) if has_us else NIL,
        data.array("correspondences", len(points)),
        points,
        model.array("triangles", None, 3) if has_us else NIL,
        model.array("parents", bones),
        model.array("base_relatives", bones, 4, 4),
        model.array("inverse_base_absolutes", bones, 4, 4),
        positions,
        model.array("weights", len(positions), bones),
        model.boolean("is_mirrored"),
    )


def _lstm(given: Fields) -> Any:
    state = given.array("state", None, None)
    rows, b = state.shape
    if rows % 2:
        raise BadMessage(f"state must have two rows for each layer, but has {rows}")
    parameters = given.array("main_params", rows, 4 * b), given.array("extra_params", 3, b)
    return _packed(*parameters, state, given.array("sequence", None, b))


def _saddle(given: Fields) -> Any:
    return _packed(*given.array("start", 2).tolist(), NIL)


# Outputs


def _plain(result: Any) -> Any:
    return result if isinstance(result, float) else result.tolist()


def _gmm_gradient(result: Any) -> Any:
    return dict(zip(("alpha", "mu", "q", "l"), map(_plain, spread(result)), strict=True))


def _ba_errors(result: Any) -> Any:
    reprojection, weight = spread(result)
    return {
        "reproj_error": {"elements": reprojection[0].tolist(), "repeated": len(reprojection)},
        "w_err": {"element": weight[0].item(), "repeated": len(weight)},
    }


def _ba_sparse_rows(result: Any) -> Any:
    rows, cols, vals = ([*part[:_SPARSE_ITEMS_SHOWN].tolist(), part[-1].item()] for part in spread(result))
    return {"rows": list(map(int, rows)), "cols": list(map(int, cols)), "vals": vals}


_MODES = ("ff", "fr", "rf", "rr")

EVALS: dict[str, Eval] = {
    "hello": Eval(lambda given: as_real("input", given), {"square": _plain, "double": _plain}, has_run_count=False),
    "llsq": Eval(_llsq, {"primal": _plain, "gradient": _plain}),
    "lse": Eval(lambda given: given.array("x", None), {"primal": _plain, "gradient": _plain}),
    "kmeans": Eval(_kmeans, {"cost": _plain, "dir": _plain}),
    "det": Eval(_det, {"primal": _plain, "gradient": _plain}),
    "ode": Eval(_ode, {"primal": _plain, "gradient": _plain}),
    "gmm": Eval(_gmm, {"objective": _plain, "jacobian": _gmm_gradient}),
    "ba": Eval(_ba, {"objective": _ba_errors, "jacobian": _ba_sparse_rows}),
    "ht": Eval(_ht, {"objective": _plain, "jacobian": _plain}),
    "lstm": Eval(_lstm, {"objective": _plain, "jacobian": _plain}),
    "particle": Eval(lambda given: given.real("w"), dict.fromkeys(_MODES, _plain)),
    "saddle": Eval(_saddle, dict.fromkeys(_MODES, items_of)),
}
