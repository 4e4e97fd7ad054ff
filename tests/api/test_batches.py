"""`vmap` over booleans, and over no items."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vlad
from vlad import grad, jacobian, value_and_grad, vmap

FLAGS = np.array([[True, False, False], [False, True, True]])
X = np.arange(1.0, 7.0).reshape(2, 3)


@pytest.fixture
def choose(engine):
    return vlad.evaluate("(lambda (x flag) (if flag (* x x) (- x)))", engine=engine)


def test_a_mapped_boolean_is_a_boolean(choose):
    for flags in np.ones(3), FLAGS[0], np.ones(3), FLAGS[1]:
        assert_array_equal(vmap(choose)(X[0], flags), np.where(flags, X[0] ** 2, -X[0]))
    assert_array_equal(vmap(vmap(choose))(X, FLAGS), np.where(FLAGS, X**2, -X))
    assert_array_equal(
        vmap(vmap(choose, (None, 0)), (0, None))(X[0], FLAGS[0]), [[1, -1, -1], [4, -2, -2], [9, -3, -3]]
    )


def test_it_is_a_boolean_under_derivatives_too(choose):
    assert_array_equal(vmap(grad(choose))(X[1], FLAGS[1]), [-1, 10, 12])
    assert_array_equal(jacobian(vmap(choose))(X[1], FLAGS[1]), np.diag([-1, 10, 12]))
    with pytest.raises(vlad.VladError, match="no derivative by booleans"):
        jacobian(vmap(choose), 1)(X[1], FLAGS[1])


def test_it_is_a_boolean_inside_a_structure(engine):
    f = vlad.evaluate("(lambda ((list flag (cons x other))) (if (and flag (not other)) x 0))", engine=engine)
    assert_array_equal(vmap(f)([FLAGS[1], (X[0], np.array([False, False, True]))]), [0, 2, 0])


def test_a_row_of_booleans_is_still_an_array(model):
    assert_array_equal(vmap(model.weighted)(X, FLAGS), [1, 61])


def shapes(result):
    return type(result)(map(shapes, result)) if isinstance(result, list | tuple) else np.shape(result)[1:]


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("sin", ()),
        ("sin", (3, 2)),
        ("(lambda (x) (cons (array-sum x) (list x (matmul (transpose x) x))))", (3, 2)),
        ("(value-and-gradient array-sum)", (4,)),
        ("(lambda (x) (make-array 5 (array x x)))", ()),
        ("(lambda (m) (solve m (array-ref m 0)))", (2, 2)),
        ("(lambda (x) (let grow ((x x)) (if (> x 9) (array x x) (grow (* 2 x)))))", ()),
        ('(lambda (x) (if (> x 0) (cons x x) (error "not positive")))', ()),
    ],
)
def test_a_map_over_no_items_has_the_structure_and_the_axes_of_any_other(engine, text, item):
    f = vmap(vlad.evaluate(text, engine=engine))
    cold = f(np.empty((0, *item)))
    full = f(np.broadcast_to(np.eye(*item) + 1 if len(item) == 2 else 1.0, (2, *item)).copy())
    for empty in cold, f(np.empty((0, *item))):
        assert shapes(empty) == shapes(full)
        assert len(empty[0] if isinstance(empty, list | tuple) else empty) == 0


def test_a_map_over_no_items_has_no_effect(engine, capsys):
    assert vmap(vlad.evaluate("(lambda (x) (write (array x x)))", engine=engine))([]).shape == (0, 2)
    assert capsys.readouterr().out == ""


def test_nested_operators_keep_their_axes_over_no_items(model, choose):
    twice = vmap(vmap(model.wave))
    assert [twice(np.ones(shape)).shape for shape in [(2, 2), (0, 3), (3, 0), (0, 0)]] == [
        (2, 2),
        (0, 3),
        (3, 0),
        (0, 0),
    ]
    assert vmap(vmap(choose))(X[:0], FLAGS[:0]).shape == (0, 3)
    losses = vmap(model.weighted, (0, None))
    assert [jacobian(losses, 1)(x, X[0]).shape for x in (X, X[:0], X)] == [(2, 3), (0, 3), (2, 3)]
    assert [jacobian(vmap(model.wave))(x).shape for x in (X[0], X[0, :0])] == [(3, 3), (0, 0)]
    assert [part.shape for part in vmap(value_and_grad(model.weighted), (0, None))(X[:0], 2)] == [(0,), (0, 3)]


def test_no_items_do_not_excuse_unlike_lengths_or_shapes(model, engine):
    with pytest.raises(vlad.VladError, match="lengths 0 and 3"):
        vmap(model.cubic)(np.empty(0), np.ones(3))
    with pytest.raises(vlad.VladError, match="depends on the item"):
        vmap(vlad.evaluate("(lambda (x) (if (> x 0) x (array x)))", engine=engine))(np.empty(0))
