"""A process that judges programs, so that a crash or a hang costs only the program that caused it."""

from __future__ import annotations

import gc
import multiprocessing
import signal
import sys
import time
from multiprocessing.connection import Connection

from .cases import CRASH, TOO_SLOW, Case, Verdict

_MOST_CPU_SECONDS = 20
_PROGRAMS_PER_PROCESS = 3000


class Worker:
    """It takes vlad from `folder`, if one is given."""

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder
        self._left = 0

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        if self._left:
            self._stop()

    def verdict(self, case: Case) -> Verdict:
        if not self._left:
            self._start()
        self._pipe.send(case)
        try:
            verdict: Verdict = self._pipe.recv()
        except EOFError:
            self._process.join()
            status = self._stop()
            return Verdict(TOO_SLOW) if status == -signal.SIGPROF else Verdict(CRASH, f"status {status}")
        self._left -= 1
        if not self._left:
            self._stop()
        return verdict

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._folder), daemon=True)
        self._process.start()
        theirs.close()
        # If it cannot start, that is no fault of a program.
        self._pipe.recv()
        self._left = _PROGRAMS_PER_PROCESS

    def _stop(self) -> int | None:
        self._left = 0
        self._process.kill()
        self._process.join()
        self._pipe.close()
        return self._process.exitcode


def _serve(pipe: Connection, folder: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if folder:
        sys.path.insert(0, folder)
    from .judge import Judge

    judge = Judge()
    gc.freeze()
    gc.set_threshold(50_000)
    pipe.send("ready")
    while True:
        try:
            case = pipe.recv()
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)
        start = time.process_time()
        verdict = judge.verdict(case)
        pipe.send(verdict._replace(cpu_seconds=time.process_time() - start))
