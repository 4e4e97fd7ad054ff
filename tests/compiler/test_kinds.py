"""The counters that keep a boxed derivative of a derivative from being taken for one of unknown order."""

from itertools import product

import pytest

from vlad.flow.kinds import PAIR_KIND, Family, Kinds


@pytest.mark.parametrize("limit", [0, 1, 2, 16])
def test_a_nesting_counts_each_kind_of_procedure_up_to_the_limit(limit):
    kinds = Kinds()
    kinds.count_up_to(limit)
    sin, cos = kinds.get(Family.PRIMITIVE, "sin"), kinds.get(Family.PRIMITIVE, "cos")
    for path in product([sin, cos, PAIR_KIND], repeat=4):
        nesting = 0
        for kind in path:
            nesting = kind.nesting_around(nesting)
        for kind in sin, cos:
            assert (nesting & kind.counter).bit_count() == min(path.count(kind), limit)
        assert not nesting & ~(sin.counter | cos.counter)
