"""The five jobs of examples/, as benchmarks.

No answer comes from vlad. Those of greeks and kepler are from mpmath at 60 digits, those of expression-trees from
SciPy, and the others from JAX on fine fixed steps.
"""

from __future__ import annotations

from vlad.bench.sources import SOURCES
from vlad.bench.workloads import Benchmark, Problem


class Job(Problem):
    """The evaluator takes no part in one."""


def _reals(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split()))


_PELTS = SOURCES.parent / "examples" / "data" / "hare-lynx.csv"

HARE_LYNX = Job(
    "job-hare-lynx",
    inputs={
        "start": (0.5, 0.025, 0.8, 0.025, 30, 4),
        "rows": (21,),
        "table": _reals(_PELTS.read_text().partition("\n")[2].replace(",", " ")),
    },
    answer=_reals("""
        11.03620324 -117.2139845 -857.7724315 -71.69472739 -1357.923060 -1.292836586 -6.113126907
        0.54015899 0.027165357 0.79638604 0.023694638 34.602424 5.8445061 2.018661155
        0.05916283 0.003844928 0.08393740 0.003289552 2.806305 0.4829822"""),
    tolerance=1e-6,
)

GREEKS = Job(
    "job-greeks",
    inputs={"market": (100, 105, 0.03, 0.01, 0.25, 0.75), "price": (9,)},
    answer=_reals("""
        7.102945482548 0.4773375901705 34.25208326909 6.450267360712 30.47311015088
        0.01826777774351 0.418168899931 1.731664874835
        -0.0001423321415737 -0.07214755637414 -0.01212657923474 -46.38149406355
        0.3053399837653 0.02916223308936 -0.0145233466128 3.209621896306e-6"""),
    sensitivity=1e3,
)

DOUBLE_PENDULUM = Job(
    "job-double-pendulum",
    inputs={"p": (1.2, 0.8, 1.1, 0.9), "true p": (1, 1, 1, 1), "start": (1, -0.5, 0, 0), "spans": (0.1, 50)},
    answer=(40.9935908704, 125.5756068017, -188.3634102025, 316.5415849771, -53.71295516407),
    sensitivity=1e3,
)

EXPRESSION_TREES = Job(
    "job-expression-trees",
    inputs={"trees": (20,), "seed": (21,)},
    answer=_reals("""
        59.56692431668 60.70373169318
        1.2498081 0.42532933 0.32473913 0.77687585 0.4839358 0.6713689 0.35790537
        0.4696424 1.3719134 0.53560061 0.32613802 0.32016868 10.510423 0.1400313
        0.11334538 0.398906 0.52296361 0.10026721 0.50933459 0.093916116"""),
    tolerance=1e-6,
)

KEPLER = Job(
    "job-kepler",
    inputs={"eccentricity": (0.3,), "mean anomaly": (1,)},
    answer=_reals("""
        1.28809131321 1.04800830505 0.14638872684 -0.596715037688 -0.199135541438 0.743507384946
        0.358048283882 -1.18662410049 -0.729235772572 2.13795489527 1.59025739671 -4.13505322722
        -3.61716445167 8.37107783608 8.46153288874 -17.4805201065 -20.1870762114 37.3036471767
        48.8564320552 -80.8307868866 -119.517584968"""),
    sensitivity=1e3,
)

# Each with its summary, and how JAX differs.
_JOBS = (
    (HARE_LYNX, "fit an ODE, with errors from the Hessian", "forward mode throughout, on steps chosen for the value"),
    (GREEKS, "an option's Greeks, and its implied volatility", ""),
    (DOUBLE_PENDULUM, "a gradient through motion from a Lagrangian", "solves for the accelerations without pivoting"),
    (EXPRESSION_TREES, "fit the constants of 20 trees", "the trees are programs for a stack machine, padded alike"),
    (KEPLER, "a series to order 20 through Newton's method", "jet cannot pass a while_loop, so it is inside one"),
)

# These run only when they are named.
JOBS: dict[str, Benchmark] = {
    job.name: Benchmark(
        job.name,
        SOURCES / "programs" / "jobs" / f"{job.name.removeprefix('job-')}.vlad",
        job,
        summary=summary,
        notes={"jax": note} if note else {},
    )
    for job, summary, note in _JOBS
}
