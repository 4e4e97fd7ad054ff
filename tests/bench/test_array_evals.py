"""The array benchmarks: their inputs, their peers against GradBench's own answers, and how an answer is judged."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support.gradbench import cases_of
from vlad.bench import array_evals
from vlad.bench.agreement import disagreement
from vlad.bench.array_evals import ArrayEval, has_reference
from vlad.bench.catalogue import ARRAY_BENCHMARKS
from vlad.bench.cpp_peers import HandDerived
from vlad.bench.generated_inputs import GENERATORS, generated_input
from vlad.bench.jax_peers import Jax
from vlad.bench.processes import Failure
from vlad.bench.vlad_engines import Compiler, Evaluator
from vlad.cli.selection import select
from vlad.gradbench.evals import EVALS
from vlad.gradbench.fields import Fields

GMM = ARRAY_BENCHMARKS["gradbench-gmm"]

needs_jax = pytest.mark.skipif(not has_reference(), reason="needs JAX")
needs_cpp = pytest.mark.skipif(shutil.which("g++") is None, reason="needs g++")


@pytest.fixture
def small(monkeypatch):
    """Makes an array benchmark with the input of one of GradBench's own cases, and gives that case's answer too."""

    def benchmark_and_answer(name):
        case = cases_of(name)[1]
        fields = {key: value for key, value in case["message"]["input"].items() if not key.startswith("min_")}
        monkeypatch.setattr(array_evals, "generated_input", lambda *_: fields)
        return replace(ARRAY_BENCHMARKS[f"gradbench-{name}"], workload=ArrayEval(name)), case["output"]

    return benchmark_and_answer


def test_the_array_benchmarks_run_only_when_named_and_not_in_the_evaluator(tmp_path):
    assert [benchmark.workload.name for benchmark in select(["gradbench"], 1)] == list(GENERATORS)
    assert GMM not in select([], 1)
    assert Evaluator(tmp_path, 1).program(GMM) is None
    assert all(Jax(tmp_path, 1).program(benchmark) for benchmark in ARRAY_BENCHMARKS.values())


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("kmeans", {"centroids": (1000, 16)}),
        ("det", {"A": (100,)}),
        ("ode", {"x": (500,)}),
        ("gmm", {"mu": (50, 32), "l": (50, 496)}),
    ],
)
def test_a_large_benchmark_has_an_input_of_its_sizes_that_fits_its_eval(name, shapes):
    (benchmark,) = select([f"large-{name}"], 1)
    given = json.loads(benchmark.workload.standard_input(1))["input"]
    EVALS[name].argument(Fields("input", given))
    assert {field: np.shape(given[field]) for field in shapes} == shapes


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generated_input_fits_its_eval_and_is_always_the_same(name):
    given = generated_input(name, 1)
    EVALS[name].argument(Fields("input", given))
    assert given == generated_input(name, 1)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (Compiler, "llsq"),
        pytest.param(HandDerived, "gmm", marks=needs_cpp),
        pytest.param(Jax, "kmeans", marks=needs_jax),
    ],
)
def test_a_contestant_gives_gradbenchs_answer(small, tmp_path, kind, name):
    benchmark, answer = small(name)
    benchmark.workload.expected = answer
    run = kind(tmp_path, 120).run(benchmark, 2)
    assert run.count == 2 and run.run_s > 0 and run.compile_s > 0


@needs_jax
def test_even_the_first_answer_is_held_to_that_of_jax(small):
    benchmark, answer = small("lse")
    with pytest.raises(Failure, match="wrong answer: element 19"):
        benchmark.workload.check(json.dumps([*answer[:-1], 0.5]), 1)
    benchmark.workload.check(json.dumps(answer), 1)


def test_without_jax_an_answer_is_held_to_the_first(monkeypatch):
    monkeypatch.setattr(array_evals, "has_reference", lambda: False)
    workload = ArrayEval("lse")
    workload.check("[1, 2]", 1)
    for printed in "[1, 3]", "nonsense":
        with pytest.raises(Failure, match="wrong answer"):
            workload.check(printed, 1)


@pytest.mark.parametrize(
    ("got", "expected", "agree"),
    [
        ([1 + 5e-9, 5e-12], [1, 0], True),
        ([1, 2e-11], [1, 0], False),
        ([5e-12], [0], True),
        ([2e-11], [0], False),
        ([float("nan")], [1], False),
        ([1], [[1]], False),
        ([[1], [2, 3]], [1, 2], False),
        ({"a": 1}, 1, False),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        ({"a": 1e9, "b": 1.001}, {"a": 1e9, "b": 1}, False),
    ],
)
def test_outputs_agree_in_keys_and_shapes_and_nearly_in_reals(got, expected, agree):
    assert (disagreement(got, expected) is None) == agree
