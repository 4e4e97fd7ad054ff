"""Draws 20 trees before and after their constants are fitted: python examples/python/expression_trees.py [PICTURE]"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import vlad

CURVES = """
(include "expression-trees")
(define (curves count seed)
  (map (lambda (tree) (list (evaluate tree xs) (evaluate (fitted tree) xs))) (random-trees count seed)))"""


def draw() -> Figure:
    model = vlad.loads(CURVES, include=[Path(__file__).parent.parent / "lib"])
    figure = Figure((10, 7), layout="constrained")
    panels = figure.subplots(4, 5, sharex=True, sharey=True, subplot_kw={"ylim": (-3, 3)})
    for axes, (before, after) in zip(panels.flat, model.curves(20, 21), strict=True):
        lines = axes.plot(model.xs, model.ys, "k", model.xs, before, ":", model.xs, after)
    figure.suptitle("Twenty random expression trees, with their constants fitted to exp(-x²/2) + x/2")
    for axes in panels[-1]:
        axes.set_xlabel("x")
    figure.supylabel("the value of the tree", fontsize="medium")
    figure.legend(lines, ["target", "at the start", "fitted"], loc="outside lower center", ncols=3)
    return figure


if __name__ == "__main__":
    draw().savefig(sys.argv[1] if sys.argv[1:] else "expression-trees.png")
