from tests.support.ir_text import parse
from vlad.ir.analysis.activity import EFFECT, active_variables, live, varied, varied_results

CHOOSING = """function f xtest xa xb xshown
                host write xshown
                ipositive = > xtest 0.0
                xy = select ipositive xa 0.0
                xz = sin xb
                return xy xz"""


def test_a_tangent_passes_through_values_but_not_through_a_test():
    function = parse(CHOOSING)
    assert [varied_results(function, 1 << place) for place in range(4)] == [0, 0b01, 0b10, 0]


def test_liveness_also_follows_tests_and_effects():
    function = parse(CHOOSING)
    assert [live(function)[parameter] for parameter in function.parameters] == [0b010, 0b010, 0b100, EFFECT]


def test_a_variable_is_active_only_if_it_is_both_varied_and_useful():
    function = parse(CHOOSING)
    assert active_variables(function, 0b0110, 0b01) == {function.parameters[1], function.body.results[0]}
    assert active_variables(function, 0b0100, 0b01) == set()


def test_a_tangent_may_take_several_iterations_to_reach_a_variable():
    function = parse("""function f x igo
                          xa xb xc xapart = loop x 0.0 0.0 0.0
                            while igo
                            next 0.0 xa xb xapart
                          return xc xapart""")
    assert varied_results(function, 0b1) == 0b01


def test_a_tangent_may_take_several_levels_of_a_recursion_to_reach_the_result():
    function = parse("""function f xa xb xc xapart idone
                          xy = if idone
                            yield xa
                          else
                            xinner = call f xb xc 0.0 xapart idone
                            yield xinner
                          return xy""")
    assert varied(function)[function.body.results[0]] == 0b0111
