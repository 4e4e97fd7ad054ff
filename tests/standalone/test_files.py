"""read-table and write-csv in a built program."""

import os
import resource
import shutil
import signal

import pytest

from tests.support.building import build, execute, vlad

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

TABLE = 'site;=dose\n"Lee; ""Al""";1,5E-05\n-east;NA\n;-0\n'
PROGRAM = """
(define table (read-table "in.csv"))
(define written (write-csv "define.csv" #(#(1 +inf.0) #(-inf.0 1e22))))
(let ((t (read-table "in.csv")))
  (write t)
  (write-csv "table.csv" (record-with table (=dose (* (read-real) (field t '=dose)))))
  (write (+ (make-array (real 1) 1) (make-array (real 2) 1))))
"""
WRITTEN = {
    "define.csv": "1,Inf\n-Inf,1e+22\n",
    "table.csv": '\'=dose,site\n3e-05,"Lee; ""Al"""\nNaN,\'-east\n-0,NA\n',
}


def test_a_built_program_writes_what_run_writes_and_only_when_it_runs(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "in.csv").write_text(TABLE)
    assert "in.csv was read when building" in build("-e", PROGRAM, "-o", "built", folder=folder)
    assert sorted(os.listdir(folder)) == ["built", "in.csv"]
    ran = vlad("run", "--quiet", "-e", PROGRAM, stdin="2", folder=folder)
    assert {name: (folder / name).read_text() for name in WRITTEN} == WRITTEN
    for name in "in.csv", "define.csv", "table.csv":
        (folder / name).unlink()
    assert execute("./built", stdin="2", cwd=folder) == ran
    assert {name: (folder / name).read_text() for name in WRITTEN} == WRITTEN

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30, 30))

    status, _, errors = execute("./built", stdin="4", cwd=folder, preexec_fn=fill_disk)
    assert status == 1 and "cannot write table.csv: File too large" in errors
    assert {name: (folder / name).read_text() for name in os.listdir(folder) if name != "built"} == WRITTEN


@pytest.mark.parametrize(
    "program",
    [
        '(begin (write-csv "new.csv" #(#(1))) (write (read-table "new.csv")))',
        '(write-csv "new.csv" #(#(1))) (define m (read-csv "./new.csv"))',
        '(define m (read-csv "old.csv")) (write-csv "old.csv" (* 2 m))',
    ],
)
def test_a_program_that_reads_a_file_that_it_writes_is_refused(tmp_path, program):
    (tmp_path / "old.csv").write_text("1\n")
    status, _, errors = vlad("build", "-e", program, "-o", "built", folder=tmp_path)
    assert status == 1 and "and also reads it" in errors
    assert not (tmp_path / "built").exists() and not (tmp_path / "new.csv").exists()
