import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlad.syntax.core import Literal
from vlad.syntax.reader import read
from vlad.syntax.source import Source, VladError
from vlad.syntax.toplevel import expand, expression


def captured(procedure):
    return [variable.name for variable in procedure.captured]


def test_a_lambda_captures_exactly_the_locals_that_are_free_in_it():
    middle = expression("(lambda (a b c) (lambda (d) (lambda (b) (+ c d b a top))))").body
    assert (captured(middle), captured(middle.body)) == (["c", "a"], ["c", "d", "a"])


def test_the_procedures_of_a_body_share_their_captures_and_leave_out_their_own_names():
    letrec = expression("(lambda (a b c) (define (f) (g a)) (define g (lambda (x) (f b))) f)").body
    assert [captured(procedure) for _, procedure in letrec.group] == [["a", "b"], ["a", "b"]]
    assert all(procedure.group is letrec.group for _, procedure in letrec.group)


def test_a_quoted_list_is_one_literal():
    assert isinstance(expression("'(1 (2) a)"), Literal)


def test_a_call_knows_the_named_procedure_around_it():
    assert expression("(let ((outer (lambda () (lambda () (f))))) 1)").value.body.body.owner == "outer"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("(lambda (x) x)", "lambda"),
        ("(define f (λ (x) x)) f", "f"),
        ("(define ((f a) b) a) (f 1)", "f"),
        ("(let ((g (lambda (x) x))) g)", "g"),
        ("(let again ((n 0)) again)", "again"),
    ],
)
def test_procedures_take_their_names(run, text, name):
    assert run.shown(text) == f"#<procedure {name}>"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("(cond (#f 1) (2) (else 3))", "2"),
        ("(cond ((assoc 2 '((2 . 5))) => cdr) (else 0))", "5"),
        ("(map (lambda (k) (case k ((1 2) 'low) ((a #t ()) 'word) (else 'other))) '(2 a #t () 3 (1)))",
         "(low word word word other other)"),
        ("(case (+ 1 2) ((3) => sqr) (else 0))", "9"),
        ("(let* ((x 1) (x (+ x 1))) x)", "2"),
        ("(letrec ((n 5) (down (lambda (k) (if (= k n) k (down (- k 1)))))) (down 9))", "5"),
        ("((lambda (1 'a #t \"s\" '(2 . b) x) x) 1 'a #t \"s\" '(2 . b) 7)", "7"),
        ("(let () (begin (define a 1) (define b 2)) (+ a b))", "3"),
        ("(begin (define a 1) (define b 2)) (+ a b)", "3"),
        ("(+ 1 2) ===> (anything (at all))", "3"),
    ],
)  # fmt: skip
def test_forms(run, text, shown):
    assert run.shown(text) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("(let ((if (lambda (a b c) c))) (if 1 2 3))", "3"),
        ("(let ((else #f)) (cond (else 1) (#t 2)))", "2"),
        ("(define (when a b) b) (when #f 4)", "4"),
        ("(define (f) (list 1 2)) (define (list a b) (+ a b)) (f)", "3"),
        ("(define (cons a b) 0) (let (((cons a b) '(1 . 2))) (list a b (cons a b) ((lambda (p) p) 3 4)))",
         "(1 2 0 (3 . 4))"),
        ("(define (eq? a b) #f) (define (= a b) #f) (list (case 'a ((a) 1)) (case 2 ((2) 3)))", "(1 3)"),
    ],
)  # fmt: skip
def test_any_name_may_be_rebound(run, text, shown):
    assert run.shown(text) == shown


def test_a_procedure_may_use_a_later_value(run):
    assert run("(let () (define (f) (* 2 k)) (define k 4) (define twice (f)) (+ twice (f)))") == 16


def test_a_later_value_is_no_error_until_it_is_reached(run):
    text = "(let () (define (f early?) (if early? a (g))) (define (g) b) (define a 1) (define b (+ 1 (f {}))) (f #f))"
    assert run(text.format("#t")) == 2
    assert "b is used before its define" in run.error(text.format("#f")).message


def test_an_inner_define_hides_an_outer_name_in_the_whole_body(run):
    error = run.error("(let ((k 1)) (define a k) (define k 2) a)")
    assert "k is used before" in error.message and error.column == 24


def test_the_steps_of_a_body_run_in_order(run):
    text = "(let () (define (f) (write b)) (write 1) (define a (write 2)) (write 3) (define b 4) (f))"
    assert run.printed(text) == ["1", "2", "3", "4"]


def test_a_declared_count_is_checked_at_a_call_by_name_only(run):
    declared = "(define (both a b) b) (declare-arguments both 2) "
    assert "argument" in run.error(declared + "(both 1 2 3)").message
    assert run(declared + "((identity both) 1 2 3)") == (2, 3)
    assert run(declared + "(define (both a b) b) (both 1 2 3)") == (2, 3)


def test_a_listed_procedure_sees_each_argument_as_written(run):
    text = "(define (count x) 1) (declare-arguments count (listed length)) (list (count) (count 1 '(2 3)))"
    assert run(text) == [0, 2]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("()", "'()"),
        ("(lambda x x)", "lambda"),
        ("(lambda (a . b) a)", "lambda"),
        ("(lambda ((f a)) a)", "pattern"),
        ("(lambda (x))", "lambda"),
        ("(define x)", "define"),
        ("(define x 1 2)", "define"),
        ("(define (1 x) x)", "define"),
        ("(let () (define x 1))", "end in an expression"),
        ("(let () (define x 1) (define (x) 2) x)", "twice"),
        ("(let ((x 1) ((cons x y) 2)) x)", "twice"),
        ("(letrec (((cons a b) 1)) a)", "letrec"),
        ("(+ 1 (define x 2))", "define"),
        ("(cond (else 1) (#t 2))", "else"),
        ("(case 1 (1 2))", "case"),
        ("(case 'a (('a) 2))", "case"),
        ("(quote)", "quote"),
        ("(begin)", "begin"),
        ("(f . x)", "dot"),
        ('(let () (include "a") 1)', "top level"),
        ("(include a)", "include"),
        ("(declare-arguments f 1.5)", "declare-arguments"),
        ("1 ===>", "===>"),
    ],
)
def test_a_malformed_form_is_a_syntax_error(run, text, word):
    message = run.error(text).message
    assert "syntax" in message and word in message


def test_a_ragged_array_literal_is_refused_at_the_odd_item(run):
    error = run.error("'(1 #(#(2 3) #(4)))")
    assert "shapes (2) and (1)" in error.message
    assert error.column == 14


@pytest.mark.parametrize(
    ("before", "after"),
    [("(lambda (y) ", ")"), ("(let ((x x)) ", ")"), ("(let () (define a 1) ", ")"), ("(when x ", ")"), ("(or x ", ")")],
)
def test_forms_nest_ten_thousand_deep(before, after):
    assert expression("(lambda (x) " + before * 10_000 + "x" + after * 10_000 + ")").captured == ()


WORDS = "lambda define let let* letrec if cond case and or when begin quote else => cons list include x y 1 #t"
FORMS = st.recursive(
    st.sampled_from(WORDS.split()), lambda parts: st.lists(parts, max_size=4).map(lambda p: f"({' '.join(p)})")
)


@given(st.sampled_from(WORDS.split()), st.lists(FORMS, max_size=4))
def test_any_form_expands_or_gets_a_located_error(head, parts):
    (form,) = read(Source("<text>", f"({head} {' '.join(parts)})"))
    try:
        expand(form, set())
    except VladError as error:
        assert error.span is not None
