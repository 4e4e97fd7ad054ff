"""Bad and unusual source, run-time faults and standard input: the exit status, the place, and the words."""

import os
import re

import pytest


def file_runner(command, engine):
    def run(content, *words, **options):
        return command("run", command.write("p.vlad", content), "--engine", engine, *words, **options)

    return run


@pytest.fixture
def run_file(here, engine):
    return file_runner(here, engine)


@pytest.fixture
def run_apart(cli, engine):
    """In a process of its own, for what could overflow the C stack or needs real streams."""
    return file_runner(cli, engine)


def assert_error(result, *words, at=r"\d+:\d+"):
    headline = result.stderr.partition("\n")[0]
    assert result.returncode == 1
    assert re.match(rf"p\.vlad:{at}: error: ", headline), result.stderr
    assert all(word.lower() in headline.lower() for word in words), headline


# Source

CLEAN = '; a comment\n(print "a\nb")\n  (car 1)\n'


@pytest.mark.parametrize(
    "text",
    [CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\ufeff" + CLEAN, CLEAN.replace(" ", "\t"), CLEAN[:-1]],
    ids=["crlf", "cr", "bom", "tabs", "no last newline"],
)
def test_a_file_saved_another_way_runs_like_a_clean_one(run_file, text):
    result = run_file(text)
    assert result.stdout == "a\nb\n"
    assert_error(result, "pair", at="4:3")


@pytest.mark.parametrize("text", ["", "; only\n#| comments |# #;(here)"])
def test_an_empty_program_does_nothing(run_file, here, text):
    result = run_file(text)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert here("test", "p.vlad").stdout == "0 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("text", "column", "word"),
    [
        ("(+ 1 (* 2 3)", 1, "never closed"),
        ('(f "abc)', 4, "never closed"),
        ("1 #| a #| b |#", 3, "never closed"),
        ("1)", 2, ")"),
        ("(1 2]", 5, "]"),
        ("'(1 . 2 3)", 9, "dot"),
        ("(f #q)", 4, "#q"),
        ("(f 1/0)", 4, "1/0"),
        ("(if a b)", 1, "if"),
        ("(let ((x)) x)", 7, "let"),
        ("(lambda (x x) x)", 12, "lambda"),
    ],
)
def test_a_syntax_error_is_located_and_nothing_has_run(run_file, text, column, word):
    result = run_file("(write 1)\n" + text)
    assert_error(result, "syntax", word, at=f"2:{column}")
    assert result.stdout == ""


@pytest.mark.parametrize(
    "content",
    ['"café"'.encode("latin-1"), "1".encode("utf-16"), "(+ 1 2)".encode("utf-16-le"), bytes(range(256))],
    ids=["latin-1", "utf-16", "utf-16 without a bom", "binary"],
)
def test_a_file_that_is_not_utf8(run_file, content):
    assert_error(run_file(content), "UTF-8")


def test_ten_thousand_levels_of_nesting_run(run_apart):
    assert run_apart("(+ 1 " * 10_000 + "0" + ")" * 10_000).stdout == "10000\n"
    assert run_apart("'" + "(" * 10_000 + ")" * 10_000).stdout == "(" * 10_000 + ")" * 10_000 + "\n"


def test_a_million_levels_of_nesting_are_refused(run_apart):
    result = run_apart("(- " * 10**6 + "0" + ")" * 10**6)
    assert_error(result, "nest")
    assert len(result.stderr) < 1000


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("run absent.vlad", "absent.vlad: No such file"),
        ("test absent.vlad", "absent.vlad: No such file"),
        ("run .", ".: Is a directory"),
        ("run", "FILE"),
        ("-e 1 --frobnicate", "--frobnicate"),
        ("-e 1 --engine steam", "--engine"),
        ("-e 1 --max-depth 0", "--max-depth"),
        ("test . --rtol nan", "--rtol"),
    ],
)
def test_a_wrong_command_line(here, words, expected):
    result = here(*words.split())
    assert result.returncode == 2 and expected in result.stderr


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads any file")
def test_an_unreadable_file(here):
    (here.folder / here.write("p.vlad", "1")).chmod(0)
    result = here("p.vlad")
    assert result.returncode == 2 and "p.vlad: Permission denied" in result.stderr


def test_a_missing_include_names_the_folders_searched(run_file, here):
    assert_error(run_file('(include "absent")', "-I", "extra"), "absent", str(here.folder / "extra"), "prelude")


def test_files_that_include_each_other_load_once(run_file, here):
    here.write("other.vlad", '(include "p") 1')
    assert run_file('(include "other") 2').stdout == "1\n2\n"


# Run time


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(+ 1 no-such-name)", ["no-such-name"]),
        ("(car 1)", ["car", "pair", "1"]),
        ("(+ 1 #t)", ["real", "#t"]),
        ("(3 4)", ["procedure", "3"]),
        ("(define (area w h) (* w h)) (area 3)", ["argument", "area"]),
        ("(define (wave h p) (* h (sin p))) (wave 1 2 3)", ["argument", "wave"]),
        ("(sin 1 2)", ["argument", "sin"]),
        ("(cond (#f 1))", ["cond"]),
        ("(primal 1)", ["bundle"]),
        ("(sin (j* 1))", ["bundle"]),
        ("(bundle '(1 2) 3)", ["shape", "(1 2)", "3"]),
        ("(plus '(1 2) 3)", ["shape", "(1 2)", "3"]),
        ("((cdr ((vjp (lambda (x) (list x x))) 1)) 3)", ["shape", "3"]),
        ("((gradient (lambda (x) (list x))) 1)", ["real"]),
    ],
)
def test_a_run_time_error_keeps_what_was_printed(run_file, text, words):
    result = run_file("(print 1)\n" + text)
    assert_error(result, *words, at=r"2:\d+")
    assert result.stdout == "1\n"


def test_there_is_no_mutation(run_file):
    assert_error(run_file("(define x 1) (set! x 2)"), "mutation", at="1:14")


@pytest.mark.parametrize("text", ["(sin (iota 100000))", '(error "big" (iota 100000))'])
def test_a_huge_value_is_cut_short(run_file, text):
    result = run_file(text)
    assert_error(result, "(0 1 2", "...")
    assert len(result.stderr) < 2500


@pytest.mark.parametrize("call", ["(f 1)", "((gradient f) 1)"])
def test_recursion_without_end_shows_its_call_once(run_apart, call):
    result = run_apart("(define (f x) (+ 1 (f x)))\n" + call, "--max-depth", 10_000)
    assert_error(result, "depth", "--max-depth")
    assert len(result.stderr.splitlines()) < 8


# Standard input

READ_THREE = "(list (read-real) (read-real) (read-real))"


@pytest.mark.parametrize(
    "stdin", ["1000 +inf.0 0.5", "\ufeff1E3\r\n\r\n\t+inf.0\t1/2\r\nextra", "#x3e8\n\n+inf.0 .5 9"]
)
def test_input_is_read_as_in_source(run_apart, stdin):
    assert run_apart(READ_THREE, stdin=stdin).stdout == "(1000 +inf.0 0.5)\n"


def test_input_that_ends_or_is_closed(run_apart):
    assert_error(run_apart(READ_THREE, stdin="1 2"), "end of input", at="1:31")
    assert_error(run_apart(READ_THREE, preexec_fn=lambda: os.close(0)), "end of input", at="1:7")


@pytest.mark.parametrize(("stdin", "token"), [("abc", "abc"), ("1,5", "1,5"), ("inf", "inf"), (b"\xff1", "xff1")])
def test_input_that_is_not_a_real(run_file, stdin, token):
    assert_error(run_file(READ_THREE, stdin=stdin), token, "real")
