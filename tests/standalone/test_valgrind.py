"""Built executables, under valgrind, leak nothing and make no bad access.

To valgrind, vlad's heap is one mapping, in which every access is fine. So these builds are watched: wherever compiled
code moves the top of the heap it calls `programs/watch_heap.c`, which also puts a red zone after each array. Valgrind
then sees an overrun of an array, a use of memory that was given back, and a use of an element that was never written.

It still cannot see an overrun of a box, of a constant, or of an array that compacting has moved, nor a stale ref
into memory that is in use again. It cannot run AVX-512, so the builds are for AVX2 at most.
"""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.support.building import PROGRAMS, build, execute, leak_checked, shared_folder
from tests.support.paths import ROOT
from tests.support.profiles import only_long, only_long_if
from vlad.bench.catalogue import BACKPROP, BENCHMARKS
from vlad.native import llvm
from vlad.native.codegen import lowerings, regions

pytestmark = pytest.mark.skipif(not (shutil.which("valgrind") and shutil.which("cc")), reason="needs valgrind and cc")

FOUND_A_FAULT = 9
LIMITS = "--max-memory=16M", "--max-depth=1e5", "--threads=2"

HOOKS = """
declare void @watch_close(ptr, ptr)
declare void @watch_open(ptr, ptr)
declare void @watch_top(ptr, ptr, i64)
declare void @watch_array(ptr, ptr, i64, i64)
declare void @watch_move(ptr, i64)
"""
WATCHES = {
    r"store i64 %end, ptr %context(?=\n)": "call void @watch_array(ptr %context, ptr %heap, i64 %array, i64 %end)",
    r"store i64 (\S+), ptr %(context|TOP)(?=\n)": r"call void @watch_top(ptr %context, ptr %heap, i64 \1)",
    r"call void @llvm.memmove\S+ (%to), ptr %from, i64 (%live)": r"call void @watch_move(ptr \1, i64 \2)\n\g<0>",
    r"define i32 @\w*vlad_entry.*\n": r"\g<0>call void @watch_close(ptr %context, ptr %heap)\n",
    r"%\w+ = call i32 %\w+\(i64 \d+, ptr %context, ptr %heap\)": (
        r"call void @watch_open(ptr %context, ptr %heap)\n\g<0>\ncall void @watch_close(ptr %context, ptr %heap)"
    ),
}


def watched(text):
    for pattern, replacement in WATCHES.items():
        text = re.sub(pattern, replacement, text)
    return text + HOOKS


def build_watched(*words, folder):
    probe = subprocess.run(["cc", "-E", "-"], input=b"#include <valgrind/memcheck.h>", capture_output=True)
    if probe.returncode:
        pytest.skip("needs valgrind's headers")
    object_code, cpu = llvm.object_code, "x86-64-v3" if "+avx2" in llvm.target() else "generic"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llvm, "object_code", lambda text, *rest: object_code(watched(text), *rest))
        build(*words, "--cpu", cpu, folder=folder, flags=["-O0", "-I.", str(PROGRAMS / "watch_heap.c")])


def assert_clean(executable, stdin, status, words=""):
    result = leak_checked(executable, *LIMITS, stdin=stdin)
    assert result[0] == status and words in result[2], result[2]
    assert result == execute(executable, *LIMITS, stdin=stdin)


def build_heap(folder):
    (folder / "good.csv").write_text("a,b\n1,2\n3,4\n")
    (folder / "bad.csv").write_text("a,b\n1,NA\n")
    build_watched(PROGRAMS / "heap.vlad", "-o", "heap", folder=folder)
    return folder / "heap"


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    with shared_folder(tmp_path_factory, "heap") as folder:
        return folder / "heap" if (folder / "heap").exists() else build_heap(folder)


@pytest.mark.parametrize(
    "stdin",
    ["0 37", "1 37", only_long("0 1"), only_long("0 0"), only_long("0 300001"), only_long("2 9000"), only_long("7 2")],
)
def test_lanes_threads_compacting_and_csv_tables(heap, stdin):
    assert_clean(heap, stdin, 0)


@pytest.mark.parametrize(
    ("stdin", "words"),
    [
        ("5 10001", "--max-memory"),
        only_long("0 1e9", "--max-memory"),
        only_long("3 37", "index"),
        only_long("3 300001", "index"),
        only_long("4 1", "--max-depth"),
        only_long("6 1", "end of input"),
        only_long("6 1 1,5", "real"),
        only_long("7 1", "bad.csv, line 2"),
    ],
)
def test_an_error(heap, stdin, words):
    assert_clean(heap, stdin, 1, words)


def test_it_sees_an_index_that_is_not_checked(tmp_path, monkeypatch):
    only_long_if(True)
    monkeypatch.setitem(lowerings.LOWERINGS, "ult", lambda b, x, y: b.compare("ule", x, y))
    build_watched(
        "-e",
        "(write (array-ref (iterate (read-real) sin (make-array (read-real) 1)) (read-real)))",
        "-o",
        "out",
        folder=tmp_path,
    )
    status, _, errors = leak_checked(tmp_path / "out", *LIMITS, stdin="2 9 9")
    assert status == FOUND_A_FAULT and "Invalid read" in errors


def test_it_sees_memory_that_is_given_back_too_soon(tmp_path, monkeypatch):
    only_long_if(True)
    monkeypatch.setattr(regions.Regions, "resets", lambda _, statements, live_out: {0: len(statements) - 1})
    build_watched("-e", "(write (iota (read-real)))", "-o", "out", folder=tmp_path)
    status, _, errors = leak_checked(tmp_path / "out", *LIMITS, stdin="3")
    assert status == FOUND_A_FAULT and "uninitialised value" in errors


@pytest.mark.parametrize("name", [only_long(path.stem) for path in sorted((ROOT / "examples").glob("*.vlad"))])
def test_an_example(tmp_path, name):
    program, stdin = ROOT / "examples" / f"{name}.vlad", "21"
    if name.startswith("backprop"):
        few_steps = replace(BACKPROP, inputs=BACKPROP.inputs | {"steps": (200,)})
        program, stdin = BENCHMARKS[name].program, few_steps.standard_input(1)
    build_watched(program, "--print-values", "-o", tmp_path / "out", folder=ROOT)
    assert_clean(tmp_path / "out", stdin, 0)
