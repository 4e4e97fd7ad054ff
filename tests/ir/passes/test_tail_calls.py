from tests.support.ir_interpreter import results
from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.tail_calls import tie_loops
from vlad.ir.traversal import callees, reachable


def tie(root):
    tie_loops(reachable(root))
    return root


def counting(name, recursion, before="", last="xsum"):
    """Gives `last` if n is 0, and otherwise the xr that `recursion` defines from n − 1 and sum + n."""
    return f"""function {name} xn xsum
                 {before}
                 idone = = xn 0.0
                 x = if idone
                   yield {last}
                 else
                   xless = - xn 1.0
                   xmore = + xsum xn
                   {recursion}
                   yield xr
                 return x
               """


def recurses(root):
    return any(function in reachable(callee) for function in reachable(root) for callee in callees(function))


def test_a_function_that_tail_calls_itself_becomes_a_loop():
    after = transformed(tie, counting("f", "xr = tail_call f xless xmore"), (0.0, 0.0), (4.0, 0.0))
    assert (census(after)[ir.While], census(after)[ir.Call]) == (1, 0)
    assert results(after, 100.0, 0.0) == (100 * 101 / 2,)


def test_output_before_the_test_also_happens_on_the_last_pass():
    text = counting("f", "xr = tail_call f xless xmore", before="host write xn")
    assert not recurses(transformed(tie, text, (2.0, 0.0)))


def test_a_loop_may_have_several_ways_out():
    recursion = """ienough = > xmore 10.0
                   xr = if ienough
                     yield xless
                   else
                     xagain = tail_call f xless xmore
                     yield xagain"""
    assert not recurses(transformed(tie, counting("f", recursion), (3.0, 0.0), (6.0, 0.0)))


def test_functions_that_tail_call_each_other_need_no_stack():
    text = counting("f", "xr = tail_call g xless xmore") + counting("g", "xr = tail_call f xless xmore", last="-1.0")
    assert not recurses(transformed(tie, text, (4.0, 0.0), (5.0, 0.0)))


def test_a_cycle_whose_inner_function_is_called_twice_becomes_one_loop_with_a_state():
    twice = """iodd = > xmore 6.0
               xr = if iodd
                 xa = tail_call g xless xsum
                 yield xa
               else
                 xb = tail_call g xless xmore
                 yield xb"""
    text = counting("f", twice) + counting("g", "xr = tail_call f xless xmore", last="-1.0")
    after = transformed(tie, text, (4.0, 0.0), (5.0, 0.0))
    assert not recurses(after) and census(after)[ir.While] == 1


def test_a_call_whose_result_is_worked_on_stays_a_call():
    assert_unchanged(tie, counting("f", "xinner = call f xless xmore\n xr = * xinner 2.0"), (3.0, 0.0))
