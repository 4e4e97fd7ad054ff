from tests.support.ir_text import loops, parse, transformed
from vlad.ir.attributes import Heat
from vlad.ir.checker import Property
from vlad.ir.passes.hotness import LARGEST_WHOLE, hotness
from vlad.ir.traversal import reachable


def looping(before=""):
    return f"""function f xstart
                 {before}
                 xfirst = call once xstart
                 x = loop xfirst
                   igo = < x 100.0
                   while igo
                   ibad = < x 0.0
                   if ibad
                     xshown = call complain x
                     host error xshown
                     unreachable
                   else
                     yield
                   xnext = call often x
                   next xnext
                 return x
               function once x
                 return x
               function complain x
                 return x
               function often x
                 xy = * x 2.0
                 return xy"""


def ranked(text):
    after = transformed(hotness, text, (1.0,), (-1.0,), gives=Property.RANKED)
    return {function.name: function for function in reachable(after)}


def test_only_a_loop_and_what_it_calls_on_its_way_to_no_error_are_hot():
    assert {name: (f.attributes.heat, f.attributes.loop_depth) for name, f in ranked(looping()).items()} == {
        "f": (Heat.HOT, 0),
        "often": (Heat.HOT, 1),
        "once": (Heat.ORDINARY, 0),
        "complain": (Heat.ORDINARY, 0),
    }


def test_a_recursion_is_hot():
    assert hotness(parse("function f x\n xy = call f x\n return xy")).attributes.hot


def test_the_loop_of_a_large_function_is_outlined_and_is_hot_alone():
    functions = ranked(looping("\n".join(f"x{k} = sin xstart" for k in range(LARGEST_WHOLE))))
    assert not functions["f"].attributes.hot and not loops(functions["f"])
    assert functions["f.loop"].attributes.hot


def test_the_original_is_not_changed_since_other_programs_may_share_its_functions():
    before = parse(looping())
    assert set(reachable(hotness(before))).isdisjoint(reachable(before))
    assert {function.attributes.heat for function in reachable(before)} == {Heat.UNRANKED}
