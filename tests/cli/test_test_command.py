"""`vlad test`, as a user meets it."""

PASSING = """
(define (f x) (* x x))
(= (f 2) 4)
(multiform (define (f x) x) (f 3)) ===> 3
(f 3) ===> 9.0000000001
(write-real 6) ===> (multiform 6 6)
(print "at" '(1 2)) ===> (multiform at (1 2))
(begin (write 1) (car 1)) ===> (multiform 1 (error "PAIR"))
(write-real (sqrt (read-real))) ===> (with-inputs (4) (multiform 2 2))
(read-real) ===> (error "end of input")
(exact-string "#;1 2") ===> (or (error "syntax") 2)
(if 1 2) ===> (error "")
(sin pi) ===> (within 1e-15 0)
(list (/ 0 0) (/ 1 0)) ===> (+nan.0 +inf.0)
(multiform (include "part") k) ===> 4
k ===> (error "k")
(multiform (include "part") k) ===> 4
"""

FAILING = """1
(sin pi) ===> 0
1 ===> 1.000000001
1 ===> #t
(write 1) ===> 1
1 ===> (multiform 1 1)
1 ===> (error "")
(car 1) ===> (error "something else")
1e308 ===> +inf.0
'a ===> "a"
'(1 2) ===> (1 2 3)
(define x (car 1))
(include "missing")
"""


def test_every_kind_of_expectation_can_be_met(here, engine):
    here.write("part.vlad", "(define k 4)")
    result = here("test", here.write("t.vlad", PASSING), "--engine", engine)
    assert (result.returncode, result.stdout) == (0, "15 passed, 0 failed\n")


def test_each_failure_is_reported_with_its_position(here, engine):
    result = here("test", here.write("t.vlad", FAILING), "--engine", engine)
    *reports, total = result.stdout.splitlines()
    assert (result.returncode, total) == (1, "0 passed, 13 failed")
    assert [line.split(": ")[0] for line in reports if line[0] != " "] == [f"t.vlad:{n}:1" for n in range(1, 14)]


def test_the_tolerances_can_be_set(here):
    here.write("t.vlad", "1 ===> 1.01  0.001 ===> 0  0.001 ===> (within 0 0)")
    assert here("test", "t.vlad", "--rtol", "0.1", "--atol", "0.01").stdout.endswith("2 passed, 1 failed\n")


def test_a_folder_is_searched_and_its_files_are_independent(here):
    here.write("suite/a.vlad", "(define x #t) x")
    here.write("suite/broken.vlad", "(")
    here.write("suite/deeper/c.vlad", 'x ===> (error "x")')
    here.write("suite/notes.txt", "(")
    assert here("test", "suite").stdout.endswith("2 passed, 1 failed\n")
