"""Loading a program from Python, and the values that go into its procedures and come out."""

import inspect
import io
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vlad
from tests.support.python_api import MODULES, SOURCE


def compilations(module):
    return len(module._Module__session._compiled)


def test_importing_and_running_a_small_program_load_neither_numpy_nor_llvm():
    script = "import sys, vlad.cli.main as m; m.main(['-e', '(+ 1 2)']); print({'numpy', 'llvmlite'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\nset()\n"


def test_every_public_name_exists():
    assert all(getattr(vlad, name) for name in vlad.__all__)
    assert not hasattr(vlad, "gradient")


def test_evaluate_gives_the_value_of_the_last_form(engine):
    assert vlad.evaluate("(define (f x) (* x x)) ((derivative f) 3)", engine=engine) == 6
    value = vlad.evaluate("""(list 1 (cons* 2 3 4) "s" 'a #t '() (when #f #f))""", engine=engine)
    assert value == [1, (2, 3, 4), "s", vlad.Symbol("a"), True, [], None]


def test_load_finds_includes_beside_the_file_and_in_the_given_folders(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "far.vlad").write_text("(define far 2)")
    (tmp_path / "near.vlad").write_text("(define near 1)")
    (tmp_path / "main.vlad").write_text('(include "near") (include "far") (define both-parts (+ near far))')
    module = vlad.load(tmp_path / "main.vlad", include=[tmp_path / "lib"])
    assert module.both_parts == module["both-parts"] == 3
    assert list(module) == ["near", "far", "both-parts"]
    assert "both_parts" in dir(module)


def test_values_come_back_as_they_went(model):
    given = [1.5, (2.0, 3.0, "four"), [], [True, None, vlad.Symbol("five")]]
    assert model.same(given) == given
    assert_array_equal(model.same(np.arange(6.0).reshape(2, 3)), [[0, 1, 2], [3, 4, 5]])
    assert model.same(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("two", [2, 2.0, np.float32(2), np.float64(2), np.int8(2), np.array(2.0), Fraction(2)])
def test_any_real_number_is_a_real(model, two):
    assert model.wave(1.0) == pytest.approx(math.sin(1))
    assert model.wave(two) == pytest.approx(2 * math.sin(2))
    assert type(model.wave(two)) is float


@pytest.mark.parametrize("size", [6, 600])
def test_any_array_of_numbers_is_an_array(model, size):
    x = np.arange(float(size))
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1)
    spelled_out = x.view(np.dtype(float).newbyteorder().newbyteorder())
    strided = np.repeat(x, 2)[::2]
    for given in x, x.astype(int), x.astype("f4"), x.astype(">f8"), unaligned, spelled_out, strided, x[::-1]:
        assert model.weighted(given, 2) == 2 * (x @ x)
    assert_array_equal(model.same(x.reshape(2, -1).T), x.reshape(2, -1).T)


def test_an_array_that_comes_back_is_the_callers_to_change(model):
    given = np.zeros(500)
    for _ in range(2):
        model.same(given)[:] = 1
        model.table[:] = 0
    assert not given.any()
    assert_array_equal(model.table, [1, 2, 3])


def test_procedures_go_in_and_come_out(model):
    assert model.twice(model.scaler(3), 2) == 18
    assert model.twice(vlad.grad(model.wave), 0) == 0
    assert vlad.grad(model.scaler(5))(1) == 5


def test_a_procedure_keeps_the_array_that_it_was_given(model):
    k = np.ones(500)
    scale = model.scaler(k)
    k[:] = 7
    assert scale(2).sum() == 1000


def test_a_procedure_of_another_program_keeps_its_own_names(model, engine):
    for k in 10, 100:
        other = vlad.loads(f"(define (wave x) (* {k} x)) (define (f x) (wave x))", engine=engine)
        assert model.twice(other.f, 1) == k * k


def test_the_disk_cache_tells_apart_the_programs_of_two_guests():
    for k in 2, 3:
        guest = vlad.loads(f"(define k {k}) (define (f x) (* k x))")
        assert vlad.loads("(define (call f x) (f x))").call(guest.f, 1) == k


def test_a_pullback_can_be_called_from_python():
    value, pullback = vlad.evaluate("(lambda (x) ((vjp sqr) x))")(3)
    assert (value, pullback(1), pullback(2)) == (9, 6, 12)


def test_declared_argument_counts_hold(engine):
    module = vlad.loads(
        """(define (two a b) a) (declare-arguments two 2)
           (define (count x) 1) (declare-arguments count (listed length))""",
        engine=engine,
    )
    assert module.count(1, [2, 3]) == 2
    with pytest.raises(vlad.VladError, match="two takes 2 arguments, but got 3"):
        module.two(1, 2, 3)


def test_effects_happen_once_and_in_order(engine, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeff10\n20 30"))
    f = vlad.evaluate("(lambda (x) (write x) (* x (read-real)))", engine=engine)
    assert [f(1), f(2), f(3)] == [10, 40, 90]
    assert capsys.readouterr().out == "1\n2\n3\n"


def test_what_the_compiler_refuses_is_evaluated():
    assert MODULES["auto"].nth_derivative(3, 0) == 8
    with pytest.raises(vlad.VladError, match="cannot compile"):
        MODULES["native"].nth_derivative(3, 0)


def test_one_compilation_serves_every_value_and_every_long_axis(compiled):
    def calls(n):
        assert compiled.weighted(np.ones(n), n) == n * n
        assert compiled.sum_of_squares([2] * (n + 20)) == 4 * (n + 20)
        assert compiled.same([(1, "a")] * (n + 20)) == [(1, "a")] * (n + 20)
        assert compiled.scaler(n)(2) == 2 * n
        assert vlad.grad(compiled.cubic)(n, 1) == 2 * n

    calls(17)
    before = compilations(compiled)
    for n in 18, 30, 3000:
        calls(n)
    assert compilations(compiled) == before


def test_short_axes_of_many_lengths_end_in_a_few_compilations_and_each_call_keeps_its_bits():
    module = vlad.loads("(define (f m) (array-sum (* m (array-sum-along 0 (sin m)))))", engine="native")
    random = np.random.default_rng(0)
    shapes = [(2, 3), (40, 3), (5, 3), (4, 3), (3, 3), (40, 2), (1, 1), (40, 40), (3, 0), (16, 17)]
    matrices = [random.normal(size=shape) for shape in shapes]
    first = [(module.f(m), module.f(m)) for m in matrices]
    assert compilations(module) <= 4
    for m, answers in reversed(list(zip(matrices, first, strict=True))):
        assert answers == (module.f(m), module.f(m))
        assert answers[0] == pytest.approx(np.sum(m * np.sin(m).sum(axis=0)), rel=1e-12)


def test_short_lists_of_many_lengths_end_in_one_compilation():
    module = vlad.loads(SOURCE, engine="native")
    assert [module.sum_of_squares([1] * n) for n in range(1, 30)] == list(range(1, 30))
    assert compilations(module) <= 5


def test_long_lists_may_hold_anything(model):
    ragged = [[float(j) for j in range(i % 20)] for i in range(40)]
    assert model.same(ragged) == ragged
    mixed = model.same([np.eye(2), np.arange(200.0), True, ("a", 1)] * 5)
    assert_array_equal(mixed[4], np.eye(2))
    assert (mixed[5].sum(), mixed[6], mixed[7]) == (19900, True, ("a", 1))
    assert vlad.grad(model.sum_of_squares)(list(range(50))) == list(range(0, 100, 2))


def test_a_procedure_has_a_name_and_a_signature(compiled):
    assert vlad.grad(compiled.sum_of_squares).__name__ == "grad(sum-of-squares)"
    assert inspect.signature(compiled.wave)
