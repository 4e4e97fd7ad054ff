"""The stiff problems, for any kind of number, and the input that their peers share with ../programs/stiff."""

import sys


def rober(y, p):
    a, b, c = y
    slow, fast, back = p[0] * a, p[1] * b * b, p[2] * b * c
    return [back - slow, slow - back - fast, fast]


def vdpol(y, p):
    x, v = y
    return [v, p[0] * (1 - x * x) * v - x]


def hires(y, p):
    y1, y2, y3, y4, y5, y6, y7, y8 = y
    k1, k2, k3, k4, k5, k6, k_plus, k_minus, k_star, source = p
    binding = k_plus * y6 * y8 - (k2 + k_minus + k_star) * y7
    return [
        -k1 * y1 + k2 * y2 + k6 * y3 + source,
        k1 * y1 - (k2 + k3) * y2,
        -(k6 + k1) * y3 + k2 * y4 + k5 * y5,
        k3 * y2 + k1 * y3 - (k4 + k2) * y4,
        -(k5 + k1) * y5 + k2 * (y6 + y7),
        -k_plus * y6 * y8 + k4 * y4 + k1 * y5 - k2 * y6 + k_minus * y7,
        binding,
        -binding,
    ]


EQUATIONS = {"rober": rober, "vdpol": vdpol, "hires": hires}


def read_input():
    """The count of solves, the parameters, the start and the end."""
    (count,), parameters, start, (end,) = ([float(word) for word in line.split()] for line in sys.stdin)
    return int(count), parameters, start, end


def report(answers, run_s, compile_s):
    print(*(sum(answers) / len(answers)).tolist())
    print(run_s)
    print(compile_s)
