"""Draws two double pendulums as they drift apart: python examples/python/double_pendulum.py [PICTURE]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import vlad


def draw() -> Figure:
    model = vlad.load(Path(__file__).parent.parent / "lib" / "double-pendulum.vlad")
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(title="The path of the lower bob over five seconds", aspect="equal")
    axes.set(xlabel="across from the pivot (m)", ylabel="height above the pivot (m)")
    for p in [1, 1, 1, 1], [1.2, 0.8, 1.1, 0.9]:
        angles = np.array(model.swing(p, [[1, -0.5], [0, 0]], 0.01, 500))[:, 0]
        axes.plot(np.sin(angles) @ p[2:], -np.cos(angles) @ p[2:], label=f"masses {p[:2]}, lengths {p[2:]}")
    figure.legend(loc="outside lower center")
    return figure


if __name__ == "__main__":
    draw().savefig(sys.argv[1] if sys.argv[1:] else "double-pendulum.png")
