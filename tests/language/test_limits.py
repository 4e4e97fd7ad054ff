"""What the language promises to have room for. Each runs under each engine, in a process with caps on memory and time.

`test_bad_input.py` has what happens past a limit.
"""

import math

import pytest

from tests.support.profiles import only_long, only_long_if

LEVELS = 10_000
MILLION = 1_000_000


def printed(vlad, text, *flags):
    result = vlad("run", vlad.write("p.vlad", text), *flags)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def nested(opening, core, closing, levels=LEVELS):
    return opening * levels + core + closing * levels


NESTS = {
    "data": ("'" + nested("(", "", ")"), nested("(", "", ")")),
    "comments": (nested("#|", "", "|#") + "#;" + nested("(", "", ")") + "1", "1"),
    "let": ("(let ((x (real 0))) " + nested("(let ((x (+ x 1))) ", "x", ")") + ")", str(LEVELS)),
    "if": ("(let ((x (real 1))) " + nested("(if (< x 0) 0 ", "7", ")") + ")", "7"),
    "lambda": (nested("((lambda (x) ", "x", ") 5)", LEVELS // 2), "5"),
    "list": (nested("(list ", "(real 1)", ")"), nested("(", "1", ")")),
    "a pattern": (f"(let (({nested('(list ', 'x', ')')} '{nested('(', '4', ')')})) x)", "4"),
    "forward mode": ("((derivative (lambda (x) " + nested("(+ x ", "0", ")") + ")) (real 1))", str(LEVELS)),
    "reverse mode": ("((gradient (lambda (x) " + nested("(+ x ", "0", ")") + ")) (real 1))", str(LEVELS)),
}


@pytest.mark.parametrize("name", NESTS)
def test_source_nests_ten_thousand_deep(capped, name):
    only_long_if(name not in ("data", "comments"))
    text, expected = NESTS[name]
    assert bool(printed(capped, text) == [expected])


def test_a_list_of_a_million_is_built_and_compared(capped):
    only_long_if(capped.engine == "eval")
    text = "(let ((l (iota (real 1e6)))) (print (equal? l (cons 0 (cdr l))) (length (append l '(0))) (sum (map - l))))"
    assert printed(capped, text) == [f"#t {MILLION + 1} {-math.comb(MILLION, 2)}"]


def test_a_list_of_a_million_is_printed(capped):
    only_long_if(capped.engine != "eval")
    text = "(iterate (real 1e6) (lambda (l) (cons 1 l)) '())"
    assert bool(printed(capped, text) == [f"({' '.join('1' * MILLION)})"])


@pytest.mark.parametrize(
    "text",
    [
        "(sum ((gradient sum) (iota (real 1e6))))",
        only_long("(let ((l (iota 1e6))) (cdr ((jvp sum) l (map cosh (zero l)))))"),
    ],
    ids=["reverse", "forward"],
)
def test_a_list_of_a_million_is_differentiated(capped, text):
    assert printed(capped, text) == [str(MILLION)]


def test_a_list_of_a_million_may_be_written_in_the_source(capped):
    only_long_if(True)
    assert printed(capped, f"(sum '({'1 ' * MILLION}))") == [str(MILLION)]


def test_a_value_a_million_deep_is_walked_printed_and_freed(capped):
    only_long_if(capped.engine != "eval")
    text = "(zero (iterate (real 1e6) (lambda (left) (cons left '())) 7))"
    assert bool(printed(capped, text) == [nested("(", "0", ")", MILLION)])


DEEP = "(define (down x n) (if (= n 0) 0 (+ (* x x) (down x (- n 1))))) (define (f x) (down x (real 1e6)))"


@pytest.mark.parametrize(
    ("procedure", "millions"),
    [("f", 9), ("(derivative f)", 6), ("(gradient f)", 6), ("(hessian f)", 2), ("(gradient (gradient f))", 2)],
)
def test_calls_nest_a_million_deep(capped, procedure, millions):
    only_long_if(capped.engine == "eval" and millions == 2)
    assert printed(capped, f"{DEEP} ({procedure} 3)") == [str(millions * MILLION)]


def test_max_depth_allows_more(capped):
    only_long_if(capped.engine == "eval")
    assert printed(capped, f"{DEEP} (down 1 (real 3e6))", "--max-depth", "3.1e6") == [str(3 * MILLION)]


def test_max_memory_allows_what_it_says(capped):
    text = "(array-sum (array-set (make-array (real 1e7) 1) 0 2))"
    assert printed(capped, text, "--max-memory", "200M") == ["10000001"]


GREEDY = {
    "a list": "(length (iterate 1e12 (lambda (l) (cons (list l 1 2 3) l)) '()))",
    "saved values": "((gradient (lambda (a) (dot a (iterate 1e12 sin a)))) (make-array 100 1))",
    "calls": "(let f ((x 1)) (* x (f x)))",
}


@pytest.mark.parametrize("name", GREEDY)
def test_by_default_a_program_is_stopped_before_the_system_stops_it(capped, name):
    """As under `ulimit -v`, which a cluster may set."""
    only_long_if(capped.engine == "eval" and name == "saved values")
    megabytes = 400 if capped.engine == "eval" else 600
    result = capped("run", "-e", GREEDY[name], "--max-depth", "1e9", spare_bytes=megabytes << 20)
    assert result.returncode == 1 and result.stderr.startswith("<text>:1:"), result.stderr
    assert "--max-memory" in result.stderr or (name == "calls" and "--max-depth" in result.stderr)
