"""The fuzzers, on fixed seeds. docs/internals/testing.md says how to run them for longer."""

import math

import pytest

from tests.fuzz import cases
from tests.fuzz.campaign import campaign, read_log, tally
from tests.fuzz.generator import THEMES
from tests.fuzz.mutations import LOADED, LOCATED, mutant, outcome
from tests.fuzz.planted import PLANTED, ROOT, worker_with
from tests.fuzz.shrinker import shrunk
from tests.fuzz.worker import Worker
from tests.support.engines import InProcess

SEEDS = range(400)
PATHS = {
    "careful derivatives", "SIMD lanes", "threads", "vertical_fusion", "in_place", "compaction", "loops",
    "lazy_arrays: a copy", "a product that may call BLAS", "LLVM's optimiser", "--fast-math",
    "auto: a switch, with output",
}  # fmt: skip


def test_the_engines_and_their_oracles_agree_on_random_programs():
    """`python -m tests.fuzz show SEED` shrinks one that fails."""
    with Worker() as worker:
        entries = list(campaign(SEEDS, worker))
    assert [(entry.seed, entry.outcome, entry.detail) for entry in entries if entry.outcome in cases.FAULTS] == []
    assert sum(entry.outcome == cases.COMPARED for entry in entries) >= 0.9 * len(SEEDS)
    assert {label for entry in entries for label in entry.reached} >= PATHS
    assert {feature for entry in entries for feature in entry.features} >= {*THEMES, "whole-numbers", "records"}


def test_a_campaign_goes_on_from_its_log(tmp_path):
    log = tmp_path / "log"
    with Worker() as worker:
        tried = [[entry.seed for entry in campaign(seeds, worker, log=log)] for seeds in (range(1, 3), range(1, 4))]
    assert tried == [[1, 2], [3]]
    assert tally(read_log(log)).split()[:2] == ["3", "seeds,"]


@pytest.mark.parametrize("fault", PLANTED, ids=lambda fault: fault.file)
def test_a_planted_fault_still_has_its_place(fault):
    assert (ROOT / fault.file).read_text(encoding="utf-8").count(fault.right) == 1


def test_finite_differences_catch_a_fault_that_both_engines_share_and_the_program_is_shrunk():
    definitions = """(define (unused x) x)
(define ((f n w count) x y) (let ((r1 (* x (sin y)))) (+ (* r1 r1) (atan (cosh (- r1 y))))))"""
    case = cases.Case(definitions, "forward", (cases.Sample((1, 1, 1), (0.3, 0.5), (1.0, 0.7)),))
    with worker_with(PLANTED[0]) as worker:
        verdict = worker.verdict(case)
        small = shrunk(case, verdict, worker.verdict)
    assert verdict.outcome == cases.WRONG_SLOPE
    assert small.definitions.endswith("(cosh x))")
    assert "unused" not in small.definitions and "atan" not in small.definitions
    assert InProcess("eval")(small.source()) == pytest.approx((math.cosh(0.3), math.sinh(0.3)))


def test_damaged_source_loads_or_gets_an_error_with_its_position():
    assert {outcome(mutant(seed)) for seed in range(2000)} == {LOADED, LOCATED}
