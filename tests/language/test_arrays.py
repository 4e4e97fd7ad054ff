"""Arrays: values against NumPy, derivatives against Cauchy's formula, and the words of each error."""

import math
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from tests.support.engines import run_text
from tests.support.paths import ROOT
from tests.support.profiles import only_long_if
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.evaluator.arrays import elementwise
from vlad.evaluator.machine import Machine, OutOfFuel
from vlad.evaluator.run import Run
from vlad.primitives.scalar import SCALARS
from vlad.syntax.source import Source
from vlad.values import reflect
from vlad.values.consoles import MemoryConsole
from vlad.values.memory_limit import Allowance
from vlad.values.printer import show
from vlad.values.replay import Replay

ENGINES = ["eval", "native"]

pytestmark = pytest.mark.filterwarnings("error")

random = np.random.default_rng(5)
U, V, M, C = (random.normal(size=shape) for shape in (3, 3, (2, 3), (2, 3, 4)))
S = random.normal(size=(3, 3)) + 4 * np.eye(3)
DATA = " ".join(f"(define {name} {show(array)})" for name, array in zip("uvmcs", (U, V, M, C, S), strict=True))


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def assert_close(actual, expected, tolerance=1e-12):
    assert type(actual) is (np.ndarray if np.ndim(expected) else float)
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def lower_factor(a):
    """Cholesky's algorithm without conjugates, so that it is analytic."""
    factor = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j] - factor[i, :j] @ factor[j, :j]
            factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
    return factor


def replaced(a, index, item):
    copy = a.copy()
    copy[index] = item
    return copy


# Values

VALUES = {
    "(array u v)": np.array([U, V]),
    "(array)": np.zeros(0),
    "(list->array (list (array->list m) m))": np.array([M, M]),
    "(make-array 2 m)": np.array([M, M]),
    "(make-array (real 0) u)": np.zeros((0, 3)),
    "(array-ref c 1 2)": C[1, 2],
    "(array-ref c 1 2 3)": C[1, 2, 3],
    "(array-set c 1 2 #(1 2 3 4))": replaced(C, (1, 2), [1, 2, 3, 4]),
    "(array-map (lambda (a b c) (- (* a b) c)) u v s)": (U * V)[:, None] - S,
    "(array-scan + u s)": U + np.cumsum(S, axis=0),
    "(array-min c)": C.min(),
    "(logsumexp c)": np.logaddexp.reduce(C, axis=None),
    "(logsumexp #())": -np.inf,
    "(array-sum-along 0 u)": U.sum(),
    "(array-sum-along 1 c)": C.sum(axis=1),
    "(array-sum-along 0 (array-slice m 0 0))": np.zeros(3),
    "(array-max-along 0 u)": U.max(),
    "(array-max-along (real 2) c)": C.max(axis=2),
    "(array-column m 2)": M[:, 2],
    "(transpose u)": U,
    "(transpose c)": C.T,
    "(dot m u)": M @ U,
    "(dot u s)": U @ S,
    "(matmul '((1 2) (3 4)) '(5 6))": np.array([17, 39]),
    "(matmul (array-reshape #() '(2 0)) #())": np.zeros(2),
    "(solve s (transpose m))": np.linalg.solve(S, M.T),
    "(inverse s)": np.linalg.inv(S),
    "(cholesky s)": np.linalg.cholesky(S),
    "(det (identity-matrix 0))": 1,
    "(log-det (* -1e200 s))": np.linalg.slogdet(S)[1] + 600 * math.log(10),
    "(identity-matrix 3)": np.eye(3),
    "(diagonal u)": np.diag(U),
    "(diagonal m)": np.diag(M),
    "(outer m u)": np.outer(M, U),
    "(max u v 0)": np.maximum(np.maximum(U, V), 0),
    "(+ (cons* u m 1))": U + M + 1,
    "(fold * 2 (list u m))": 2 * U * M,
    "(sum (list u v))": U + V,
    "(sigmoid #(-1000 -1 0 2 1000))": np.array([0, 1 / (1 + math.e), 0.5, 1 / (1 + math.exp(-2)), 1]),
    "(distance u v)": np.linalg.norm(U - V),
    "(map-reals (lambda (a b) (if (< a 0) b (* a b))) m (* 2 m))": np.where(M < 0, 2 * M, 2 * M * M),
    "(flatten (list 1 'tag m (cons 2 3) u 4))": np.concatenate([[1], M.ravel(), [2, 3], U, [4]]),
}


@pytest.mark.parametrize("text", VALUES)
def test_a_procedure_agrees_with_numpy(run, text):
    assert_close(run(f"{DATA} {text}"), VALUES[text])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("'(#() #(#(1.5 -0.0) #(+inf.0 +nan.0)))", "(#() #(#(1.5 -0.0) #(+inf.0 +nan.0)))"),
        ("(list (make-array 2 -0.0) (make-array 1 #(-0.0)))", "(#(-0.0 -0.0) #(#(-0.0)))"),
        ("(unflatten '(0 tag #(#(0 0)) . 0) #(1 2 3 4))", "(1 tag #(#(2 3)) . 4)"),
        ("(map2 equal? '(#(1 2) #(1 2) #(1) #(1) #(+nan.0)) '(#(1 2) #(1 3) #(#(1)) 1 #(+nan.0)))", "(#t #f #f #f #f)"),
        ("(let ((b (bundle #(1 2) #(3 4)))) (list b (array? b) (forward? b) (forward? #(1))))",
         "(#<bundle #(1 2) #(3 4)> #f #t #f)"),
        ("(list (j* #(1)) (plus (j* #(1)) (bundle #(2) #(3))))", "(#<bundle #(1) #(0)> #<bundle #(3) #(3)>)"),
        ("(let* ((a (real #(1 2))) (f (lambda () a))) (list ((zero f)) ((plus f f))))", "(#(0 0) #(2 4))"),
        ("((gradient (lambda (a) (dot a (stop-gradient a)))) #(1 2))", "#(1 2)"),
    ],
)  # fmt: skip
def test_printed_values(run, text, shown):
    assert run.shown(text) == shown


EDGES = [-math.inf, -1e200, -2.5, -1.0, -0.0, 0.0, 0.5, 1.0, 2.0, 800.0, 1e160, math.inf, math.nan]


@pytest.mark.parametrize("row", SCALARS.values(), ids=SCALARS)
def test_each_row_does_to_an_element_what_it_does_to_a_real(row):
    firsts = [0.0, 1.0, 2.0] if row.name == "%polygamma" else EDGES
    axes = [firsts, EDGES, EDGES][: row.arity]
    operands = np.meshgrid(*axes, indexing="ij", sparse=True)
    actual = elementwise.apply(Run(Replay(MemoryConsole()), None, Allowance(None), None), row.name, *operands).ravel()
    expected = np.array([row.evaluate(*reals) for reals in product(*axes)])
    np.testing.assert_allclose(actual, expected, rtol=1e-14)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


def test_effects_happen_once_when_arithmetic_first_meets_an_array(run):
    text = "(define (twice x) (* 2 x)) (print (twice (write (read-real))) (array-build 2 write) (twice #(1 2)))"
    assert run.printed(text, inputs="7") == ["7", "0", "1", "14 #(0 1) #(2 4)"]


# Derivatives

WEIGHTS = random.normal(size=(3, 3))
DIRECTION = random.normal(size=(3, 3))
RANK_ONE = np.outer([1.0, 2, 3], [2.0, -1, 4])

FUNCTIONS = {
    "(/ (* (array-ref a 0) (array-ref a 1 1)) (+ 9 (array-reshape (array-column a 2) '(3 1))))":
        lambda a: a[0] * a[1, 1] / (9 + a[:, 2:]),
    "(array-set (array-set a 0 (sin (array-ref a 2))) 1 1 (array-ref a 0 0))":
        lambda a: replaced(replaced(a, 0, np.sin(a[2])), (1, 1), a[0, 0]),
    "(array-append (array-slice (transpose a) 1 3) (array (array-sum-along 1 a)))":
        lambda a: np.vstack([a.T[1:], a.sum(axis=1)]),
    "(array-build 3 (lambda (i) (sum-n 2 (lambda (j) (* (array-ref a i j) (array-ref a j))))))":
        lambda a: a[:, :2] @ a[:2],
    "(* (array-max-along 0 a) (make-array 3 (logsumexp a)))": lambda a: np.diag(a) * np.log(np.exp(a).sum()),
    "(matmul a (matmul (transpose a) (array-ref a 0)))": lambda a: a @ a.T @ a[0],
    "(solve a (sqr a))": lambda a: np.linalg.solve(a, a * a),
    "(cholesky a)": lower_factor,
    "(/ (det a) (log-det a) 30)": lambda a: np.linalg.det(a) / np.log(np.linalg.det(a)) / 30,
    f"(det (+ (- a s) {show(RANK_ONE)}))": lambda a: np.linalg.det(a - S + RANK_ONE),
}  # fmt: skip


def derivative_by_cauchy(f, order, radius=0.1, count=32):
    roots = np.exp(2j * np.pi * np.arange(count) / count)
    return (np.mean([f(radius * root) / root**order for root in roots]) * math.factorial(order) / radius**order).real


@pytest.mark.parametrize("text", FUNCTIONS)
def test_every_nest_of_modes_gives_the_true_derivative(run, text):
    only_long_if(run.engine == "native" and any(word in text for word in ("det", "cholesky", "array-build", "matmul")))
    nests = ["F", "R", "FF", "FR", "RF", "RR", "RRR", "FRF"]
    calls = ["".join(f"(derivative-{mode} " for mode in nest) + "f" + ")" * len(nest) for nest in nests]
    found = run(
        f"""{DATA}
        (define (f t) (let ((a (+ s (* t {show(DIRECTION)})))) (array-sum (* {show(WEIGHTS)} (sin {text})))))
        (list {" ".join(f"({call} (real 0))" for call in calls)})"""
    )

    def f(t):
        return np.sum(WEIGHTS * np.sin(FUNCTIONS[text](S + t * DIRECTION)))

    assert found == pytest.approx([derivative_by_cauchy(f, len(nest), 0.03) for nest in nests], rel=1e-7, abs=1e-8)


@pytest.mark.parametrize(
    "text", ["(gradient f)", "(lambda (a) ((hvp f) a a))", "(gradient (compose array-sum (gradient f)))"]
)
@pytest.mark.parametrize(
    "unused", ["(sqrt (matmul (* +inf.0 a) a))", "(log-det (- a a))", "(det (/ a 0))", "(array-max (* +nan.0 a))"]
)
def test_a_value_that_is_never_used_adds_nothing(run, text, unused):
    # Passing it through a procedure that is not known hides that it is dead.
    program = f"(define (f a) ((real (lambda (x y) x)) (array-ref a 0 0) ((real identity) {unused})))"
    expected = replaced(np.zeros((3, 3)), (0, 0), 1 if text == "(gradient f)" else 0)
    assert_close(run(f"{DATA} {program} ({text} s)"), expected)


def test_ties_along_an_axis_are_shared(run):
    slopes = run("((gradient (lambda (a) (dot #(1 10) (array-max-along 1 a)))) #(#(3 3 1) #(0 2 1)))")
    assert_close(slopes, np.array([[0.5, 0.5, 0], [0, 10, 0]]))


def test_the_sensitivity_of_a_read_may_be_shared_without_bound(run):
    text = "((gradient (lambda (a) (array-ref (iterate (real 200) (lambda (a) (plus a a)) a) 1))) #(1 2 3))"
    assert_close(run(text), np.array([0, 2.0**200, 0]))


def test_reads_through_a_deep_chain_of_slices_add_up(run):
    text = """(define (total a) (if (zero? (array-length a)) 0
                                    (+ (sqr (array-ref a 0)) (total (array-slice a 1 (array-length a))))))
              ((gradient total) (array-build (real 3000) identity))"""
    assert_close(run(text), 2.0 * np.arange(3000))


# Errors


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(array-ref u 3)", ["index", "below 3", "got 3"]),
        ("(array-ref m 0 +nan.0)", ["index", "below 3", "+nan.0"]),
        ("(array-ref u 'a)", ["index", "got a"]),
        ("(array-ref u 0 0)", ["index", "axes"]),
        ("(array-ref '(1 2) 0)", ["array-ref", "array", "(1 2)"]),
        ("(array-set m 0 1)", ["shape (3)", "shape ()"]),
        ("(array-set u 0 0 1)", ["index", "axes"]),
        ("(array-slice u 2 1)", ["index", "3", "2 and 1"]),
        ("(array-column m 3)", ["index", "below 3"]),
        ("(array-sum-along 2 m)", ["index", "below 2"]),
        ("(make-array -1 0)", ["-1"]),
        ("(array-build 2.5 sqr)", ["2.5"]),
        ("(array-build 2 list)", ["array-build", "real", "(0)"]),
        ("(sum-n 2 (lambda (i) (array-slice u 0 i)))", ["sum-n", "shapes (0) and (1)"]),
        ("(array u m)", ["shapes (3) and (2 3)"]),
        ("(list->array '((1) (2 3)))", ["shapes (1) and (2)"]),
        ("(array-map + u m)", ["3 and 2"]),
        ("(array-map sin '(1 2))", ["array-map", "array", "(1 2)"]),
        ("(+ m (transpose m))", ["shapes (2 3) and (3 2)"]),
        ("((identity *) u #(1 2))", ["shapes (3) and (2)"]),
        ("(+ u #t)", ["real", "#t"]),
        ("(< u 1)", ["real"]),
        ("(sin (j* u))", ["bundle"]),
        ("(primal u)", ["bundle"]),
        ("(plus u 1)", ["shape"]),
        ("(bundle u m)", ["shape"]),
        ("((cdr ((vjp sin) u)) #(1))", ["shape"]),
        ("((gradient sin) u)", ["real"]),
        ("(array-append u m)", ["shapes (3) and (2 3)"]),
        ("(array-reshape m '(4 2))", ["(2 3) and (4 2)"]),
        ("(array-reshape #(1) (map-n (lambda (i) 1) 65))", ["64 axes"]),
        ("(array-max #())", ["empty"]),
        ("(array-max-along 0 (array-slice m 0 0))", ["empty"]),
        ("(dot u #(1))", ["shapes (3) and (1)"]),
        ("(v+ u #(1))", ["shapes (3) and (1)"]),
        ("(matmul m m)", ["shape", "(2 3) and (2 3)"]),
        ("(det m)", ["square", "(2 3)"]),
        ("(inverse '((1 2) (2 4)))", ["singular"]),
        ("(cholesky '((1 2) (2 1)))", ["positive definite"]),
        ("(cholesky '((+nan.0)))", ["positive definite"]),
        ("(unflatten (list 1 u) u)", ["shape (4)", "shape (3)"]),
        ("(make-array 1e15 0)", ["memory", "--max-memory"]),
        ("(array-build 1e15 sqr)", ["memory", "--max-memory"]),
        ("#(1 x)", ["syntax"]),
        ("(lambda ('#(1)) 1)", ["syntax", "equal?"]),
    ],
)
def test_misuse_is_an_error_on_the_users_line(run, text, words):
    error = run.error(f"{DATA}\n{text}")
    assert all(word in error.message for word in words), error.message
    assert (error.file, error.line) == ("<text>", 2)


# Flags


def test_the_threads_flag_overrides_the_environment(cli, monkeypatch):
    monkeypatch.setenv("VLAD_THREADS", "none")
    assert "VLAD_THREADS" in cli("-e", "1").stderr
    assert cli("-e", "1", "--threads", "2", "--fast-math", "--max-memory", "1.5g").stdout == "1\n"


# The evaluator alone


def test_a_program_without_arrays_never_imports_numpy():
    text = "(list (equal? 1 2) (sum (v+ '(1) '(2))) (sigmoid 1) ((hessian magnitude) '(3 4)) (map-reals - '(1)))"
    script = f"import sys; from vlad.cli.main import main; assert not main(['-e', {text!r}]); print(sys.modules.keys())"
    modules = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert "'numpy'" not in modules and "'llvmlite'" not in modules


def test_a_bundle_of_arrays_is_described_and_built():
    primal, tangent = reflect.describe(run_text("(j* #(1 2))"))
    assert (primal.tolist(), tangent.tolist()) == ([1, 2], [0, 0])
    assert show(reflect.build(reflect.Forward(primal, 3 * primal))) == "#<bundle #(1 2) #(3 6)>"


def test_an_array_that_a_program_gets_is_in_row_major_order():
    text = "(list (transpose m) (make-array 3 1) ((gradient array-sum) m) (cdr ((jvp transpose) m m)) (inverse s))"
    value = run_text(f"{DATA} {text}")
    while isinstance(value, tuple):
        array, value = value
        assert array.flags.c_contiguous and array.dtype == np.float64


def test_work_on_large_arrays_uses_up_fuel():
    program = Program(MemoryConsole(), Settings(engine="eval"))
    machine = Machine(program.environment, MemoryConsole(), 1000)
    small, large = (
        program.loader.load(Source("<text>", f"(iterate 50 sin (make-array {n} 1))"))[0].value for n in (10, 100_000)
    )
    assert len(machine.evaluate(small, fuel=5000)) == 10
    with pytest.raises(OutOfFuel):
        machine.evaluate(large, fuel=5000)
