"""Fits ringing.vlad from many starts, across a Dask cluster.

python examples/python/multistart.py                        # on this machine's cores
python examples/python/multistart.py tcp://scheduler:8786   # on a cluster whose workers have vlad and SciPy
"""

import sys
from pathlib import Path

import numpy as np
from dask.distributed import Client
from scipy.optimize import minimize

import vlad

BOUNDS = [(0, None), (0, 5), (0, None), (-np.pi, np.pi)]


def best_fit(starts: np.ndarray, loss: vlad.Procedure, t: np.ndarray, y: np.ndarray) -> tuple[float, list[float]]:
    """One task. A task costs milliseconds to schedule, so it takes a batch of starts."""
    fits = [minimize(loss, start, args=(t, y), jac=True, method="L-BFGS-B", bounds=BOUNDS) for start in starts]
    return min((fit.fun, fit.x.tolist()) for fit in fits)


def sweep(client: Client, starts: int = 64, batches: int = 8) -> list[float]:
    t = np.linspace(0, 10, 2000)
    y = 2 * np.exp(-0.3 * t) * np.cos(17 * t + 0.5) + np.random.default_rng(0).normal(0, 0.05, t.size)
    guesses = np.array([[1, 0.1, frequency, 0] for frequency in np.linspace(1, 40, starts)])

    # The callable travels as source. Each worker compiles it once, for its own CPU.
    loss = vlad.value_and_grad(vlad.load(Path(__file__).with_name("ringing.vlad")).mean_squared_error)
    tasks = client.map(best_fit, np.array_split(guesses, batches), loss=loss, t=t, y=y)
    return min(client.gather(tasks))[1]


if __name__ == "__main__":
    with Client(*sys.argv[1:2]) as client:
        print("amplitude {:.2f}, damping {:.2f}, frequency {:.2f}, phase {:.2f}".format(*sweep(client)))
