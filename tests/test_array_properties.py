"""Generated array programs: native code against the evaluator, and each mode against the other."""

import numpy as np
from array_programs import generated_function
from conftest import examples, to_python
from hypothesis import given
from hypothesis import strategies as st

from vlad.consoles import MemoryConsole
from vlad.engines import Settings
from vlad.program import Program
from vlad.syntax.core import Call, Literal
from vlad.syntax.source import Source

# One turn, part of a vector, and several vectors with a part left over.
SIZES = [(1, 1), (5, 3), (35, 2)]

# Each is given a point and a direction, and gives the slope in that direction among the rest.
FIRST_ORDER = """(lambda (at d)
  (list (cdr ((jvp f) at d)) (dot (flatten ((gradient f) at)) (flatten d)) (f at) ((gradient f) at)))"""
SECOND_ORDER = """(lambda (at d)
  (define (slope at) (dot (flatten ((gradient f) at)) (flatten d)))
  (list (flatten ((hvp f) at d)) (flatten ((gradient slope) at))))"""


def reals_of(value):
    parts = value if isinstance(value, list | tuple) else None
    return np.ravel(value) if parts is None else np.concatenate([reals_of(part) for part in parts])


def check(function, operator):
    program = Program(MemoryConsole(), Settings(engine="eval", cache=False))
    define, expression = program.loader.load(Source("<text>", f"(define f {function}) {operator}"))
    program.perform(define)
    procedure, random = program.perform(expression), np.random.default_rng(0)
    for n, width in SIZES:
        point, direction = [
            (random.uniform(-1, 1, n), (random.uniform(-1, 1, (n, width)), random.uniform())) for _ in range(2)
        ]
        argument = point, direction
        evaluated = to_python(program.engine.run(Call(Literal(procedure), (Literal(argument),), expression.span)))
        compiled = to_python(program.engine.call(procedure, argument))
        tolerance = 1e-10 * max(1, np.abs(reals_of(evaluated)).max())
        np.testing.assert_allclose(reals_of(compiled), reals_of(evaluated), rtol=0, atol=tolerance)
        np.testing.assert_allclose(compiled[0], compiled[1], rtol=0, atol=tolerance)


@examples(6)
@given(st.randoms(use_true_random=True))
def test_values_and_first_derivatives_agree(random):
    check(generated_function(random, depth=3), FIRST_ORDER)


@examples(3)
@given(st.randoms(use_true_random=True))
def test_second_derivatives_agree(random):
    check(generated_function(random, depth=2), SECOND_ORDER)
