"""The disk cache saves compiling again, and whatever happens to it, the output is the same."""

import json
import os
import resource
import signal

import pytest

from vlad.consoles import MemoryConsole
from vlad.engines import Settings
from vlad.evaluator.printer import show
from vlad.native import cache
from vlad.program import Program
from vlad.syntax.source import Source

# The sum of 2i for i below 10.
TEXT = "(sum ((gradient magnitude-squared) (iota (real 10))))"


def compiled(text=TEXT, inputs="", **options):
    """The last value as it prints, and the number of hits."""
    program = Program(MemoryConsole(inputs.split()), Settings(engine="native", **options))
    values = [program.perform(form) for form in program.loader.load(Source("<text>", text))]
    return show(values[-1]), program.engine.timings.cache_hits


def command(cli, *words, **options):
    result = cli("run", "--engine", "native", "--timings", *words, **options)
    *warnings, timings = result.stderr.splitlines()
    assert result.returncode == 0 and len(warnings) <= 1
    return result.stdout, json.loads(timings)["cache_hits"]


def test_a_second_process_finds_what_the_first_compiled(cli):
    assert [command(cli, "-e", TEXT) for _ in range(2)] == [("90\n", 0), ("90\n", 1)]


def test_no_cache_neither_writes_nor_reads(here, cache_folder):
    assert compiled(cache=False) == ("90", 0)
    assert not cache_folder.exists()
    command(here, "-e", TEXT)
    assert command(here, "--no-cache", "-e", TEXT) == ("90\n", 0)


def test_one_compilation_serves_trees_of_every_size():
    text = """(define (tree n) (if (= n 0) 'x (cons (tree (- n 1)) (tree (- n 1)))))
              (define (value t x) (if (pair? t) (+ (value (car t) x) (value (cdr t) x)) (* x x)))
              (let ((t (tree (read-real)))) ((gradient (lambda (x) (value t x))) 0.5))"""
    assert [compiled(text, depth) for depth in ("2", "13")] == [("4", 0), ("8192", 1)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:10],
        lambda content: content[:-1],
        lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
        lambda content: bytes(len(content)),
    ],
    ids=["empty", "a stump", "one byte short", "one bit wrong", "zeros"],
)
def test_a_damaged_entry_is_rebuilt(cache_folder, damage):
    compiled()
    (entry,) = cache_folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiled(), compiled()] == [("90", 0), ("90", 1)]


def test_the_entry_of_another_program_is_not_taken_for_this_one(cache_folder):
    compiled()
    (entry,) = cache_folder.iterdir()
    compiled("(sqr (real 3))")
    (other,) = set(cache_folder.iterdir()) - {entry}
    other.replace(entry)
    assert compiled() == ("90", 0)


@pytest.mark.parametrize(("name", "other"), [("vlad.native.llvm.target", lambda: "another CPU"), ("sys.version", "3")])
def test_an_entry_from_another_cpu_or_version_is_not_used(monkeypatch, name, other):
    compiled()
    with monkeypatch.context() as patch:
        patch.setattr(name, other)
        patch.setattr(cache, "_stamp", cache._stamp.__wrapped__)
        assert compiled() == ("90", 0)
    assert compiled() == ("90", 1)


def test_a_file_in_the_place_of_the_folder_is_left_alone(here, cache_folder):
    cache_folder.write_text("mine")
    assert command(here, "-e", TEXT) == ("90\n", 0)
    assert cache_folder.read_text() == "mine"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_is_done_without(cli, cache_folder):
    cache_folder.mkdir(mode=0o500)
    assert command(cli, "-e", TEXT) == ("90\n", 0)


def test_a_full_disk_is_done_without_and_keeps_no_stump(cli, cache_folder, monkeypatch):
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # Python's own caches must not be cut short too.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    assert command(cli, "-e", TEXT, preexec_fn=little_room) == ("90\n", 0)
    assert not list(cache_folder.iterdir())


def test_runs_at_once_are_all_right(cli):
    processes = [cli.start("run", "--engine", "native", "-e", TEXT) for _ in range(2)]
    assert [process.communicate() for process in processes] == [(b"90\n", b"")] * 2
    assert command(cli, "-e", TEXT) == ("90\n", 1)


def test_a_run_that_dies_while_it_writes_does_no_harm(monkeypatch):
    def die(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("pathlib.Path.write_bytes", die)
        patch.setattr("pathlib.Path.unlink", lambda path, missing_ok=False: None)
        compiled()
    assert [compiled(), compiled()] == [("90", 0), ("90", 1)]


def test_an_edited_include_gives_the_new_result(cli):
    cli.write("main.vlad", '(include "model") ((gradient f) (real 3))')
    cli.write("model.vlad", "(define (f x) (* 2 x x))")
    assert command(cli, "main.vlad") == ("12\n", 0)
    cli.write("model.vlad", "(define (f x) (* 5 x x))")
    assert command(cli, "main.vlad") == ("30\n", 0)


def test_a_top_level_value_that_was_read_is_part_of_the_key():
    text = "(define k (read-real)) (/ (real 1) k)"
    assert [compiled(text, k)[0] for k in ("2", "4", "0", "-0.0")] == ["0.5", "0.25", "+inf.0", "-inf.0"]


def test_a_change_deep_in_a_large_table_is_noticed():
    text = """(define table (let ((k (read-real))) (map-n (lambda (i) (list 1 (if (= i 500) k 0))) 1000)))
              (sum (map second table))"""
    assert [compiled(text, k) for k in "778"] == [("7", 0), ("7", 1), ("8", 0)]


def test_shadowing_a_prelude_name_is_noticed():
    assert compiled("(define (sqs x) x) (sqr (real 3))")[0] == "9"
    assert compiled("(define (sqr x) x) (sqr (real 3))")[0] == "3"


def test_a_closure_that_comes_from_the_cache_can_be_called_and_differentiated():
    text = """(define ((scale k) x) (* k x))
              (define f (compose (scale (read-real)) sqr))
              (list (f 3) ((gradient f) 3))"""
    assert [compiled(text, k)[0] for k in "225"] == ["(18 12)", "(18 12)", "(45 30)"]


def test_a_cached_error_names_the_file_that_is_run_now(cli):
    for name in "first.vlad", "second.vlad":
        result = cli("run", "--engine", "native", cli.write(name, "\n(car (real 1))"))
        assert result.stderr.startswith(f"{name}:2:1: error: ")
