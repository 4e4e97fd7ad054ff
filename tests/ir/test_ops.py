"""What the table of operations lets passes assume is true, on awkward values too."""

import math
from itertools import product

import pytest

from tests.support.ir_interpreter import MEANINGS
from vlad.ir import nodes as ir
from vlad.ir.ops import OPS, REDUCTIONS, Trait, having
from vlad.primitives.scalar import SCALARS

SAMPLES = {
    ir.REAL: [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e300, 5e-324, math.inf, -math.inf, math.nan],
    ir.INT: [0, 1, 2, 7],
    ir.REF: [None, (1.0,)],
}


def samples(name):
    """Ints are truth values for `or`. One that may have any type is tried as an int."""
    if name == "or":
        return list(product([0, 1], repeat=2))
    return list(product(*[SAMPLES[type or ir.INT] for type in OPS[name].arguments]))


def same(a, b):
    return a == b or (math.isnan(a) and math.isnan(b))


def moved(args, place, by):
    return [arg + by * (each == place % len(args)) for each, arg in enumerate(args)]


def is_affine(f, *args):
    return all(f(*moved(args, place, 2)) - 2 * f(*moved(args, place, 1)) + f(*args) == 0 for place in range(len(args)))


LAWS = {
    Trait.COMMUTATIVE: lambda f, x, y: same(f(x, y), f(y, x)),
    Trait.BOOLEAN: lambda f, *args: f(*args) in (0, 1),
    Trait.NON_NEGATIVE: lambda f, *args: not f(*args) < 0,
    Trait.PRODUCT: lambda f, *args: not all(map(math.isfinite, args)) or f(*args) == args[0] * args[-1],
    Trait.QUOTIENT: lambda f, x, y: not y or same(f(x, y), x / y),
    Trait.PROPAGATES_NAN: lambda f, *args: all(map(math.isfinite, args)) or not math.isfinite(f(*args)),
    Trait.ZERO_IF_FIRST: lambda f, *args: args[0] != 0 or f(*args) == 0,
    Trait.ZERO_IF_LAST: lambda f, *args: args[-1] != 0 or f(*args) == 0,
    Trait.ADDS_FIRST: lambda f, *args: f(*moved(args, 0, 1)) == f(*args) + 1,
    Trait.ADDS_LAST: lambda f, *args: f(*moved(args, -1, 1)) == f(*args) + 1,
    Trait.AFFINE: is_affine,
}


def as_assumed(name, trait):
    """The function that a trait speaks of. A plain derivative may take 0 times anything for 0."""
    return MEANINGS["%scale" if name == "d*" and trait in Trait.ZERO_IF_FIRST | Trait.ZERO_IF_LAST else name]


@pytest.mark.parametrize("trait", LAWS, ids=lambda trait: trait.name)
def test_each_operation_that_claims_a_trait_has_it(trait):
    cases = [(name, args) for name in sorted(having(trait)) for args in samples(name)]
    assert cases
    assert [(name, args) for name, args in cases if not LAWS[trait](as_assumed(name, trait), *args)] == []


def test_the_interpreter_of_the_tests_knows_just_these_operations():
    assert MEANINGS.keys() == OPS.keys()


def test_folding_gives_what_running_would():
    """A scalar primitive is folded and run by one function, so those are left out."""
    cases = [
        (name, args) for name, row in OPS.items() if row.evaluate and name not in SCALARS for args in samples(name)
    ]
    wrong = [(name, args) for name, args in cases if not same(OPS[name].evaluate(*args), MEANINGS[name](*args))]
    assert wrong == []


def test_each_reduction_starts_from_a_value_that_changes_no_total():
    for name, neutral in REDUCTIONS.items():
        assert all(MEANINGS[name](neutral, x) == x for x in (-1e300, 0.0, 2.5))
