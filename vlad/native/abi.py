"""The words that compiled code and its host share. `runtime/*.ll` names them too: `$TOP` is the number of `TOP`."""

from __future__ import annotations

from enum import IntEnum

ENTRY = "vlad_entry"
MOST_TRACES = 10_000
MOST_CHUNKS = 64  # of one parallel loop, and so the most threads
# The heap has this much room past its limit, for all that straight-line code can allocate between two checks.
HEAP_SLACK = 64 << 20
# A caller's array of this many bytes is read where it lies. A smaller one is copied, which costs no more.
LEAST_BORROWED = 1 << 10
MOST_BORROWED = 1000
MEMO_BITS = 12  # of an index into the hash table of runtime/walk_memo.ll
FIRST_TOTAL = 3  # the word of a job at which its reductions start; see runtime/fork.ll
# In a call descriptor, the rank of a leaf that is already in the heap and is given as its ref.
MARSHALLED = -1
# In the place of an effect's number, this asks the host to set `Word.LIBRARY`.
LIBRARY_SITE = -1


class Word(IntEnum):
    """The 64-bit words of a context, which every compiled function is given. Each thread has its own."""

    TOP = 0  # the heap's first free byte
    HEAP_LIMIT = 1
    STACK_LIMIT = 2
    STACK_BYTES = 3
    INTERRUPTED = 4
    HOST = 5  # the address of `i32 host(i64 site, ptr context, ptr heap)`, which gives 0 to go on
    MAX_DEPTH = 6
    NEXT_COLLECTION = 7
    TRAP = 8
    TRACE_COUNT = 9
    # 0, or the address of a table: the most work that a call may do without asking the host, as a real; the function
    # that holds BLAS to so many threads for its caller, or 0; and the function of each row of `primitives.routines`.
    LIBRARY = 10
    THREADS = 11  # 0 in a worker, which forks no further
    WORKERS = 12  # the address of a context for each thread
    CONTEXT_BYTES = 13
    BORROWED = 14  # the address of the list of borrowed arrays (see runtime/header.ll), or 0
    TRACES = 15  # as an error unwinds, the number of each pending call's trace
    MEMO = TRACES + MOST_TRACES  # see runtime/walk_memo.ll
    EXCHANGE = MEMO + 2 + (4 << MEMO_BITS)  # the arguments and results of the host, and the program's results


class WorkspaceHeader(IntEnum):
    """The words that describe a workspace to the trampoline."""

    CONTEXT = 0
    HEAP = 1
    STACK = 2  # the top of the stack to run on, or 0 to stay on the caller's, as the slow path does
    WATCHED = 3  # whether the watchdog would stop a long run here
    RUNS = 4  # goes up by one as a run that may be long starts, and again as it ends
    BORROWED = 5  # the list of borrowed arrays starts here


class CallDescriptor(IntEnum):
    """The words that describe compiled code to the trampoline."""

    ENTRY = 0
    MAY_RUN_LONG = 1
    POOL = 2  # the address of the constants, which each call copies into the heap
    POOL_OFFSET = 3
    POOL_BYTES = 4
    TYPES = 5  # the addresses of float, int, numpy.float64 and numpy.ndarray
    LONG = 9  # each length is cut down to this before it is compared
    LEAF_COUNT = 10  # the rank of each leaf follows, and then the length that each axis must have


class CallStatus(IntEnum):
    """What the trampoline gives."""

    DONE = 0
    FAILED = 1
    MISMATCH = 2  # the leaves are not those of the call descriptor, or need converting
    UNWATCHED = 3  # the code may take long, and nothing would stop it


class OptLevel(IntEnum):
    """How hard LLVM works on a module."""

    NONE = 0
    FULL = 1
    # A few clean-up passes, and then the optimising back end. Loops over arrays come hoisted and vectorised already,
    # so the full pipeline would double their time and gain nothing.
    LIGHT = 2


class Trap(IntEnum):
    HOST = 0
    DEPTH = 1
    MEMORY = 2
    INTERRUPT = 3
    WORKER = 4
    NUMERICAL = 5  # a numerical failure, on its way to the attempt that will catch it
    ATTEMPT = 6  # none yet, and an attempt is pending
