"""What only compiled array code has: lanes, threads, assumptions, fusion and updates in place."""

import numpy as np
import pytest

from tests.support.engines import InProcess, run_text
from vlad.compiler.pipeline import Compiler
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.ir.actions import Action
from vlad.ir.attributes import Lanes
from vlad.ir.nodes import Host, Loop, Op
from vlad.ir.traversal import reachable, walk
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

native = InProcess("native")
random = np.random.default_rng(1)


def lowered(text):
    program = Program(MemoryConsole(), Settings())
    (form,) = program.loader.load(Source("<text>", text))
    return Compiler(program.environment).lower(form.value)


def statements_of(text):
    return [s for function in reachable(lowered(text).function) for s in walk(function.body.statements)]


def caller(text, **options):
    program = Program(MemoryConsole(), Settings(engine="eval", **options))
    (form,) = program.loader.load(Source("<text>", text))
    procedure = program.perform(form)
    return lambda argument: program.engine.call(procedure, argument)


def test_threads_change_no_bit_of_a_gradient():
    text = "(lambda (w x) ((gradient (lambda (w) (array-sum (array-map (lambda (row) (tanh (dot w row))) x)))) w))"
    w, x = random.normal(size=7), random.normal(size=(300_001, 7))
    alone, together = (caller(text, threads=threads)((w, x)) for threads in (1, 2))
    assert alone.tobytes() == together.tobytes()
    np.testing.assert_allclose(alone, x.T @ (1 - np.tanh(x @ w) ** 2), rtol=1e-9)


def test_an_error_on_a_thread_is_that_of_the_first_iteration_to_fail():
    text = """(let ((a (array-build (real 2000000) identity)))
                (sum-n 2000000 (lambda (i) (exp (- (array-ref a (if (< i 700000) i (* i i))))))))"""
    assert "490000000000" in native.error(text, threads=2).message


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(+ (make-array (real 1) 10) (array-build (real 3) identity))", "#(10 11 12)"),
        ("(sum-n (real 0) (lambda (i) (make-array 2 i)))", "0"),
        ("(array-build (real 0) (lambda (i) (make-array 2 i)))", "#()"),
        ("(array-build (real 0) (lambda (i) (array-ref #(1 2) (real 5))))", "#()"),
    ],
)
def test_deoptimising_gives_the_right_value_and_repeats_no_effect(text, value):
    assert native.printed(f"(begin (write (read-real)) (write {text}))", inputs="7") == ["7", value]


def test_large_products_and_their_gradients_inside_and_outside_a_parallel_loop():
    a, b = random.normal(size=(50, 60)), random.normal(size=(60, 45))
    slope = caller("""(gradient (lambda (a b)
                        (+ (array-sum (sqr (matmul a b))) (sum-n 2 (lambda (i) (array-ref (matmul a b) i i))))))""")
    da, db = slope((a, b))
    weights = 2 * a @ b
    weights[[0, 1], [0, 1]] += 1
    np.testing.assert_allclose(da, weights @ b.T, rtol=1e-9)
    np.testing.assert_allclose(db, a.T @ weights, rtol=1e-9)


def test_only_the_nearest_centre_gets_a_slope_and_a_tie_shares_it():
    points, centres = random.normal(size=(70, 3)), random.normal(size=(9, 3))
    centres[8] = centres[0]
    slope = caller("""(lambda (points centres)
        ((gradient (lambda (centres)
           (array-sum (array-map (lambda (p) (array-min (array-map (lambda (c) (distance-squared p c)) centres)))
                                 points))))
         centres))""")((points, centres))
    offsets = centres - points[:, None]
    squares = (offsets**2).sum(axis=2)
    nearest = squares == squares.min(axis=1, keepdims=True)
    shares = nearest / nearest.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(slope, (2 * offsets * shares[..., None]).sum(axis=0), rtol=1e-10, atol=1e-12)


def test_maps_fuse_into_their_reduction():
    text = "(let ((a (array-build (read-real) identity))) (array-sum (* (sigmoid a) (exp (- a)))))"
    statements = statements_of(text)
    assert not [s for s in statements if type(s) is Op and s.name in ("alloc", "zeros", "clone")]


def test_a_loop_of_array_sets_copies_nothing_and_tests_no_index_for_being_whole():
    statements = statements_of("""(let ((a (make-array (read-real) 1)))
        (let fill ((i 1) (a a))
          (if (< i (array-length a)) (fill (+ i 1) (array-set a i (* 2 (array-ref a (- i 1))))) a)))""")
    assert not [s for s in statements if type(s) is Op and s.name in ("clone", "is_whole")]


def test_a_counter_may_pass_below_zero():
    text = """(let ((a (array-build (real 3) identity)))
                (let down ((i (array-length a)) (total 0))
                  (if (> i -4) (down (- i 2) (+ total (if (>= i 0) 10 i))) (list i total (array-sum a)))))"""
    assert native(text) == [-5, 16, 3]


def test_forward_directions_over_an_array_go_in_lanes():
    text = "((jacobian-F (lambda (x) (* (sin x) (array-sum x)))) (array-build (read-real) identity))"
    assert any("x double>" in module.text for module in lowered(text).modules())


def test_a_walk_down_a_uniform_list_with_a_loop_in_each_iteration_is_one_loop():
    def program(length):
        return f"""((derivative-R (lambda (k)
                      (fold (lambda (total (list n x)) (+ total (iterate n (lambda (y) (* k y)) x)))
                            0 '({" ".join(f"({20 + i} {i})" for i in range(length))}))))
                    (real 1))"""

    assert native(program(40)) == sum((20 + i) * i for i in range(40))
    few, many = (sum(isinstance(s, Loop) for s in statements_of(program(length))) for length in (10, 40))
    assert 0 < few == many


def test_fast_math_keeps_the_answer_and_what_a_branch_hides():
    text = "((gradient (lambda (x y) (+ (/ (sqr x) 3) (if (< y 0) (sqrt y) (sqrt (* y 0)))))) (real 2) (real 1))"
    assert run_text(text, "native", fast_math=True) == pytest.approx((4 / 3, 0), rel=1e-14)
    assert show(run_text("(/ (real 1) (real 0))", "native", fast_math=True)) == "+inf.0"


# Each reads every element once. A dense zero for each read would be 4 × 10¹⁰ stores.
CHOSEN_AT_RUN_TIME = {
    "(let ((b (* 3 a))) (sum-n n (lambda (i) (array-ref (if (even? i) a b) i))))": 2,
    "(let ((l (map-n (lambda (k) (* k a)) (real 3))))"
    "  (sum-n n (lambda (i) (array-ref (list-ref l (min i 2)) i))))": 1.999985,
    "(+ (array-sum a) (sum (map (lambda (f) (f 2)) (map-n (lambda (i) (lambda (x) (* x (array-ref a i)))) n))))": 3,
}


@pytest.mark.parametrize(("body", "mean_slope"), CHOSEN_AT_RUN_TIME.items())
def test_a_read_costs_no_more_where_run_time_chooses_the_array(body, mean_slope):
    text = f"(let ((n (real 200000))) (/ (array-sum ((gradient (lambda (a) {body})) (make-array n 1))) n))"
    assert native(text) == mean_slope


def test_the_directions_of_a_forward_gradient_through_a_loop_go_in_lanes():
    text = """((gradient-F (lambda ((list a b c d e)) (iterate (real 30) (lambda (x) (+ (* a x) (* b c) (sin d))) e)))
               (map real '(1 2 3 0 5)))"""
    assert any("x double>" in module.text for module in lowered(text).modules() if module.level)
    assert native(text) == [30 * 5 + 6 * 29 * 30 / 2, 90, 60, 30, 1]


def test_a_forward_read_costs_no_more_where_run_time_chooses_a_constant_array():
    text = """(let* ((n (real 400000)) (b (make-array n 5)))
                ((derivative (lambda (x) (let ((a (make-array n x)))
                                           (sum-n n (lambda (i) (sqr (array-ref (if (even? i) a b) i)))))))
                 3))"""
    assert native(text) == 200_000 * 2 * 3


CALLS = """(define (ones k) (if (= k 0) (make-array (real 20) 0) (+ 1 (ones (- k 1)))))
           (define (raise a k) (if (= k 0) a (array-set (raise a (- k 1)) k 2)))"""


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("(array-sum (exp (array-set (ones (real 1)) i 0)))", lambda i: 19 * np.e + 1),
        ("(array-sum (exp (array-set (ones (real 1)) 0 i)))", lambda i: 19 * np.e + np.exp(i)),
        (
            "(let ((a (ones (real 1))))"
            "  (if (odd? i) (array-ref (raise a (real 3)) 1) (sum-n 20 (lambda (j) (exp (* i (array-ref a j)))))))",
            lambda i: 2 if i % 2 else 20 * np.exp(i),
        ),
    ],
)
def test_no_lane_sees_what_another_did_to_the_array_that_a_call_gave(item, expected):
    found = native(f"{CALLS} (array-build 20 (lambda (i) {item}))")
    np.testing.assert_allclose(found, [expected(i) for i in range(20)], rtol=1e-12)


def test_an_index_too_large_for_an_int_does_not_wrap_round():
    text = "(array-build (real 2) (lambda (i) (array-ref #(1 2) (* i 1073741824 1073741824 16))))"
    assert "1.8446744073709552e+19" in native.error(text).message


def test_threads_change_no_bit_of_a_large_product():
    a, b = random.normal(size=(301, 517)), random.normal(size=(517, 203))
    alone, together = (caller("matmul", threads=threads)((a, b)) for threads in (1, 2))
    assert alone.tobytes() == together.tobytes()
    np.testing.assert_allclose(alone, a @ b, atol=1e-10)


def test_each_lane_updates_its_own_copy_of_an_array_from_outside():
    text = """(let ((a (array-build (real 37) sin)))
                (array-build 37
                  (lambda (i) (array-fold (lambda (total x) (+ total (exp x))) 0 (array-set a i 2)))))"""
    powers = np.exp(np.sin(np.arange(37)))
    assert any("array.widened" in module.text for module in lowered(text).modules())
    np.testing.assert_allclose(native(text), powers.sum() - powers + np.exp(2), rtol=1e-13)


@pytest.mark.parametrize("end", ["(array-length a)", "3", "(array-ref a 0)"])
def test_appending_to_a_new_array_or_its_start(end):
    text = f"""(let ((a (array-build (real 40) (lambda (i) (+ 3 (sqrt i))))))
                 (array-append (array-slice a 0 {end}) (array-build (real 2) identity)))"""
    start = 3 + np.sqrt(np.arange(40))
    np.testing.assert_array_equal(native(text), [*start[: 40 if "length" in end else 3], 0, 1])


def test_the_directions_of_a_hessian_through_a_checkpointed_loop_go_in_lanes():
    """The function is e (1 + a)^30 + (a b + c d) ((1 + a)^30 - 1) / a. Its output keeps the rest out of lanes."""
    text = """(let* ((advance (lambda (a b c d) (lambda (x) (+ x (* a b) (* c d) (* x a)))))
                     (steps (checkpoint (lambda ((list a b c d e)) (iterate (real 30) (advance a b c d) e))))
                     (f (lambda (v) (write-real (steps v)))))
                ((hessian f) (map real '(0 2 3 5 7))))"""
    assert any(f.attributes.schedule and ".again.directions" in f.name for f in reachable(lowered(text).function))
    pairs, triples = 30 * 29 / 2, 30 * 29 * 28 / 6
    aa = 2 * (7 * pairs + 2 * pairs + 15 * triples)
    rows = [[aa, 30, 5 * pairs, 3 * pairs, 30], [30, 0, 0, 0, 0], [5 * pairs, 0, 0, 30, 0], [3 * pairs, 0, 30, 0, 0]]
    assert native(text) == [*rows, [30, 0, 0, 0, 0]]


def test_a_uniform_list_with_arrays_keeps_their_structure():
    """The sum of k |k v|^2 for k up to 4 is 100 |v|^2."""
    text = """(let* ((items (lambda (v) (map-n (lambda (k) (list (* k v) k)) (real 5))))
                     (f (lambda (v) (fold (lambda (total (list u k)) (+ total (* k (dot u u)))) 0 (items v)))))
                (array->list ((gradient f) (array 1 2 3))))"""
    assert not any(type(s) is Host and s.site.action is Action.FAIL for s in statements_of(text))
    assert native(text) == [200, 400, 600]


# It fails for every k, but that shows only once both procedures are in one piece.
HOPELESS = """(define (positive x k) (if (> k 0) (iterate (real 3) (lambda (y) (* y k)) x) (error "not positive")))
              (define (hopeless x k) (if (> k 0) (error "positive") ((checkpoint positive) x k)))"""


def test_directions_through_what_turns_out_never_to_return_give_its_error():
    text = "((gradient-F (lambda ((list a b c d)) (hopeless (* a c d) b))) (map real '(1 -2 3 4)))"
    assert native.error(HOPELESS + text).message == "not positive"


def test_an_array_loop_whose_body_turns_out_never_to_end_fails_unless_it_is_empty():
    text = "((gradient (lambda (x) (+ x (sum-n (read-real) (lambda (i) (hopeless x (- x i))))))) (real -1))"
    assert native(HOPELESS + text, inputs="0") == 1
    assert native.error(HOPELESS + text, inputs="3").message == "not positive"


def test_an_inner_calls_lanes_take_a_fixed_array_an_infinite_slope_and_a_further_derivative():
    """The fold gives b (a² x₀ + a x₁ + x₂) + c (a² + a + 1), to which √d is added at d = 0."""
    slopes = """(lambda (xs)
                  (define (inner (list a b c d)) (+ (array-fold (lambda (y x) (+ (* y a) (* x b) c)) 0 xs) (sqrt d)))
                  ((gradient-F (lambda (v) (write-real ((checkpoint inner) v)))) (map real '(2 3 4 0))))"""
    xs = "(array-build (real 3) identity)"
    assert any(".directions" in function.name for function in reachable(lowered(f"({slopes} {xs})").function))
    text = f"(let (((cons y pullback) ((vjp {slopes}) {xs}))) (list y (array->list (pullback '(0 1 0 0)))))"
    assert native(text) == [[3 + 5 * 4, 2 + 2, 7, np.inf], [4, 2, 1]]


def test_alike_loops_in_lanes_share_their_code():
    text = """(let ((waves (lambda (x n) (sum-n n (lambda (i) (cos (* x i)))))))
                (list (waves (real 0.5) (real 50)) (waves (real 2) (real 99))))"""
    kernels = [f for f in reachable(lowered(text).function) if isinstance(f.attributes.schedule, Lanes)]
    assert len(kernels) == 1
    np.testing.assert_allclose(native(text), [np.cos(0.5 * np.arange(50)).sum(), np.cos(2 * np.arange(99)).sum()])


@pytest.mark.parametrize(
    "nothing",
    [
        "(iterate k (lambda (t) (+ t (dot w #(1 2 3)))) 0)",
        "(sum-n 20 (lambda (i) (if (> k 0) (sin (+ i (dot w v))) 0)))",
        "(sum-n 20 (lambda (i) (if (= (array-length w) 3) (* i (array-ref w 2)) 0)))",
    ],
)
def test_a_length_that_holds_only_in_code_that_never_runs_is_not_that_of_the_gradient(nothing):
    text = f"""(let ((k (real 0)) (v (make-array (real 20) 1)))
                 ((gradient (lambda (w) (+ (array-ref w 30) {nothing}))) (make-array (real 40) 2)))"""
    assert np.array_equal(run_text(text, "native"), np.eye(40)[30])


def test_the_gradient_of_a_sum_of_no_terms_reads_none_of_their_elements(apart):
    text = """(define (slopes n k)
                (define (total w)
                  (let next ((i 0) (t (array-ref w 1)))
                    (if (>= i n) t (next (+ i 1) (+ t (* (array-ref w i) (sqr (array-ref w k))))))))
                (array-slice ((gradient total) (make-array (real 40) 3)) 0 3))
              (slopes (real 0) (real 1e11))
              (slopes (real 2) (real 2))"""
    assert apart(text) == ["#(0 1 0)", "#(9 10 36)"]
