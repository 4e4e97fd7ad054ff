"""`vlad run`, which is the default command, as a user meets it."""

import json
import subprocess
import sys

import pytest

import vlad


def test_run_prints_each_value_but_void(cli, engine):
    program = cli.write("p.vlad", '(define x 2) (* x 3) (print "hi") "text" (write-real 1) ===> 5')
    assert cli("run", program, "--engine", engine).stdout == '6\nhi\n"text"\n1\n1\n'
    assert cli("--quiet", program, "--engine", engine).stdout == "hi\n1\n"


def test_a_program_may_come_as_text_or_on_standard_input(cli):
    assert cli("-e", "(+ 1 2)").stdout == cli("-", stdin="(+ 1 2)").stdout == "3\n"


def test_the_version(cli):
    assert cli("--version").stdout == f"vlad {vlad.__version__}\n"


@pytest.mark.parametrize("ending", ["", "(car 1)"])
def test_timings_are_the_last_line_of_standard_error(here, ending):
    result = here("-e", "(define x 1) x (+ x 1)" + ending, "--timings", "--engine", "eval")
    timings = json.loads(result.stderr.splitlines()[-1])
    assert list(timings) == ["compile_s", "run_s", "compiled", "evaluated", "cache_hits"]
    assert (timings["compiled"], timings["evaluated"]) == (0, 3 if ending else 2)


def test_an_error_shows_its_place_its_line_and_the_calls_that_led_there(here, engine):
    here.write("p.vlad", "(define (f x)\n  (+ 1 (sqrt x)))\n(define (g x) (* 2 (f x)))\n(write 7)\n(- (g #t))\n")
    result = here("p.vlad", "--quiet", "--engine", engine)
    headline, *others = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "7\n")
    assert headline.startswith("p.vlad:2:8: error: sqrt")
    assert others == [
        "    (+ 1 (sqrt x)))",
        "         ^",
        "  called from p.vlad:3:20: (f x)",
        "  called from p.vlad:5:4: (g #t)",
    ]


def test_a_long_line_is_clipped_around_the_caret(here):
    _, line, caret = here("-e", "(list " + "1 " * 5000 + "#q " + "2 " * 5000 + ")").stderr.splitlines()
    assert len(line) < 130 and line[caret.index("^") :].startswith("#q")


def test_includes_are_sought_beside_the_file_then_in_each_folder_then_here(here):
    places = ["app", "first", "second", "."]
    for place in places:
        here.write(f"{place}/part.vlad", f'"{place}"')
    here.write("app/main.vlad", '(include "part") (include "part.vlad")')
    for place in places:
        assert here("app/main.vlad", "-I", "first", "-I", "second").stdout == f'"{place}"\n'
        (here.folder / place / "part.vlad").unlink()


def test_a_file_never_finds_itself(here):
    here.write("lib/model.vlad", "(define k 4)")
    assert here(here.write("model.vlad", '(include "model") k'), "-I", "lib").stdout == "4\n"


@pytest.mark.parametrize("module", ["vlad.syntax.reader", "vlad.evaluator.machine", "numpy"])
def test_ctrl_c_during_an_import_ends_with_130(module):
    script = f"""import runpy, signal, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and signal.raise_signal(signal.SIGINT))
runpy.run_module("vlad", run_name="__main__")"""
    result = subprocess.run([sys.executable, "-c", script, "-e", "(sin #(1))"], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


def test_output_is_seen_before_input_is_awaited(cli, engine):
    with cli.start("--engine", engine, "-e", '(begin (print "x?") (sqr (read-real)))') as process:
        assert process.stdout.readline() == b"x?\n"
        assert process.communicate(b"3\n", timeout=60)[0] == b"9\n"


@pytest.mark.parametrize(("word", "meant"), [("tset", "test"), ("help", "--help")])
def test_a_mistyped_command_is_named_unless_it_is_a_file(here, word, meant):
    result = here(word, "model.vlad")
    assert result.returncode == 2 and f"did you mean vlad {meant}?" in result.stderr
    assert here(here.write(word, "(+ 1 2)")).stdout == "3\n"
