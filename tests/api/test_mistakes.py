"""A call from Python with a wrong count of arguments, or with a list where an array is meant."""

import numpy as np
import pytest

import vlad

TEXT = """
    (define (negate x) (- x))
    (define (weighted scale offset xs) (+ offset (* scale (sum xs))))
    (define (total a) (array-sum a))
    (define (doubled a) (* 2 a))
    (define (growth a) (exp a))
    (define (product u v) (dot u v))
    (define (inner l) (car (car l)))
    (define (refuse l) (error "no good:" l))
    (define (negator) (lambda (x) (- x)))
"""


@pytest.fixture
def program(engine):
    return vlad.loads(TEXT, engine=engine)


def message_of(f, *arguments):
    with pytest.raises(vlad.VladError) as caught:
        f(*arguments)
    return str(caught.value)


def test_one_argument_too_many_is_an_error_that_shows_the_call(program):
    assert program.negate(5) == -5
    assert message_of(program.negate, 5, 2).endswith("in negate(5, 2), negate takes 1 argument, but got 2")
    assert message_of(program.negator(), 5, 2).endswith("takes 1 argument, but got 2")
    assert "in grad(negate)(5, 2), negate takes 1 argument" in message_of(vlad.grad(program.negate), 5, 2)
    assert message_of(vlad.hvp(program.negate), 5, 1, 2).endswith("negate takes 1 argument, but got 2")


@pytest.mark.parametrize("last", [[1, 2, 3], [1.0] * 50, (1, [2, 3])])
def test_a_list_is_not_spread_over_the_last_parameters(program, last):
    for f in program.weighted, vlad.grad(program.weighted):
        assert "weighted takes 3 arguments, but got 2" in message_of(f, 2, last)


def test_a_list_is_a_good_last_argument_when_the_count_is_right(program):
    assert program.weighted(2, 1, [2, 3]) == program.weighted((2, 1, [2, 3])) == 11


@pytest.mark.parametrize("given", [[1, 2], [[1, 2], [3, 4]], [0.5] * 50])
@pytest.mark.parametrize("name", ["total", "doubled", "growth", "negate"])
def test_a_list_where_an_array_is_meant_says_to_pass_a_numpy_array(program, name, given):
    assert "pass a NumPy array" in message_of(getattr(program, name), given)


def test_it_says_so_under_an_operator_and_beside_an_array(program):
    assert "pass a NumPy array" in message_of(vlad.grad(program.total), [1, 2])
    assert "pass a NumPy array" in message_of(program.product, np.ones(2), [1, 2])


def test_it_does_not_say_so_where_an_array_would_not_help(program):
    for f, given in (program.inner, [1, 2]), (program.refuse, [1, 2]), (program.total, 1):
        assert "NumPy" not in message_of(f, given)
