"""One row for each routine of BLAS or LAPACK that compiled code may call, as (%foreign 'name work operand ...).

`work` is about how many multiplications the call takes. There is one operand for each of the routine's arguments, and
the row has a word for each: see `Role`. The result is the list of what the routine wrote, in order, or that alone if
it is one. To Fortran, a matrix of vlad's is its own transpose.

A routine runs on one thread, since BLAS rounds differently for each number of them. But a call with a `share` is cut
into fixed chunks, for vlad's own threads. An array whose word ends in + then takes the pair of its operand and a step:
the number of elements by which it moves on for each one of the share.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Final, NamedTuple

# `native/runtime/foreign.ll` has room for so many. The spare ones serve as the hidden lengths of Fortran's strings.
MOST_ARGUMENTS: Final = 24
MOST_ARRAYS_READ: Final = 3


class Role(IntEnum):
    """What an argument is, and the operand that stands for it."""

    INT = 0  # a whole real
    LETTER = 1  # a string of one character
    SHARE = 2  # a whole real: a count of independent rows or columns
    REAL = 3
    IN = 4  # an array that is only read
    INOUT = 5  # an array, of which the routine changes a copy. That is a result, of the same shape
    SPOILT = 6  # likewise, but the copy is no result
    OUT = 7  # the length of a vector that is a result. The routine must write all of it
    INTS = 8  # likewise, for a vector of integers, such as `ipiv`. `info` is one of length 1
    WORK = 9  # the length of a workspace, of reals or of integers


class ForeignRoutine(NamedTuple):
    name: str
    words: str

    @property
    def arguments(self) -> list[tuple[Role, bool]]:
        """The role of each, and whether it has a step."""
        return [(Role[word.rstrip("+").upper()], word.endswith("+")) for word in self.words.split()]


_ROWS = (
    # transa transb m n k alpha a lda b ldb beta c ldc
    ForeignRoutine("dgemm", "letter letter int share int real in int in+ int real out+ int"),
    # side uplo transa diag m n alpha a lda b ldb. The share is right only for the side R
    ForeignRoutine("dtrsm", "letter letter letter letter share int real in int inout+ int"),
    # uplo trans diag n a lda x incx
    ForeignRoutine("dtrsv", "letter letter letter int in int inout int"),
    # m n a lda ipiv info
    ForeignRoutine("dgetrf", "int int inout int ints ints"),
    # uplo diag n a lda info
    ForeignRoutine("dtrtri", "letter letter int inout int ints"),
    # uplo n a lda info
    ForeignRoutine("dpotrf", "letter int inout int ints"),
    # m n a lda tau work lwork info
    ForeignRoutine("dgeqrf", "int int inout int out work int ints"),
    # m n nb a lda t ldt work info
    ForeignRoutine("dgeqrt", "int int int inout int work int work ints"),
    # m n k a lda tau work lwork info
    ForeignRoutine("dorgqr", "int int int inout int in work int ints"),
    # jobz uplo n a lda w work lwork iwork liwork info
    ForeignRoutine("dsyevd", "letter letter int inout int out work int work int ints"),
    # jobz m n a lda s u ldu vt ldvt work lwork iwork info
    ForeignRoutine("dgesdd", "letter int int spoilt int out out int out int work int work ints"),
)

# Compiled code finds each by its place here.
ROUTINES: Final = {row.name: row for row in _ROWS}
