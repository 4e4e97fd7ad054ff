"""The block of 64-bit words that compiled code and the host share. In `runtime/*.ll`, `$TOP` is a word's number."""

from __future__ import annotations

from enum import IntEnum

ENTRY = "vlad_entry"
MOST_TRACES = 10_000
MOST_CHUNKS = 64  # of one parallel loop, and so the most threads
# The heap has this much room past its limit, for all that straight code can allocate between two checks.
HEAP_SLACK = 64 << 20
# A caller's array of this many bytes is read where it lies. A smaller one is copied, which costs no more.
LEAST_BORROWED = 1 << 10
MOST_BORROWED = 1000


class Word(IntEnum):
    TOP = 0  # the heap's first free byte
    HEAP_LIMIT = 1
    STACK_LIMIT = 2
    STACK_BYTES = 3
    INTERRUPTED = 4
    HOST = 5  # the address of `i32 host(i64 site, ptr context, ptr heap)`, which gives 0 to go on
    MAX_DEPTH = 6
    NEXT_COLLECTION = 7
    FAULT = 8
    TRACE_COUNT = 9
    BLAS = 10  # the address of cblas_dgemm with 64-bit sizes, or 0
    THREADS = 11  # 0 in a worker, which forks no further
    WORKERS = 12  # the address of a context for each thread
    CONTEXT_BYTES = 13
    BORROWED = 14  # the address of the table of borrowed arrays in runtime/gate.ll, or 0
    TRACES = 15  # as an error unwinds, the number of each pending call's trace
    WALKS = TRACES + MOST_TRACES  # how many deep walks have begun; then the memo that runtime/recall.ll keeps
    EXCHANGE = WALKS + 2 + 4 * 4096  # the arguments and results of the host, and the program's results


class OptLevel(IntEnum):
    """How hard LLVM works on a module."""

    LEAST = 0
    FULL = 1
    # Loops over arrays come hoisted and vectorised already. Full effort would double their time, and gain nothing.
    BACK_END = 2


class Fault(IntEnum):
    HOST = 0
    DEPTH = 1
    MEMORY = 2
    INTERRUPT = 3
    WORKER = 4
