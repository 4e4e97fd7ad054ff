"""The examples give their published answers, and the timed programs solve the same problems as their peers."""

import cmath
import shutil
from dataclasses import replace

import pytest

from tests.support.engines import ENGINES
from tests.support.paths import ROOT
from tests.support.profiles import only_long_if
from vlad.bench.catalogue import BACKPROP, BENCHMARKS, PARTICLE, PROBABILISTIC, SADDLE
from vlad.bench.cpp_peers import HandDerived
from vlad.bench.processes import execute
from vlad.bench.workloads import RELATIVE_TOLERANCE

# Each of these is its RR program with the default operator, and the evaluator runs that one.
SHOWCASES = {"particle": PARTICLE, "saddle": SADDLE}
EXAMPLES = {name: benchmark.workload for name, benchmark in BENCHMARKS.items()} | SHOWCASES

# Natively everything runs in full. The evaluator would need many minutes for the million steps of backprop.
FULL_RUNS = [
    (name, engine)
    for engine in ENGINES
    for name, problem in EXAMPLES.items()
    if engine == "native" or (problem != BACKPROP and name not in SHOWCASES)
] + [(name, "auto") for name in SHOWCASES]
ALWAYS_EVALUATED = ("particle-RR", "saddle-FR", "probabilistic-lambda-calculus-R")

needs_cpp = pytest.mark.skipif(shutil.which("g++") is None, reason="the hand-derived programs need g++")


def reals(line):
    return [float(word) for word in line.strip().strip("()").split()]


def close_to(answer):
    return pytest.approx(list(answer), rel=RELATIVE_TOLERANCE, abs=0)


def modes_of(*problems):
    return [name for name, benchmark in BENCHMARKS.items() if benchmark.workload in problems]


def changed(problem, inputs):
    assert inputs.keys() <= problem.inputs.keys()
    return replace(problem, inputs=problem.inputs | inputs)


@pytest.fixture
def answer_of(here):
    def run(path, engine, stdin=""):
        result = here("run", "--engine", engine, path, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return reals(result.stdout)

    return run


@pytest.fixture(scope="module")
def hand_derived_answer(tmp_path_factory):
    peer = HandDerived(tmp_path_factory.mktemp("cpp"), timeout_s=300)

    def run(problem, count):
        executable, _ = peer.build(next(each for each in BENCHMARKS.values() if each.workload.name == problem.name))
        printed = execute([executable], peer.timeout_s, problem.standard_input(count)).printed
        return reals(printed.splitlines()[0])

    return run


def ascend(objective, point, rate, steps):
    """Gradient ascent with complex-step derivatives, which owe nothing to vlad or to the hand derivations."""
    for _ in range(steps):
        nudged = [[x + 1e-30j * (i == j) for j, x in enumerate(point)] for i in range(len(point))]
        point = [x + rate * objective(near).imag / 1e-30 for x, near in zip(point, nudged, strict=True)]
    return point


def xor_error(weights):
    def unit(bias, w1, w2, x1, x2):
        return 1 / (cmath.exp(-(bias + w1 * x1 + w2 * x2)) + 1)

    def output(*inputs):
        return unit(*weights[6:], unit(*weights[:3], *inputs), unit(*weights[3:6], *inputs))

    return sum((output(a, b) - (a ^ b)) ** 2 / 2 for a in (0, 1) for b in (0, 1))


def likelihood(p):
    return p[0] * (1 - p[0]) * p[1] * ((1 - p[0]) * (1 - p[1])) ** 2


def test_every_example_and_timed_program_has_an_answer():
    assert {path.stem for path in (ROOT / "examples").glob("*.vlad")} >= EXAMPLES.keys()
    assert {path.stem for path in (ROOT / "benchmarks" / "programs").glob("*.vlad")} == BENCHMARKS.keys()


@pytest.mark.parametrize(("name", "engine"), FULL_RUNS)
def test_an_example_gives_its_published_answer(answer_of, name, engine):
    only_long_if(engine == "eval" and name not in ALWAYS_EVALUATED)
    assert answer_of(ROOT / "examples" / f"{name}.vlad", engine) == close_to(EXAMPLES[name].answer)


@pytest.mark.parametrize("name", modes_of(BACKPROP))
def test_a_few_steps_of_backprop_match_python(answer_of, engine, name):
    start = BACKPROP.inputs["hidden units"] + BACKPROP.inputs["output unit"]
    expected = xor_error(ascend(xor_error, start, rate=-0.3, steps=40)).real
    stdin = changed(BACKPROP, {"steps": (40,)}).standard_input(1)
    assert answer_of(BENCHMARKS[name].program, engine, stdin) == close_to([expected])


@pytest.mark.parametrize("name", modes_of(PROBABILISTIC))
def test_a_few_steps_through_an_interpreter_match_the_closed_form(answer_of, engine, name):
    expected = ascend(likelihood, (0.4, 0.7), rate=2, steps=8)
    stdin = changed(PROBABILISTIC, {"start": (0.4, 0.7), "rate": (2,), "steps": (8,)}).standard_input(1)
    assert answer_of(BENCHMARKS[name].program, engine, stdin) == close_to(expected)


@needs_cpp
@pytest.mark.parametrize("problem", [PARTICLE, SADDLE, BACKPROP, PROBABILISTIC], ids=lambda problem: problem.name)
def test_a_hand_derived_program_gives_the_published_answer(hand_derived_answer, problem):
    assert hand_derived_answer(problem, 1) == close_to(problem.answer)


# Quick to solve, and unlike the published inputs wherever those are alike, so a misread input would show.
OTHER_INPUTS = {
    "particle": {"charges": (9, 10, 11, 0.5), "time step": (1.5,), "first step": (1e-3,), "tolerance": (2e-2,)},
    "saddle": {"start": (1, -2), "first step": (0.1,), "tolerance": (0.05,)},
    "backprop": {"samples": (0.1, 0.2, 0.3, 0.4, 0.9, 1, 0.8, -0.1, 0.7, 1.1, 1.2, 0), "steps": (5,)},
    "probabilistic": {"start": (0.4, 0.7), "steps": (2,)},
    "epidemic": {"start": (2.4, 1, 0.4, 0.5), "steps a day": (10,), "Newton steps": (1,)},
    "phase-lock": {"guess": (0.8, 0.5, 0.0314, 0.1), "samples": (50,), "steps": (2,)},
}


@needs_cpp
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_timed_program_agrees_with_its_peer_on_other_inputs(answer_of, hand_derived_answer, engine, name):
    benchmark = BENCHMARKS[name]
    problem = changed(benchmark.workload, OTHER_INPUTS[benchmark.workload.name])
    expected = hand_derived_answer(problem, 2)
    assert answer_of(benchmark.program, engine, problem.standard_input(2)) == close_to(expected)
