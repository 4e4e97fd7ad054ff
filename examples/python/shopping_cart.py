"""The shopping cart and the Euclidean distance of the Damo proposal, as expression graphs.

    python examples/python/shopping_cart.py [DRAWING.dot]
"""

import sys
from pathlib import Path

from vlad.graph import MathConstant, MathFunction, MathVariable

apples, apple_price = MathVariable("apples"), MathConstant(1, "apple price")
pasta, pasta_price = MathVariable("pasta"), MathConstant(3, "pasta price")
apples_cost = apple_price * apples
pasta_cost = pasta_price * pasta
total = apples_cost + pasta_cost

by_count = MathFunction([apples, pasta], total)
print("4 apples and 5 packs of pasta:", by_count.eval([4, 5]))
print("one more of each adds:", by_count.grad([4, 5]))

# The same graph, cut higher up.
by_cost = MathFunction([apples_cost, pasta_cost], total)
print("4 spent on apples and 5 on pasta:", by_cost.eval([4, 5]))

pasta_price.value = 4
print("with pasta at 4:", by_count.eval([4, 5]))

x, y = MathVariable("x"), MathVariable("y")
distance = MathFunction([x, y], (x**2 + y**2) ** 0.5)
print("distance to (3, 4):", distance.eval([3, 4]))
print("its gradient:", [round(slope, 12) for slope in distance.grad([3, 4])])

if len(sys.argv) > 1:
    Path(sys.argv[1]).write_text(by_count.to_dot(), encoding="utf-8")
