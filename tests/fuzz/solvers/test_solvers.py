"""A few trials of each problem, and the judge's own tests."""

import mpmath
import pytest

from tests.support.profiles import only_long, only_long_if

from .catalogue import problems
from .problem import Draw, Problem
from .trials import BLOCK, Outcome, program, trial_of, verdict_of


@pytest.mark.parametrize("problem", problems(), ids=lambda problem: f"{problem.solver}/{problem.name}")
@pytest.mark.parametrize(("engine", "seeds"), [("eval", range(1)), only_long("native", range(4 * BLOCK))])
def test_no_answer_is_wrong_and_few_are_refused(problem, engine, seeds):
    only_long_if(problem.is_slow)
    verdicts = {seed: verdict_of(trial_of(problem, seed), engine) for seed in seeds}
    assert {seed: verdict for seed, verdict in verdicts.items() if verdict.outcome is Outcome.WRONG} == {}
    assert sum(verdict.outcome is Outcome.REFUSED for verdict in verdicts.values()) <= len(seeds) // 50


def outcome_of(expression, nest="", exact=lambda a: mpmath.exp(2 * a), **more):
    problem = Problem("none", "growth", expression, lambda random: Draw(0.5, {"k": 2.0}, exact, **more))
    return verdict_of(trial_of(problem, 0, nest), "eval").outcome


@pytest.mark.parametrize("nest", ["", "F", "R", "T", "TT", "TTT", "RTT", "TFR"])
def test_the_judge_tells_a_right_derivative_from_a_wrong_one(nest):
    assert outcome_of("(exp (* k a))", nest) is Outcome.RIGHT
    assert outcome_of("(* 1.000001 (exp (* k a)))", nest) is Outcome.WRONG


def test_an_offset_hides_no_error():
    assert outcome_of("(+ 1e9 a 0.001)", exact=lambda a: 1e9 + a, offset=1e9) is Outcome.WRONG


def test_only_a_numerical_failure_or_a_nan_is_a_refusal():
    assert outcome_of("(cholesky #(#(-1)))") is outcome_of("(sqrt (- a))") is Outcome.REFUSED
    assert outcome_of("(cholesky #(#(-1)))", well_posed=False) is Outcome.RIGHTLY_REFUSED
    assert outcome_of("(car a)") is outcome_of("a", exact=None) is Outcome.WRONG


def test_the_program_of_a_trial_runs_alone(run):
    problem = Problem("none", "cube", "(* k a a a)", lambda random: Draw(2.0, {"k": 0.5}, None))
    assert run(program(trial_of(problem, 0, "FT"))) == 6
