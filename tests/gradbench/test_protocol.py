"""vlad gradbench: every eval against GradBench's own answers, and the corners of the protocol."""

import json
from collections import Counter

import pytest

from tests.support.gradbench import DATA, cases_of
from tests.support.profiles import only_long_if
from vlad.bench.agreement import disagreement
from vlad.driver.tiering import Settings, TieredEngine
from vlad.flow.places import Refusal
from vlad.gradbench.evals import EVALS
from vlad.gradbench.protocol import Runs, Tool

ONCE = {"min_runs": 1, "min_seconds": 0}


def suits_the_evaluator(message):
    """Each search and each Jacobian of ht takes it seconds, and the large case of ba minutes."""
    if (message["module"], message["function"]) == ("ht", "jacobian"):
        return len(message["input"]["us"]) == 3
    if message["module"] in ("particle", "saddle"):
        return (message["function"], message["description"]) == ("rr", "standard")
    return message["description"] != "ADBench ba1"


def evaluation(module, function, given):
    return {"id": 7, "kind": "evaluate", "module": module, "function": function, "input": given}


def changed(name, **fields):
    message = cases_of(name)[0]["message"]
    return message | {"id": 7, "input": message["input"] | fields}


def ask(tool, message):
    return json.loads(tool.respond(message if isinstance(message, str) else json.dumps(message)))


def timings(response, name):
    return [timing["nanoseconds"] for timing in response["timings"] if timing["name"] == name]


@pytest.fixture(scope="module")
def tool():
    return Tool(Settings(engine="eval"))


# The evals


def test_every_function_has_a_case():
    found = {(path.stem, case["message"]["function"]) for path in DATA.glob("*.jsonl") for case in cases_of(path.stem)}
    assert found == {(name, function) for name, each in EVALS.items() for function in each.outputs}


@pytest.mark.parametrize("name", EVALS)
def test_an_eval_gives_gradbenchs_answers_from_a_few_compilations_of_each_function(engine, name):
    only_long_if(engine == "eval" and name in ("particle", "saddle", "ht"))
    tool, compiled = Tool(Settings(engine=engine)), Counter()
    for case in cases_of(name):
        message = case["message"]
        if engine == "eval" and not suits_the_evaluator(message):
            continue
        response = ask(tool, message)
        assert response["success"], response["error"]
        assert disagreement(response["output"], case["output"]) is None, message["description"]
        kind = [message["function"]]
        if name == "ht":
            kind += bool(message["input"]["us"]), message["input"]["data"]["model"]["is_mirrored"]
        compiled[tuple(kind)] += bool(timings(response, "compile"))
        # Only short axes are compiled in, and only for the first few sets of them.
        assert compiled[tuple(kind)] in ((1, 2, 3, 4) if engine == "native" else (0,))


def test_the_indices_of_a_sparse_jacobian_are_exact_integers(tool):
    case = cases_of("ba")[1]
    output = ask(tool, case["message"])["output"]
    assert all(json.dumps(output[key]) == json.dumps(case["output"][key]) for key in ("rows", "cols"))


def test_a_mixture_may_have_one_dimension(tool):
    # With one component, at Q = 1 and mu = 0: ∂mu = Σx, and ∂q = n − Σx² + m − gamma².
    given = {"d": 1, "k": 1, "n": 2, "x": [[1], [2]], "m": 0, "gamma": 2, "alpha": [0], "mu": [[0]], "q": [[0]]}
    output = ask(tool, evaluation("gmm", "jacobian", given | ONCE | {"l": [[]]}))["output"]
    assert disagreement(output, {"alpha": [0], "mu": [[3]], "q": [[-7]], "l": [[]]}) is None


# The protocol


def test_each_message_is_answered_before_the_next_is_sent(cli):
    exchanges = [
        ({"id": 0, "kind": "start", "eval": "hello", "config": None}, {"tool": "vlad"}),
        ({"id": 1, "kind": "define", "module": "hello"}, {"success": True}),
        (evaluation("hello", "double", 3) | {"unknown": []}, {"success": True, "output": 6}),
        ({"id": 8, "kind": "analysis", "of": 7, "valid": True}, {}),
        ({"id": 9, "kind": "from a later version"}, {}),
    ]
    with cli.start("gradbench", "--timings") as process:
        for message, expected in exchanges:
            process.stdin.write(json.dumps(message).encode() + b"\r\n\n")
            process.stdin.flush()
            response = json.loads(process.stdout.readline())
            response.pop("timings", None)
            assert response == {"id": message["id"], **expected}
        rest, errors = process.communicate(timeout=60)
    assert (process.returncode, rest) == (0, b"")
    assert json.loads(errors)["compiled"] == 1


def test_the_tool_goes_on_after_a_bad_line(here):
    lines = b"\xff\x00{\n" + json.dumps(evaluation("hello", "square", 3)).encode()
    result = here("gradbench", "--engine", "eval", stdin=lines)
    bad, good = map(json.loads, result.stdout.splitlines())
    assert (bad["success"], good["output"], result.returncode, result.stderr) == (False, 9, 0, "")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": 1', "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("[1]", "must be an object"),
        ('{"kind": "start"}', "no field id"),
        ('{"id": NaN, "kind": "start"}', "id must be"),
    ],
)
def test_a_line_with_no_id_is_answered_with_none(tool, line, words):
    response = ask(tool, line)
    assert (response["id"], response["success"]) == (None, False)
    assert words in response["error"]


BAD_MESSAGES = {
    "no field kind": {"id": 7},
    'no module "torch"; the modules are hello, llsq': {"id": 7, "kind": "define", "module": "torch"},
    'no module "lib/geometry"': evaluation("lib/geometry", "cross", 1),
    "module must be a string": {"id": 7, "kind": "define", "module": ["lse"]},
    'no function "cube"; its functions are square, double': evaluation("hello", "cube", 1),
    "no field input": {"id": 7, "kind": "evaluate", "module": "hello", "function": "square"},
    "input must be a finite number, but is true": evaluation("hello", "square", True),
    "input must be a finite number, but is 1000": evaluation("hello", "square", 10**400),
    "NaN or an infinity": evaluation("hello", "square", 1e200),
    "input must be an object": evaluation("lse", "primal", [1]),
    "no field min_runs": evaluation("lse", "primal", {"x": [1]}),
    "no field x": evaluation("lse", "primal", ONCE),
    "min_runs must be a whole number": changed("lse", min_runs=-1),
    "min_seconds must be a finite number": changed("lse", min_seconds=float("inf")),
    "x must have the shape [1 or more], but has a list of 0": changed("lse", x=[]),
    "x must have the shape [1 or more], but has 3": changed("lse", x=3),
    'element of x must be a finite number, but is "2"': changed("lse", x=[1.0, "2"]),
    "element of x must be a finite number, but is NaN": changed("lse", x=[float("nan")]),
    "element of x must be a finite number, but is a list": changed("lse", x=[[1.0]]),
    "n must be a whole number from 2": changed("llsq", n=2.5),
    "a list of 1 on axis 1": changed("kmeans", points=[[1, 2], [3]]),
    "centroids must have the shape [1 or more][2]": changed("kmeans", centroids=[[1, 2, 3]]),
    "A must have the shape [9], but has a list of 25": changed("det", ell=3),
    "two rows for each layer": changed("lstm", state=[[1, 2, 3]]),
    "data must be an object": changed("ht", data=None),
    "memory": changed("ba", p=2**53),
}


@pytest.mark.parametrize("words", BAD_MESSAGES)
def test_a_bad_message_fails_with_the_cause(tool, words):
    response = ask(tool, BAD_MESSAGES[words])
    assert (response["id"], response["success"]) == (7, False)
    assert words in response["error"]


def test_an_error_in_the_program_fails_one_message_only(engine):
    tool = Tool(Settings(engine=engine, max_memory=2**20))
    response = ask(tool, changed("lse", x=[0.5] * 200_000))
    assert not response["success"] and "--max-memory" in response["error"]
    assert ask(tool, changed("lse", x=[3]))["output"] == 3


def test_auto_evaluates_what_native_refuses(monkeypatch):
    def refuse(*arguments, **options):
        raise Refusal("cannot be compiled")

    monkeypatch.setattr(TieredEngine, "call", refuse)
    native, auto = (ask(Tool(Settings(engine=name)), evaluation("hello", "double", 3)) for name in ("native", "auto"))
    assert "cannot be compiled" in native["error"] and auto["output"] == 6


def test_a_function_runs_often_enough_and_long_enough_and_no_more(engine):
    tool = Tool(Settings(engine=engine))
    for least, count in (0, 1), (5, 5):
        assert len(timings(ask(tool, changed("lse", min_runs=least)), "evaluate")) == count
    response = ask(tool, changed("lse", x=[3], min_seconds=0.002))
    runs = timings(response, "evaluate")
    assert response["output"] == 3 and {type(each) for each in runs} == {int}
    assert sum(runs[:-1]) < 2_000_000 <= sum(runs)


def test_runs_go_on_until_both_minimums_are_met():
    for runs in Runs(least_runs=3, least_seconds=1), Runs(least_runs=1, least_seconds=2.5):
        assert [runs.again(10**9) for _ in range(3)] == [True, True, False]
