"""A Python number or array is taken for reals only if nothing of it is lost: no mask, no unit and no whole number."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vlad

STAMP = 1_700_000_000_000_000_001
HAS_LONG_DOUBLES = np.finfo(np.longdouble).nmant > 60


class Masked(np.ma.MaskedArray):
    pass


class WithMask(np.ndarray):
    """As astropy's `Masked`, which is no `MaskedArray`."""

    mask = np.array([False, True])


class Quantity(np.ndarray):
    """As astropy's and unyt's."""

    @staticmethod
    def of(values, **unit):
        vars(array := np.array(values, float).view(Quantity)).update(unit)
        return array


class Wrapper:
    """As pint's quantities, xarray's arrays and pandas' columns, which only convert themselves."""

    def __init__(self, array, **attributes):
        vars(self).update(attributes, _array=array)

    def __array__(self, dtype=None, copy=None):
        return self._array


class Table(Wrapper):
    """As a pandas `DataFrame`."""

    iloc, ndim = object(), 2

    def __init__(self, **columns):
        super().__init__(np.column_stack([np.asarray(each, float) for each in columns.values()]), _columns=columns)

    def items(self):
        return self._columns.items()

    def __getattr__(self, name):
        return self._columns[name] if name in self._columns else object.__getattribute__(self, name)


class Metres(float):
    unit = "m"


class Nullable:
    na_value = None


MASKED = np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])
LOSSY = [
    ("masked", MASKED.view(Masked)),
    ("masked", np.ma.masked),
    ("masked", np.ma.array(1.0, mask=True)),
    ("masked", np.ones(2).view(WithMask)),
    ("masked", Wrapper(MASKED)),
    ("missing", Wrapper(np.array([1, np.nan]), dtype=Nullable(), isna=lambda: np.array([False, True]))),
    ("is in km", Quantity.of([1, 2], unit="km")),
    ("is in km", Quantity.of(1, units="km")),
    ("is in km", Wrapper(np.ones(2), units="km")),
    ("is in km", Wrapper(np.ones(2), data=Quantity.of([1, 1], units="km"))),
    ("is in m", Metres(2)),
    ("cannot hold 9007199254740993", 2**53 + 1),
    ("cannot hold -9007199254740993", -(2**53) - 1),
    ("cannot hold", 10**30),
    ("cannot hold", np.int64(STAMP)),
    ("cannot hold", np.array(STAMP)),
    (f"cannot hold {STAMP}", np.array([0, STAMP - 1, STAMP])),
    ("cannot hold", np.array([[-STAMP]], ">i8")),
    ("cannot hold", np.array([2**63 - 1])),
    ("cannot hold", np.array([2**64 - 1], np.uint64)),
    ("cannot hold", Fraction(2**53 + 1)),
    ("cannot hold", Fraction(2**55 + 1, 2)),
    ("cannot hold", Table(stamp=np.array([STAMP]), value=np.array([0.5]))),
    *[("cannot hold", np.longdouble(2**53) + one) for one in (1, np.ones(2)) if HAS_LONG_DOUBLES],
    *[("too large", np.longdouble(1e308) * ten) for ten in (10, np.full(2, 10)) if HAS_LONG_DOUBLES],
    ("Decimal", Decimal(2**53 + 1)),
    ("dates", np.datetime64(STAMP, "ns")),
    ("dates", np.array([STAMP], "datetime64[ns]")),
    ("durations", np.timedelta64(1, "s")),
    ("durations", np.array([1], "timedelta64[s]")),
    ("complex", np.complex64(1j)),
]


@pytest.mark.parametrize(("words", "given"), LOSSY, ids=[words for words, _ in LOSSY])
def test_what_a_double_would_lose_is_an_error_wherever_it_is_passed(model, words, given):
    for warming in 1, np.ones(2), np.ones((1, 1)):
        for holding in given, (1, given), [given], [0] * 20 + [given], [(1, given)] * 20:
            model.same(warming)
            with pytest.raises(vlad.VladError, match=words):
                model.same(holding)
    with pytest.raises(vlad.VladError, match=words):
        vlad.vmap(model.same)(given)


@pytest.mark.parametrize("whole", [2**53 - 1, 2**53, -(2**53), 2**53 + 2, 3 << 61, -(2**63), 0])
def test_a_whole_number_that_a_double_holds_is_a_real_however_large(model, whole):
    for given in whole, whole, np.int64(whole), Fraction(whole), np.longdouble(whole):
        assert model.same(given) == whole
    assert model.same(np.array([whole, 2**60])).tolist() == [whole, 2**60]


def test_a_fraction_is_rounded_as_a_decimal_in_a_program_is(model):
    assert model.same(Fraction(1, 3)) == model.same(np.longdouble(1) / 4 + np.longdouble(1) / 12) == 1 / 3


def test_an_array_that_hides_nothing_is_its_numbers(model):
    unmasked, pure = np.ma.array([1.0, 2.0], mask=False).view(Masked), Quantity.of([1, 2], units="dimensionless")
    for given in unmasked, pure, Quantity.of([1, 2], unit=None), Wrapper(np.array([1, 2]), mask=print):
        assert_array_equal(model.same(given), [1, 2])
    table = Table(unit=np.array([2**60]), mask=np.array([np.nan]))
    assert_array_equal(model.same(table), [[2**60, np.nan]])


def test_a_boolean_with_no_axes_is_a_boolean(engine):
    choose = vlad.evaluate("(lambda (flag) (if flag 1 2))", engine=engine)
    given = 0.0, np.array(False), np.array(True), np.False_, np.ma.array(False), Wrapper(np.array(False))
    assert [choose(flag) for flag in given] == [1, 2, 1, 2, 2, 2]


def test_an_array_of_booleans_is_ones_and_zeros(model):
    assert model.weighted(np.arange(3.0), np.array([True, True, False])) == 1
