"""A stiff problem's value and gradient by CVODES, through CasADi. The problem's name is the argument."""

import sys
import time

import casadi
import numpy as np
from equations import EQUATIONS, read_input, report

# The fastest choice that is accurate enough: whether by the adjoint, and the relative and absolute tolerances.
TUNED = {"rober": (False, 1e-8, 1e-10), "vdpol": (False, 1e-11, 1e-13), "hires": (False, 1e-8, 1e-10)}


def value_and_gradient(equations, parameter_count, start, end, adjoint, relative, absolute):
    y, p = casadi.SX.sym("y", len(start)), casadi.SX.sym("p", parameter_count)
    problem = {"x": y, "p": p, "ode": casadi.vertcat(*equations(casadi.vertsplit(y), casadi.vertsplit(p)))}
    options = {"reltol": relative, "abstol": absolute, "max_num_steps": 10**6, "disable_internal_warnings": True}
    solver = casadi.integrator("solver", "cvodes", problem, 0, end, options).factory("end", ["x0", "p"], ["xf"])
    p = casadi.MX.sym("p", parameter_count)
    value = solver(start, p)[0]
    slopes = casadi.jtimes(value, p, casadi.DM.eye(1 if adjoint else parameter_count), adjoint)
    return casadi.Function("solve", [p], [casadi.vertcat(value, casadi.vec(slopes))])


if __name__ == "__main__":
    count, parameters, start, end = read_input()
    began = time.perf_counter()
    solve = value_and_gradient(EQUATIONS[sys.argv[1]], len(parameters), start, end, *TUNED[sys.argv[1]])
    ready = time.perf_counter()
    answers = [solve(np.add(parameters, i * 1e-13)).full().ravel() for i in range(count)]
    report(answers, time.perf_counter() - ready, ready - began)
