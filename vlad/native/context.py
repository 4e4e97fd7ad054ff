"""The block of 64-bit words that compiled code and the host share. `runtime/*.ll` spells out some of these numbers."""

from __future__ import annotations

from enum import IntEnum

ENTRY = "vlad_entry"
MOST_TRACES = 10_000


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
    TRACES = 10  # as an error unwinds, the number of each pending call's trace
    WALKS = TRACES + MOST_TRACES  # how many deep walks have begun; then the memo that runtime/recall.ll keeps
    EXCHANGE = WALKS + 2 + 4 * 4096  # the arguments and results of the host, and the program's results


class Fault(IntEnum):
    HOST = 0
    DEPTH = 1
    MEMORY = 2
    INTERRUPT = 3
