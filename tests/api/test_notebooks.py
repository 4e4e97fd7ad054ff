"""The `%%vlad` cells of a notebook."""

import re
import sys

import pytest

import vlad
from tests.support.paths import ROOT
from tests.support.python_api import shipped

MANUAL = ROOT / "docs" / "python.md"


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    # A shell puts its own namespace there.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = shells.InteractiveShell.instance(user_ns={"vlad": vlad}, colors="nocolor")
    yield shell
    shells.InteractiveShell.clear_instance()


def test_the_cells_of_a_notebook_are_one_program(notebook, capsys):
    cells = re.findall(r"```ipython\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    assert [notebook.run_cell(cell).result for cell in cells] == [None, None, 2]
    assert capsys.readouterr().out.startswith("2\n")

    model = notebook.user_ns["model"]
    slope = vlad.grad(model.growth)
    assert slope(0) == 2
    notebook.run_cell("%%vlad\n(define rate 3)")
    assert slope(0) == shipped(slope)(0) == model.rate == 3

    failure = notebook.run_cell("%%vlad\n(define (growth t) t)\n(car rate)")
    shown = capsys.readouterr().out
    assert isinstance(failure.error_in_exec, vlad.VladError)
    assert "<cell 3>:2:1: error: car needs a pair" in shown and "Traceback" not in shown
    assert (model.growth(5), slope(0), shipped(slope)(0)) == (5, 3, 3)
