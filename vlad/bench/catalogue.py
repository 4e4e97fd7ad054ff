"""The benchmarks that come with vlad: what each reads, and its answer.

No answer comes from vlad. Those of the reference programs are Siskind and Pearlmutter's; those of epidemic,
phase-lock and the abridged backprop were computed by the programs in benchmarks/jax. The answers of
GradBench's evals are large, so those programs give them afresh.
"""

from __future__ import annotations

import math

from vlad.bench.array_evals import ArrayEval, has_reference
from vlad.bench.python_calls import PythonCall
from vlad.bench.sources import SOURCES
from vlad.bench.workloads import Abridgement, Benchmark, Problem

PARTICLE = Problem(
    "particle",
    inputs={
        "start": (0,),
        "charges": (10, 10, 10, 0),
        "position": (0, 8),
        "velocity": (0.75, 0),
        "time step": (0.1,),
        "first step": (1e-5,),
        "tolerance": (1e-5,),
    },
    answer=(0.2071918746486116,),
)

SADDLE = Problem(
    "saddle",
    inputs={"start": (1, 1), "first step": (1e-5,), "tolerance": (1e-5,)},
    answer=(8.246324826140356e-06,) * 4,
)

BACKPROP = Problem(
    "backprop",
    inputs={
        "hidden units": (0, -0.284227, 1.16054, 0, 0.617194, 1.30467),
        "output unit": (0, -0.084395, 0.648461),
        "samples": (0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0),
        "rate": (0.3,),
        "steps": (1_000_000,),
    },
    answer=(0.250010564024323811,),
    abridgement=Abridgement("steps", 10_000, answer=(0.25137078713339667,)),
)

PROBABILISTIC = Problem(
    "probabilistic",
    inputs={"start": (0.5, 0.5), "rate": (0.1,), "steps": (1000,)},
    answer=(0.2500000000000016, 0.33333333349839966),
)

EPIDEMIC = Problem(
    "epidemic",
    inputs={
        "start": (2.2, 0.9, 0.4, 0.6),
        "pupils": (763,),
        "days": (14,),
        "first week's counts": (3, 0, 8, 0, 26, 0, 76, 0, 225, 9, 298, 17, 258, 105),
        "second week's counts": (233, 162, 189, 176, 128, 166, 68, 150, 29, 85, 14, 47, 4, 20),
        "steps a day": (200,),
        "Newton steps": (5,),
    },
    answer=(2.4321756488297197, 1.0557092864653215, 0.38802346625075407, 0.5364960470458875, 0.006410997542818164),
)

PHASE_LOCK = Problem(
    "phase-lock",
    inputs={
        "start": (0.01, 0.02, 1e-4, 0.002),
        "guess": (0.8, 0.5, 0.0314, 0),
        "mains": (0.032, 0.08, 0.05),
        "samples": (5000,),
        "rate": (0.5,),
        "steps": (20,),
    },
    answer=(0.020047265388841638, 0.045157716714401615, 9.665112358858078e-05, 0.0021434532195091656),
    sensitivity=1e4,
)

_SINGLE = ("F", "R")
_NESTED = ("FF", "FR", "RF", "RR")

_FAMILIES = (
    ("particle", PARTICLE, _NESTED, "steer a charged particle, whose force is a gradient"),
    ("saddle", SADDLE, _NESTED, "an optimiser through another optimiser"),
    ("backprop", BACKPROP, _SINGLE, "train a small neural network for a million steps"),
    ("probabilistic-lambda-calculus", PROBABILISTIC, _SINGLE, "fit a model through its interpreter"),
    ("probabilistic-prolog", PROBABILISTIC, _SINGLE, "fit a logic program through its interpreter"),
    ("epidemic", EPIDEMIC, ("RR",), "Newton's method, on Hessian-vector products of a simulation"),
    ("phase-lock", PHASE_LOCK, ("RR",), "tune a phase-locked loop by a hypergradient"),
)

_ARRAY_EVALS = {
    "llsq": "gradient of a polynomial's squared error; n=16392, m=128",
    "lse": "gradient of the log of a sum of exponentials; n=1280000",
    "kmeans": "Newton's direction for k-means; k=100, n=10000, d=16",
    "det": "gradient of a determinant, by minors; ell=9",
    "ode": "gradient through Runge-Kutta steps; n=400, s=250",
    "gmm": "gradient of a Gaussian mixture's log posterior; d=10, k=25, n=1000",
    "ba": "sparse Jacobian of bundle adjustment; n=49, m=7776, p=31843",
    "ht": "Jacobian of hand tracking; 544 vertices, 400 points",
    "lstm": "gradient of a recurrent network; l=4, c=4096, b=14",
}

_LARGER_SIZES = {"kmeans": {"k": 1000}, "det": {"ell": 10}, "ode": {"n": 500, "s": 400}, "gmm": {"d": 32, "k": 50}}

# A peer, the start of the names of the benchmarks that the note is about, and the note.
_NOTES = (
    ("cpp", "saddle", "an outer gradient runs no inner search, as its result is known to have slope 0"),
    ("cpp", "probabilistic", "a closed form, with no interpreter"),
    ("cpp", ("particle", "epidemic", "phase-lock"), "carries slopes forward in SIMD lanes, and saves nothing"),
    ("duals", "phase-lock", "built with -fno-math-errno too, which lets it share calls of sin and cos"),
    ("cppad", "epidemic", "a Hessian-vector product is Forward(1), then Reverse(2), on one tape"),
    ("jax", "particle-R", "reverse mode cannot pass a while_loop, so gradients use a masked scan of 360 steps"),
    ("jax", "saddle-R", "reverse mode cannot pass a while_loop, so gradients use a masked scan of 160 steps"),
    ("cpp", "gradbench-gmm", "components in SIMD lanes, libm's exp, and -ffp-contract=fast"),
    ("jax", "gradbench-kmeans", "ranks the centroids by a matrix product, and differentiates only the nearest"),
    ("jax", "gradbench-det", "the recursion is traced for this one size, with the minors of a level in a batch"),
    ("jax", "gradbench-gmm", "multiplies by each whole Q, zeros too, in one matrix product"),
    ("jax", "gradbench-ht", "the skeleton is unrolled while tracing, and all directions share one pass"),
    ("jax", "gradbench-lstm", "scans the sequence once for each layer"),
    ("vlad", "python-array", "with memory capped at an eighth of the array, so that a copy would fail"),
    ("jax", "python", "called on a float or a NumPy array, and only the last call is waited for"),
    ("evaluator", "backprop", "timed on 10,000 of the 1,000,000 steps, and multiplied by 100"),
)


def _notes(name: str) -> dict[str, str]:
    return {peer: note for peer, start, note in _NOTES if name.startswith(start)}


def _benchmark(name: str, problem: Problem, mode: str, summary: str) -> Benchmark:
    return Benchmark(name, SOURCES / "programs" / f"{name}.vlad", problem, mode, summary, _notes(name))


def _array_benchmark(name: str, workload: ArrayEval, summary: str) -> Benchmark:
    notes = _notes(f"gradbench-{workload.name}")
    if not has_reference():
        notes["vlad"] = "JAX is not installed, so the answer is checked only against the other runs"
    return Benchmark(name, SOURCES / "gradbench" / f"{workload.name}.vlad", workload, summary=summary, notes=notes)


def _larger(module: str, sizes: dict[str, int]) -> Benchmark:
    summary = f"gradbench-{module} with " + ", ".join(f"{name}={size}" for name, size in sizes.items())
    return _array_benchmark(f"large-{module}", ArrayEval(module, sizes=sizes), summary)


BENCHMARKS: dict[str, Benchmark] = {
    f"{family}-{mode}": _benchmark(f"{family}-{mode}", problem, mode, summary)
    for family, problem, modes, summary in _FAMILIES
    for mode in modes
}

# These run only when they are named, so that each suite has a geometric mean of its own.
ARRAY_BENCHMARKS: dict[str, Benchmark] = {
    f"gradbench-{module}": _array_benchmark(f"gradbench-{module}", ArrayEval(module), summary)
    for module, summary in _ARRAY_EVALS.items()
} | {f"large-{module}": _larger(module, sizes) for module, sizes in _LARGER_SIZES.items()}


def _python_call(mode: str, x: float, answer: float, summary: str) -> Benchmark:
    name, call = f"python-{mode}", PythonCall("python-calls", {"x": (x,)}, (answer,), sensitivity=0)
    program = SOURCES / "programs" / "lib" / "python-calls.vlad"
    return Benchmark(name, program, call, mode, summary, _notes(name), in_mean=False)


_PYTHON_CALLS = (
    _python_call("scalar", 0.5, 0.5 * math.sin(0.5), "a warm call from Python of x sin x"),
    _python_call("array", 765_432, 765_432, "a warm call from Python that reads one element of a million"),
)

# The programs, and then the calls.
CATALOGUE = BENCHMARKS | {benchmark.name: benchmark for benchmark in _PYTHON_CALLS}
