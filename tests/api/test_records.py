"""Dicts, dataclasses and named tuples as arguments, and the types that their derivatives come back in."""

import math
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import vlad
from tests.support.python_api import shipped

SOURCE = """
(define (same x) x)
(define (energy (record mass v)) (* mass v v))
(define (line (record w b) x) (+ b (dot w x)))
(define (area w h) (* w h))
(define (spread p) (record (mass (energy p)) (v (field p 'v))))
(define ((scaler p) x) (* x (array-sum (field p 'w))))
(define (total rows) (fold + 0 (map energy rows)))
(define (fit p) (cons (energy p) (list (sqrt (- (field p 'v) 3)) "note" p)))
"""
MODULES = {engine: vlad.loads(SOURCE, engine=engine, cache=False) for engine in ("eval", "native")}


@pytest.fixture(params=MODULES)
def model(request):
    return MODULES[request.param]


@dataclass(frozen=True, slots=True, kw_only=True)
class Body:
    v: float
    mass: float

    def __post_init__(self):
        assert self.mass > 0


class Box(NamedTuple):
    w: float
    h: float


@dataclass
class Unset:
    x: float = field(init=False)


def test_a_dict_or_a_dataclass_is_a_record_and_a_record_is_a_dict(model):
    given = {"z": [1, {"a b": True}], "": (2, "s"), "body": Body(v=3, mass=2), "none": {}}
    assert model.same(given) == {**given, "body": {"mass": 2, "v": 3}}
    assert list(vlad.evaluate("(record (b 1) (a 2))").items()) == [("a", 2), ("b", 1)]


@pytest.mark.parametrize("make", [dict, OrderedDict, lambda **fields: defaultdict(float, fields), Body])
def test_a_gradient_has_the_type_of_its_argument_at_each_call(model, make):
    for v in 3, 4:
        value, slope = vlad.value_and_grad(model.energy)(given := make(v=v, mass=2))
        assert type(slope) is type(given) and value == 2 * v * v
        assert list(vlad.record(slope).items()) == [("v", 4 * v), ("mass", v * v)]


def test_a_dataclass_does_not_check_a_slope_as_it_would_a_point(model):
    slope = vlad.grad(model.energy)(Body(v=0, mass=2))
    assert (slope.v, slope.mass) == (0, 0)


def test_a_named_tuple_is_a_tuple_whose_derivatives_keep_its_type(model):
    assert type(model.same(Box(2, 3))) is tuple
    for box in Box(2, 3), (2, 3), Box(4, 5):
        slope = vlad.grad(model.area)(box)
        assert type(slope) is type(box) and slope == box[::-1]
    assert repr(vlad.hessian(model.area)(Box(2, 3))) == repr(Box(Box(0.0, 1.0), Box(1.0, 0.0)))


def test_each_row_of_a_jacobian_has_the_type_though_the_result_has_the_same_names(model):
    rows = vlad.jacobian(model.spread)(Body(v=3, mass=2))
    assert type(rows) is dict and rows["mass"] == Body(v=12, mass=9) and type(rows["v"]) is Body


def test_second_derivatives_by_a_dataclass(model):
    point = Body(v=3, mass=2)
    second = vlad.hessian(model.energy)(point)
    assert second.v == Body(v=4, mass=6) and (second.mass.v, second.mass.mass) == (6, 0)
    assert vlad.hvp(model.energy)(point, {"mass": 0, "v": 1}) == second.v


@pytest.mark.parametrize("count", [3, 0])
def test_vmap_maps_over_each_field(model, count):
    v = np.arange(count, dtype=float)
    slopes = vlad.vmap(vlad.grad(model.energy))(OrderedDict(v=v, mass=v + 1))
    assert type(slopes) is OrderedDict
    assert slopes["v"].tolist() == (2 * (v + 1) * v).tolist() and slopes["mass"].tolist() == (v * v).tolist()


def test_a_long_list_may_hold_records(model):
    rows = [{"v": v, "mass": 2} for v in range(40)]
    assert vlad.grad(model.total)(rows) == [{"v": 4 * v, "mass": v * v} for v in range(40)]


def test_a_closure_may_hold_a_record(model):
    assert [model.scaler({"w": np.full(2, k)})(3) for k in (1, 2)] == [6, 12]


def test_has_aux_hands_back_the_rest_of_the_result_and_does_not_differentiate_it(model):
    point, slope, aux = Body(v=3, mass=2), Body(v=12, mass=9), [0, "note", {"mass": 2, "v": 3}]
    assert vlad.value_and_grad(model.fit, has_aux=True)(point) == ((18, aux), slope)
    assert shipped(vlad.grad(model.fit, has_aux=True))(point) == (slope, aux)


def test_a_derivative_goes_through_both_parts_of_a_result_with_aux(engine):
    f = vlad.evaluate("(lambda (x) (cons (* x x x) (* 5 x)))", engine=engine)
    assert vlad.jacobian(vlad.grad(f, has_aux=True))(2) == (12, 5)


def test_has_aux_needs_a_pair(model):
    with pytest.raises(vlad.VladError, match=r"has_aux needs a procedure whose result is \(cons value aux\)"):
        vlad.grad(model.same, has_aux=True)(1)


def holding_itself():
    given = {}
    given["me"] = given
    return given


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({1: 2.0}, "must be strings, but one is the int 1"),
        ({"a": {"b": 1j}}, "in the field a, in the field b, the only numbers are reals"),
        (Unset(), "the field x of this Unset has no value"),
        (Body, "written in VLAD"),
        (holding_itself(), "holds itself"),
    ],
)
def test_a_bad_record_is_an_error_that_says_where(model, given, words):
    with pytest.raises(vlad.VladError, match=words):
        model.same(given)


def test_a_warm_call_takes_the_fast_path_and_sees_new_values(monkeypatch):
    f, x = vlad.grad(MODULES["native"].line, argnums=(0, 1)), np.arange(200.0)
    f(given := {"w": np.ones(200), "b": 1.0, "how": ("plain", [Body(v=1, mass=1)])}, x)
    monkeypatch.setattr(vlad.Procedure, "_call", None)
    given["w"] = -x
    slope, by_x = f(given, 2 * x)
    assert slope["w"].tolist() == (2 * x).tolist() and slope["b"] == 1 and by_x.tolist() == (-x).tolist()


def test_a_warm_call_is_not_taken_for_one_of_another_structure():
    same = MODULES["native"].same
    first = {"b": 1, "a": [2, True]}
    others = {"a": [2, True], "b": 1}, {"c": 1, "a": [2, True]}, {"b": 1, "a": [2, 1]}, {"b": 1, "a": (2, True)}
    for other in *others, {"b": 1, "a": [2, False]}, {"b": 1, "a": [2]}, {"b": "1", "a": [2, True]}, 1:
        assert same(first) == first and same(other) == other
    assert same(first) == first and same({"b": 1, "a": [2, 1]})["a"][1] is not True


class Frame:
    """As a pandas `DataFrame`."""

    iloc, ndim = object(), 2

    def __init__(self, *items):
        self.columns, self.items = [name for name, _ in items], lambda: items


def test_record_gives_the_columns_of_a_frame_as_read_table_would():
    table = vlad.record(Frame(("n", np.array([1, 2, 3])), ("site", np.array(["west", None, "east"]))))
    assert (
        table["n"].dtype == float and table["n"].tolist() == [1, 2, 3] and table["site"]["levels"] == ["east", "west"]
    )
    assert np.array_equal(table["site"]["codes"], [1, math.nan, 0], equal_nan=True)


class Encoded:
    """As a dictionary-encoded column of Arrow, whose array has a wrong value in each gap."""

    def __init__(self, *items):
        self.null_count, self.to_pylist = items.count(None), lambda: list(items)

    def __array__(self, dtype=None, copy=None):
        items = self.to_pylist()
        return np.array([items[0] if item is None else item for item in items])


@pytest.mark.parametrize(
    ("column", "reals"),
    [
        (Encoded(5, None, 7), [5, math.nan, 7]),
        (Encoded(0.5, None), [0.5, math.nan]),
        (np.array([True, None, False]), [1, math.nan, 0]),
        (np.array([1.5, 2], object), [1.5, 2]),
    ],
)
def test_record_gives_nan_for_a_gap_among_numbers_of_any_type(column, reals):
    assert np.array_equal(vlad.record(Frame(("x", column)))["x"], reals, equal_nan=True)


def test_a_gap_that_a_column_fills_in_its_array_is_never_a_value(model):
    text = vlad.record(Frame(("x", Encoded("b", None))))["x"]
    assert text["levels"] == ["b"] and np.array_equal(text["codes"], [0, math.nan], equal_nan=True)
    with pytest.raises(vlad.VladError, match="missing items"):
        model.same(Encoded(5, None, 7))


def test_a_gap_that_a_frame_casts_to_an_integer_is_refused(model):
    class Cast(Frame):
        def __array__(self, dtype=None, copy=None):
            return np.array([[1], [-(2**63)]])

    with pytest.raises(vlad.VladError, match="missing items"):
        model.same(Cast(("x", SimpleNamespace(isna=lambda: np.array([False, True])))))


def test_a_column_with_many_levels_keeps_them_apart_from_those_of_the_last_call(engine):
    f = vlad.evaluate("(lambda ((record codes levels)) (list-ref levels (array-ref codes 7)))", engine=engine)
    for prefix in "aab":
        table = vlad.record(Frame(("id", np.array([f"{prefix}{n}" for n in range(300)]))))
        assert f(table["id"]) == f"{prefix}7"


def test_record_names_the_parts_of_a_named_tuple_and_of_a_structured_array():
    assert vlad.record(Box(2, 3)) == {"w": 2, "h": 3}
    assert vlad.record(np.array([(1, 2.5)], [("a", int), ("b", float)])) == {"a": [1], "b": [2.5]}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ((1, 2), "but got a tuple"),
        (Frame(("a", np.ones(1)), ("a", np.ones(1))), "two fields named a"),
        (Frame((0, np.ones(1))), "must be strings"),
        (Frame(("day", np.zeros(1, "M8[D]"))), "in the field day, .* dates"),
        (Frame(("id", np.array([2**53 + 1]))), "in the field id, .* cannot hold"),
        (Frame(("id", Encoded(2**53 + 1, None))), "in the field id, .* cannot hold"),
        (Frame(("x", np.array([1.5, "low"], object))), "in the field x, .* the float 1.5 and the str 'low'"),
    ],
)
def test_record_refuses_what_has_no_names_or_would_lose_something(given, words):
    with pytest.raises(vlad.VladError, match=words):
        vlad.record(given)


@pytest.mark.parametrize(
    ("v", "words"), [(np.ones(3), "the field mass has 2 items and the field v has 3"), (5, "the field v is 5")]
)
def test_vmap_names_the_field_that_does_not_fit(model, v, words):
    with pytest.raises(vlad.VladError, match=words):
        vlad.vmap(model.energy)({"v": v, "mass": np.ones(2)})
