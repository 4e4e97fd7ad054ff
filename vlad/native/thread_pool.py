"""Starts threads, and shares work among them.

`concurrent.futures` would not do: it refuses all work once the main thread has ended, though others may go on.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# LLVM recurses, and a thread's usual stack is small on some systems, and wherever `ulimit -s` is unlimited.
_STACK_BYTES = 16 << 20

_stack_size_lock = threading.Lock()


def start_thread(work: Callable[[], None], stack_bytes: int, done: threading.Event) -> None:
    """`done` is set when the work ends. Unlike joining the thread, waiting for that can go on after Ctrl-C."""

    def run() -> None:
        try:
            work()
        finally:
            done.set()

    with _stack_size_lock:
        usual = threading.stack_size(stack_bytes)
        try:
            threading.Thread(target=run, daemon=True).start()
        finally:
            threading.stack_size(usual)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """This thread makes the items while others work on them. If the system gives no thread, it does both."""
    waiting: SimpleQueue[tuple[int, Item] | None] = SimpleQueue()
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    workers: list[threading.Event] = []

    def serve() -> None:
        while (job := waiting.get()) and not failures:
            try:
                results[job[0]] = work(job[1])
            except BaseException as failure:
                failures.append(failure)

    def finish() -> None:
        for _ in range(threads):
            waiting.put(None)
        for done in workers:
            done.wait()

    try:
        with contextlib.suppress(RuntimeError):
            while threads > 1 and len(workers) < threads:
                start_thread(serve, _STACK_BYTES, done := threading.Event())
                workers.append(done)
        if not workers:
            return list(map(work, items))
        for job in enumerate(items):
            waiting.put(job)
        finish()
    except BaseException as failure:
        # Wait for the work that has begun: a process may crash if it exits while a thread is inside LLVM.
        failures.append(failure)
        finish()
        raise
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(results))]
