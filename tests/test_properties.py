"""Laws that hold of every program, tried on random ones, and every primitive's derivatives against mpmath.

docs/testing.md says how to search for longer.
"""

import math
import os
import re
from random import Random

import mpmath
import pytest
from conftest import InProcess, examples
from generators import Features, generate, programs
from hypothesis import assume, given
from hypothesis.strategies import data

from vlad.primitives.procedures import NUMERICS

REAL = re.compile(r"(?<![^\s(])-?\d[^\s)]*")
SHAPES = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def reals_in(lines):
    return [float(word) for line in lines for word in REAL.findall(line)]


def to_rounding(expected):
    """The generated numbers are near 1, so a small one has come from cancellation and has an absolute error."""
    return pytest.approx(expected, rel=1e-9, abs=1e-10)


def dot(u, v):
    return math.fsum(a * b for a, b in zip(u, v, strict=True))


def transcripts(engine, program, *expressions):
    """For each expression, all that it writes and then its value. They run as one, so that `f` is analysed once."""
    steps = " ".join(f'(write {expression}) (print "---")' for expression in expressions)
    printed = "\n".join(InProcess(engine).printed(program.source(f"(begin {steps})")))
    assert not re.search(r"inf\.0|nan\.0", printed), printed
    return [part.strip().splitlines() for part in printed.split("---")[:-1]]


def assert_alike(lines, expected_lines):
    assert [REAL.sub("_", line) for line in lines] == [REAL.sub("_", line) for line in expected_lines]
    assert reals_in(lines) == to_rounding(reals_in(expected_lines))


def checked_transcripts(engine, program):
    """Those of the value and of both derivatives, which must agree with each other.

    w·(J v) = (Jᵀ w)·v, and neither transform changes the value or what is written.
    """
    plain, *transformed = transcripts(engine, program, program.value(), program.forward(), program.reverse())
    *written, value = plain
    derivatives = []
    for *also_written, result in transformed:
        assert_alike(also_written, written)
        assert reals_in([result])[:2] == to_rounding(reals_in([value]))
        derivatives.append(reals_in([result])[2:])
    tangent, sensitivity = derivatives
    assert dot(program.weights, tangent) == to_rounding(dot(sensitivity, program.direction))
    return plain, *transformed


def check_both_engines(program):
    pairs = zip(checked_transcripts("native", program), checked_transcripts("eval", program), strict=True)
    for compiled, evaluated in pairs:
        assert_alike(compiled, evaluated)


@SHAPES
@examples(8)
@given(data())
def test_compiled_code_agrees_with_the_evaluator_and_in_each_forward_mode_with_reverse(dynamic, data):
    check_both_engines(data.draw(programs(Features(dynamic=dynamic))))


@SHAPES
@examples(20)
@given(data())
def test_forward_mode_agrees_with_reverse_mode_on_more_programs_in_the_evaluator(dynamic, data):
    checked_transcripts("eval", data.draw(programs(Features(dynamic=dynamic))))


@SHAPES
def test_a_derivative_is_the_slope_of_the_values(run, dynamic):
    step = 1e-5

    @examples(40 if run.engine == "eval" else 8)
    @given(programs(Features(dynamic=dynamic, writes=False, stop_gradient=False)))
    def check(program):
        # One call of f serves every offset, which keeps the compiled code small.
        differences = f"""
            (let loop ((k -2))
              (when (<= k 2)
                (write (f (v+ '{as_list(program.point)} (k*v (* k {step}) '{as_list(program.direction)}))))
                (loop (+ k 1))))"""
        lines = run.printed(program.source(differences, f"(write (second {program.forward()}))"))
        *values, tangent = (reals_in([line]) for line in lines)
        for slope, (far_left, left, _, right, far_right) in zip(tangent, zip(*values, strict=True), strict=True):
            narrow, wide = (right - left) / (2 * step), (far_right - far_left) / (4 * step)
            # They differ if a branch or a kink lies between the points.
            assume(narrow == pytest.approx(wide, rel=1e-6, abs=1e-6))
            assert slope == pytest.approx(narrow, rel=1e-5, abs=1e-5)

    check()


def as_list(reals):
    return f"({' '.join(map(repr, reals))})"


@SHAPES
def test_most_generated_programs_depend_on_every_input(dynamic):
    generated = [generate(Random(seed), Features(dynamic=dynamic)) for seed in range(20)]
    gradients = [InProcess("eval")(program.source(program.reverse()))[1] for program in generated]
    assert sum(all(abs(slope) > 1e-6 for slope in gradient) for gradient in gradients) >= 12


@SHAPES
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("VLAD_FUZZ", "0:1").split(":"))))
def test_the_laws_hold_for_a_seed(seed, dynamic):
    check_both_engines(generate(Random(seed), Features(dynamic=dynamic)))


# Each primitive, its counterpart in mpmath, and a range for each argument.

ANY, POSITIVE, UNIT = (-3, 3), (0.1, 4), (-0.95, 0.95)
PRIMITIVES = [
    ("+", lambda x, y, z: x + y + z, ANY, ANY, ANY),
    ("-", lambda x: -x, ANY),
    ("-", lambda x, y: x - y, ANY, ANY),
    ("*", lambda x, y, z: x * y * z, ANY, ANY, ANY),
    ("/", lambda x: 1 / x, ANY),
    ("/", lambda x, y: x / y, ANY, ANY),
    ("min", min, ANY, ANY),
    ("min", min, ANY, ANY, ANY),
    ("max", max, ANY, ANY),
    ("max", max, ANY, ANY, ANY),
    ("abs", abs, ANY),
    ("sqrt", mpmath.sqrt, POSITIVE),
    ("exp", mpmath.exp, ANY),
    ("log", mpmath.log, POSITIVE),
    ("sin", mpmath.sin, ANY),
    ("cos", mpmath.cos, ANY),
    ("tan", mpmath.tan, ANY),
    ("asin", mpmath.asin, UNIT),
    ("acos", mpmath.acos, UNIT),
    ("atan", mpmath.atan, ANY),
    ("atan", mpmath.atan2, ANY, ANY),
    ("sinh", mpmath.sinh, ANY),
    ("cosh", mpmath.cosh, ANY),
    ("tanh", mpmath.tanh, ANY),
    ("expt", mpmath.power, POSITIVE, ANY),
    ("log1p", mpmath.log1p, (-0.9, 3)),
    ("expm1", mpmath.expm1, ANY),
    ("hypot", mpmath.hypot, ANY, ANY),
    ("erf", mpmath.erf, ANY),
    ("erfc", mpmath.erfc, ANY),
    ("lgamma", lambda x: mpmath.log(abs(mpmath.gamma(x))), (-4, 12)),
    ("floor", mpmath.floor, ANY),
    ("ceiling", mpmath.ceil, ANY),
    ("round", mpmath.nint, ANY),
    ("modulo", lambda x, y: x - y * mpmath.floor(x / y), ANY, ANY),
    ("quotient", lambda x, y: mpmath.mpf(int(x / y)), ANY, ANY),
]


def test_every_numeric_primitive_has_a_counterpart():
    assert {name for name, *_ in PRIMITIVES} == {name for name in NUMERICS if not name.startswith("%")}


def value_gradient_and_hessian(function, point):
    axes = range(len(point))

    def partial(*by):
        with mpmath.workdps(40):
            return float(mpmath.diff(function, [mpmath.mpf(x) for x in point], [by.count(axis) for axis in axes]))

    return [partial()], [partial(i) for i in axes], [partial(i, j) for i in axes for j in axes]


@pytest.mark.parametrize("row", PRIMITIVES, ids=lambda row: f"{row[0]} of {len(row) - 2}")
def test_a_primitive_has_mpmaths_first_and_second_derivatives_in_every_mode(run, row):
    name, counterpart, *ranges = row
    random = Random(name)
    points = [[random.uniform(*bounds) for bounds in ranges] for _ in range(8)]
    parameters = " ".join("xyz"[: len(ranges)])
    source = f"""
        (define (f (list {parameters})) ({name} {parameters}))
        (let loop ((left (read-real)))
          (when (positive? left)
            (let ((at (list {"(read-real) " * len(ranges)})))
              (write (list (f at) ((gradient-F f) at) ((gradient-R f) at)
                           ((jacobian-F (gradient-F f)) at) ((jacobian-F (gradient-R f)) at)
                           ((jacobian-R (gradient-F f)) at) ((jacobian-R (gradient-R f)) at))))
            (loop (- left 1))))"""
    lines = run.printed(source, " ".join(repr(x) for point in [[len(points)], *points] for x in point))
    for point, line in zip(points, lines, strict=True):
        value, gradient, hessian = value_gradient_and_hessian(counterpart, point)
        assert reals_in([line]) == pytest.approx(value + gradient * 2 + hessian * 4, rel=1e-11, abs=1e-14), point
