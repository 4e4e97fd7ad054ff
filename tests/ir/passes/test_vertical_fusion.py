import pytest

from tests.support.ir_text import census, loops, on_body, transformed
from vlad.ir.passes.vertical_fusion import vertical_fusion

fuse = on_body(lambda body: vertical_fusion(body)[0])
A = [1.0, 2.0, 4.0]


def build_then_sum(element="* xa xa", new="alloc", write="init", built="in", between="", reads=""):
    """t = build i: element;  Σ t[j]. The array a has n elements."""
    return f"""function f ra in im
                 rnew = {new} in
                 i rt = parallel 0 rnew below {built}
                   xa = load ra i in
                   xnew = {element}
                   rmore = {write} rt i in xnew
                   inext = iadd i 1
                   next inext rmore
                 {between}
                 ij xsum = parallel 0 0.0 below in
                   xt = load rt ij in
                   {reads}
                   xmore = reduce_add xsum xt
                   ijnext = iadd ij 1
                   next ijnext xmore
                 return xsum"""


def consumer(text):
    """The arrays that the second loop reads, and its operations."""
    after = transformed(fuse, text, (A, 3, 2), (A[:1], 1, 0))
    build, total = loops(after)
    names = {after.parameters[0]: "a", build.outs[1]: "t"}
    return {names[s.args[0]] for s in total.body.statements if s.name == "load"}, census(total.body)


@pytest.mark.parametrize("element", ["* xa xa", "exp xa"])
def test_an_element_that_is_read_once_is_computed_where_it_is_read(element):
    read, operations = consumer(build_then_sum(element))
    assert read == {"a"} and operations[element.split()[0]] == 1


def test_a_cheap_element_is_computed_at_each_of_its_readings():
    assert consumer(build_then_sum(reads="xfirst = load rt 0 in"))[0] == {"a"}


def test_a_costly_element_is_not_computed_twice():
    assert consumer(build_then_sum("exp xa", reads="xfirst = load rt 0 in"))[0] == {"t"}


def test_an_array_that_the_loop_fills_only_in_part_is_read_from_memory():
    assert consumer(build_then_sum(new="zeros", write="scatter_add", built="im"))[0] == {"t"}


def test_an_array_that_is_wanted_whole_is_not_also_computed_again():
    assert consumer(build_then_sum(between="host write rt"))[0] == {"t"}
