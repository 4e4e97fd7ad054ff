"""The REPL at a real terminal: keys go into a pty, and the tests wait for what comes out of it."""

import fcntl
import os
import re
import select
import struct
import termios
from contextlib import contextmanager

import pytest

UP, LEFT, CTRL_C, CTRL_D, CTRL_R, ALT_ENTER = "\x1b[A", "\x1b[D", "\x03", "\x04", "\x12", "\x1b\r"
# prompt_toolkit turns bracketed paste on once the terminal is raw, and off when the entry is done.
READY, DONE = r"\x1b\[\?2004h", r"\x1b\[\?2004l"
PATIENCE = 120


class Terminal:
    def __init__(self, master):
        self.master = master
        self.unseen = b""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Waits for the pattern, and gives all that came before it."""
        while not (found := re.search(pattern.encode(), self.unseen)):
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {pattern!r} in {self.unseen!r}"
            self.unseen += os.read(self.master, 65536)
        before, self.unseen = self.unseen[: found.start()], self.unseen[found.end() :]
        return before.decode()

    def start(self, keys):
        self.type(keys + "\r")
        self.expect(DONE)

    def answer(self):
        """What is printed up to the next prompt."""
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", self.expect(READY)).strip().removesuffix("vlad>").strip()

    def enter(self, keys):
        self.start(keys)
        return self.answer()


@pytest.fixture
def open_terminal(cli, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    monkeypatch.setenv("VLAD_HISTORY", str(cli.folder / "state" / "history"))
    monkeypatch.delenv("NO_COLOR", raising=False)

    @contextmanager
    def open_terminal(*words):
        master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 100, 0, 0))
        # As its controlling terminal, the pty turns Ctrl-C into a signal.
        control = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
        with cli.start(*words, stdin=slave, stdout=slave, stderr=slave, **control) as process:
            try:
                terminal = Terminal(master)
                terminal.expect(READY)
                yield terminal
                terminal.start(CTRL_D)
                assert process.wait(PATIENCE) == 0
            finally:
                process.kill()
                os.close(master)
                os.close(slave)

    return open_terminal


def test_editing_colour_completion_and_history(open_terminal, cli):
    cli.write("springs.vlad", "(define stiffness 5)")
    with open_terminal() as terminal:
        assert terminal.enter("(define (∇cube x)\r(* 3\rx x))") == ""
        assert terminal.enter("(∇cube 2)") == "12"
        assert terminal.enter(UP + LEFT + "0") == "1200"
        assert terminal.enter("1" + ALT_ENTER + "2") == "1\n2"
        assert terminal.enter("\x1b[200~(+ 1\n2)\n4\x1b[201~") == "3\n4"
        assert "did you mean ∇cube?" in terminal.enter("(∇cub 1)")

        terminal.type('(if "text"')
        terminal.expect(r"35mif.*32m\"text\"")
        terminal.type(" 1 2)")
        terminal.expect(r";7m\(")
        terminal.type(CTRL_C)
        terminal.expect(READY)

        terminal.type(",load spr\t")
        terminal.expect("ings")
        assert terminal.enter("") == ""
        terminal.type("(* 2 stif\t")
        terminal.expect("fness")
        assert terminal.enter(")") == "10"
        assert "(derivative sin)" in terminal.enter(",plot sin 0 1")
    assert "+  (* 3\n+    x x))" in (cli.folder / "state" / "history").read_text()
    with open_terminal("repl") as terminal:
        terminal.type(CTRL_R + "2)")
        terminal.expect("search")
        assert terminal.enter("\r") == "3\n4"


def test_ctrl_c_returns_to_the_prompt_with_every_definition(open_terminal, cli, engine, monkeypatch):
    monkeypatch.setenv("VLAD_HISTORY", str(cli.folder / cli.write("a file", "") / "history"))
    with open_terminal("--engine", engine) as terminal:
        terminal.enter("(define x 21) (define (spin i) (if (< i 0) i (spin (+ i 1))))")
        for entry in ("(define x (spin (write 7)))", "(+ (write 7) (read-real))"):
            terminal.start(entry)
            terminal.expect("7\r\n")
            terminal.type(CTRL_C)
            assert terminal.answer().endswith("interrupted")
            assert terminal.enter("(* 2 x)") == "42"

        for keys, ending in ((CTRL_D, "end of input"), ("2\r", "42")):
            terminal.start("(* (write x) (read-real))")
            terminal.expect("21\r\n")
            terminal.type(keys)
            assert ending in terminal.answer()
