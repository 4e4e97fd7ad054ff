"""Three stiff ODEs with their gradients, and the peers that solve them.

The problems are from the Test Set for IVP Solvers (Mazzia and Magherini, University of Bari). An answer is the first
real of the state at the end, and its gradient by the parameters. Each is from SciPy's Radau, on the sensitivity
equations.
"""

from __future__ import annotations

from collections.abc import Hashable

from vlad.bench.contestant import Contestant, Run, checked_times, package_versions
from vlad.bench.jax_peers import Jax
from vlad.bench.jobs import Job
from vlad.bench.processes import execute_jax
from vlad.bench.sources import SOURCES
from vlad.bench.workloads import Benchmark

ROBER = Job(
    "rober",
    inputs={"rates": (0.04, 3e7, 1e4), "start": (1, 0, 0), "end": (1e5,)},
    answer=(0.0178659211423, -0.793047128127, -5.28180336223e-10, 3.16907583415e-06),
    sensitivity=100,
    tolerance=1e-6,
)

HIRES = Job(
    "hires",
    inputs={
        "rates": (1.71, 0.43, 8.32, 0.69, 0.035, 8.32, 280, 0.69, 0.69, 0.0007),
        "start": (1, 0, 0, 0, 0, 0, 0, 0.0057),
        "end": (321.8122,),
    },
    answer=(
        *(7.37131257333e-4, -5.25190789917e-4, 9.90365380675e-4, -4.53903620346e-6, -3.86768949448e-4),
        *(2.37004817169e-3, 6.21224523871e-6, -4.64269453865e-7, 7.18105756993e-5, -4.77268222989e-3, 1.81754937692),
    ),
    sensitivity=1e4,
    tolerance=1e-6,
)

# Each of its jumps magnifies the error in a gradient a million times, so the peers cannot reach 1e-6.
VDPOL = Job(
    "vdpol",
    inputs={"μ": (1000,), "start": (2, 0), "end": (2000,)},
    answer=(1.70616773217, 0.001784793),
    tolerance=1e-3,
)

_SUMMARIES = {
    ROBER: "Robertson's three reactions up to t = 1e5, and the gradient by their rates",
    HIRES: "eight reactants in a plant's response to light, and the gradient by ten constants",
    VDPOL: "van der Pol's oscillator with μ = 1000, and the derivative by μ",
}

# These run only when they are named.
STIFF: dict[str, Benchmark] = {
    f"stiff-{job.name}": Benchmark(
        f"stiff-{job.name}", SOURCES / "programs" / "stiff" / f"{job.name}.vlad", job, summary=summary
    )
    for job, summary in _SUMMARIES.items()
}


class _Solver(Contestant):
    package: str

    def version(self) -> str:
        return package_versions(self.package)[0]

    def program(self, benchmark: Benchmark) -> Hashable | None:
        return benchmark.name if benchmark.name in STIFF else None

    def run(self, benchmark: Benchmark, count: int) -> Run:
        words = [str(SOURCES / "stiff" / f"by_{self.name}.py"), benchmark.name.removeprefix("stiff-")]
        given = benchmark.workload.standard_input(count)
        output = execute_jax(words, self.timeout_s, given, self.instructions, Jax.xla_flags)
        return Run(count, *checked_times(benchmark, output.printed, count, expected=2))


class Cvodes(_Solver):
    name, title, package = "cvodes", "CVODES", "casadi"
    method = "SUNDIALS's BDF through CasADi, with the mode and the tolerances that are fastest at this accuracy"


class Diffrax(_Solver):
    name, title, package = "diffrax", "Diffrax", "diffrax"
    method = "Kvaerno5 under jit in float64, with the mode and the tolerances that are fastest at this accuracy"
