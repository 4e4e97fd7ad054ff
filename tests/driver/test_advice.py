"""Errors that teach: the name that was meant, the bracket left open, a miscount, where two shapes differ."""

import pytest

from tests.support.engines import InProcess
from vlad.syntax.source import failure_of
from vlad.values import messages

evaluate = InProcess("eval")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("(gradeint sin)", "gradient"),
        ("(cra '(1))", "car"),
        ("(SQRT 2)", "sqrt"),
        ("(array_ref #(1) 0)", "array-ref"),
        ("(lamda (x) x)", "lambda"),
        ("(cond (els 1))", "else"),
        ("(pow 2 3)", "expt"),
        ("(list nil)", "'()"),
        ("(define (energy x) x) (enrgy 1)", "energy"),
        ("(define (f theta) (* 2 thetta)) (f 1)", "theta"),
        ("(define (f) (define rate 1) (let loop ((step 0)) (+ step rates))) (f)", "rate"),
        ("(define cat 1) caz", "cat"),
    ],
)
def test_a_near_name_is_suggested(text, meant):
    assert evaluate.error(text).message.endswith(f" is not defined; did you mean {meant}?")


@pytest.mark.parametrize("text", ["qqqq", "(+ (let ((kappa 1)) kappa) kappas)", "%tabulat"])
def test_no_name_is_suggested_that_is_far_or_out_of_scope(text):
    assert evaluate.error(text).message.endswith(" is not defined")


@pytest.mark.parametrize(
    ("text", "advice"),
    [("(sum #(1 2))", "array-sum takes"), ("(reverse #(1 2))", "array->list makes"), ("(exit)", "the REPL at ,quit")],
)
def test_the_way_that_vlad_does_it_is_named(text, advice):
    assert advice in evaluate.error(text).message


def test_a_name_used_too_early_and_a_form_used_as_a_value_say_so():
    assert "not defined yet" in evaluate.error("(area 1) (define (area r) r)").message
    assert "a form" in evaluate.error("(map when '(1))").message


def test_a_suggestion_follows_the_names_in_scope_although_the_code_is_cached(run, cache_folder):
    for name in ("widths", "wedths"):
        error = run.error(f"(define {name} 1) (define (f x) (* x wdths)) (f (real 2))")
        assert error.message == f"wdths is not defined; did you mean {name}?"
    assert len(list(cache_folder.glob("*"))) == (run.engine == "native")


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("(define (f x)\n  (+ x 1)\n\n(f 1)", "it should close on line 2"),
        ("(define (f x)\n  (let ((a (* x 2)\n        (b 3))\n    (+ a b)))\n(f 1)", "at 2:9 should close on line 2"),
        ("(define f (lambda (x)\n  (+ x 1))\n(f 1)", "it should close on line 2"),
        ("(define (f x)\n  (+ x 1)", "is never closed"),
    ],
)
def test_an_unclosed_bracket_is_found_by_the_indentation(text, ending):
    error = evaluate.error(text)
    assert (error.line, error.column) == (1, 1) and error.message.endswith(ending)


def test_an_unclosed_string_points_back_to_one_that_spans_lines():
    assert "line 1" in evaluate.error('(print "a)\n(print "b")').message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(cons 1 2 3)", "cons takes 2 arguments, but got 3"),
        ("(cons '(1 2))", "cons takes 2 arguments, but got 1"),
        ("(eq? 'a 'a 'a)", "eq? takes 2 arguments, but got 3"),
        ("(derivative sin 0)", "derivative takes 1 argument, but got 2; it is written ((derivative f) x)"),
        ("(define (jvp f) f) (declare-arguments jvp 1) (jvp 1 2)", "jvp takes 1 argument, but got 2"),
        ("(define (head l) (car l)) (head)", "head takes 1 argument, but got 0 at <text>:1:27"),
        ("(define (f x y) (* x (sin y))) (f 1 2 3)", "f takes 2 arguments, but got 3 at <text>:1:32"),
    ],
)
def test_a_wrong_count_is_named(run, text, words):
    assert run.error(text).message.endswith(words)


@pytest.mark.parametrize(
    ("text", "kind", "fields"),
    [
        ("(inverse #(#(1 2) #(2 4)))", messages.numerical, {"values": ["the matrix is singular"]}),
        ("(+ 1 (real nowhere))", messages.unbound, {"name": "nowhere"}),
        ('(error "too far:" (real 2))', messages.user_error, {"values": ["too far:", 2.0]}),
        ("(iota (real -1))", messages.bad_argument, {}),
        ("(reverse (real 2))", messages.not_a_list, {}),
        ("(sin (real 1) 2)", messages.wrong_arguments, {"who": "sin", "fewest": 1, "most": 1, "argument": (1, 2)}),
    ],
)
def test_an_error_carries_its_kind_and_fields(run, text, kind, fields):
    failure = failure_of(run.error(text))
    assert failure.kind is kind and fields.items() <= failure.fields.items()


@pytest.mark.parametrize(
    ("failing", "blamed"),
    [
        ("(y 1)", True),
        ("(x 1)", False),
        ("('argument 1)", False),
        ("(array-sum y)", True),
        ("(length y)", True),
        ('(error "bad argument")', False),
        ("(error y)", False),
    ],
)
def test_a_miscounted_call_is_blamed_only_for_an_error_about_arguments(run, failing, blamed):
    message = run.error(f"(define (f x y) {failing}) (+ 1 (f 1 2 3))").message
    assert ("f takes 2 arguments, but got 3" in message) == blamed


AREA = "(define (area w h) (* w h))"


@pytest.mark.parametrize(
    ("text", "call"),
    [
        (f"{AREA} (define (main) (area (real 2) 3 4)) (main)", "(area (real 2) 3 4)"),
        (f"{AREA} (define (both x) (if (> x 0) (- (area x 3 4)) (area 5 6 7))) (both (real 1))", "(area x 3 4)"),
        (f"{AREA} (define (call f) (f 1 2 3)) (call (if (> (real 1) 0) area -))", "(f 1 2 3)"),
        (f"{AREA} (define (call fs) ((car fs) 1 2 3)) (call (list area))", "((car fs) 1 2 3)"),
        (f"{AREA} (define slopes (gradient area)) (define (main) (slopes 1 2 3)) (main)", "(slopes 1 2 3)"),
        (f"{AREA} (define (pass a b) (area a b)) (define (main) (pass 1 2 3)) (main)", "(pass 1 2 3)"),
        (f"{AREA} (define (main run) (area (car run) 2 3)) (main 1 2)", "(area (car run) 2 3)"),
        ("(define ((scaled a b) x) (* a x b)) (define triple (scaled 1 2 3)) (triple 2)", "(scaled 1 2 3)"),
        ("(let loop ((i (real 0)) (s 0)) (if (< i 1) (loop (+ i 1) s 7) (+ 1 s)))", "(loop (+ i 1) s 7)"),
        ("(define (f x y) (let (((list a b) y)) a)) (define (main) (f 1 2 3)) (main)", "(f 1 2 3)"),
    ],
)
def test_the_miscounted_call_is_shown_even_when_it_is_no_longer_pending(run, text, call):
    message = run.error(text).message
    assert f" in {call}, " in message and message.endswith(f"but got 3 at <text>:1:{text.index(call) + 1}")


def test_each_call_is_shown_whose_surplus_may_have_got_there(run):
    message = run.error(f"{AREA} (define (f x) (if (> x 0) (area x 3 4) (area 5 6 7))) (f (real 1))").message
    assert " in (area x 3 4), " in message and "; or in (area 5 6 7), " in message


def test_cons_as_a_value_or_rebound_still_packs():
    assert evaluate("((identity cons) 1 2 3)") == evaluate("(define (cons run) run) (cons 1 2 3)") == (1, 2, 3)


@pytest.mark.parametrize(
    "text",
    [
        "(define (f x y) (car x)) (f (cons 1 2))",
        "(define (f x) x) (let ((f (lambda (a b) (car a)))) (+ 1 (f 1 2)))",
        "((gradient (lambda (p) (+ (car p) #t))) 1 2)",
        "((jvp (lambda (x) (+ x #t))) 1 2)",
        "(define (f x others) (* x (car others) #t)) (+ 1 (f 1 2 3))",
    ],
)
def test_a_count_that_is_right_is_not_blamed(text):
    assert "takes" not in evaluate.error(text).message


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("(bundle '(1 (2 3)) '(1 ((2) 3)))", " at the 1st item of the 2nd item: a real against a list of 1 item"),
        ("(plus '(0 0 (1 2)) '(0 0 (1 2 3)))", " at the 3rd item: a list of 2 items against a list of 3 items"),
        ("(plus (iota 12) (append (iota 11) '(a)))", " at the 12th item: a real against a"),
        ("(plus #(1) #(1 2))", ": an array of the shape (1) against an array of the shape (2)"),
        ("((jvp +) (cons 1 2) (list 1 2))", " at what follows the 1st item: a real against a list of 1 item"),
        ("(define ((k c) x) c) (bundle (k 1) (k #t))", " at the captured c: a real against #t"),
        ("((cdr ((vjp (lambda (x) (list 'a x))) 1)) '(() ()))", " at the 2nd item: a real against ()"),
    ],
)
def test_unlike_shapes_give_the_path_to_the_difference(run, text, difference):
    assert run.error(text).message.endswith("; they differ" + difference)


def test_the_path_is_found_in_huge_values_and_cut_short():
    shared = "(define (tree) (iterate 100 (lambda (t) (cons t t)) 1)) (plus (list (tree) 1) (list (tree) #f))"
    assert evaluate.error(shared).message.endswith("at the 2nd item: a real against #f")
    deep = "(define (nest x) (iterate 5000 (lambda (t) (list t)) x)) (plus (nest 1) (nest #f))"
    assert len(evaluate.error(deep).message) < 600
