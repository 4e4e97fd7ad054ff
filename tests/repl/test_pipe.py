"""The REPL on a pipe."""

import json
import os
import signal
import subprocess
import sys

import pytest


@pytest.mark.parametrize("words", [[], ["repl"], ["--engine", "native"]])
def test_piped_input_prints_results_and_nothing_else(cli, words):
    text = '\ufeff(define (f x)\r\n  ; )\r\n  (* x x))\r\n(f 3) "a\r\nb"\n===> 0\n\n(f (read-real))\n4\n(print "x") 5'
    result = cli(*words, stdin=text)
    assert (result.returncode, result.stdout, result.stderr) == (0, '9\n"a\\nb"\n16\nx\n5\n', "")


def test_a_pipe_goes_on_after_each_error_and_ends_with_1(cli):
    lines = b'(define x 2)\n(list #q\n  x)\n(car\n x)\n"\xe9"\n,load (\n)\nx\n(+ 1'
    result = cli("repl", "--timings", stdin=lines)
    *messages, timings = [line for line in result.stderr.splitlines() if not line.startswith(" ")]
    assert (result.returncode, result.stdout) == (1, "2\n")
    assert [int(message.split(":")[1]) for message in messages] == [2, 4, 6, 7, 8, 10]
    assert json.loads(timings)["evaluated"] == 2


def test_quit_and_closed_input_end_the_session(cli):
    assert cli(stdin="1\n,quit\n2\n").stdout == "1\n"
    assert cli(preexec_fn=lambda: os.close(0)).returncode == 0


def test_output_closed_early_ends_the_session_quietly(cli):
    with cli.start("repl") as process:
        process.stdout.close()
        process.stdin.write(b"1\n2\n")
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_ctrl_c_abandons_one_entry_of_a_pipe(cli):
    with cli.start("repl", "--engine", "eval", bufsize=0) as process:
        process.stdin.write(b"(define x 2)\n(begin (write 1) (read-real))\n")
        assert process.stdout.readline() == b"1\n"
        process.send_signal(signal.SIGINT)
        assert process.stderr.readline() == b"interrupted\n"
        assert (process.communicate(b"x\n", 60)[0], process.returncode) == (b"2\n", 130)


def test_a_small_program_loads_nothing_of_the_repl_or_of_errors():
    script = "import sys, vlad.cli.main as m; m.main(['-e', '(+ 1 2)']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    parts = {part for name in loaded for part in name.split(".")}
    assert "3" in loaded and not parts & {"prompt_toolkit", "repl", "manual", "advice", "shape_diff", "nan_checks"}
