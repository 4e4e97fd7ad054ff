"""Draws the pelts and the model that was fitted to them: python examples/python/hare_lynx.py [PICTURE]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import vlad

EXAMPLES = Path(__file__).parent.parent


def draw() -> Figure:
    model = vlad.load(EXAMPLES / "lib" / "hare-lynx.vlad")
    table = np.loadtxt(EXAMPLES / "data" / "hare-lynx.csv", delimiter=",", skiprows=1)
    years = np.linspace(table[0, 0], table[-1, 0], 401)
    curves = model.populations(model.best_fit(table, [0.5, 0.025, 0.8, 0.025, 30, 4]), years)

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="year", ylabel="thousands of pelts", xticks=table[::5, 0])
    for name, curve, pelts in zip(("hares", "lynxes"), curves.T, table.T[1:], strict=True):
        (line,) = axes.plot(years, curve, label=name)
        axes.scatter(table[:, 0], pelts, color=line.get_color())
    axes.legend()
    return figure


if __name__ == "__main__":
    draw().savefig(sys.argv[1] if sys.argv[1:] else "hare-lynx.png")
