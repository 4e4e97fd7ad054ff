"""A name is suggested for a typo, and for nothing else."""

import pytest

from vlad.driver.library import public_names
from vlad.driver.spelling import nearest

TYPOS = {
    "gradient": "gradeint gradiant gradint graident Gradient gradients",
    "derivative": "derivitive derivatve derivitave deriviative",
    "jacobian": "jacobean jacobain",
    "length": "lenght legnth lengh",
    "sqrt": "sqtr sqrtt srqt sqry",
    "exp": "exo epx",
    "sin": "sinn sni",
    "list": "lsit lisst",
    "matmul": "matmull matmult mat-mul",
    "cholesky": "choleski cholseky",
    "array-sum": "array-summ array-sun arraysum array_sum arraySum sum-array aray-sum",
    "array-length": "array-lenght array-len",
    "list->array": "list-to-array",
    "logsumexp": "log-sum-exp logsumexpp",
    "stop-gradient": "stopgradient stop-grad stop_gradient",
    "even?": "even",
}

UNRELATED = """
    softminus surplus foo bar tau phi psi eps mu alpha theta rate mass data loss cost time step model
    weights value total test left right head tail set ord cot sinc dx x1 traverse transform
    array-mean array-sort array-abs array-median list-tail
"""


@pytest.mark.parametrize("meant", TYPOS)
def test_a_typo_gives_the_name_that_was_meant(meant):
    assert {nearest(typo, (), public_names()) for typo in TYPOS[meant].split()} == {meant}


def test_an_unrelated_name_gives_none():
    assert [name for name in UNRELATED.split() if nearest(name, (), [*public_names(), "let", "or"])] == []
    assert nearest("softplus", (), ["plus"]) is None


def test_a_name_of_the_programs_own_is_preferred_and_may_be_any_one_edit_away():
    assert nearest("cor", ["core"], ["cos"]) == "core"
    assert nearest("tau", ["tan"]) == "tan"
    assert nearest("dx", ["x", "dy"]) is None
