"""The order of the passes, and the IR of real programs on its way through them."""

import pytest

from tests.support.ir_text import TARGET, parse
from vlad.compiler import pipeline
from vlad.compiler.pipeline import Compiler, Pass, passes, run_passes
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.ir import nodes as ir
from vlad.ir.checker import NOTHING, Property
from vlad.ir.printer import show_program
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

PASSES = {each.name: each for each in passes(TARGET)}
UPDATING = "function f x\n ra = zeros 1\n rb = update ra 0 1 x\n return rb"


def test_what_each_pass_needs_is_given_by_those_before_it():
    holds = Property.ARRAYS_ARE_VALUES | Property.UNSCHEDULED
    for each in passes(TARGET):
        assert each.needs in holds, each.name
        holds = holds & ~each.spoils | each.gives


@pytest.mark.parametrize(
    ("moved", "after", "culprit", "missing"),
    [
        ("strip_ad_markers", "hotness", "hotness", "NO_AD_MARKERS"),
        ("hotness", "sqrt_compare", "unroll_series", "RANKED"),
        ("simplify", "in_place", "simplify", "ARRAYS_ARE_VALUES"),
        ("in_place", "append_in_place", "append_in_place", "ARRAYS_IN_PLACE"),
        ("merge_functions", "schedule", "merge_functions", "UNSCHEDULED"),
    ],
)
def test_a_pipeline_out_of_order_is_a_bug_that_names_the_pass(moved, after, culprit, missing):
    names = [name for name in PASSES if name != moved]
    names.insert(names.index(after) + 1, moved)
    with pytest.raises(ir.CompilerBug, match=f"the pass {culprit} needs {missing}"):
        run_passes(parse(UPDATING), [PASSES[name] for name in names], check_each=False)


@pytest.mark.parametrize(("check_each", "blamed"), [(True, "idle"), (False, "last")])
def test_a_pass_that_does_not_give_what_it_promises_is_caught(check_each, blamed):
    idle = Pass("idle", lambda function: function, needs=NOTHING, gives=Property.ARRAYS_IN_PLACE)
    last = Pass("last", lambda function: function, needs=NOTHING)
    with pytest.raises(ir.CompilerBug, match=f"after {blamed}, in f: the operation update breaks ARRAYS_IN_PLACE"):
        run_passes(parse(UPDATING), [idle, last], check_each)


@pytest.mark.parametrize(
    "text",
    [
        "(write ((derivative-R (lambda (x) (iterate (read-real) (lambda (y) (* x (sin y))) x))) (read-real)))",
        "((gradient (lambda (a) (array-sum (* a (exp a))))) (array-build (read-real) identity))",
        '(let grow ((n (read-real))) (if (> n 0) (cons n (grow (- n 1))) (if (< n 0) (error "below" n) \'())))',
        "(((checkpoint derivative) (lambda (x) (if (> x 1e-300) (/ x 0) (- x)))) (read-real))",
    ],
    ids=["a tape", "arrays", "a recursion", "odd constants"],
)
def test_the_text_of_a_program_reads_back_the_same_after_each_pass_before_scheduling(text, monkeypatch):
    dumps = []

    def dumping(each):
        def run(function):
            dumps.append(show_program(result := each.run(function)))
            return result

        return each._replace(run=run)

    before_scheduling = list(PASSES.values())[: list(PASSES).index("schedule")]
    monkeypatch.setattr(pipeline, "passes", lambda *_: list(map(dumping, before_scheduling)))
    program = Program(MemoryConsole(), Settings())
    (form,) = program.loader.load(Source("<text>", text))
    Compiler(program.environment).lower(form.value)
    assert len(dumps) == len(before_scheduling)
    for dump in dumps:
        assert show_program(parse(dump)) == dump
