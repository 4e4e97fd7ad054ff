"""Bad and unusual input. `KINDS` has each kind of it, with its checks; `test_limits.py` has what must fit.

Every check runs under each engine, in a process with caps on memory and time. None may end in a traceback, a crash or a
hang, an error in a program has its place, and what was printed before an error stays printed.
"""

import json
import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from tests.support.profiles import only_long_if

# Makes `auto` compile the expression that it is in.
HOT = "(write (floor (iterate 1e5 cos 1)))"


# Kinds of check


def outcome(vlad, program, flags="", files=None, **options):
    for name, content in {"p.vlad": program, **(files or {})}.items():
        vlad.write(name, content)
    return vlad("run", "p.vlad", *flags.split(), **options)


def runs(program, printed, **options):
    def check(vlad):
        result = outcome(vlad, program, **options)
        assert (result.returncode, result.stdout, result.stderr) == (0, printed, "")

    return check


def fails(program, *words, at=r"\d+:\d+", printed="", most_lines=8, **options):
    """The words are in the first line of a short report, in any letter case."""

    def check(vlad):
        result = outcome(vlad, program, **options)
        headline = result.stderr.partition("\n")[0]
        assert (result.returncode, result.stdout) == (1, printed), result.stderr
        assert re.match(rf"p\.vlad:{at}: error: ", headline), result.stderr
        assert all(word.lower() in headline.partition("error: ")[2].lower() for word in words), headline
        assert len(result.stderr) < 2500 and len(result.stderr.splitlines()) <= most_lines, result.stderr

    return check


def bad_syntax(text, column, word):
    return fails("(write 1)\n" + text, "syntax", word, at=f"2:{column}")


def stops(text, *words, **options):
    return fails("(print 1)\n" + text, *words, at=r"2:\d+", printed="1\n", **options)


def stops_when_hot(text, *words, **options):
    return fails(f"(begin {HOT}\n{text})", *words, at=r"2:\d+", printed="0\n", **options)


def refused(command_line, message):
    def check(vlad):
        (vlad.folder / vlad.write("locked.vlad", "1")).chmod(0)
        result = vlad(*command_line.split())
        assert (result.returncode, result.stdout) == (2, "") and message in result.stderr.splitlines()[-1]

    return check


# Source

CLEAN_SOURCE = '; a comment\n(print "a\nb")\n  (car 1)\n'


def like_clean_source(text):
    return fails(text, "pair", at="4:3", printed="a\nb\n")


def no_tests(text):
    def check(vlad):
        result = vlad("test", vlad.write("p.vlad", text))
        assert (result.returncode, result.stdout) == (0, "0 passed, 0 failed\n")

    return check


def missing_include(vlad):
    folders = str(vlad.folder / "extra"), str(vlad.folder) + ",", "prelude"
    fails('(include "absent")', "absent", *folders, flags="-I extra", at="1:1")(vlad)


# Standard input

READ_THREE = "(list (read-real) (read-real) (read-real))"
CLOSE_INPUT = "os.close(0); sys.stdin = None"


# CSV

TABLE = "year,hare\n1900,30.5\n1901,-47.25\n"
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")
MATRIX, HARES = "#(#(1900 30.5) #(1901 -47.25))\n", "#(30.5 -47.25)\n"
WHOLE = '(read-csv "t.csv")'
BOTH_WAYS = f'(begin (write {WHOLE}) (read-csv-column "t.csv" "hare"))'


def column(name):
    return f'(read-csv-column "t.csv" "{name}")'


def reads(content, program=BOTH_WAYS, printed=MATRIX + HARES):
    return runs(program, printed, files={"t.csv": content})


def unread(content, program, *words):
    return fails(f"(print 1)\n(+ 1 {program})", "t.csv", *words, at="2:6", printed="1\n", files={"t.csv": content})


def with_cell(cell):
    return f"a,b,c\n1,2,3\n4,{cell},6\n"


# The cache. The program is hot, and gives the sum of 2i for i below 10.

CACHED = f"(begin {HOT} (sum ((gradient magnitude-squared) (iota (real 10)))))"
LITTLE_ROOM = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); sys.dont_write_bytecode = True"


def cache_folder():
    return Path(os.environ["VLAD_CACHE_DIR"])


def hits(result, printed="0\n90\n"):
    *warnings, timings = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (0, printed) and len(warnings) <= 1
    return json.loads(timings)["cache_hits"]


def cached_run(vlad, **options):
    return hits(outcome(vlad, CACHED, "--timings", **options))


def rebuilt_after(damage):
    def check(vlad):
        cached_run(vlad)
        for entry in cache_folder().glob("*"):
            entry.write_bytes(damage(entry.read_bytes()))
        assert [cached_run(vlad), cached_run(vlad)] == [0, vlad.engine != "eval"]

    return check


def not_taken_from(elsewhere):
    def check(vlad):
        imports = "from vlad.compiler import cache; from vlad.native import llvm"
        cached_run(vlad, first=f"{imports}; {elsewhere}; cache._stamp.cache_clear()")
        assert cached_run(vlad) == 0

    return check


def read_only_cache(vlad):
    cache_folder().mkdir(mode=0o500)
    assert cached_run(vlad) == 0 and not os.listdir(cache_folder())


def full_cache(vlad):
    assert cached_run(vlad, first=LITTLE_ROOM) == 0 and not list(cache_folder().glob("*"))


def file_for_a_cache(vlad):
    cache_folder().write_text("mine")
    assert cached_run(vlad) == 0 and cache_folder().read_text() == "mine"


def two_runs_at_once(vlad):
    words = "run", vlad.write("p.vlad", CACHED), "--timings"
    with vlad.start(*words) as one, vlad.start(*words) as other:
        hits(one.finish()), hits(other.finish())
    assert cached_run(vlad) == (vlad.engine != "eval")


def killed_while_writing(vlad):
    killed = outcome(vlad, CACHED, first=LITTLE_ROOM + "; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)")
    assert killed.returncode == (0 if vlad.engine == "eval" else -signal.SIGXFSZ)
    assert [cached_run(vlad), cached_run(vlad)] == [0, vlad.engine != "eval"]


def follows(name, template, program):
    def check(vlad):
        for k in 2, 5:
            runs(program, f"0\n{3 * k}\n", files={name: template.format(k)})(vlad)

    return check


# Interruption

ENDLESS_OUTPUT = "(let again ((i 0)) (write-real i) (again (+ i 1)))"
FIB = "(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))"
# Each line doubles what the one before it takes to analyse, and to evaluate.
DOUBLING = " ".join(f"(define (f{i + 1} x) (f{i} (sin (f{i} x))))" for i in range(400))
SLOW_TO_COMPILE = f'(define f0 cos) {DOUBLING} (print "begun")\n((gradient (gradient (gradient f400))) (real 1))'


def endless(work):
    """A read flushes the output, so the test sees the line that says that the work has begun."""
    return f'{FIB} (begin (iterate 1e5 cos 1) (print "begun") (read-real) {work})'


def press_ctrl_c(child):
    """Once the work is under way. It is killed if it takes the processor for some seconds more."""
    assert child.stdout.readline() == b"begun\n"
    child.stdin.write(b"1\n")
    begun = child.cpu_seconds()
    while child.cpu_seconds() < begun + 0.1:
        time.sleep(0.01)
    cap = int(child.cpu_seconds()) + 3
    resource.prlimit(child.pid, resource.RLIMIT_CPU, (cap, cap))
    os.kill(child.pid, signal.SIGINT)


def interrupted(program):
    def check(vlad):
        with vlad.start("run", vlad.write("p.vlad", program), "--threads=2") as child:
            press_ctrl_c(child)
            result = child.finish()
        assert (result.returncode, result.stdout, result.stderr) == (130, "", "")

    return check


def interrupted_at_the_prompt(program):
    def check(vlad):
        with vlad.start("repl") as child:
            child.stdin.write(f"(define kept 7)\n{program}\n".encode())
            press_ctrl_c(child)
            while not child.errors() and child.cpu_seconds():
                time.sleep(0.01)
            child.stdin.write(b"(* 6 kept)\n")
            result = child.finish()
        assert (result.returncode, result.stdout.split()[-1], result.stderr) == (130, "42", "interrupted\n")

    return check


def output_closed_early(vlad):
    with vlad.start("run", "-e", ENDLESS_OUTPUT) as child:
        assert child.stdout.readline() == b"0\n"
        child.stdout.close()
        result = child.finish()
    assert (result.returncode, result.stderr) == (141, "")


def output_on_a_full_disk(program):
    def check(vlad):
        result = outcome(vlad, program, first="os.dup2(os.open('/dev/full', os.O_WRONLY), 1)")
        assert result.returncode == 1 and "No space left" in result.stderr and result.stderr.count("\n") == 1

    return check


# Limits

BOTTOMLESS = "(define (f x) (* x (f x)))"
# A loop over a few reals would carry its slopes forward, and save nothing.
SAVES_EVERY_ITERATION = "((gradient (lambda (a) (dot a (iterate 1e12 sin a)))) (make-array 100 1))"
NESTED = "(define (d n f) (if (= n 0) f (derivative (d (- n 1) f))))\n((d (read-real) (lambda (x) (* x x x))) 2)"


def too_deep(call, flags=""):
    return fails(f"{BOTTOMLESS}\n{call}", "depth", "--max-depth", flags=flags, most_lines=5)


def under_a_gradient_at_the_usual_depth(vlad):
    only_long_if(vlad.engine == "eval")
    too_deep("((gradient f) 1)")(vlad)


def nested_at_run_time(vlad):
    refusal = fails(NESTED, "cannot compile", "derivatives are nested", stdin="2")
    (refusal if vlad.engine == "native" else runs(NESTED, "12\n", stdin="2"))(vlad)


KINDS = {
    # Source
    "CRLF, a UTF-8 BOM, tabs, no last newline": [
        like_clean_source(CLEAN_SOURCE.replace("\n", "\r\n")),
        like_clean_source(CLEAN_SOURCE.replace("\n", "\r")),
        like_clean_source("\ufeff" + CLEAN_SOURCE.replace(" ", "\t")[:-1]),
        runs("\ufeff; a comment\r\n(+\t1\r\n\t2)", "3\n"),
    ],
    "empty, or only comments": [runs("", ""), runs("; only\n#| comments |# #;(here)", ""), no_tests("; a comment")],
    "a bracket, a string or a block comment never closed": [
        bad_syntax("(+ 1 (* 2 3)", 1, "never closed"),
        bad_syntax('(f "abc)', 4, "never closed"),
        bad_syntax("1 #| a #| b |#", 3, "never closed"),
    ],
    "a stray bracket, or a bad token": [
        bad_syntax("1)", 2, ")"),
        bad_syntax("(1 2]", 5, "]"),
        bad_syntax("'(1 . 2 3)", 9, "dot"),
        bad_syntax("(f #q)", 4, "#q"),
        bad_syntax("(f 1/0)", 4, "1/0"),
    ],
    "a malformed form": [
        bad_syntax("(if a b)", 1, "if"),
        bad_syntax("(let ((x)) x)", 7, "let"),
        bad_syntax("(lambda (x x) x)", 12, "lambda"),
    ],
    "not UTF-8: Latin-1, UTF-16, binary": [
        fails('"café"'.encode("latin-1"), "p.vlad", "UTF-8", at="1:5"),
        fails("1".encode("utf-16"), "p.vlad", "UTF-8"),
        fails("(+ 1 2)".encode("utf-16-le"), "p.vlad", "UTF-8"),
        fails(bytes(range(256)), "p.vlad", "UTF-8"),
    ],
    "nested 10,000 deep": [runs("(+ 1 " * 10_000 + "0" + ")" * 10_000, "10000\n")],
    "nested 1,000,000 deep": [fails("(- " * 10**6 + "0" + ")" * 10**6, "nest")],
    "a missing or unreadable file, a folder given to run": [
        refused("run absent.vlad", "absent.vlad: No such file"),
        refused("test absent.vlad", "absent.vlad: No such file"),
        refused("run locked.vlad", "locked.vlad: Permission denied"),
        refused("run .", ".: Is a directory"),
    ],
    "an unknown flag or engine, --threads 0": [
        refused("run -e 1 --frobnicate", "--frobnicate"),
        refused("run -e 1 --engine steam", "--engine"),
        *[refused(f"run -e 1 {flag} 0", flag) for flag in ("--threads", "--max-depth", "--max-memory")],
        refused("run -e 1 --max-memory lots", "--max-memory"),
        refused("test . --rtol nan", "--rtol"),
        refused("run", "FILE"),
    ],
    "a missing include": [missing_include],
    "files that include each other": [runs('(include "other") 2', "1\n2\n", files={"other.vlad": '(include "p") 1'})],
    # Run time
    "an unknown name": [stops("(+ 1 no-such-name)", "no-such-name"), stops_when_hot("(sqtr 2)", "sqtr", "sqrt")],
    "set!": [fails("(define x 1) (set! x 2)", "mutation", at="1:14")],
    "a value of the wrong type": [
        stops("(car 17)", "pair", "17"),
        stops("(+ 1 #t)", "real", "#t"),
        stops("(3 4)", "procedure", "3"),
    ],
    "too few or too many arguments": [
        stops("(define (area w h) (* w h)) (area 3)", "argument", "area"),
        stops("(define (wave h p) (* h (sin p))) (wave 1 2 3)", "argument", "wave"),
        stops("(sin 1 2)", "argument", "sin"),
    ],
    "cond with no clause taken": [stops("(cond ((< (real 1) 0) 1))", "cond")],
    "a bundle that is missing, or not wanted": [stops("(primal 1)", "bundle"), stops("(sin (j* 1))", "bundle")],
    "unlike shapes; arrays that don't broadcast, or ragged": [
        stops("(bundle '(1 2) 3)", "shape", "(1 2)", "3"),
        stops("(plus '(1 2) 3)", "shape", "(1 2)", "3"),
        stops("((cdr ((vjp (lambda (x) (list x x))) 1)) 3)", "shape", "(1 1)", "3"),
        stops("(+ #(1 2) (make-array (real 3) 0))", "shape", "(2)", "(3)"),
        stops("(array #(1 2) (make-array (real 3) 0))", "shape", "(2)", "(3)"),
    ],
    "a gradient of a result that is no real": [stops("((gradient (lambda (x) (list x))) 1)", "real")],
    "an index or slice end that is negative, fractional, NaN or too large": [
        *[stops(f"(array-ref #(5 6 7) (real {i}))", "index", i, "3") for i in ("-1", "0.5", "+nan.0", "1e+30")],
        *[stops(f"(array-slice #(5 6 7) 0 (real {i}))", "index", i, "3") for i in ("-1", "0.5", "+nan.0", "4")],
        stops_when_hot("(sum-n (real 9) (lambda (i) (array-ref #(5 6 7) (* 2 i))))", "index", "4", "3"),
    ],
    "an array length that is negative or fractional": [
        stops("(make-array (real -1) 0)", "-1"),
        stops("(array-build (real 2.5) sqr)", "2.5"),
    ],
    "solve or cholesky on an unfit matrix": [
        stops("(solve #(#(1 2) #(2 4)) #(1 1))", "singular"),
        stops("(cholesky #(#(1 2) #(2 1)))", "positive definite"),
    ],
    "array-max of an empty array": [stops("(array-max (make-array (real 0) 1))", "empty")],
    "an error that shows a huge value": [
        stops("(sin (iota (real 1e5)))", "(0 1 2", "..."),
        stops('(error "big" (make-array (real 1e6) 1))', "#(1 1 1", "..."),
    ],
    # Standard input
    "input with CRLF, tabs, blank lines, any spelling of a real, unread extras": [
        runs(READ_THREE, "(1000 +inf.0 0.5)\n", stdin="\ufeff1E3\r\n\r\n\t+inf.0\t1/2\r\nextra"),
        runs(f"(let ((x (read-real))) {HOT} (list x (read-real)))", "0\n(1000 0.5)\n", stdin="#x3e8\n\n.5 9"),
    ],
    "input that ends, or is closed, before a read-real": [
        fails(READ_THREE, "end of input", at="1:31", stdin="1 2"),
        fails(READ_THREE, "end of input", at="1:7", first=CLOSE_INPUT),
    ],
    "input that is no real": [
        *[stops(READ_THREE, token, "real", stdin=token) for token in ("abc", "1,5", "inf")],
        stops(READ_THREE, "xff1", "real", stdin=b"\xff1"),
    ],
    # CSV. `values/test_csv_files.py` has many more files, for the reader alone.
    "commas, tabs, or semicolons with decimal commas; CRLF, BOM, quoted or padded cells": [
        reads(TABLE, f"(begin {HOT} {WHOLE})", "0\n" + MATRIX),
        reads(TABLE.replace(",", "\t")),
        reads(EUROPEAN),
        reads('\ufeff"year", hare \r\n 1900 ,"30.5"\r\n"1901",  -47.25\r\n'),
    ],
    "a title row, blank rows, rows of bare separators": [reads("Pelts\n\n" + TABLE.replace("\n", "\n,\n\n"))],
    "no header": [
        reads(TABLE.partition("\n")[2], WHOLE, MATRIX),
        unread(TABLE.partition("\n")[2], column("hare"), "header"),
    ],
    "a name in another letter case, or padded": [
        reads("Time, x ,X\n1,2,3\n", f"(array {column(' TIME')} {column('x')} {column('X')})", "#(#(1) #(2) #(3))\n")
    ],
    "a name that is missing, or fits two columns": [
        unread(TABLE, column("wolf"), "wolf", '"year", "hare"'),
        unread("Ab,aB,c\n1,2,3\n", column("ab"), '2 columns named "ab"', '"Ab", "aB", "c"'),
    ],
    "an empty or text cell, a short row": [
        *[unread(with_cell(cell), WHOLE, "line 3, column 2") for cell in ("", "NA", '"1,234.5"')],
        unread("a,b,c\n1,2,3\n4,5\n7,8,9\n", WHOLE, "line 3, column 3"),
    ],
    "such a cell in a column that was not asked for": [reads(with_cell("NA"), column("c"), "#(3 6)\n")],
    "UTF-16, Windows-1252": [
        reads(EUROPEAN.replace("hare", "coût €").encode(encoding), column("coût €"), HARES)
        for encoding in ("utf-16", "cp1252")
    ],
    "one column of decimal commas": [
        reads('hare\n"30,5"\n"-47,25"\n', column("hare"), HARES),
        unread("hare\n30,5\n-47,25\n", WHOLE, "decimal comma"),
    ],
    "empty, or a header alone": [unread("", WHOLE, "no rows"), unread("a,b\n", column("a"), "no rows")],
    "missing, or a spreadsheet's own format": [
        stops(WHOLE, "t.csv", "No such file"),
        unread(b"PK\x03\x04\x14\x00", WHOLE, "spreadsheet"),
    ],
    # The cache
    "an entry cut short, corrupt, or from another version or CPU": [
        rebuilt_after(lambda entry: b""),
        rebuilt_after(lambda entry: entry[:-1]),
        rebuilt_after(lambda entry: entry[:500] + bytes([entry[500] ^ 1]) + entry[501:]),
        not_taken_from("sys.version = '3'"),
        not_taken_from("llvm.target = lambda: 'another CPU'"),
    ],
    "a folder that is read-only, full, or a file": [read_only_cache, full_cache, file_for_a_cache],
    "two runs at once, or one killed while it writes": [two_runs_at_once, killed_while_writing],
    "an included file or a CSV has changed": [
        follows("model.vlad", "(define (f x) (* {} x))", f'(include "model") (begin {HOT} (f (real 3)))'),
        follows("t.csv", "k\n{}\n", f"(define k {WHOLE}) (begin {HOT} (+ (array-sum k) (* 2 (array-sum {WHOLE}))))"),
    ],
    # Interruption
    "Ctrl-C while evaluating, compiling, or in a compiled loop": [
        interrupted(endless("(let loop ((i 0)) (loop (+ i 1)))")),
        interrupted(endless("((gradient (lambda (x) (* x (fib 200)))) 1)")),
        interrupted(endless("(sum-n 1e15 (lambda (i) (sin i)))")),
        interrupted(SLOW_TO_COMPILE),
        interrupted_at_the_prompt(endless("(fib 200)")),
        interrupted_at_the_prompt(SLOW_TO_COMPILE),
    ],
    "output closed early, as by head": [output_closed_early],
    "output on a full disk": [output_on_a_full_disk("1"), output_on_a_full_disk(ENDLESS_OUTPUT)],
    # Limits
    "recursion without end, plain or under a gradient": [
        too_deep("(f 1)"),
        too_deep("((gradient f) 1)", "--max-depth 1e5"),
        too_deep("((hessian f) 1)", "--max-depth 1e4"),
        under_a_gradient_at_the_usual_depth,
    ],
    "an array, or saved values, past the cap": [
        stops("(make-array 1e15 0)", "memory", "--max-memory"),
        stops("(let ((a (make-array 2000 1))) (outer a a))", "memory", "16M", "--max-memory", flags="--max-memory 16M"),
        stops(SAVES_EVERY_ITERATION, "memory", "16M", "--max-memory", flags="--max-memory 16M"),
    ],
    "derivatives nested to a depth read at run time": [nested_at_run_time],
}
CHECKS = {f"{kind} #{number}": check for kind, checks in KINDS.items() for number, check in enumerate(checks, start=1)}


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_bad_input(check, capped):
    check(capped)
