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
        ("ij = index i in ik", "strided"),
        ("ij = isub ik i", "strided"),
        ("ij = iadd i i", "strided"),
        ("ij = imul i i", "varying"),
        ("x = load ra i in", "varying"),
        ("ilow = ult i ik\n x = if ilow\n yield 1.0\n else\n yield 2.0", "varying"),
        ("x = to_real i\n r = box x\n xagain = unbox r", "varying"),
        ("x = to_real i\n r = zeros 1\n istored = store r 0 1 x\n xagain = load r 0 1", "varying"),
    ],
)
def test_each_value_is_classed_by_how_it_changes_from_lane_to_lane(body, expected):
    lanes, value = survey(body)
    classes = {"linear": lanes.linear, "strided": lanes.strided, "varying": lanes.varying}
    assert ([name for name, values in classes.items() if value in values] or ["uniform"]) == [expected]


def inner_loop(count, start="0.0"):
    kind = "r" if start == "ra" else "x"
    return f"ij {kind}kept = parallel 0 {start} below {count}\n ijnext = iadd ij 1\n next ijnext {kind}kept"


def test_what_an_inner_loop_carries_varies_if_its_count_does_and_so_can_be_no_ref():
    assert [len(survey(inner_loop(count))[0].varying) for count in ("ik", "i")] == [0, 1]
    assert survey(inner_loop("ik", "ra"))[0] is not None
    assert survey(inner_loop("i", "ra"))[0] is None


def test_every_lane_must_have_the_same_ref():
    assert survey("ilow = ult ik in\n r = select ilow ra rb")[0] is not None
    assert survey("ilow = ult i in\n r = select ilow ra rb")[0] is None
