"""The disk cache saves compiling again, and never changes the output. The tests of bad input damage it."""

import json
import shutil

import pytest

from tests.support.paths import ROOT
from vlad.compiler import cache
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.native.llvm import host_target
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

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


def test_the_entry_of_another_program_is_not_taken_for_this_one(cache_folder):
    compiled()
    (entry,) = cache_folder.iterdir()
    compiled("(sqr (real 3))")
    (other,) = set(cache_folder.iterdir()) - {entry}
    other.replace(entry)
    assert compiled() == ("90", 0)


def test_the_options_are_part_of_the_key():
    target = host_target()._replace(smallest_collection=0)
    options = {}, {"fast_math": True}, {"target": target}, {"target": target._replace(least_chunk_work=200)}
    assert [compiled(**each) for each in options * 2] == [("90", 0)] * 4 + [("90", 1)] * 4


def test_a_top_level_value_that_was_read_is_part_of_the_key():
    text = "(define k (read-real)) (/ (real 1) k)"
    assert [compiled(text, k)[0] for k in ("2", "4", "0", "-0.0")] == ["0.5", "0.25", "+inf.0", "-inf.0"]


def test_a_change_deep_in_a_large_uniform_list_is_noticed():
    text = """(define items (let ((k (read-real))) (map-n (lambda (i) (list 1 (if (= i 500) k 0))) 1000)))
              (sum (map second items))"""
    assert [compiled(text, k) for k in "778"] == [("7", 0), ("7", 1), ("8", 0)]


def test_the_names_and_the_fields_of_a_record_are_part_of_the_key():
    text = """(define r (let ((k (read-real))) (if (> (read-real) 0) (record (a k)) (record (b k)))))
              (map-reals sqr r)"""
    found = [compiled(text, inputs) for inputs in ("2 1", "2 1", "3 1", "2 0")]
    assert [value for value, _ in found] == ["(record (a 4))"] * 2 + ["(record (a 9))", "(record (b 4))"]
    assert [hits for _, hits in found] == [0, 1, 0, 0]


def test_shadowing_a_prelude_name_is_noticed():
    assert compiled("(define (sqs x) x) (sqr (real 3))")[0] == "9"
    assert compiled("(define (sqr x) x) (sqr (real 3))")[0] == "3"


def test_a_closure_that_comes_from_the_cache_can_be_called_and_differentiated():
    text = """(define ((scale k) x) (* k x))
              (define f (compose (scale (read-real)) sqr))
              (list (f 3) ((gradient f) 3))"""
    assert [compiled(text, k)[0] for k in "225"] == ["(18 12)", "(18 12)", "(45 30)"]


@pytest.mark.parametrize(
    ("text", "inputs", "value"),
    [
        ("(+ #(1 2) (make-array (read-real) 1))", "1", "#(2 3)"),
        ("(* (+ #(1 2) (make-array (read-real) 1))\n (make-array (read-real) 2))", "1 1", "#(4 6)"),
        ("(array-build (read-real) (lambda (i) (array i i)))", "0", "#()"),
    ],
)
def test_code_that_is_compiled_without_a_failed_assumption_is_cached_too(monkeypatch, text, inputs, value):
    assert compiled(text, inputs) == (value, 0)
    monkeypatch.setattr("vlad.compiler.pipeline.Compiler.lower", None)
    assert compiled(text, inputs) == (value, 1)


def test_code_without_one_assumption_is_not_taken_for_code_without_another():
    text = "(cons (+ #(1 2) (make-array (read-real) 1)) (+ #(3 4) (make-array (read-real) 1)))"
    hits = [compiled(text, inputs) for inputs in ("2 2", "1 2", "2 1", "1 2")]
    assert hits == [("(#(2 3) . #(4 5))", hit) for hit in (0, 0, 0, 1)]


def test_a_cached_error_names_the_file_that_is_run_now(cli):
    for name in "first.vlad", "second.vlad":
        result = cli("run", "--engine", "native", cli.write(name, "\n(car (real 1))"))
        assert result.stderr.startswith(f"{name}:2:1: error: ")


def test_an_edit_to_any_source_file_changes_the_stamp(tmp_path, monkeypatch):
    for part in "vlad", "prelude":
        shutil.copytree(ROOT / part, tmp_path / part, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "package_folder", lambda: str(tmp_path / "vlad"))
    monkeypatch.setattr(cache, "prelude_folder", lambda: str(tmp_path / "prelude"))
    sources = [
        path for pattern in ("vlad/**/*.py", "vlad/**/*.ll", "prelude/**/*.vlad") for path in tmp_path.glob(pattern)
    ]
    stamps = {cache._stamp.__wrapped__()}
    for path in sources:
        path.write_bytes(path.read_bytes() + b"\n")
        stamps.add(cache._stamp.__wrapped__())
    assert len(stamps) == len(sources) + 1 > 100
