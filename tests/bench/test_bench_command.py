"""vlad bench times only right answers, and reports what it measured. No test here depends on how long a run takes."""

import json
import os
import shutil
import signal
import sys
import time
from dataclasses import replace
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest

from vlad.bench import table
from vlad.bench.catalogue import BACKPROP, BENCHMARKS, CATALOGUE, PARTICLE, SADDLE
from vlad.bench.contestant import Contestant, NotInstalled, Run, checked_times
from vlad.bench.cpp_peers import DualNumbers, HandDerived
from vlad.bench.jax_peers import Jax
from vlad.bench.processes import Failure, TimedOut, execute
from vlad.bench.results import Measurement, Report, Samples
from vlad.bench.stiff import Cvodes
from vlad.bench.timing import entries_for, take_turn, turns
from vlad.bench.vlad_engines import Compiler
from vlad.cli.selection import select

QUICK = ("--rounds", "1", "--min-time", "1e-9")
PARTICLE_FF, PARTICLE_RR, SADDLE_FF = (BENCHMARKS[name] for name in ("particle-FF", "particle-RR", "saddle-FF"))

needs_cpp = pytest.mark.skipif(shutil.which("g++") is None, reason="needs g++")


class Scripted(Contestant):
    """Runs nothing. Its times come from a function of the count."""

    name = title = method = "scripted"

    def __init__(self, seconds):
        self.seconds, self.counts = seconds, []

    def version(self):
        return "1"

    def program(self, benchmark):
        return benchmark.name

    def run(self, benchmark, count):
        self.counts.append(count)
        return Run(count, self.seconds(count), compile_s=2.0)


def outcome_of(contestant, rounds=3):
    [entry] = entries_for([PARTICLE_FF], [contestant])
    for turn in turns([entry], rounds):
        take_turn(turn, shortest_s=1.0)
    return entry.outcome()


def names(*words):
    return [benchmark.name for benchmark in select(words, timeout_s=60)]


def fake_compiler(cli, monkeypatch, program):
    """Sets CXX to a compiler whose every executable is this shell script."""
    cli.write("program", f"#!/bin/sh\n{program}\n")
    cli.write("compile", '[ "$1" = --version ] && exit\nfor out; do :; done\ncp program "$out" && chmod +x "$out"\n')
    monkeypatch.setenv("CXX", "sh compile")


def test_list_names_every_benchmark(cli):
    result = cli("bench", "--list")
    assert [line.split()[0] for line in result.stdout.splitlines()] == list(CATALOGUE)


def test_a_word_is_a_name_or_a_family_then_a_path_then_the_start_of_a_name(cli, monkeypatch):
    monkeypatch.chdir(cli.folder)
    cli.write("back/a.vlad", "1")
    cli.write("backprop/a.vlad", "1")
    assert names("backprop-R", "backprop") == ["backprop-R", "backprop-F"]
    assert names("back", "./backprop") == ["back/a.vlad", "backprop/a.vlad"]
    assert names("saddle-R") == ["saddle-RF", "saddle-RR"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["partcle"], "--list names the benchmarks"),
        ([""], "is no benchmark"),
        (["."], "nothing to time"),
        (["--peers", "torch"], "'torch' is no peer"),
        (["--rounds", "0"], "whole number"),
        (["--min-time", "nan"], "needs seconds"),
        (["--json", "absent/out.json"], "cannot write absent/out.json"),
        (["--plot", "out.txt"], "format" if find_spec("matplotlib") else "needs matplotlib"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_run(cli, words, message):
    result = cli("bench", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(cli.folder.iterdir())


@pytest.mark.parametrize("printed", ["0.2071919", "nan", "", "#t", "0.2071918746486116 1"])
def test_a_wrong_answer_is_refused(printed):
    with pytest.raises(Failure, match="wrong answer"):
        PARTICLE.check(printed, count=1)


def test_the_tolerance_grows_only_by_the_nudges():
    nudged = " ".join(repr(x * (1 + 5e-8)) for x in SADDLE.answer)
    SADDLE.check(nudged, count=10**6)
    with pytest.raises(Failure):
        SADDLE.check(nudged, count=10**3)


@pytest.mark.parametrize("times", ["", "soon", "1 2", "nan", "-1"])
def test_a_peer_must_print_its_time(times):
    with pytest.raises(Failure, match="in place of its times"):
        checked_times(PARTICLE_FF, f"{PARTICLE.answer[0]}\n{times}", count=1, expected=1)


def test_an_abridged_problem_has_its_own_answer(tmp_path):
    short, scale = BACKPROP.abridged()
    assert short.inputs["steps"][0] * scale == BACKPROP.inputs["steps"][0]
    assert Compiler(tmp_path, 60).run(replace(BENCHMARKS["backprop-R"], workload=short), 1).count == 1


def test_the_count_starts_at_one_and_grows_until_a_run_is_long_enough():
    contestant = Scripted(lambda count: count / 64)
    measured = outcome_of(contestant)
    assert contestant.counts == [1, measured.count, measured.count, measured.count]
    assert measured.count >= 64
    assert measured.solve.seconds == (1 / 64,) * 3
    assert measured.first_answer_s == 2 + 1 / 64


def test_a_program_whose_solves_were_hoisted_has_no_time():
    assert "hoisted" in str(outcome_of(Scripted(lambda count: 0.001)))


def test_a_program_that_fails_in_a_later_round_has_no_time():
    def seconds(count):
        if len(contestant.counts) == 2:
            raise Failure("wrong answer")
        return 5.0

    contestant = Scripted(seconds)
    assert isinstance(outcome_of(contestant), Failure)
    assert len(contestant.counts) == 2


def test_the_programs_of_a_problem_run_in_turns(tmp_path):
    entries = entries_for([PARTICLE_FF, PARTICLE_RR, SADDLE_FF], [Compiler(tmp_path, 1), HandDerived(tmp_path, 1)])
    order = [(entry.contestant.name, *(each.name for each in entry.benchmarks)) for entry in turns(entries, 2)]
    particle = [("vlad", "particle-FF"), ("vlad", "particle-RR"), ("cpp", "particle-FF", "particle-RR")]
    assert order == 2 * particle + 2 * [("vlad", "saddle-FF"), ("cpp", "saddle-FF")]


def test_a_report_gives_ratios_spreads_and_first_answers(tmp_path):
    def measured(*seconds):
        return Measurement(1, Samples(seconds), Samples((0.5,)), first_solve_s=0.25)

    vlad, jax = Compiler(tmp_path, 1), Jax(tmp_path, 1)
    benchmarks = [PARTICLE_FF, PARTICLE_RR, SADDLE_FF]
    outcomes = {(benchmark, vlad): measured(0.003, 0.002) for benchmark in benchmarks}
    outcomes |= {(PARTICLE_FF, jax): measured(0.001), (PARTICLE_RR, jax): measured(0.016), (SADDLE_FF, jax): TimedOut()}
    machine = dict.fromkeys(("processor", "cores", "system", "python"), "?")
    report = Report(machine, 2, 0.3, benchmarks, [vlad, jax], {"vlad": "1", "jax": "2"}, {}, outcomes)

    lines = {" ".join(line.split()) for line in table.render(report).splitlines()}
    assert lines >= {
        "particle-FF 2.00 ms +50% 1.00 ms",
        "saddle-FF 2.00 ms +50% timed out",
        "particle-RR 0.125",
        "geometric mean 0.500",
        "worst 2.00",
        "The worst beside JAX is particle-FF",
        "particle-FF 500 ms 500 ms",
        "particle-FF 750 ms 750 ms",
    }
    assert report.as_json()["geometric_mean_vlad_over"] == {"jax": pytest.approx(0.5)}


@needs_cpp
def test_a_benchmark_is_reported_as_a_table_as_json_and_as_a_plot(cli):
    pytest.importorskip("matplotlib")
    result = cli("bench", "saddle-FF", "--peers", "cpp", *QUICK, "--json", "out.json", "--plot", "out.svg")
    assert (result.returncode, result.stderr) == (0, "")
    for heading in ("Run time", "geometric mean", "Compile time", "first answer", "derivatives by hand"):
        assert heading in result.stdout
    figures = json.loads((cli.folder / "out.json").read_text())["benchmarks"]["saddle-FF"]
    ours, theirs = (figures[name]["solve_s"]["best"] for name in ("vlad", "cpp"))
    assert figures["cpp"]["vlad_over_this"] == pytest.approx(ours / theirs)
    assert "saddle-FF" in (cli.folder / "out.svg").read_text()


@needs_cpp
def test_dual_numbers_give_the_answer_and_one_build_is_one_sample(tmp_path):
    duals = DualNumbers(tmp_path, 120)
    assert [duals.run(PARTICLE_FF, 1).compile_s is None for _ in range(2)] == [False, True]


@pytest.mark.skipif(find_spec("jax") is None, reason="needs JAX")
def test_jax_gives_the_answer(tmp_path):
    assert Jax(tmp_path, 120).run(SADDLE_FF, 2).count == 2


@pytest.mark.parametrize(("peer", "advice"), [(Jax, "pip install jax"), (Cvodes, "pip install casadi")])
def test_an_absent_peer_says_how_to_get_it(tmp_path, monkeypatch, peer, advice):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(NotInstalled, match=advice):
        peer(tmp_path, 1).version()


def test_a_missing_peer_is_a_line_that_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    result = cli("bench", "saddle-FF", "--peers", "cpp", *QUICK)
    assert result.returncode == 0
    assert "C++ by hand is not installed: install g++" in result.stdout


def test_a_peer_with_a_wrong_answer_gets_no_time(cli, monkeypatch):
    fake_compiler(cli, monkeypatch, "echo 42; echo 0.5")
    result = cli("bench", "saddle-FF", "--peers", "cpp", *QUICK, "--json", "out.json")
    assert result.returncode == 1
    assert "saddle-FF: C++ by hand: wrong answer: got 42" in result.stderr
    figures = json.loads((cli.folder / "out.json").read_text())["benchmarks"]["saddle-FF"]
    assert (list(figures["cpp"]), "solve_s" in figures["vlad"]) == (["error"], True)


def test_a_folder_of_your_own_is_checked_and_timed_file_by_file(cli):
    cli.write("mine/library.vlad", "(define (cube x) (* x x x))")
    cli.write("mine/right.vlad", '(include "library") ((derivative cube) 2) ===> 12')
    cli.write("mine/wrong.vlad", '(include "library") ((derivative cube) 2) ===> 13')
    cli.write("mine/reads.vlad", "(sqrt (read-real))")
    cli.write("mine/reads.in", "4")
    cli.write("mine/broken.vlad", "(+ 1")
    result = cli("bench", "mine", *QUICK, "--json", "out.json")
    assert result.returncode == 1
    assert "expected 13" in result.stderr
    assert "broken.vlad:1:1: error" in result.stderr
    figures = json.loads((cli.folder / "out.json").read_text())["benchmarks"]
    timed = {Path(name).stem: "solve_s" in each["vlad"] for name, each in figures.items()}
    assert timed == {"broken": False, "reads": True, "right": True, "wrong": False}


def test_a_program_that_never_ends_is_stopped():
    with pytest.raises(TimedOut, match="--timeout"):
        execute([sys.executable, "-c", "import time; time.sleep(600)"], timeout_s=0.05)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_an_interrupt_ends_the_running_program_and_writes_nothing(cli, monkeypatch, ending):
    fake_compiler(cli, monkeypatch, "echo $$ > new; mv new pid; exec sleep 600")
    words = ("bench", "saddle-FF", "--peers", "cpp", *QUICK, "--json", "out.json")
    # A shell's background job ignores Ctrl-C, and its children would too.
    with cli.start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and not (cli.folder / "pid").exists():
            time.sleep(0.02)
        process.send_signal(ending)
        assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 128 + ending)
    assert not (cli.folder / "out.json").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int((cli.folder / "pid").read_text()), 0)
