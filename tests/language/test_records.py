"""Records beyond the conformance cases: that each program does what its twin on lists does, and the words of errors."""

import pytest
from numpy.testing import assert_allclose

from tests.support.engines import InProcess
from tests.support.profiles import only_long

INCLUDES = '(include "numerical") (include "linear-map") (include "operational")'


def twins(text):
    """`{a | b}` is a record with the fields k and m, or else a list. It serves as a pattern too."""
    spellings = ("(record (k ", ") (m ", "))"), ("(list ", " ", ")")
    return [text.translate(dict(zip(map(ord, "{|}"), spelling, strict=True))) for spelling in spellings]


SHARED = """
(define (f {k | {a | v}}) {(* k a (array-sum (sin v))) | {(* k v) | (exp a)}})
(define (g p) (let (({u | {w | z}} (f p))) (+ (* u z) (dot w w))))
(define (h {k | m}) {(* k (sin m)) | (/ m k)})
(define (point) {(real 0.5) | {0.25 | #(1 2)}})
(define (chain n x) (if (= n 0) x {(* x x) | (chain (- n 1) (cos x))}))
(define (weigh t) (if (real? t) t (let (({k | m} t)) (+ k (* 0.5 (weigh m))))))
"""
OPERATORS = {
    "gradients": "(list ((gradient g) (point)) ((gradient-F g) (point)))",
    "jacobians": "(list ((jacobian-R f) (point)) ((jacobian-F f) (point)))",
    "jacobians of reals": "(list ((jacobian-F h) {(real 2) | 3}) ((jacobian h) {(real 2) | 3}))",
    "hessian": "(list ((hessian g) (point)) ((hvp g) (point) (point)))",
    "reverse over reverse": "((gradient (lambda (p) (g ((gradient g) p)))) (point))",
    "jvp-many": "((jvp-many f) (point) (list (point) (zero (point))))",
    "jet": "((jet f) (list (point) (point) (point)))",
    "reverse over taylor": "((gradient (lambda (p) (weigh (third ((jet h) (list p p p)))))) {(real 1) | 2})",
    "procedures as fields": """(let (({k | m} ((derivative (lambda (x) {(lambda (y) (* x x y)) | x})) (real 3)))
                                     ({dk | dm} ((gradient (lambda ({k | m}) (k m))) {sin | 1})))
                                 (list (k 2) m dm))""",
    "stop-gradient": "((gradient (lambda (p) (* (g p) (g (stop-gradient p))))) (point))",
    "checkpoints": "((gradient (lambda (p) (weigh (iterate-checkpointed 9 (checkpoint h) p)))) {(real 2) | 3})",
    "custom rules": """(let ((both (lambda (h) (let ((w (compose weigh h)) (p {(real 2) | 3}))
                                                 (list ((gradient w) p) ((gradient-F w) p))))))
                         (list (both (custom-jvp h (jvp h))) (both (custom-vjp h (vjp h)))))""",
    "a custom rule in Taylor mode": "((jet (custom-jvp h (jvp h))) (list {(real 2) | 3} {1 | 2} {0 | 1}))",
    "fixed-point": """((derivative (lambda (c) (fixed-point (lambda ({k | m}) {(cos (* c m)) | (/ k 2)}) {0 | 0})))
                       (real 0.5))""",
    "scan": """((gradient (lambda (v) (array-sum (flatten (scan (lambda (p x) (cons (h p) {x | p})) {2 | 3} (* v v))))))
                (* (real 1) #(1 2 3)))""",
    "a record that nests at run time": """(let ((w (lambda (x) (weigh (chain (real 40) x)))))
                                            (list ((derivative w) 0.5) ((gradient w) 0.5)
                                                  ((gradient weigh) (chain (real 3) 0.5))))""",
    "a long list": """((gradient (lambda (ps) (sum (map weigh (map h ps)))))
                       (map-n (lambda (i) {(+ i 1) | i}) (real 150)))""",
    "a union": "((gradient (lambda (x) (weigh (if (> x 0) {x | (* x x)} x)))) (real 3))",
    "attempt": "((gradient (lambda (p) (weigh (attempt (lambda () (h p)) (lambda () p))))) {(real 2) | 3})",
    "minimize": """(let ((loss (lambda (c) (lambda ({k | v}) (+ (sqr (- k c)) (distance-squared v (* k #(1 2))))))))
                     ((derivative (lambda (c) (minimize (loss c) {0 | #(0 0)}))) (real 3)))""",
    "least-squares": "(least-squares (lambda ({k | m}) {(- (* k m) 6) | (list (- k 2) (- m 3.5))}) {(real 1) | 1})",
    "newton": "((derivative (lambda (c) (newton (lambda ({k | m}) {(- (* k m) c) | (- k m)}) {1 | 2}))) (real 4))",
    "adam": "(adam g (point) 5 0.01)",
    "odeint": """(let ((slope (lambda (t {k | v}) {(array-sum v) | (* k #(-1 -2))})))
                   ((gradient (lambda (y) (array-sum (flatten (odeint slope y 0 0.01))))) {(real 1) | #(0 1)}))""",
    "rk4": "(rk4 (lambda (t p) (h p)) {(real 2) | 3} 0 1 10)",
    "frechet": """(let ((term ((frechet f) (point))))
                    (list (linear-apply term (point)) (linear-apply (linear-adjoint term) (f (point)))))""",
    "frechet of a gradient": "(linear->matrix ((frechet (lambda (p) (plus p ((gradient g) p)))) (point)))",
    "frechet of bundles": "(linear->matrix ((frechet (lambda (p) (tangent (bundle (f p) (f (plus p p)))))) (point)))",
    "divided-difference": "((divided-difference (lambda (x) (h {x | (* x x)}))) (real 1) 1.5)",
    "tower": "((tower (lambda (v) (flatten (h (unflatten {0 | 0} v)))) 2) (* (real 1) #(2 3)))",
}
# These take seconds to evaluate, and all but these to compile.
SLOW = ["minimize", "least-squares", "odeint", "frechet of a gradient", "frechet of bundles", "divided-difference"]
SLOW += ["frechet", "tower"]
COMPILED = ["procedures as fields", "a union"]
RUNS = [only_long(name, "eval") if name in SLOW else (name, "eval") for name in OPERATORS]
RUNS += [(name, "native") if name in COMPILED else only_long(name, "native") for name in OPERATORS]


@pytest.mark.parametrize(("name", "engine"), RUNS)
def test_a_program_on_records_gives_what_its_twin_on_lists_does(name, engine):
    on_records, on_lists = twins(f"{INCLUDES} {SHARED} (flatten {OPERATORS[name]})")
    assert_allclose(InProcess(engine)(on_records), InProcess("eval")(on_lists), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        "((gradient g) {(read-real) | {(read-real) | (make-array (read-real) 1)}})",
        "((hessian (compose weigh h)) {(read-real) | (read-real)})",
        "((gradient (lambda (p) (weigh (iterate (read-real) h p)))) {(read-real) | 1})",
        "(rk4 (lambda (t p) (h p)) {(read-real) | 3} 0 1 (read-real))",
    ],
)
def test_a_program_on_records_compiles_to_the_ir_of_its_twin_on_lists(here, expression):
    texts = twins(f'(include "numerical") {SHARED} (array-sum (flatten {expression}))')
    on_records, on_lists = [here("explain", "--emit", "ir", "-e", text) for text in texts]
    assert on_records.returncode == 0 and "main" in on_records.stdout
    assert on_records.stdout == on_lists.stdout


def test_reading_and_replacing_by_name_leave_no_code(here):
    step = {
        '(lambda (s) (record-with s (x (+ (field s \'x) (field s "v")))))': "(record (x (read-real)) (v (read-real)))",
        "(lambda ((list v x)) (list v (+ x v)))": "(let* ((x (read-real)) (v (read-real))) (list v x))",
    }
    texts = [f"(flatten (iterate (read-real) {f} {start}))" for f, start in step.items()]
    on_records, on_lists = [here("explain", "--emit", "ir", "-e", text).stdout for text in texts]
    assert on_records == on_lists != ""


def test_frechet_follows_field_and_record_with():
    text = """(include "linear-map")
              (define (f r) (let ((s (record-with r (a (* (field r 'b) (field r 'c)))))) (record-with s (c 7))))
              (array->list (linear->matrix ((frechet f) (record (a 1) (b 2) (c 3)))))"""
    assert InProcess("eval")(text) == [[0, 3, 2], [0, 1, 0], [0, 0, 0]]


def test_run_time_may_choose_the_record_and_the_name(run):
    text = """(define (f x) (field (if (> x 0) (record (a x) (b (* x x))) (record (b (* 3 x)) (c 0) (a 5)))
                                   (if (> (abs x) 1) 'b "a")))
              (map (derivative-R f) (list (real 2) (real 0.5) (real -2) (real -0.5)))"""
    assert run(text) == [4, 1, 3, 0]


def test_a_record_may_have_no_fields(run):
    assert run.shown("(list ((gradient (lambda ((record)) 1)) (record)) (flatten (record)))") == "((record) #())"


@pytest.mark.parametrize("engine", ["eval", only_long("native")])
def test_a_record_may_have_hundreds_of_fields(engine):
    wide = " ".join(f"(x{i:03} {i})" for i in range(300))
    text = f"((gradient (lambda (r) (magnitude-squared (flatten r)))) (record-with (record {wide}) (x000 (real 9))))"
    assert InProcess(engine)(f"(let (((record x000 x299) {text})) (list x000 x299))") == [18, 598]


def test_compiled_code_reads_records_that_the_evaluator_made():
    text = """(define rows (map-n (lambda (i) (record (x i) (tag (record)) (at (list 1 (* 2 i))))) 2000))
              (define deep (iterate 2000 (lambda (r) (record (next r) (x 1))) #f))
              (define (depth r) (if r (+ (field r 'x) (depth (field r 'next))) 0))
              (list (sum (map (lambda ((record x (at (list a b)))) (+ x a b)) rows)) (depth deep))"""
    assert InProcess("native")(text) == [2000 + 3 * 1999 * 1000, 2000]


def test_a_name_that_is_no_symbol_prints_as_a_string(run):
    text = '(cons 1 (record ("body mass" (real 1)) ("" 2) ("3" 3) (λ \'x) ("a;b" "s")))'
    assert run.shown(text) == '(1 . (record ("" 2) ("3" 3) ("a;b" "s") ("body mass" 1) (λ x)))'


ERRORS = {
    "(field r 'mas)": "field needs a record with the field mas, but this one has the fields k m",
    "(record-with r (mas 1))": "record-with needs a record with the field mas, but this one has the fields k m",
    "(field r 1)": "field needs a symbol or a string as an argument, but got 1",
    "(record-names '(1))": "record-names needs a record as an argument, but got (1)",
    "(let (((record k c) r)) k)": "this pattern needs a record with the field c, but got (record (k 1) (m (2 3)))",
    "((lambda (x (record (m (record a)))) a) 1 r)": "a record where argument 2, (record (k 1) (m (2 3))), has (2 3)",
    "(car r)": "needs a pair",
    "((lambda (a b) a) r)": "takes 2 arguments, but got 1",
    "(+ r 1)": "+ needs a real",
    "(plus r (record-with r (m '(2))))": "at the field m: a list of 2 items against a list of 1 item",
    "((jvp identity) r (record (k 1)))": "a record with the field m against a record without the field m",
    "(map-reals + r (record (k 1) (n 2)))": "a record with the field m against a record with the field n",
    "((jet identity) (list r (record-with r (k #(1)))))": "at the field k: a real against an array of the shape (1)",
    "(fixed-point (lambda (s) (record-with s (m 0))) r)": "at the field m",
    "((derivative (custom-jvp (lambda (x) r) (lambda (x dx) (cons r (record-with r (m 0)))))) 1)": "at the field m",
    "(scan (lambda (c x) (cons c (if (> x 1) r (record-with r (m x))))) 0 #(1 2))": "at the field m",
    '(include "numerical") (newton-with (record (tolerence 1)) sin 1)': "has no setting (tolerence . 1)",
}


@pytest.mark.parametrize("text", ERRORS)
def test_an_error_names_the_field_in_both_engines(text):
    program = f"(define r (record (m '(2 3)) (k 1))) {text}"
    evaluated, compiled = [InProcess(engine).error(program).message for engine in ("eval", "native")]
    assert ERRORS[text] in evaluated and compiled == evaluated


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('(record (a 1) ("a" 2))', "the field a is named twice"),
        ("(record a 1)", "record is written (record (name value) ...)"),
        ("(record 'a)", "record is written"),
        ("(record ('a 1))", "record is written"),
        ("(record-with)", "record-with is written"),
        ("(lambda ((record (a b c))) a)", "a record pattern is written"),
        ("(lambda ((record a (b a))) a)", "binds a twice"),
    ],
)
def test_a_malformed_form_says_how_it_is_written(text, words):
    assert words in InProcess("eval").error(text).message


def test_a_program_keeps_its_own_record_above_its_define_and_across_includes(here):
    here.write("own.vlad", "(define (record a) (* 2 a)) (define (field x) (+ x 1))")
    text = """(define (early x) (record (sqr x)))
              (include "own")
              (include "numerical")
              (field (early (newton (lambda (x) (- x 3)) 0))) ===> 19"""
    assert here("run", here.write("main.vlad", text)).stdout == "19\n"
    assert here("test", "main.vlad").stdout == "1 passed, 0 failed\n"


def test_a_record_is_expected_as_it_prints_in_any_order(here):
    passing = """(record (a 1) (b (cons 2 (record)))) ===> (record (b (2 . (record))) (a 1.00000000000001))
                 (print (record (a 1) (b 2))) ===> (multiform (record (b 2) ("a" 1)))
                 '(record (a 1)) ===> (record (a 1))"""
    failing = """(record (a 1)) ===> (record (a 2))
                 (record (a 1)) ===> (record (b 1))
                 (record (a 1)) ===> (record (a 1) (a 1))
                 (record (a 1)) ===> (1)
                 '(record (a 1) (b 2)) ===> (record (b 2) (a 1))"""
    assert here("test", here.write("p.vlad", f"{passing}\n{failing}")).stdout.endswith("3 passed, 5 failed\n")
