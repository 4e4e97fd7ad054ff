"""An expression that starts again repeats no effect."""

from vlad.values.consoles import MemoryConsole
from vlad.values.replay import Replay


def test_a_second_run_gets_the_same_input_and_skips_the_lines_that_are_out():
    replay = Replay(console := MemoryConsole(["1", "2"]))
    replay.write_line(f"got {replay.read_real()}")
    replay.restart()
    for _ in range(2):
        replay.write_line(f"got {replay.read_real()}")
    assert console.lines == ["got 1.0", "got 2.0"]


def test_held_lines_are_dropped_by_a_restart_and_kept_by_a_rewind():
    replay = Replay(console := MemoryConsole())
    replay.restart(holding=True)
    replay.write_line("abandoned")
    replay.restart(holding=True)
    replay.write_line("a")
    replay.rewind()
    replay.write_line("a")
    replay.write_line("b")
    assert console.lines == []
    replay.release()
    assert console.lines == ["a", "b"]


def test_a_final_run_remembers_no_input():
    replay = Replay(MemoryConsole(["1", "2"]))
    replay.restart(final=True)
    assert (replay.read_real(), replay.read_real(), replay.reals) == (1, 2, [])
