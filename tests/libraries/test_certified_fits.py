"""NIST's 27 certified regressions, from both of their starts, and in other units."""

import ast
import csv
from functools import cache
from itertools import permutations

import mpmath
import numpy as np
import pytest

import vlad
from tests.support.paths import ROOT
from tests.support.profiles import only_long

FOLDER = ROOT / "tests" / "libraries" / "nist-strd"
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "expt", ast.USub: "-"}


def table(name):
    with open(FOLDER / f"{name}.csv", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def columns(rows, names):
    return {name: np.array([float(row[name]) for row in rows]) for name in names}


MODELS = {row["dataset"]: row["model"] for row in table("models")}
MODELS["Nelson"] = f"log({MODELS['Nelson']})"


def certified(name):
    return columns([row for row in table("certified") if row["dataset"] == name], ("start1", "start2", "value"))


def data(name):
    rows = table(name)
    found = columns(rows, rows[0])
    return found | {"y": np.log(found["y"])} if name == "Nelson" else found


def in_vlad(node):
    match node:
        case ast.BinOp(left, operator, right):
            return f"({OPERATORS[type(operator)]} {in_vlad(left)} {in_vlad(right)})"
        case ast.UnaryOp(operator, operand):
            return f"({OPERATORS[type(operator)]} {in_vlad(operand)})"
        case ast.Call(ast.Name(name), [argument]):
            return f"({name} {in_vlad(argument)})"
        case ast.Name(name) | ast.Constant(name):
            return str(name)
    raise AssertionError(ast.dump(node))


@cache
def solvers(name, engine):
    """Each takes the start and the units of the parameters, and gives the answer in NIST's own units."""
    unknowns = " ".join(f"b{i + 1}" for i in range(len(certified(name)["value"])))
    vectors = " ".join(f"(define {key} #({' '.join(map(repr, v.tolist()))}))" for key, v in data(name).items())
    return vlad.loads(
        f"""(include "numerical") {vectors}
            (define ((misfit units) b)
              (let (((list {unknowns}) (map2 / b units))) (- {in_vlad(ast.parse(MODELS[name], mode="eval").body)} y)))
            (define (by-residuals start units) (map2 / (least-squares (misfit units) (map2 * start units)) units))
            (define (by-sum start units)
              (map2 / (minimize (lambda (b) (array-sum (sqr ((misfit units) b)))) (map2 * start units)) units))""",
        engine=engine,
    )


def mirrors(name, b):
    """The parameters that give the same curve."""
    if name.startswith("Lanczos"):
        return [np.concatenate(terms) for terms in permutations(b.reshape(3, 2))]
    if name == "MGH17":
        return [b, b[[0, 2, 1, 4, 3]]]
    return [b, b * (-1, -1, 1)] if name == "Eckerle4" else [b]


def is_certified(name, found):
    return any(np.allclose(found, b, rtol=1e-6, atol=0) for b in mirrors(name, certified(name)["value"]))


def is_minimum(name, b):
    """By the Hessian and Newton's step, from differences at 80 digits."""
    model, known = compile(MODELS[name], name, "eval"), data(name)
    rows = [dict(zip(known, map(mpmath.mpf, row), strict=True)) for row in zip(*known.values(), strict=True)]

    def total(*shares):
        names = {f"b{i + 1}": value * (1 + share) for i, (value, share) in enumerate(zip(b, shares, strict=True))}
        return sum((eval(model, vars(mpmath), names | row) - row["y"]) ** 2 for row in rows)

    def partial(*places):
        return mpmath.diff(total, [0] * len(b), [places.count(i) for i in range(len(b))])

    with mpmath.workdps(80):
        hessian = mpmath.matrix([[partial(i, j) for j in range(len(b))] for i in range(len(b))])
        if min(mpmath.eigsy(hessian, eigvals_only=True)) <= 0:
            return False
        return mpmath.norm(mpmath.lu_solve(hessian, [partial(i) for i in range(len(b))]), "inf") < 1e-6


def starts_and_units(name):
    known, random = certified(name), np.random.default_rng(list(name.encode()))
    for start in (known["start1"], known["start2"]):
        for decades in (0, 12, 12):
            yield start.tolist(), (10 ** random.uniform(-decades, decades, len(start))).tolist()


def fits(*usual):
    return [(name, "eval") if name in usual else only_long(name, "eval") for name in MODELS] + [
        only_long(name, "native") for name in ("BoxBOD", "Bennett5", "Hahn1", "Lanczos1", "MGH09", "MGH10")
    ]


@pytest.mark.parametrize(("name", "engine"), fits("BoxBOD"))
def test_least_squares_has_six_digits_from_each_start_in_any_units(name, engine):
    for start, units in starts_and_units(name):
        assert is_certified(name, solvers(name, engine).by_residuals(start, units)), (start, units)


@pytest.mark.parametrize(("name", "engine"), fits("Misra1a"))
def test_minimize_gives_a_minimum_or_fails_and_from_the_nearer_start_it_does_not_fail(name, engine):
    for start, units in starts_and_units(name):
        try:
            found = solvers(name, engine).by_sum(start, units)
        except vlad.NumericalError:
            assert start == certified(name)["start1"].tolist()
        else:
            assert is_certified(name, found) or is_minimum(name, found), (start, units)
