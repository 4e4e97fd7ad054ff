"""read-table and write-csv in each engine: what they give, and that each read and write happens once."""

import os
import resource
import signal
import time

import numpy as np
import pytest

import vlad
from tests.support.profiles import only_long
from vlad.values.csv import reading, writing

HOT = "(iterate 1e5 cos (real 1))"
# Compiled code assumes that no axis is stretched, and starts again when one is.
DEOPTIMISES = "(write (+ (make-array (real 1) 1) (make-array (real 2) 1)))"
SHOWN = '(record (dose #(1.5 +nan.0 3)) (site (record (codes #(1 0 1)) (levels ("east" "west")))))'


@pytest.fixture(autouse=True)
def folder(cli, monkeypatch):
    folder = cli.folder
    (folder / "t.csv").write_text("site;dose\nwest;1,5\neast;NA\nwest;3\n")
    (folder / "n.csv").write_text("n\n1\n")
    monkeypatch.chdir(folder)
    return folder


def count_calls(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or original(*given))
    return calls


def test_a_table_is_a_record_of_vectors_and_text_that_can_be_written_back(run, folder):
    assert run.shown('(let ((t (read-table "t.csv"))) (write-csv "u.csv" t) (write t) (read-table "u.csv"))') == SHOWN
    assert (folder / "u.csv").read_text() == "dose,site\n1.5,west\nNaN,east\n3,west\n"


def test_reals_come_back_to_the_bit(engine):
    reals = np.frombuffer(np.random.default_rng(0).bytes(8 * 600))
    matrix = np.append(reals[~np.isnan(reals)][:494], [np.nan, np.inf, -np.inf, -0.0, 5e-324, 1e22]).reshape(-1, 2)
    there_and_back = '(lambda (m) (write-csv "m.csv" m) (read-table "m.csv"))'
    assert vlad.evaluate(there_and_back, engine=engine)(matrix).tobytes() == matrix.tobytes()


def test_a_name_like_a_formula_stays_text(run, folder):
    text = '(begin (write-csv "u.csv" (record (=a1 #(1)) (-b #(-2)))) (flatten (field (read-table "u.csv") "=a1")))'
    assert run(text).tolist() == [1]
    assert (folder / "u.csv").read_text() == "'-b,'=a1\n-2,1\n"


def test_a_derivative_goes_through_a_procedure_that_reads_and_writes(run, folder):
    f = """(lambda (k) (let ((y (* k (field (read-table "n.csv") 'n))))
                         (write-csv "u.csv" (record (y y))) (dot y y)))"""
    assert run(f"(list ((derivative-F {f}) (real 3)) ((derivative-R {f}) (real 4)))") == [6, 8]
    assert (folder / "u.csv").read_text() == "y\n4\n"


@pytest.mark.parametrize(
    ("path", "table", "words"),
    [
        ("t.csv", "#(1 2)", "a record of vectors or a matrix"),
        ("t.csv", "(record (a #(1 2)) (b #(1)))", "the field a has 2 items and the field b has 1"),
        ("t.csv", "(record (a #(1)) (b 2))", "the field b is 2"),
        ("t.csv", '(record (a (record (codes #(1)) (levels (list "x")))))', "each code of the field a"),
        ("no/t.csv", "#(#(1))", "cannot write no/t.csv: No such file"),
        (".", "#(#(1))", "not a plain file"),
    ],
)
def test_a_write_that_fails_says_why_and_changes_nothing(run, folder, path, table, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    error = run.error(f'(write-csv "{path}" {table})')
    assert words in error.message and error.span.source.name == "<text>"
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_write_goes_through_a_link_and_keeps_the_mode(run, folder):
    (folder / "link.csv").symlink_to("n.csv")
    (folder / "n.csv").chmod(0o600)
    run('(write-csv "link.csv" #(#(1 2)))')
    assert (folder / "n.csv").read_text() == "1,2\n" and (folder / "n.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("engine", ["auto", only_long("eval"), only_long("native")])
def test_a_new_start_neither_writes_again_nor_reads_what_was_written_later(engine, folder, monkeypatch, capsys):
    writes = count_calls(monkeypatch, writing, "write_csv")
    text = f"""(let ((n (field (read-table "n.csv") 'n)))
                 (write-csv "n.csv" (record (m (+ n 1)) (n (* n 10))))
                 {DEOPTIMISES}
                 (list (array-sum n) (floor {HOT}) (array->list (flatten (read-table "n.csv")))))"""
    assert vlad.evaluate(text, engine=engine) == [1, 0, [2, 10]]
    assert len(writes) == 1 and capsys.readouterr().out == "#(2 2)\n"


def test_a_loop_reads_a_file_once_and_cannot_change_what_it_read(run, folder, monkeypatch):
    (folder / "long.csv").write_text("i\n" + "\n".join(map(str, range(1000))))
    reads = count_calls(monkeypatch, reading, "csv_file")
    text = """(let loop ((k (real 0)) (total 0))
                (let ((column (read-csv-column "long.csv" "i")))
                  (if (= k 50)
                      (list total column)
                      (loop (+ k 1) (+ total (array-sum (array-set column k 0)))))))"""
    total, column = run(text)
    assert total == 50 * sum(range(1000)) - sum(range(50)) and column.tolist() == list(range(1000))
    assert len(reads) == 1


def test_a_loop_reads_what_it_has_just_written(run):
    step = """(lambda (total) (let ((n (field (read-table "n.csv") 'n)))
                                (write-csv "n.csv" (record (n (* 2 n))))
                                (+ total (array-sum n))))"""
    assert run(f"(iterate (real 5) {step} 0)") == 31


def test_a_file_that_is_never_reached_need_not_exist(run):
    text = '(if (> (read-real) 0) 1 (read-table "none.csv"))'
    assert run(text, inputs="1") == 1
    assert "cannot read none.csv" in run.error(text, inputs="0").message


def test_neither_the_cache_nor_a_warm_call_serves_an_old_table(engine, folder):
    text = (
        """(lambda (k) (let ((t (read-table "n.csv"))) (cons* (record-names t) (array->list (* k (flatten t))) '())))"""
    )
    warm = vlad.evaluate(text, engine=engine)
    for content, names, reals in ("n\n1\n", "n", [2]), ("n\n3\n", "n", [6]), ("b,a\n1,2\n", "ab", [4, 2]):
        (folder / "n.csv").write_text(content)
        os.utime(folder / "n.csv", (0, 0))
        assert warm(2) == vlad.evaluate(text, engine=engine)(2) == [list(map(vlad.Symbol, names)), reals]


def test_a_checkpoint_does_not_read_a_file_that_has_since_been_written(engine):
    text = """((gradient (lambda (x) (let ((y ((checkpoint (lambda (x) (* x x (array-sum (read-csv "n.csv"))))) x)))
                                      (write-csv "n.csv" #(#(5)))
                                      y)))
               (real 3))"""
    try:
        assert vlad.evaluate(text, engine=engine) == 6
    except vlad.VladError as error:
        assert "n.csv has changed" in error.message


LARGE = '(write-csv "n.csv" (outer (linspace 0.1 1 2000) (linspace 0.1 1 2000)))'


@pytest.mark.parametrize("engine", [only_long("eval"), "native"])
def test_ctrl_c_leaves_the_old_file_and_nothing_else(engine, cli):
    with cli.start("run", "--engine", engine, "-e", LARGE) as process:
        while len(os.listdir(cli.folder)) == 2 and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert process.wait() in (130, -signal.SIGINT)
    assert sorted(os.listdir(cli.folder)) == ["n.csv", "t.csv"] and (cli.folder / "n.csv").read_text() == "n\n1\n"


def test_a_disk_that_fills_leaves_the_old_file_and_nothing_else(cli):
    done = cli("run", "-e", LARGE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)))
    assert done.returncode == 1 and "cannot write n.csv: File too large" in done.stderr
    assert sorted(os.listdir(cli.folder)) == ["n.csv", "t.csv"] and (cli.folder / "n.csv").read_text() == "n\n1\n"
