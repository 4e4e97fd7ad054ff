import math
import re
import statistics
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import mpmath
import pytest

from vlad.driver.library import prelude_index
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.folders import prelude_folder
from vlad.primitives.procedures import PRIMITIVES
from vlad.values.consoles import MemoryConsole


def test_every_definition_loads():
    environment = Program(MemoryConsole(), Settings(engine="eval")).environment
    assert all(environment.library(name) for name in prelude_index())


def test_no_two_helpers_have_one_name():
    texts = [path.read_text(encoding="utf-8") for path in Path(prelude_folder()).rglob("*.vlad")]
    names = Counter(name for text in texts for name in re.findall(r"^\(define \(*(%[^\s()]+)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1 or name in PRIMITIVES] == []


def test_every_public_definition_has_a_comment_before_it():
    for name, span in prelude_index().items():
        assert name.startswith("%") or span.source.text[: span.start].splitlines()[-1].startswith(";; "), name


def test_a_program_cannot_see_the_helpers(run):
    assert "%map" in run.error("(%map sqr '(1))").message


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("(let ((l '(1 2 3 4))) (list (first l) (second l) (third l) (rest l) (not l)))", "(1 2 3 (2 3 4) #f)"),
        ("(list (list) (list '()) (list 1 '(2)) (map list '(1 2)) (map2 list '(1) '(2)))",
         "(() (()) (1 (2)) ((1) (2)) ((1 2)))"),
        ("(list (append '() 1) (reverse '()) (length '()) (iota 0) (sum '()) (dot '() '()))", "(1 () 0 () 0 0)"),
        ("(list (equal? \"a\" \"a\") (equal? '(1 a) '(1 b)) (equal? '(1) 1) (equal? 'a 1) (equal? 1 '(1)))",
         "(#t #f #f #f #f)"),
        ("(list (assoc '(1) '((0 . a) ((1) . b))) (assoc 2 '((0 . a))))", "(((1) . b) #f)"),
        ("(list (map2 + '(1 2 3) '(10 20)) (map-n sqr 3) (map-reduce cons '() - '(1 2)))", "((11 22) (0 1 4) (-1 -2))"),
        ("(list (even? -2) (odd? -3) (even? 0.5) (odd? 0.5))", "(#t #t #f #f)"),
        ("(list (v+ '(1 2) '(3 4)) (v- '(1 2) '(3 5)) (k*v 2 '(1 2)) (dot '(1 2) '(3 4)))", "((4 6) (-2 -3) (2 4) 11)"),
        ("(list (magnitude '(3 4)) (magnitude-squared '(3 4)) (distance '(1 1) '(4 5)) (distance-squared '(1) '(4)))",
         "(5 25 5 9)"),
        ("(map-reals sqr '(1 (2 . 3) a))", "(1 (4 . 9) a)"),
        ("(map-reals + '(1 (2) a) '(10 (20) a) '(100 (200) ()))", "(111 (222) a)"),
        ("((identity map-reals) - '(1 2))", "(-1 -2)"),
        # From the right the 1 would be lost, and an initial 0 would lose the sign of zero.
        ("(list (sum '(1e16 -1e16 1)) (dot '(1e16 -1e16 1) '(1 1 1)) (sum '(-0.0)) (dot '(-1) '(0)))",
         "(1 1 -0.0 -0.0)"),
    ],
)  # fmt: skip
def test_values(run, text, shown):
    assert run.shown(text) == shown


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(append '(1) '(2) '(3))", "append argument"),
        ("(map + '(1) '(2))", "map argument"),
        ("(gradient sin 1)", "gradient argument"),
        ("(map-reals sin)", "map-reals argument"),
        ("(define (size l) (length l)) (size 1 2)", "length argument"),
        ("((derivative 3) 1)", "derivative procedure 3"),
        ("(map 3)", "map procedure 3"),
        ("(length 5)", "length list 5"),
        ("(last '())", "last ()"),
        ("(list-ref '(1 2) 2)", "list-ref index 2"),
        ("(list-ref '(1 2) 0.5)", "list-ref index 0.5"),
        ("(iota -1)", "iota -1"),
        ("(iterate +nan.0 sqr 1)", "iterate +nan.0"),
        ("(e 3 3)", "index 3"),
        ("(sum '(1 (2 . 3)))", "sum real"),
        ("(v+ '(1 2) '(1))", "v+ length"),
        ("(dot '(1) '(1 2))", "dot length"),
        ("(map-reals + '(1 2) '(1))", "map-reals shape"),
        ("(map list '((1 2)))", "list lambda"),
        ("(random-uniform 0.5 1)", "random-uniform whole 0.5"),
        ("(random-uniform (expt 2 53) 1)", "random-uniform 2^53 9007199254740992"),
        ("(random-normal -1e300 1)", "random-normal 2^53 -1e"),
        ("(random-uniform 1 (- (expt 2 51)))", "random-uniform 2^51 -2251799813685248"),
        ("(random-normal 1 +inf.0)", "random-normal whole +inf.0"),
        ("((derivative sin) '(1))", "derivative real"),
        ("((derivative-R (lambda (x) (cons x x))) 1)", "derivative-R real"),
        ("((gradient-F (lambda (x) (list x))) 1)", "gradient-F real"),
        ("((value-and-gradient (lambda (x) #t)) 1)", "value-and-gradient real"),
        ("((gradient-F (lambda (f x) (f x))) sin 1)", "gradient-F procedure"),
        ("((jacobian-F (lambda (f x) (f x))) sin 1)", "jacobian-F procedure"),
    ],
)
def test_misuse_is_an_error_at_the_users_call(run, text, words):
    error = run.error(text)
    assert all(word in error.message for word in words.split()), error.message
    assert error.file == "<text>"


def test_print_sees_each_argument_as_written(run):
    assert run.printed("(print \"a\" 1 '(2 3)) (print '(1 . 2)) (print)") == ["a 1 (2 3)", "(1 . 2)", ""]


def test_print_and_error_work_as_values(run):
    assert run.printed("(map print '((1 2) 3)) (map2 print '(\"a\") '(4))") == ["(1 2)", "3", "a 4"]
    assert run.error('((identity error) "stop at" 3)').message == "stop at 3"


@pytest.mark.parametrize("x", [-1000, -40, -1, 0, 0.5, 40, 1000])
@pytest.mark.parametrize("mode", ["derivative-F", "derivative-R"])
def test_sigmoid_and_its_derivatives_are_accurate_in_both_tails(run, mode, x):
    text = f"(let ((d {mode}) (f sigmoid)) (map (lambda (g) (g {x})) (list f (d f) (d (d f)) (d (d (d f))))))"
    with mpmath.workdps(60):
        s, c = 1 / (1 + mpmath.exp(-x)), 1 / (1 + mpmath.exp(x))
        expected = [float(value) for value in (s, s * c, s * c * (c - s), s * c * (1 - 6 * s * c))]
    assert run(text) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("operator", ["jacobian", "jacobian-F", "jacobian-R"])
def test_a_jacobian_is_shaped_like_the_result_with_the_argument_inside(run, operator):
    text = f"(({operator} (lambda ((list a tag (cons b c))) (cons (* a b) (list 'out (+ b (* c c)))))) '(2 in (3 . 5)))"
    assert run.shown(text) == "((3 in (2 . 0)) out (0 in (1 . 10)))"


@pytest.mark.parametrize("operator", ["gradient", "gradient-F"])
def test_a_gradient_keeps_the_discrete_parts(run, operator):
    assert run.shown(f"(({operator} (lambda ((list a b c)) (* b b))) '(tag 3 #t))") == "(tag 6 #t)"


def test_the_hessian_of_a_function_of_one_real_is_a_real(run):
    assert run("((hessian (lambda (x) (* x x x))) 2)") == 12


DRAWS = 2000


def distance_from_uniform(draws):
    """Kolmogorov's statistic, scaled so that it passes 1.95 once in a thousand samples."""
    count = len(draws)
    gaps = [max((rank + 1) / count - draw, draw - rank / count) for rank, draw in enumerate(sorted(draws))]
    return max(gaps) * math.sqrt(count)


@pytest.mark.parametrize("arguments", ["0 i", "i 0", "i (- i)", "7 (* i 67108864)", "(* i 67108864) 7"])
def test_uniform_draws_are_uniform_and_independent_of_their_neighbours(run, arguments):
    draws = run(f"(map-n (lambda (i) (random-uniform {arguments})) (real {DRAWS}))")
    assert all(0 < draw < 1 for draw in draws)
    assert distance_from_uniform(draws) < 1.95
    assert distance_from_uniform([(b - a) % 1 for a, b in pairwise(draws)]) < 1.95


def test_normal_draws_are_normal(run):
    draws = run(f"(map-n (lambda (i) (random-normal 1 i)) (real {DRAWS}))")
    assert distance_from_uniform([statistics.NormalDist().cdf(draw) for draw in draws]) < 1.95


@pytest.mark.parametrize("draw", ["random-uniform", "random-normal"])
def test_seeds_and_indices_that_differ_only_in_their_highest_bits_give_different_draws(run, draw):
    seeds = [low + high * 2**51 for low in (-1, 1, 2**26) for high in range(-3, 4)]
    indices = [1 - 2**51, -1, 0, 1, 2**51 - 1]
    pairs = " ".join(f"({seed} . {i})" for seed in seeds for i in indices)
    assert len(set(run(f"(map {draw} '({pairs}))"))) == len(seeds) * len(indices)


def test_a_seed_keeps_the_draws_that_it_had_in_version_0_1(run):
    found = run("(map random-uniform '((0 . 0) (-1 . -1) (42 . 1e15) (4e15 . 3)))")
    assert found == [0.8360255529685122, 0.8334100717820133, 0.16537365115786018, 0.36160731885617003]


def feistel_draw(stream, seed, i):
    """As version 0.1 made it, in reals that are all whole and below 2^53."""
    word = 2.0**26
    step, third = seed // word % word + stream * 25633281 + 41475559, (seed + 2.0**32) // word**2
    key, left, right = seed % word, i // word % word, i % word
    for rounds in range(8, 0, -1):
        square, product = ((right + key) % word) ** 2, key * 49128917
        left, right = right, (left + square + square // word) % word
        key = (product + product // word + step + third * rounds * 15485863) % word
    return (left * word + right + 0.5) / word**2


def test_draws_are_those_of_the_feistel_network_alone_and_in_lanes(run):
    seeds = [0, 7, -1, -(2**32), -(2**32) - 1, 2**52 - 2**32, 123456789012345, 2**53 - 1, 1 - 2**53]
    pairs = list(product(seeds, [0, 1, -1, 2**26, -(2**26) - 1, 987654321987, 2**51 - 1, 1 - 2**51]))
    table = "#(" + " ".join(f"#({seed} {i})" for seed, i in pairs) + ")"
    alone, in_lanes, normal = run(f"""
        (define table {table})
        (define ((row draw) k) (draw (array-ref table k 0) (array-ref table k 1)))
        (list (map-n (row random-uniform) (real {len(pairs)}))
              (array->list (array-build {len(pairs)} (row random-uniform)))
              (array->list (array-build {len(pairs)} (row random-normal))))""")
    assert alone == in_lanes == [feistel_draw(0, *pair) for pair in pairs]
    polar = [(math.sqrt(-2 * math.log(feistel_draw(1, *pair))), 2 * math.pi * feistel_draw(2, *pair)) for pair in pairs]
    assert normal == pytest.approx([radius * math.cos(angle) for radius, angle in polar], rel=2e-15, abs=0)


def test_a_draw_has_a_divided_difference(run):
    step = feistel_draw(0, 1, 5) - feistel_draw(0, 1, 3)
    found = run('(include "linear-map") ((divided-difference (lambda (i) (random-uniform 1 i))) 5 3)')
    assert found == pytest.approx(step / 2)


def test_a_draw_is_pure_and_has_no_slope(run):
    assert run("(= (random-normal 3 4) (random-normal 3 4))") is True
    assert run("((gradient random-uniform) 3 4)") == (0, 0)
