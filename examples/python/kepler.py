"""Draws how the series for Kepler's equation converges: python examples/python/kepler.py [PICTURE]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import vlad

SERIES = """
(include "kepler")
(define E (anomaly newton-loop 1))
(define series (taylor E 20))"""


def draw() -> Figure:
    model = vlad.loads(SERIES, include=[Path(__file__).parent.parent / "lib"])
    eccentricities = np.linspace(0, 0.9, 181)
    exact, series = vlad.vmap(model.E)(eccentricities), model.series(0.3)

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="eccentricity", ylabel="error of the series about 0.3", yscale="log")
    for order in 2, 5, 10, 20:
        error = np.polynomial.polynomial.polyval(eccentricities - 0.3, series[: order + 1]) - exact
        axes.plot(eccentricities, np.maximum(abs(error), 1e-16), label=f"order {order}")
    axes.legend()
    return figure


if __name__ == "__main__":
    draw().savefig(sys.argv[1] if sys.argv[1:] else "kepler.png")
