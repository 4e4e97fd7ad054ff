import pytest

from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir.passes.reuse_buffers import reuse_buffers


def doubling(read="ij", between="", returned="rb"):
    """a = (0 1 ... n − 1), and then b is twice a."""
    return f"""function f in
                 ra = alloc in
                 i = parallel 0 below in
                   x = to_real i
                   ifilled = store ra i in x
                   inext = iadd i 1
                   next inext
                 {between}
                 rb = alloc in
                 ij = parallel 0 below in
                   xj = load ra {read} in
                   xtwice = * xj 2.0
                   ijnext = iadd ij 1
                   istored = store rb ij in xtwice
                   next ijnext
                 return {returned}"""


def test_a_result_takes_the_place_of_its_operand():
    assert census(transformed(reuse_buffers, doubling(), (3,), (0,)))["alloc"] == 1


@pytest.mark.parametrize(
    "change",
    [{"returned": "ra rb"}, {"read": "1"}, {"between": "rkept = box ra", "returned": "rb rkept"}],
    ids=["wanted later", "read in another place", "held by another name"],
)
def test_an_operand_that_would_be_missed_is_left_alone(change):
    assert_unchanged(reuse_buffers, doubling(**change), (3,))
