"""All that is public, and so must stay for ever. A name is added here on purpose, and none is ever taken out."""

import argparse
import inspect
import re
from collections import Counter
from importlib import import_module

import pytest

import vlad
import vlad.graph
from tests.support.paths import ROOT
from vlad.api.options import Options
from vlad.cli.main import COMMANDS
from vlad.driver.library import LIBRARIES, library_index, public_names
from vlad.syntax.expander import KEYWORDS

FORMS = """
    and begin case cond declare-arguments define if include lambda let let* letrec letrec* or quote set! unless when λ
    record record-with
"""
IN_SCOPE = """
    * *j *j-inverse + - / < <= = > >= J← J→ abs acos append array array->list array-append array-build array-column
    array-fold array-length array-map array-max array-max-along array-min array-ref array-reshape array-scan array-set
    array-shape array-slice array-sum array-sum-along array? asin assoc atan boolean? bundle car cdr ceiling checkpoint
    cholesky compose cons cons* cos cosh custom-derivatives custom-jvp custom-vjp derivative derivative-F derivative-R
    det diagonal distance distance-squared dot e eq? equal? erf erfc error even? exp expm1 expt filter first fixed-point
    fixed-point-with flatten floor fold forward? fourth gradient gradient-F gradient-R hessian hvp hypot identity
    identity-matrix if-procedure implicit-root inverse iota iterate iterate-checkpointed j* jacobian jacobian-F
    jacobian-R jet jvp jvp-many k*v last length lgamma list list->array list-ref log log-det log1p logsumexp magnitude
    magnitude-squared make-array map map-n map-reals map-reduce map2 matmul max min modulo nan? negative? not null? odd?
    outer pair? perturb pi plus positive? primal print procedure? quotient random-normal random-uniform read-csv
    read-csv-column read-real real real? reduce remove-if rest reverse round second sensitize sigmoid sin sinh solve sqr
    sqrt stop-gradient string? sum sum-n symbol? tan tangent tanh taylor third transpose unflatten unperturb unsensitize
    v+ v- value-and-gradient vjp write write-real zero zero?
    eigh expm lstsq qr svd
    read-table write-csv
    acosh asinh atanh attempt cbrt log-sigmoid logaddexp sign softplus
    cholesky-solve lu lu-solve solve-lower solve-upper
    argsort array-add-at array-append-along array-argmax array-argmin array-filter array-slice-along array-take
    elementwise fft ifft interpolate linspace mean scan sort variance
    field record-names record?
"""
INCLUDED = {
    "linear-map": """
        divided-difference frechet linear->matrix linear-add linear-adjoint linear-apply linear-compose linear-simplify
        linear-size
    """,
    "numerical": """
        adam adam-with least-squares least-squares-with minimize minimize-with multivariate-argmax multivariate-argmax-F
        multivariate-argmax-R multivariate-argmin multivariate-argmin-F multivariate-argmin-R multivariate-max
        multivariate-max-F multivariate-max-R newton newton-with nint nint-with nint2 nint2-with odeint odeint-at
        odeint-at-with odeint-until odeint-until-with odeint-with rk4 root-between
    """,
    "operational": """
        activity-profile appoint-property change-basis neural-tensor-series property-measure tensor-network
        tensor-series tower tower-compose tower-product tower-reduce
    """,
}

LIMITS = "--fast-math --max-depth --max-memory --threads"
ENGINE = f"{LIMITS} --cpu --debug-nan --engine --no-cache --timings"
FLAGS = {
    "run": f"{ENGINE} --quiet -I -e",
    "repl": f"{ENGINE} -I",
    "test": f"{ENGINE} --atol --rtol -I",
    "explain": "--cpu --emit -I -e",
    "build": f"{LIMITS} --cpu --example --export --lapack --prefix --print-values --shared -I -e -o",
    "bench": "--cpu --json --list --min-time --peers --plot --rounds --timeout",
    "gradbench": ENGINE,
}

PARAMETERS = {
    "evaluate": "source options",
    "load": "path options",
    "loads": "source options",
    "explain": "f args",
    "record": "x",
    "grad": "f argnums has_aux",
    "value_and_grad": "f argnums has_aux",
    "jacobian": "f argnums",
    "hessian": "f argnums",
    "hvp": "f",
    "vmap": "f in_axes",
}
OPTIONS = "cache engine fast_math include max_depth max_memory threads"
GRAPH = """
    MathConstant MathFunction MathVariable acos asin atan atan2 ceil cos cosh erf erfc exp expm1 floor from_csv hypot
    lgamma log log1p maximum minimum sigmoid sin sinh sqrt tan tanh
"""


def words(text):
    return set(text.split())


def attributes(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_forms_and_the_names_in_scope():
    assert set(KEYWORDS) == words(FORMS)
    assert set(public_names()) == words(IN_SCOPE)


def test_the_names_of_each_library():
    found = {library: {name for name in library_index(library) if name[0] != "%"} for library in LIBRARIES}
    assert found == {library: words(names) for library, names in INCLUDED.items()}


@pytest.mark.parametrize("name", ["%item", "%with-rules", "%vmap"])
def test_a_program_cannot_see_an_internal_name(name):
    with pytest.raises(vlad.VladError, match="is not defined"):
        vlad.evaluate(name)


@pytest.mark.parametrize("name", ["arrays", "compiled-matrices.vlad", "numerical/odes"])
def test_a_program_cannot_include_an_internal_file_but_may_have_its_own_of_that_name(name, tmp_path):
    with pytest.raises(vlad.VladError, match="cannot find the include"):
        vlad.evaluate(f'(include "{name}")')
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("7")
    assert vlad.evaluate(f'(include "{name}")', include=[tmp_path]) == 7


def test_the_commands_and_their_flags():
    def flags_of(command):
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"vlad.cli.{command}").configure(parser)
        return {flag for action in parser._actions for flag in action.option_strings}

    assert {command: flags_of(command) for command in COMMANDS} == {c: words(flags) for c, flags in FLAGS.items()}


def test_the_python_api():
    others = words("Module NumericalError PerformanceWarning Procedure Symbol VladError __version__")
    assert set(vlad.__all__) == set(dir(vlad)) == {*PARAMETERS, *others}
    assert {name: " ".join(inspect.signature(getattr(vlad, name)).parameters) for name in PARAMETERS} == PARAMETERS
    assert set(Options.__annotations__) == words(OPTIONS)
    assert attributes(vlad.Module) == attributes(vlad.grad(vlad.evaluate("sin"))) == set()
    assert attributes(vlad.Symbol("a")) == {"name"}
    assert attributes(vlad.VladError) - attributes(Exception) == {"file", "line", "column"}


def test_the_graph_api():
    assert set(vlad.graph.__all__) == set(dir(vlad.graph)) == words(GRAPH)
    x, k = vlad.graph.MathVariable(), vlad.graph.MathConstant(1)
    assert attributes(x * k) == {"name"}
    assert attributes(k) == {"name", "value"}
    assert attributes(vlad.graph.MathFunction([x], x * k)) == {"eval", "grad", "to_dot"}


def test_no_name_of_the_prelude_or_of_a_library_is_defined_twice():
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "prelude").rglob("*.vlad")]
    names = Counter(name for text in texts for name in re.findall(r"^\(define \(*([^\s()]+)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
