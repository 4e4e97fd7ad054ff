"""Modules, procedures and errors pickle, so Dask can send them to other processes."""

import pickle
import runpy
from pathlib import Path

import pytest

import vlad
from tests.support.paths import ROOT
from tests.support.python_api import shipped

# A dict of pickles that vlad 0.1.0 made, from (define ((scale k) x) (* k x)) (define (f x) (* x x)): the module, f, a
# closure, each operator applied to f, and the error of calling f with a string.
RELEASED = pickle.loads((ROOT / "tests" / "data" / "pickled-by-0.1.0.pickle").read_bytes())


def test_a_pickle_needs_no_files_and_repeats_no_effect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "data.csv": "y\n1\n2\n",
        "square.vlad": "(define (square x) (* x x))",
        "model.vlad": """(include "square") (print "loading")
            (define ((loss-on y) x) (array-sum (square (- x y))))
            (begin (define loss (loss-on (write (read-csv-column "data.csv" "y")))) (define kind 'fit))""",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    module = vlad.load("model.vlad", engine="eval")
    content = pickle.dumps((module, vlad.grad(module.loss)))
    for name in files:
        Path(name).unlink()
    capsys.readouterr()

    twin, slope = pickle.loads(content)
    assert (twin.loss(0), slope(0), twin.kind) == (5, -6, vlad.Symbol("fit"))
    assert b"(define (square x)" in content
    assert capsys.readouterr().out == ""


def test_a_process_unpickles_one_callable_only_once():
    f = vlad.hessian(vlad.loads("(define (f x) (* x x x))").f)
    assert f(2) == shipped(f)(2) == shipped(shipped(f))(2) == 12
    assert shipped(f) is shipped(f)


def test_a_closure_pickles_with_the_records_that_it_captures():
    text = """(define ((force (record k (at (record rest)))) x) (* k (- x rest)))
              (define spring (record (k (sqr 2)) (at (record (rest 1)))))
              (define (stiffened k) (let ((r (record-with spring (k k)))) (lambda (x) ((force r) x))))"""
    assert shipped(vlad.loads(text, engine="eval").stiffened(3))(5) == 12
    assert shipped(vlad.loads("(define (f x) (record x)) (define (record x) (* 2 x))", engine="eval").f)(4) == 8


def test_a_closure_pickles_with_what_it_captures():
    module = vlad.loads("(define k 10) (define ((weigh l) x) (* k x (sum l)))", engine="eval")
    assert shipped(module.weigh([1.0] * 3000))(2) == 60_000
    assert shipped(vlad.evaluate("(derivative sin)", engine="eval"))(0) == 1


def test_a_pullback_says_that_it_does_not_pickle():
    with pytest.raises(vlad.VladError, match="backpropagator"):
        pickle.dumps(vlad.evaluate("(cdr ((vjp sin) 0))"))


def test_a_define_whose_value_does_not_pickle_runs_again():
    assert shipped(vlad.loads("(define back (cdr ((vjp sqr) 3)))")).back(1) == 6


def test_an_error_pickles_with_its_place():
    with pytest.raises(vlad.VladError) as caught:
        shipped(vlad.loads("\n(define (f x) (car x))", engine="eval")).f(1)
    assert (shipped(caught.value).line, shipped(caught.value).column) == (2, 15)


@pytest.mark.parametrize("engine", ["eval", "native"])
def test_a_numerical_failure_pickles_as_one(engine):
    inverse = vlad.loads("(define (f x) (inverse (array (array x))))", engine=engine).f
    with pytest.raises(vlad.NumericalError) as caught:
        inverse(0.0)
    copy = shipped(caught.value)
    assert type(copy) is vlad.NumericalError and isinstance(copy, vlad.VladError)
    assert str(copy) == "<text>:1:15: error: the matrix is singular"


def test_an_error_pickles_whatever_value_it_is_about():
    with pytest.raises(vlad.VladError) as caught:
        vlad.evaluate("(sin (cdr ((vjp sin) 0)))", engine="eval")
    assert shipped(caught.value).message == caught.value.message


@pytest.mark.parametrize("name", sorted(RELEASED.keys() - {"error"}))
def test_a_pickle_from_the_first_release_is_refused_clearly(name):
    with pytest.raises(vlad.VladError, match=r"another version of vlad; .* pickle it again"):
        pickle.loads(RELEASED[name])


def test_an_error_from_the_first_release_still_loads():
    assert str(pickle.loads(RELEASED["error"])) == '<text>:1:46: error: * needs a real as an argument, but got "a"'


def test_a_later_version_is_refused_before_any_class_of_its_own_is_looked_up():
    content = pickle.dumps(vlad.grad(vlad.loads("(define (f x) x)", engine="eval").f))
    version = f"vlad {vlad.__version__} ".encode()
    for ours, theirs in (version, b"vlad 9" + version[6:]), (b"_Grad", b"_Curl"), (b"Settings", b"Whatever"):
        assert ours in content
        content = content.replace(ours, theirs)
    with pytest.raises(vlad.VladError, match="another version of vlad"):
        pickle.loads(content)


def test_the_multistart_fit_runs_on_two_dask_workers():
    distributed = pytest.importorskip("dask.distributed")
    sweep = runpy.run_path(str(ROOT / "examples" / "python" / "multistart.py"))["sweep"]
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, distributed.Client(cluster) as client:
        assert sweep(client, starts=16, batches=4) == pytest.approx([2, 0.3, 17, 0.5], abs=0.02)
