"""Problems for the solvers of equations."""

import mpmath

from .problem import Draw, Problem, offset, sign, unit


def _logarithm(random):
    x_unit, f_unit = unit(random), sign(random) * unit(random)
    origin = offset(random, x_unit, decades=3)
    parameters = {"x-unit": x_unit, "f-unit": f_unit, "origin": origin, "start": random.uniform(-1, 2)}
    return Draw(
        random.uniform(0.5, 5), parameters, lambda a: origin + x_unit * mpmath.log(a), size=x_unit, offset=origin
    )


PROBLEMS = [
    Problem(
        "newton",
        "logarithm",
        "(newton (lambda (x) (* f-unit (- (exp (/ (- x origin) x-unit)) a))) (+ origin (* x-unit start)))",
        _logarithm,
    ),
]
