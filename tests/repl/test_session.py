"""A session of the REPL: its entries and commands."""

import gc
import math
import sys

import pytest
from prompt_toolkit.document import Document

from vlad.driver.tiering import Settings
from vlad.repl.balance import Balance
from vlad.repl.commands import obey
from vlad.repl.completion import ScopeCompleter
from vlad.repl.sampling import sample
from vlad.repl.session import Session
from vlad.syntax.reader import read
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole


class Repl:
    """A session in this process. Calling it with entries gives what they print."""

    def __init__(self, engine="eval"):
        self.session = Session(MemoryConsole(), Settings(engine=engine))

    def __call__(self, *entries):
        self.session.console.reset()
        for entry in entries:
            obey(self.session, Source("<repl>", entry))
        return "\n".join(self.session.console.lines)

    def error(self, entry):
        with pytest.raises(VladError) as caught:
            self(entry)
        return caught.value.message


@pytest.fixture
def repl(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("LINES", "24")
    return Repl()


def test_tab_completes_the_names_of_fields(repl):
    repl('(define r (record (zeta 1) ("zinc mass" 2)))', "(define l (list (record (zebra 1))))")
    repl("(define (f (record zenith)) zenith)")

    def offered(text):
        return [each.text for each in ScopeCompleter(repl.session).get_completions(Document(text), None)]

    assert offered("(field r 'z") == ["'zeta", '"zinc mass"']
    assert offered('(field r "zi') == ['"zinc mass"']
    assert offered("(field s 'ze") == ["'zebra", "'zenith", "'zeta"]
    assert offered("(lambda ((record ze") == ["zebra", "zenith", "zero", "zero?", "zeta"]


# Entries


@pytest.mark.parametrize(
    "text", ["", "1", "(f [x] #(1))", '"(\\""', "x' ; (", "#| ( #| |# |#", "#;(a) b", "1) (", "a#|b"]
)
def test_an_entry_is_whole(text):
    assert Balance(text).is_whole


@pytest.mark.parametrize("text", ["(f", '(f ")"', "(f ; )", '"a\\"', '"a\\\nb', "#| #| |#", "'", "#; ; c", "1 ===>"])
def test_an_entry_goes_on(text):
    assert not Balance(text).is_whole


def test_a_redefinition_reaches_callers_and_their_derivatives(engine):
    repl, ask = Repl(engine), "(list (g (real 3)) ((gradient g) (real 3)))"
    assert repl("(define (f x) (* x x)) (define (g x) (* 2 (f x)))", ask) == "(18 12)"
    assert repl("(define (f x) (* x x x))", ask) == "(54 54)"


def test_a_redefinition_reaches_a_caller_that_auto_compiled():
    repl = Repl("auto")
    assert repl("(define (f i) 1) (define (total) (sum-n 1e6 f))", "(total)") == "1000000"
    assert repl("(define (f i) 2)", "(total)") == "2000000"
    assert repl.session.program.engine.timings.compiled == 2


def test_an_error_keeps_the_definitions_before_it_and_hides_no_keyword(repl):
    assert "pair" in repl.error("(define a 1) (define a (car a)) (define when 2)")
    assert repl("(when a a)") == "1"


def test_an_include_that_failed_can_be_tried_again(repl, tmp_path):
    (tmp_path / "part.vlad").write_text("(define k")
    assert "never closed" in repl.error('(include "part")')
    (tmp_path / "part.vlad").write_text("(define k 4) (print k)")
    assert repl('(include "part")', '(include "part")') == "4"


@pytest.mark.parametrize(("engine", "rounds"), [("eval", 1000), ("native", 20)])
def test_redefinitions_leave_nothing_behind(engine, rounds):
    repl = Repl(engine)
    repl("(define (g x) (* 2 (f x)))")

    def objects_after(count):
        for i in range(count):
            assert repl(f"(define (f x) (+ x {count + i}))", "(g (real 1))") == str(2 * (count + i + 1))
        gc.collect()
        return len(gc.get_objects())

    baseline = objects_after(3)
    assert objects_after(rounds) - baseline < rounds


# Commands


def test_help_covers_forms_primitives_the_prelude_and_the_session(repl):
    assert all(name in repl(",help") for name in (",time", ",explain", ",load", ",plot", ",quit"))
    for name in ("let*", "*j", "gradient", "minimize", ",plot"):
        assert name in repl(f",help {name}").splitlines()[0]
    assert "least-squares" in repl(",help numerical")
    repl(";; Twice x.\n(define (double x) (* 2 x))", "(define (sin x) x)")
    assert repl(",help double").splitlines() == ["Twice x.", "[defined at <repl>:2:1]"]
    assert repl(",h sin").startswith("(define (sin x) x)")


def test_time_prints_the_value_and_then_the_times(engine):
    value, times = Repl(engine)(",time (* 6\n(real 7))").splitlines()
    assert value == "42" and times.startswith("; ") and ("to compile" in times) == (engine == "native")


def test_explain_runs_and_defines_nothing(repl):
    assert "is compiled" in repl(",explain (define when (write (real 1)))")
    assert repl("(when #t 2)") == "2"
    assert "fmul" in repl(",explain --emit llvm (* (real 2) (real 3))")


def test_load_reads_a_file_and_its_includes_afresh(repl, tmp_path):
    (tmp_path / "my (new) model.vlad").write_text('(include "part") (* k k)')
    for k, entry in ((2, ",load my (new) model"), (3, ',load "my (new) model.vlad"')):
        (tmp_path / "part.vlad").write_text(f"(define k {k})")
        assert repl(entry, "k") == f"{k * k}\n{k}"


def test_a_plot_samples_the_function_and_its_derivative(engine):
    repl = Repl(engine)
    repl("(define (jvp f) 0) (define (wave x) (sin (* 2 x)))")
    curves = sample(repl.session.program, *read(Source("<repl>", "wave (- 1) 1")), 5)
    assert curves.xs == (-1, -0.5, 0, 0.5, 1)
    assert curves.values == pytest.approx([math.sin(2 * x) for x in curves.xs])
    assert curves.slopes == pytest.approx([2 * math.cos(2 * x) for x in curves.xs])


def test_a_plot_in_the_terminal_fits_it_and_shows_both_curves(repl):
    lines = repl(",plot sqr 1 3").splitlines()
    assert len(lines) < 24 and max(map(len, lines)) < 60
    assert [line.split()[0] for line in lines if "┤" in line] == ["9", "1", "6", "2"]
    assert lines[-1].split() == ["1", "3"]
    # Both rise, so each row's dots start to the left of those above it.
    for panel in (lines[1:10], lines[11:20]):
        starts = [next(i for i, cell in enumerate(line) if cell > "\u2800") for line in panel]
        assert starts == sorted(set(starts), reverse=True)


@pytest.mark.parametrize(
    "operands", ["log -2 -1", "/ -1 1", "(lambda (x) 0) 0 1", "identity -1e308 1e308", "abs 0 5e-324"]
)
def test_an_awkward_function_is_still_plotted(repl, operands):
    assert "(derivative " in repl(f",plot {operands}")


def test_a_plot_goes_to_a_file(repl, tmp_path):
    assert repl(",plot sin 0 pi out.svg") == ""
    assert "(derivative sin)" in (tmp_path / "out.svg").read_text()


def test_a_plot_to_a_file_says_when_matplotlib_is_missing(repl, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in repl.error(",plot sin 0 1 out.png")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (",hlep", "did you mean ,help?"),
        (",", "not a command"),
        (",help gradeint", "did you mean gradient?"),
        (",time", ",time EXPR"),
        (",explain", "EXPR"),
        (",explain --emit steam 1", "llvm"),
        (",load", ",load FILE"),
        (",load absent.vlad", "absent.vlad: No such file"),
        (",load .", "Is a directory"),
        (",plot sin 0", "F FROM TO"),
        (",plot 3 0 1", "procedure"),
        (",plot sinn 0 1", "did you mean sin?"),
        (",plot list 0 1", "result is a real"),
        (",plot (define x 1) 0 1", "expression"),
        (",plot sin 1 1", "below"),
        (",plot sin 0 +inf.0", "finite"),
        (",plot sin 0 1 out.doc", ".png"),
        (",plot sin 0 1 absent/out.svg", "cannot write"),
    ],
)
def test_a_command_that_is_misused(repl, entry, words):
    assert words in repl.error(entry)
