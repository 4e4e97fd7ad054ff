"""Hot work that is left to the evaluator says so once, with the place and the reason, and gives the same output."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from vlad.compiler.pipeline import Compiler
from vlad.driver.tiering import Settings
from vlad.flow.places import Refusal
from vlad.gradbench.protocol import Tool

PROGRAM = """(define (count n) (let loop ((i 0)) (if (< i n) (loop (+ i 1)) i)))
(define (slope n) (if (< (count n) 0) 0 ((iterate (real 1) derivative sin) 0)))
"""
HOT = "(let loop ((i 0)) (if (< i 1e5) (loop (+ i 1)) i))"


def raising(error):
    def broken(*arguments, **options):
        raise error

    return broken


def test_run_warns_once_of_each_place_and_reason(here):
    result = here("run", here.write("p.vlad", PROGRAM + "(slope 1e5) (slope 2e5) (define x (slope 1e5)) x"))
    assert (result.returncode, result.stdout) == (0, "1\n1\n1\n")
    assert re.fullmatch(r"p\.vlad:2:\d+: warning: .*evaluator.*nested.*\n", result.stderr)


def test_so_do_the_repl_and_vlad_test(cli, here):
    piped = cli("repl", stdin=PROGRAM + "(slope 1e5)\n(slope 1e5)\n")
    tested = here("test", here.write("p.vlad", PROGRAM + "(slope 1e5) ===> 1\n(slope 1e5) ===> 1"))
    assert (piped.returncode, piped.stdout, tested.returncode, tested.stdout) == (
        0,
        "1\n1\n",
        0,
        "2 passed, 0 failed\n",
    )
    assert piped.stderr.count("warning") == tested.stderr.count("warning") == 1


@pytest.mark.parametrize("words", [["-e", "(slope 10)"], ["-e", HOT], ["--engine", "eval", "-e", "(slope 1e5)"]])
def test_cheap_work_compiled_work_and_the_evaluator_on_request_say_nothing(here, words):
    assert here("run", "-e", PROGRAM, *words).stderr == ""


def test_a_hot_define_of_a_backpropagator_warns_and_is_explained_alike(here):
    text = f"(define back (cdr ((vjp (lambda (x) (* x {HOT}))) 1)))"
    assert re.fullmatch(r"<text>:1:1: warning: .*backpropagator.*\n", here("run", "-e", text).stderr)
    explained = here("explain", "-e", text)
    assert "left to the evaluator" in explained.stdout and explained.stderr == ""


def test_work_that_cannot_be_compiled_without_a_failed_assumption_is_evaluated(here, monkeypatch):
    lower = Compiler._lower

    def only_with_assumptions(compiler, expr, most_steps, disabled, is_define):
        if disabled:
            raise Refusal("cannot compile this: a reason")
        return lower(compiler, expr, most_steps, disabled, is_define)

    monkeypatch.setattr(Compiler, "_lower", only_with_assumptions)
    text = f"(+ #(1 2) (make-array (write (read-real)) (write {HOT})))"
    result = here("run", "--timings", "-e", text, stdin="1")
    warning, timings = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (0, "1\n100000\n#(100001 100002)\n")
    assert "a reason" in warning and (json.loads(timings)["compiled"], json.loads(timings)["evaluated"]) == (0, 1)
    assert "a reason" in here("explain", "-e", text).stdout


@pytest.mark.parametrize(
    ("place", "error", "words"),
    [
        ("vlad.compiler.pipeline.Compiler._lower", KeyError("x"), "KeyError.*bug in vlad"),
        ("vlad.compiler.cache.Entry.write", TypeError("x"), "TypeError.*bug in vlad"),
        ("vlad.native.llvm.object_code", RuntimeError("no target"), "no target.*bug in vlad"),
        ("vlad.native.host.executable.Library", OSError("not executable"), "this machine.*not executable"),
        ("vlad.native.llvm.object_code", MemoryError(), "this machine.*memory"),
    ],
)
def test_a_fault_says_whose_it_is_in_every_command(here, monkeypatch, place, error, words):
    monkeypatch.setattr(place, raising(error))
    result = here("run", "-e", HOT, "-e", f"(+ 1 {HOT})")
    assert (result.returncode, result.stdout) == (0, "100000\n100001\n")
    assert re.fullmatch(rf"<text>:1:1: warning: .*{words}.*\n", result.stderr)
    explained = here("explain", "-e", HOT).stdout
    assert re.search(words, explained) and "is compiled" not in explained
    native = here("run", "--engine", "native", "-e", HOT)
    assert native.returncode == 1 and re.match(rf"<text>:1:1: error: .*{words}", native.stderr)


def test_gradbench_warns_too(monkeypatch, capsys):
    monkeypatch.setattr(Compiler, "_lower", raising(KeyError("x")))
    tool = Tool(Settings(engine="auto"))
    message = json.dumps({"id": 0, "kind": "evaluate", "module": "hello", "function": "double", "input": 3})
    assert [json.loads(tool.respond(message))["output"] for _ in range(2)] == [6, 6]
    assert re.fullmatch(r".*hello\.vlad:\d+:\d+: warning: .*bug in vlad.*\n", capsys.readouterr().err)


@pytest.mark.parametrize("usual", [raising(RuntimeError("no home")), lambda _: ROOT.relative_to(ROOT) / "~"])
def test_with_no_home_folder_work_is_compiled_but_not_cached(here, monkeypatch, usual):
    monkeypatch.delenv("VLAD_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_cache_path", usual)
    warning, timings = here("run", "--timings", "-e", HOT, "-e", HOT).stderr.splitlines()
    assert "no home folder" in warning and json.loads(timings)["compiled"] == 2
    assert not list(here.folder.iterdir())


def test_without_llvm_every_way_in_blames_the_machine():
    script = f"""import sys; sys.modules["llvmlite"] = None
import vlad, vlad.cli.main as cli
print(cli.main(["-e", "{HOT}"]), cli.main(["explain", "-e", "{HOT}"]), vlad.evaluate("sqr")(3))"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT, check=True)
    assert re.fullmatch(r"100000\n.*left to the evaluator\n.*this machine.*llvmlite.*\n0 0 9\.0\n", result.stdout)
    assert result.stderr.count("cannot work on this machine") == 2
