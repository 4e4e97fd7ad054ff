"""Lists of any length, as arguments or in closures, are compiled for once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vlad

SOURCE = """
(define (as-array l) (list->array l))
(define (energy l) (array-sum (sqr (list->array l))))
(define (doubled l) (list->array (map (lambda (row) (map (lambda (x) (* 2 x)) row)) l)))
(define ((polynomial cs) x) (fold (lambda (total c) (+ (* total x) c)) 0 cs))
(define ((layer rows) x) (matmul (list->array rows) x))
(define ((weighted pairs) l) (* (sum l) (sum (map (lambda ((cons a b)) (* a b)) pairs))))
(define (twice f x) (f (f x)))
"""


@pytest.fixture
def module():
    return vlad.loads(SOURCE, engine="native", cache=False)


def compilations(module):
    return len(module._Module__session._compiled)


def numbers(*shape):
    return np.arange(float(np.prod(shape))).reshape(shape)


@pytest.mark.parametrize(
    "shape", [(30, 20), (30, 3), (3, 30), (12, 12), (20, 3, 20), (20, 20, 3), (20, 7, 7), (2, 17, 18), (2, 17, 2)]
)
def test_nested_lists_become_an_array_in_compiled_code(module, shape):
    assert_array_equal(module.as_array(numbers(*shape).tolist()), numbers(*shape))


def test_they_can_be_mapped_over_and_differentiated_first(module):
    x = numbers(20, 30)
    assert_array_equal(module.doubled(x.tolist()), 2 * x)
    assert vlad.grad(module.energy)(x.tolist()) == (2 * x).tolist()
    assert_array_equal(vlad.vmap(vlad.evaluate("array-sum", engine="native"))(x.tolist()), x.sum(axis=1))


def test_ragged_lists_are_an_error(module):
    with pytest.raises(vlad.VladError, match="one shape"):
        module.as_array([[1.0] * 20] * 20 + [[1.0] * 21])


def test_matrices_of_many_shapes_end_in_one_compilation(module):
    for n in range(1, 25):
        for x in numbers(n, 40), numbers(40, n):
            assert module.energy(x.tolist()) == (x * x).sum()
    assert compilations(module) <= 5


def test_closures_over_long_lists_share_one_compilation(module):
    for n in 101, 101, 150, 3000:
        cs = np.random.default_rng(n + compilations(module)).random(n)
        p = module.polynomial(cs.tolist())
        assert_allclose([p(0.5), p(0.9), p(0.5)], np.polyval(cs, [0.5, 0.9, 0.5]))
        assert_allclose(vlad.grad(p)(0.5), np.polyval(np.polyder(cs), 0.5))
        assert_allclose(module.twice(p, 0), np.polyval(cs, cs[-1]))
    assert compilations(module) == 4


def test_closures_over_nested_lists_do_too(module):
    for k, n in enumerate([12, 12, 12]):
        assert_array_equal(module.layer((k + numbers(n, n)).tolist())(np.ones(n)), (k + numbers(n, n)).sum(axis=1))
    assert compilations(module) == 2


def test_closures_take_turns_with_lists_of_other_lengths_among_their_arguments(module):
    first, second = module.weighted([(1, 2)] * 200), module.weighted([(3, 1)] * 300)
    assert [f([1] * n) for n in (20, 500, 30) for f in (first, second)] == [8e3, 18e3, 2e5, 45e4, 12e3, 27e3]


def test_a_closure_is_a_constant_if_that_is_the_only_way_to_compile_it():
    f = vlad.evaluate(
        """((lambda (settings) (lambda (x) ((iterate (car settings) derivative sin) x)))
            (cons 1 (map-n (lambda (i) (list i i)) 60)))""",
        engine="native",
    )
    assert f(0) == f(0) == 1
