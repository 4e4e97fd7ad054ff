"""`vlad build`. A build takes a second or two, so a few programs in `programs/` serve many tests each."""

import math
import os
import random
import re
import resource
import shlex
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.building import PROGRAMS, STRICT, build, execute, leak_checked, shared_folder, vlad
from tests.support.paths import ROOT
from vlad.compiler.pipeline import Compiler
from vlad.flow.places import Refusal
from vlad.standalone import c_source

PARTICLE = 0.2071918746486116

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


# Executables


def test_built_particle_prints_what_run_prints(tmp_path):
    program, built = ROOT / "examples" / "particle.vlad", tmp_path / "-a b;c"
    assert "writes nothing" in build(program, "-o", built)
    assert execute(built) == vlad("run", "--quiet", "--engine=native", program)
    assert build(program, "-o", built, "--print-values") == ""
    assert execute(built) == vlad("run", "--engine=native", program)
    assert float(execute(built)[1]) == pytest.approx(PARTICLE, rel=1e-12)


@pytest.fixture(scope="module")
def menu(tmp_path_factory):
    with shared_folder(tmp_path_factory, "menu") as folder:
        if not (folder / "menu").exists():
            said = build(PROGRAMS / "menu.vlad", "-o", "menu", "--cpu", "generic", folder=folder)
            assert "warning" in said and "did you mean count-down?" in said
    return folder / "menu"


def evaluated(stdin, *options):
    return vlad("run", "--quiet", "--engine", "eval", PROGRAMS / "menu.vlad", *options, stdin=stdin)


def echoed(menu, tokens):
    status, output, errors = execute(menu, stdin=f"\ufeff0\t{len(tokens)}\r\n" + " ".join(tokens))
    assert status == 0, errors
    return output.split()[1:-1]


def test_reals_print_as_python_has_them(menu):
    draw = random.Random(0)
    reals = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(3000)]
    reals += [2.0**n for n in range(-1074, 1024)] + [float(f"{m}e{n}") for m in (1, -25) for n in range(-30, 30)]
    tokens = [repr(real) for real in reals if math.isfinite(real)]
    assert echoed(menu, tokens) == [token.removesuffix(".0") for token in tokens]


def test_input_is_spelled_as_source_is(menu):
    spellings = {
        "1E3": "1000",
        ".5": "0.5",
        "+1.": "1",
        "-0": "-0.0",
        "-1/8": "-0.125",
        "#x-1F": "-31",
        "#b1/10": "0.5",
    }
    spellings |= {"+INF.0": "+inf.0", "-nan.0": "+nan.0", "-1e999999999999999999999": "-inf.0", "0.0e0": "0"}
    assert echoed(menu, list(spellings)) == list(spellings.values())


@pytest.mark.parametrize("token", ["", 'a"\\', "é" * 200])
def test_bad_input_is_the_evaluators_error(menu, token):
    result = execute(menu, stdin=f"0 1\u00a0{token}")
    assert result[0] == 1 and result == evaluated(f"0 1 {token}")


@pytest.mark.parametrize("token", ["1,5", "1/0", "inf", "0x10", "1e", ".", "#", "#b2", "1\0"])
def test_what_is_no_real_is_refused(menu, token):
    status, _, errors = execute(menu, stdin=f"0 1 {token}")
    assert status == 1 and f'needs a real, but the input has "{token}"' in errors


def test_any_value_prints_as_the_evaluator_has_it(menu):
    result = execute(menu, stdin="1 3")
    assert result[0] == 0 and result == evaluated("1 3")


@pytest.mark.parametrize("choice", range(10, 54))
def test_an_error_reads_as_the_evaluators_does(menu, choice):
    """`host/faults.h`, `differences.h` and `report.h` must keep to the words of their Python originals."""
    result = execute(menu, stdin=f"{choice} 3")
    assert result[0] == 1 and result == evaluated(f"{choice} 3")


def test_an_attempt_catches_a_failure_on_any_thread_and_no_later_one(menu):
    status, output, errors = execute(menu, "--threads", "2", stdin="6 4 3 -1 99999 0 -1")
    assert (status, output) == (1, "start\n-1\n99999\n0\n(25000 3 3)\n")
    assert "needs a positive definite matrix" in errors and errors.count("called from") == 1


def test_recursion_and_values_go_a_million_deep(menu):
    assert execute(menu, stdin="2 1e6") == (0, "start\n1000000\nend\n", "")
    assert execute(menu, stdin="3 1e6")[1].split()[1] == "(" * 10**6 + "1" + ")" * 10**6


def test_limits_are_errors_that_name_the_option_to_raise(menu):
    assert execute(menu, "--max-depth", "5e3", stdin="2 -1")[2].count("passed 5000;") == 1
    assert execute(menu, stdin="2 -1")[2].endswith("(count-down (- n 1)) (many times)\n")
    status, _, errors = execute(menu, "--max-memory=1.5M", stdin="5 1e6 0")
    assert status == 1 and "limit of 1.5M" in errors and "--max-memory" in errors


def test_it_runs_in_little_address_space(menu):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    assert execute(menu, stdin="5 1e6 0", preexec_fn=cap) == (0, "start\n1000001\nend\n", "")


@pytest.mark.parametrize("words", [["--threads", "0"], ["--max-memory=lots"], ["--max-depth"], ["--threadsafe"]])
def test_a_wrong_command_line_names_the_option(menu, words):
    status, output, errors = execute(menu, *words)
    assert (status, output) == (2, "") and words[0].partition("=")[0] in errors


@pytest.mark.parametrize("reply", [b"", b"0\n"], ids=["reading", "computing"])
def test_ctrl_c_stops_it_and_keeps_what_was_printed(menu, reply):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([menu], preexec_fn=hear_ctrl_c, **pipes) as process:
        try:
            process.stdin.write(b"4 1\n")
            assert [process.stdout.readline(), process.stdout.readline()] == [b"start\n", b"ready\n"]
            process.stdin.write(reply)
            while reply and cpu_ticks(process.pid) < 3:
                assert process.poll() is None
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stdout.read()) == (130, b"spinning\n" if reply else b"")
        finally:
            process.kill()


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def test_output_that_is_closed_or_full(menu):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        done = [subprocess.run([menu], input=b"", stdout=to, stderr=subprocess.PIPE) for to in (closed, full)]
    assert (done[0].returncode, done[0].stderr) == (141, b"")
    assert done[1].returncode == 1 and b"No space left" in done[1].stderr


def test_an_executable_leaks_nothing_on_an_error(menu):
    assert leak_checked(menu, "--max-memory=1M", stdin="21 3") == execute(menu, stdin="21 3")


@pytest.fixture(scope="module")
def defines(tmp_path_factory):
    with shared_folder(tmp_path_factory, "defines") as folder:
        if not (folder / "defines").exists():
            data = folder / 'data "1".csv'
            data.write_text("wéight\n1\n2\n4\n", encoding="utf-8")
            said = build(PROGRAMS / "defines.vlad", "-o", "defines", folder=folder)
            assert f"{data.name} was read when building" in said
            data.unlink()
    return folder / "defines"


def test_defines_run_in_order_with_their_effects(defines):
    lines = ["rate 1", "2", "rate 2", "20 4 12 (2 1 0)", "(3 2) 9", "3", "14 7", "3"]
    assert execute(defines, stdin="2 3 3 7 2") == (0, "\n".join([*lines, ""]), "")


def test_deoptimising_repeats_no_effect(defines):
    """There are no rows, and then an axis of length 1 is stretched."""
    assert execute(defines, stdin="2 0 1 7 2")[1].splitlines()[3:] == ["20 4 12 ()", "(0) 0", "1", "14 7", "3"]


def test_deoptimising_is_an_error_if_only_the_version_with_assumptions_compiles(tmp_path, monkeypatch):
    lower = Compiler.lower

    def only_with_assumptions(compiler, expr, disabled=frozenset(), **options):
        if disabled:
            raise Refusal("cannot compile this: a reason")
        return lower(compiler, expr, **options)

    monkeypatch.setattr(Compiler, "lower", only_with_assumptions)
    assert "a reason" in build("-e", "(write (+ #(1 2) (make-array (read-real) 1)))", "-o", tmp_path / "out")
    assert execute(tmp_path / "out", stdin="2") == (0, "#(2 3)\n", "")
    status, _, errors = execute(tmp_path / "out", stdin="1")
    assert status == 1 and "a reason" in errors


def test_any_number_of_threads_gives_one_answer(defines):
    n = 3_000_000
    (answer,) = {execute(defines, f"--threads={count}", stdin=f"1 1 3 0 {n}")[1].split()[-1] for count in (1, 2, 8)}
    assert float(answer) == pytest.approx(math.log(n) + 0.5772156649015329 + 1 / (2 * n), rel=1e-12)


# Libraries


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with shared_folder(tmp_path_factory, "library") as folder:
        if not (folder / "a.out").exists():
            build_library_and_caller(folder)
    return folder


def build_library_and_caller(folder):
    (folder / "data.csv").write_text("y\n1\n2\n6\n")
    examples = {"rosenbrock-gradient": "#(0)", "table": "(cons* 1 #(0))", "above/*x*/": "(cons* '(1 2 3) 0)"}
    examples |= {"in<=?": "(cons* 0 '(0 0))", "exchange": "(cons* #(0) #(0))"}
    examples["spring"] = "(cons* (record (mass 1) (k 1) (name 'a)) (record (xs #(0)) (rest (record (at 0)))))"
    names = ["log-likelihood", "∇log-likelihood", "depth", "root", "hello", *examples]
    words = [f"--export={name}" for name in names] + [f"--example={name}={text}" for name, text in examples.items()]
    limits = "--cpu=generic", "--max-memory=64M", "--max-depth=1.1e6"
    said = build(
        PROGRAMS / "library.vlad", "--shared", "-o", "libfit.so", *words, *limits, folder=folder, flags=["-O2"]
    )
    assert "data.csv was read when building" in said
    (folder / "data.csv").unlink()
    sources = PROGRAMS / "caller.c", folder / "libfit.so"
    subprocess.run(["cc", "-std=c99", "-pedantic", *STRICT, "-I.", *sources, "-lm", "-pthread"], cwd=folder, check=True)


def test_a_c_program_gets_gradients_sizes_and_errors_on_any_thread(library):
    assert execute(library / "a.out") == (0, "hello\n", "")


def test_the_parameters_for_a_record_are_named_for_its_fields(library):
    declared = (library / "libfit.h").read_text().partition("int fit_spring(")[2].partition(";")[0]
    inputs = ["k", "mass", "state_rest_at", "state_xs", "state_xs_length"]
    forces = [f"result_forces_in_N{suffix}" for suffix in ("", "_capacity", "_shape")]
    assert re.findall(r"(\w+)(?:\[1])?[,)]", declared) == [*inputs, "result_checks_stiff_p", *forces, "result_period"]


def test_a_library_leaks_nothing(library):
    assert leak_checked(library / "a.out") == (0, "hello\n", "")


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no g++")
def test_the_header_is_cpp_too(library):
    subprocess.run(["g++", *STRICT, "-fsyntax-only", "-xc++", library / "libfit.h"], check=True)


def test_the_example_library_fits_its_line(tmp_path):
    folder = ROOT / "examples" / "library"
    (command,) = [line for line in (folder / "model.vlad").read_text().splitlines() if "vlad build" in line]
    build(folder / "model.vlad", *shlex.split(command.partition("model.vlad")[2]), folder=tmp_path)
    for compiler, source in ("cc", "fit.c"), ("gfortran", "fit.f90"):
        if shutil.which(compiler):
            subprocess.run([compiler, "-I.", folder / source, tmp_path / "libmodel.so"], cwd=tmp_path, check=True)
            # By the normal equations.
            assert execute(tmp_path / "a.out") == (0, "intercept 0.700000, slope 2.200000, loss 1.800000\n", "")


@pytest.mark.parametrize(
    ("name", "spelled"), [("λ", "lambda"), ("Δt", "delta_t"), ("list->array", "list_to_array"), ("*café*", "cafe")]
)
def test_a_name_is_spelled_for_c(name, spelled):
    assert c_source.identifier(name) == spelled


def test_a_wheel_holds_the_host():
    shipped = {Path(file.path) for file in WheelBuilder(str(ROOT)).recurse_included_files()}
    assert set((ROOT / "vlad" / "standalone" / "host").iterdir()) <= shipped


# Refusals

NESTED = "(define (d n f) (if (= n 0) f (derivative (d (- n 1) f))))\n((d (read-real) sin) 1)"
SHARED = ("--shared", "-o", "libm2.so", "--export")


@pytest.mark.parametrize(
    ("text", "words", "status", "message"),
    [
        (NESTED, ["-o", "out"], 1, "error: cannot compile this: derivatives are nested"),
        ('(write (read-csv "none.csv"))', ["-o", "out"], 1, "<text>:1:8: error: cannot read none.csv"),
        ("(", ["-o", "out"], 1, "syntax"),
        ("1", ["-o", "."], 2, "folder"),
        ("1", ["-o", "none/out"], 2, "no folder none"),
        ("1", ["-o", "model.vlad"], 2, "source"),
        ("1", ["-o", "out", "--export", "sin"], 2, "--shared"),
        ("1", ["-o", "out", "--shared"], 2, "--export"),
        ("1", ["-o", "own.so", "--shared", "--export", "sin"], 2, "own.h"),
        ("1", [*SHARED, "sin", "--prefix", "a;b"], 2, "--prefix"),
        ("1", [*SHARED, "sin", "--example", "cos=1"], 2, "NAME=EXPR"),
        ("1", [*SHARED, "a-b", "--export", "A_b"], 2, "m2_A_b"),
        ("1", [*SHARED, "release"], 2, "m2_release"),
        ("1", [*SHARED, "+"], 2, "letter"),
        ("(define (loss x) x)", [*SHARED, "los"], 1, "did you mean loss?"),
        ("(define k 1)", [*SHARED, "k"], 1, "not a procedure"),
        ("(define (f x) (array-ref x 0))", [*SHARED, "f"], 1, "--example 'f=EXPR'"),
        ("(define ((f x) y) x)", [*SHARED, "f"], 1, "#<procedure"),
        ("(define k (read-real))", [*SHARED, "sin"], 1, "end of input"),
    ],
)
def test_what_cannot_be_built_is_an_error_and_leaves_nothing(tmp_path, text, words, status, message):
    (tmp_path / "own.h").write_text("/* the user's */")
    result = vlad("build", "-e", text, *words, folder=tmp_path)
    assert result[0] == status and message in result[2], result
    assert os.listdir(tmp_path) == ["own.h"]


@pytest.mark.parametrize(("variable", "value"), [("PATH", ""), ("CC", "no-such-cc"), ("CC", "false"), ("CC", "'")])
def test_a_missing_or_broken_c_compiler_is_an_error(tmp_path, monkeypatch, variable, value):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(variable, value)
    status, _, errors = vlad("build", "-e", "1", "-o", tmp_path / "out")
    assert status == 1 and "C compiler" in errors
