import pytest

from vlad.ir import nodes as ir
from vlad.ir.attributes import Lanes
from vlad.ir.checker import Property, check
from vlad.ir.parser import parse_program

CALLEE = "\n function g x\n return x"


def fault(function, properties=()):
    with pytest.raises(ir.CompilerBug) as raised:
        check(function, "the culprit", *properties)
    return raised.value.message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("xy = sin xy\n return", "sin uses a variable that is not in scope"),
        ("if i\n xy = sin x\n yield\n else\n yield\n return xy", "a block's result uses a variable that is not in"),
        ("loop\n while i\n xy = sin x\n next\n host write xy\n return", "an effect uses a variable that is not in"),
        ("xy = sin i\n return", "sin has the types ('int',)"),
        ("xy = select i r x\n return", "select has the types"),
        ("iy = sin x\n return", "an operation's result has the wrong type"),
        ("ry = box i x\n return", "box has the types"),
        ("xy = unbox x\n return", "unbox has the types"),
        ("iy xy = unbox r\n return", "fields are out of order"),
        ("if x\n yield\n else\n yield\n return", "if has the types"),
        ("xy = if i\n yield x\n else\n yield i\n return", "a block's result has the types"),
        ("xy = loop i\n while i\n next x\n return", "loop has the types"),
        ("xy = loop x\n while x\n next x\n return", "a block's result has the types"),
        ("xy = loop x\n while i\n next\n return", "a block's result has the types"),
        ("ij = parallel 0 below x\n ik = iadd ij 1\n next ik\n return", "parallel has the types"),
        ("ij = parallel 0 below i\n ik = iadd ij 2\n next ik\n return", "does not add one to its index"),
        ("xy = call g i\n return" + CALLEE, "the call of g has the types"),
        ("iy = call g x\n return" + CALLEE, "a call's results have the wrong types"),
    ],
)
def test_a_fault_is_named_with_the_pass_and_the_function(body, words):
    message = fault(parse_program(f"function f x r i\n {body}"))
    assert "after the culprit, in f: " in message and words in message


def test_what_a_header_defines_is_in_scope_in_the_body_and_after_the_loop():
    function = parse_program("function f i\n x = loop 0.0\n xy = sin x\n while i\n next xy\n return xy")
    assert check(function, "parsing") is None


def test_a_variable_may_be_defined_only_once():
    function = parse_program("function f x\n xy = sin x\n return xy")
    function.body.statements *= 2
    assert "a variable is defined twice" in fault(function)


def test_every_function_that_is_called_must_be_finished():
    function = parse_program("function f x\n xy = call g x\n return xy" + CALLEE)
    function.body.statements[0].function.finished = False
    assert "in g: the function has no body" in fault(function)


# Each property, with the attributes and the statement of a function that breaks it alone.
BREACHES = [
    (Property.NO_AD_MARKERS, "hot checkpointed", ""),
    (Property.NO_AD_MARKERS, "hot muted", ""),
    (Property.NO_AD_MARKERS, "hot", "ry = mark_sparse r"),
    (Property.ARRAYS_ARE_VALUES, "hot", "iy = store r 0 1 x"),
    (Property.ARRAYS_ARE_VALUES, "hot", "ry = deep_add_in_place r r 0"),
    (Property.ARRAYS_ARE_VALUES, "hot", "ry = trim r 0"),
    (Property.ARRAYS_IN_PLACE, "hot", "ry = update r 0 1 x"),
    (Property.GUARDED, "hot", "xy = assume_finite x"),
    (Property.RANKED, "", ""),
]


@pytest.mark.parametrize(("broken", "attributes", "statement"), BREACHES)
def test_a_broken_property_is_named_and_only_if_it_is_said_to_hold(broken, attributes, statement):
    function = parse_program(f"function f x r [{attributes}]\n {statement}\n return")
    check(function, "parsing", ~broken)
    assert broken.name in fault(function, [broken])


def test_a_function_with_lanes_is_not_unscheduled():
    function = parse_program("function f [hot]\n return")
    function.attributes = function.attributes._replace(schedule=Lanes(4))
    check(function, "parsing", ~Property.UNSCHEDULED)
    assert "UNSCHEDULED" in fault(function, [Property.UNSCHEDULED])


def test_each_property_is_broken_by_one_of_these_tests():
    assert {broken for broken, _, _ in BREACHES} | {Property.UNSCHEDULED} == set(Property)
