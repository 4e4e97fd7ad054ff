import pytest

from tests.support.ir_text import loops, parse
from vlad.ir.analysis.uniformity import lanes_for


def survey(body):
    """The lanes of a loop with this body, and the result of the body's last statement."""
    (loop,) = loops(
        parse(f"""function f ra rb in ik
                    i = parallel 0 below in
                      inext = iadd i 1
                      {body}
                      next inext
                    return""")
    )
    return lanes_for(loop, 4), next(iter(loop.body.statements[-1].outs), None)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = load ra ik in", "uniform"),
        ("ij = iadd i ik", "linear"),
        ("ij = index ik in i", "linear"),
        ("ij = index i in ik", "varying"),
        ("ij = isub ik i", "varying"),
        ("ij = iadd i i", "varying"),
        ("x = load ra i in", "varying"),
        ("ilow = ult i ik\n x = if ilow\n yield 1.0\n else\n yield 2.0", "varying"),
        ("x = to_real i\n r = box x\n xagain = unbox r", "varying"),
        ("x = to_real i\n r = zeros 1\n istored = store r 0 1 x\n xagain = load r 0 1", "varying"),
    ],
)
def test_each_value_is_classed_by_how_it_changes_from_lane_to_lane(body, expected):
    lanes, value = survey(body)
    assert (value in lanes.linear, value in lanes.varying) == (expected == "linear", expected == "varying")


def inner_loop(count):
    return f"ij = parallel 0 below {count}\n ijnext = iadd ij 1\n next ijnext"


def test_an_inner_loop_must_run_as_often_in_every_lane():
    assert survey(inner_loop("ik"))[0] is not None
    assert survey(inner_loop("i"))[0] is None


def test_every_lane_must_have_the_same_ref():
    assert survey("ilow = ult ik in\n r = select ilow ra rb")[0] is not None
    assert survey("ilow = ult i in\n r = select ilow ra rb")[0] is None
